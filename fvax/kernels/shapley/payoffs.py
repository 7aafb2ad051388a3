"""Turn played games and scored folds into the figures of a budget. Directions lead each array."""

from collections.abc import Sequence

import numpy as np

from fvax.kernels.inference.adjustment import Jackknife, by_formula
from fvax.kernels.regression import Regression
from fvax.kernels.ridge.held_out import Fold
from fvax.kernels.shapley.coalitions import Coalitions, Played
from fvax.kernels.shapley.game import Game, Players
from fvax.kernels.shapley.precedence import Precedence


def has_columns(games: list[Game]) -> np.ndarray:
    """(group,) whether each adds any rank to the covariates, in the in-sample game."""
    game = games[0]
    by_labels = [games[1 << depth].given.rank for depth in range(game.given.count)]
    ranks = game.widths + np.pad(by_labels, (0, len(game.order) - len(by_labels)))
    return ranks[np.argsort(game.order)] > 0


def in_sample_shares(played: Played, fit: Regression, present: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(fit.r2)[:, None], np.nan, np.maximum(played.share, 0) * present)


def in_sample_values(played: Played, fit: Regression, stored: Coalitions) -> np.ndarray:
    values = played.values(stored)
    values += fit.covariate_r2[:, None]
    values[:, -1] = fit.r2
    return np.minimum(values, fit.r2[:, None], out=values)


def coalition_ranks(played: Played, fit: Regression, stored: Coalitions) -> np.ndarray:
    return played.ranks(stored) + fit.covariate_rank


def adjusted_shares(
    played: Played, refits: Played, jackknife: Jackknife, present: np.ndarray
) -> np.ndarray:
    """`refits` is the sum of the jackknife's games."""
    return jackknife.adjust(played.share_adj, refits.share_adj) * present


def adjusted_values(
    values: np.ndarray,
    ranks: np.ndarray,
    refits: Played,
    jackknife: Jackknife,
    fit: Regression,
    stored: Coalitions,
) -> np.ndarray:
    left_out: np.ndarray | float = 0.0
    for number, refit in enumerate(jackknife.refits if jackknife.enough_units else ()):
        own = refits.of_fit(number)
        rank = coalition_ranks(own, refit, stored)
        left_out += by_formula(in_sample_values(own, refit, stored), rank, refit.n_rows)
    return jackknife.adjust(by_formula(values, ranks, fit.n_rows), left_out)


def held_out_r2(folds: Sequence[Fold], covariates_only: bool = False) -> np.ndarray:
    """R² with errors pooled over the folds."""
    errors = [fold.covariate_error if covariates_only else fold.error for fold in folds]
    return 1 - np.sum(errors, axis=0) / _total(folds)


def fold_r2(folds: Sequence[Fold]) -> np.ndarray:
    """(fold, direction)."""
    return np.array([held_out_r2([fold]) for fold in folds])


def held_out_covariate_r2(folds: Sequence[Fold], has_covariates: bool) -> np.ndarray:
    return held_out_r2(folds, covariates_only=True) * has_covariates + 0.0


def held_out_shares(
    played: Played,
    folds: Sequence[Fold],
    has_covariates: bool,
    present: np.ndarray,
    players: Players,
) -> np.ndarray:
    """Without covariates the empty set is worth 0, so the first group pays for the intercept."""
    intercept = held_out_r2(folds, covariates_only=True) - held_out_covariate_r2(
        folds, has_covariates
    )
    present = present | ~present.any()
    order = players.precedence and Precedence.of(players.precedence.after[present][:, present])
    shares = played.share / _total(folds)[:, None]
    leading = order.chances_of_leading() if order else 1 / present.sum()
    shares[:, present] += intercept[:, None] * leading
    return shares * present


def held_out_values(
    played: Played,
    folds: Sequence[Fold],
    has_covariates: bool,
    present: np.ndarray,
    stored: Coalitions,
) -> np.ndarray:
    fitted = stored.member[:, present | ~present.any()].any(1) | has_covariates
    base = held_out_r2(folds, covariates_only=True)
    return (played.values(stored) / _total(folds)[:, None] + base[:, None]) * fitted


def _total(folds: Sequence[Fold]) -> np.ndarray:
    total = np.sum([fold.total for fold in folds], axis=0)
    return np.where(total > 0, total, np.nan)
