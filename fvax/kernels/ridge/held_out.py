"""The held-out R² of a budget, and the games that share it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import diagonal, squares
from fvax.kernels.ridge.nested import Inner, Model, Prepared, fit_fold, outer_splits
from fvax.kernels.ridge.preparation import Recipe
from fvax.kernels.ridge.search import Bands
from fvax.kernels.ridge.solve import alike
from fvax.kernels.ridge.sources import Source
from fvax.kernels.shapley.game import Game, Players, widest_first
from fvax.kernels.shapley.nodes import GramNodes
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class Fold:
    """One fold's (direction,) squared errors, summed over its repeats."""

    error: np.ndarray
    covariate_error: np.ndarray  # of the intercept and covariates alone
    total: np.ndarray  # about the full sample's mean
    penalties: list[np.ndarray]  # (band, direction) in each repeat


def budget_model(players: Players, n_covariates: int) -> Model:
    """One fit of all the groups, in their bands."""
    band = band_of(players)
    n_bands = int(band.max()) + 1
    return Model(n_covariates, Recipe.standard(band[players.group_of], n_bands), (n_bands,))


def score_fold(
    outer: list[Prepared],
    inner: Sequence[Sequence[Inner]],
    model: Model,
    fold: int,
    summary: Summary,
    chunk: int,
) -> Fold:
    """Fit a fold's training rows, under the penalties that they choose, and score its test rows."""
    sums, penalties = np.zeros((3, len(summary.total.yy))), []
    for repeat, own in enumerate(outer):
        targets = own.targets(summary)
        (fit,) = fit_fold(own, targets, model, inner, (repeat, fold), summary, chunk)
        left = targets.left[1]
        about_mean = (
            left + own.fixed[1] @ targets.base - own.ones[1][:, None] * summary.total.y_mean
        )
        errors = left - own.split.rows[1] @ fit.coefficients, left, about_mean
        sums += np.maximum(targets.leftovers[1] + squares(np.array(errors)), 0)
        penalties.append(fit.penalties)
    return Fold(sums[0], sums[1], sums[2], penalties)


def held_out_games(
    source: Source,
    summary: Summary,
    plan: Plan,
    n_covariates: int,
    players: Players,
    fold: int,
    scored: Fold,
) -> list[Game]:
    """A fold's games on the fall in test error: one for each set of the full bank's penalties."""
    order = widest_first(players)[0]
    recipe = Recipe.standard(np.argsort(order)[players.group_of], players.count)
    band, games = band_of(players)[order], []
    outer = outer_splits(source, summary, plan, Model(n_covariates, recipe, ()), fold)
    for repeat, (own, penalties) in enumerate(zip(outer, scored.penalties, strict=True)):
        split, targets = own.split, own.targets(summary)
        widths = split.widths
        # At unit norm, as the games' tolerances expect.
        weight = float(own.ones[0] @ own.ones[0])
        grams = [split.gram(side, slice(None)) / weight for side in (0, 1)]
        products = [x.T @ y / weight**0.5 for x, y in zip(split.rows, targets.left, strict=True)]
        for by_group, chosen in alike(penalties[band]):
            if not (used := np.isfinite(by_group)).any():
                continue
            columns = np.flatnonzero(np.repeat(used, widths))
            train, test = (
                np.hstack([gram[columns][:, columns], own[columns[:, None], chosen]])[None]
                for gram, own in zip(grams, products, strict=True)
            )
            diagonal(train[0, :, : len(columns)])[:] += (
                np.repeat(by_group, widths)[columns] / weight
            )
            root, untied = GramNodes(train, test), np.zeros_like(widths)
            part = repeat, len(outer)
            games.append(Game(order, widths * used, untied, root, directions=chosen, repeat=part))
    return games


def band_of(players: Players) -> np.ndarray:
    """(group,) the band whose penalty each takes."""
    return Bands.of(Recipe.standard(players.group_of, players.count), players.count).of_group
