"""Nested cross-validation of the ridge, beside an unpenalised intercept and covariates.

All that concerns the features alone is done once for a batch of chunks of targets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from fvax.kernels.inference.adjustment import formula_holds
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.ridge.model import Model
from fvax.kernels.ridge.on_levels import LevelSets
from fvax.kernels.ridge.on_rows import RowSets
from fvax.kernels.ridge.search import InnerFold, choose_penalties
from fvax.kernels.ridge.sources import Source
from fvax.kernels.summary.shards import Summary

Prepared: TypeAlias = RowSets | LevelSets
Targets: TypeAlias = Any  # whatever that kind of sets makes of a chunk of targets

# From this many independent rows, and three for each column, two inner folds do as well as four.
_PLENTY = 750


@dataclass(frozen=True)
class Inner:
    """An inner training set, with a test set for each (repeat, fold) that uses it."""

    prepared: Prepared
    owners: list[tuple[int, int]]
    shared: list[list[list[np.ndarray]]]  # [fit][chunk][test set], from `shared_errors`


@dataclass(frozen=True)
class Fit:
    penalties: np.ndarray  # (group, target), on the prepared columns
    coefficients: np.ndarray  # (column, target), as its sets count their columns


def inner_splits(
    source: Source, chunks: Sequence[Summary], plan: Plan, model: Model, piece: int, n_pieces: int
) -> list[Inner]:
    """One piece of the inner folds. Two folds that each hold out the other share their fit."""
    n_rows = float(chunks[0].total.count)
    width = 1 + model.references.n_fixed + sum(map(len, model.recipe.columns))
    if levels := chunks[0].levels:
        width += sum(levels.coding.sizes[: levels.coding.n_covariates])
    plenty = formula_holds(chunks[0], plan) and n_rows >= max(3 * width, _PLENTY)
    jobs: dict[bytes, list[tuple[tuple[int, int], np.ndarray, np.ndarray]]] = {}
    for repeat, own in enumerate(plan.repeats()):
        for fold in range(len(plan.test)):
            for train, test in own.inner_folds(fold, adjacent_only=plenty):
                jobs.setdefault(train.tobytes(), []).append(((repeat, fold), train, test))
    found = []
    for job in list(jobs.values())[piece::n_pieces]:
        prepared = prepare_sets(source, model, n_rows, [job[0][1], *(test for *_, test in job)])
        targets: list[Targets] = [prepared.targets(chunk) for chunk in chunks]
        shared = [prepared.shared_errors(fit, targets) for fit in model.fits]
        found.append(Inner(prepared, [owner for owner, *_ in job], shared))
    return found


def outer_splits(
    source: Source, summary: Summary, plan: Plan, model: Model, fold: int
) -> list[Prepared]:
    """A fold's training and test rows, in each repeat."""
    n_rows = float(summary.total.count)
    return [
        prepare_sets(source, model, n_rows, [own.train[fold], own.test[fold]], searched=False)
        for own in plan.repeats()
    ]


def fit_fold(
    outer: Prepared,
    targets: Targets,
    model: Model,
    inner: Sequence[Sequence[Inner]],
    owner: tuple[int, int],
    summary: Summary,
    chunk: int,
) -> Iterator[Fit]:
    """Each fit, under the penalties that the training rows choose. There may be hundreds."""
    used: list[tuple[Inner, int, Targets]] = [
        (own, own.owners.index(owner) + 1, own.prepared.targets(summary))
        for piece in inner
        for own in piece
        if owner in own.owners
    ]
    sets: list[Any] = [(own.prepared, test, y) for own, test, y in used]
    for index, bands in enumerate(model.bands):
        folds = [
            InnerFold(
                y.unfitted(test),
                own.prepared.counts[test],
                own.shared[index][chunk][test - 1],
            )
            for own, test, y in used
        ]
        units, n_targets = outer.units(bands.of_group), len(summary.total.yy)
        penalties = choose_penalties(folds, partial(outer.backfits, sets), bands, units, n_targets)
        yield Fit(penalties, outer.coefficients(targets, penalties))


def prepare_sets(
    source: Source, model: Model, n_rows: float, chosen: list[np.ndarray], searched: bool = True
) -> Prepared:
    """The sets of these shards, prepared as the first of them decides."""
    if isinstance(source, Summary) and source.levels:
        return LevelSets(source, model, n_rows, chosen)
    return RowSets.of(source, model, n_rows, chosen, searched)
