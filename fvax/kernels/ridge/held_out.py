"""The held-out R² of a budget, and the games that share it out."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.ridge.model import Model
from fvax.kernels.ridge.nested import Inner, Prepared, Targets, fit_fold, outer_splits
from fvax.kernels.ridge.preparation import Recipe
from fvax.kernels.ridge.search import Bands
from fvax.kernels.ridge.sources import Source
from fvax.kernels.shapley.game import Game, Given, Players, widest_first
from fvax.kernels.shapley.nodes import GramNodes
from fvax.kernels.summary.levels import References
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class Fold:
    """One fold's (direction,) squared errors, summed over its repeats."""

    error: np.ndarray
    covariate_error: np.ndarray  # of the intercept and covariates alone
    total: np.ndarray  # about the full sample's mean
    penalties: list[np.ndarray]  # (band, direction) in each repeat


def budget_model(group_of: np.ndarray, n_groups: int, references: References) -> Model:
    """One fit of all the groups, in their bands. `group_of` counts every level as a column."""
    band = band_of(group_of, n_groups)
    n_bands = int(band.max()) + 1
    return Model(references, Recipe.standard(band[group_of], n_bands), (n_bands,))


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
        targets: Targets = own.targets(summary)
        (fit,) = fit_fold(own, targets, model, inner, (repeat, fold), summary, chunk)
        sums += np.maximum(own.errors(targets, fit.coefficients, summary.total.y_mean), 0)
        penalties.append(fit.penalties)
    return Fold(sums[0], sums[1], sums[2], penalties)


def held_out_games(
    source: Source,
    summary: Summary,
    plan: Plan,
    references: References,
    group_of: np.ndarray,
    players: Players,
    fold: int,
    scored: Fold,
) -> list[Game]:
    """A fold's games on the fall in test error: one for each set of the full bank's penalties."""
    order = widest_first(players)[0]
    recipe = Recipe.standard(np.argsort(order)[group_of], players.count)
    band, games = band_of(group_of, players.count)[order], []
    outer = outer_splits(source, summary, plan, Model(references, recipe, ()), fold)
    for repeat, (own, penalties) in enumerate(zip(outer, scored.penalties, strict=True)):
        targets: Targets = own.targets(summary)
        games += [
            Game(
                order,
                tables.widths,
                np.zeros_like(tables.widths),
                GramNodes(tables.train[None], tables.test[None]),
                directions=tables.targets,
                repeat=(repeat, len(outer)),
                given=Given(len(players.coded), tables.bits, tables.gain),
                precedence=players.precedence,
            )
            for tables in own.tables(targets, penalties[band])
        ]
    return games


def band_of(group_of: np.ndarray, n_groups: int) -> np.ndarray:
    """(group,) the band whose penalty each takes."""
    return Bands.of(Recipe.standard(group_of, n_groups), n_groups).of_group
