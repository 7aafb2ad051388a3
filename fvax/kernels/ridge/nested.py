"""Nested cross-validation of the ridge, beside an unpenalised intercept and covariates.

All that concerns the features alone is done once for a batch of chunks of targets.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.inference.adjustment import formula_holds
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal, squares, whitener
from fvax.kernels.ridge import solve
from fvax.kernels.ridge.preparation import Preparation, Recipe, prepare
from fvax.kernels.ridge.search import Bands, InnerFold, choose_penalties, shared_errors
from fvax.kernels.ridge.sources import RowSet, Source, row_set
from fvax.kernels.ridge.splits import Split
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import NO_SHARE

# From this many independent rows, and three for each column, two inner folds do as well as four.
_PLENTY = 750


@dataclass(frozen=True)
class Model:
    """What is fitted."""

    n_covariates: int
    recipe: Recipe  # its columns are counted from the first feature
    fits: tuple[int, ...]  # how many leading groups each fit takes

    @cached_property
    def bands(self) -> list[Bands]:
        """Those of each fit."""
        return [Bands.of(self.recipe, n_groups) for n_groups in self.fits]


@dataclass(frozen=True)
class Prepared:
    """A training set and its test sets, with the intercept and covariates taken out."""

    split: Split
    sets: list[RowSet]
    ones: list[np.ndarray]  # each set's (row,) intercept
    fixed: list[np.ndarray]  # its intercept and covariates, orthonormal on the training rows
    kept: np.ndarray  # (group,) the share of variance that PCA kept
    sums: np.ndarray  # (2, group) the columns that vary, and their summed squared norms
    n_rows: float  # in the whole sample

    def targets(self, summary: Summary) -> "Targets":
        values, leftovers = zip(*(own.targets(summary) for own in self.sets), strict=True)
        base = self.fixed[0].T @ values[0]
        left = [y - fixed @ base for y, fixed in zip(values, self.fixed, strict=True)]
        return Targets(left, list(leftovers), base)

    def units(self, band_of: np.ndarray) -> np.ndarray:
        """What a penalty of 1 is for each band of the leading groups, and last for all as one.

        It is a typical column's squared norm, times any excess of the columns over the rows.
        """
        count, norm = (np.bincount(band_of, own[: len(band_of)]) for own in self.sums)
        count, norm = np.append(count, count.sum()), np.append(norm, norm.sum())
        return np.where(count > 0, norm / np.clip(count, 1, self.n_rows), 1)


@dataclass(frozen=True)
class Targets:
    """One chunk of targets in each set, less the training rows' fit of the covariates."""

    left: list[np.ndarray]  # (row, target)
    leftovers: list[np.ndarray]  # (target,) squares that lie outside the set's rows
    base: np.ndarray  # (fixed column, target) coefficients of that fit


@dataclass(frozen=True)
class Inner:
    """An inner training set, with a test set for each (repeat, fold) that uses it."""

    prepared: Prepared
    owners: list[tuple[int, int]]
    shared: list[list[list[np.ndarray]]]  # [fit][chunk][test set], from `shared_errors`


@dataclass(frozen=True)
class Fit:
    penalties: np.ndarray  # (group, target), on the prepared columns
    coefficients: np.ndarray  # (column, target), on the leading columns of the split


def inner_splits(
    source: Source, chunks: Sequence[Summary], plan: Plan, model: Model, piece: int, n_pieces: int
) -> list[Inner]:
    """One piece of the inner folds. Two folds that each hold out the other share their fit."""
    n_rows, width = float(chunks[0].total.count), len(source.conditioning.size)
    plenty = formula_holds(chunks[0], plan) and n_rows >= max(3 * width, _PLENTY)
    jobs: dict[bytes, list[tuple[tuple[int, int], np.ndarray, np.ndarray]]] = {}
    for repeat, own in enumerate(plan.repeats()):
        for fold in range(len(plan.test)):
            for train, test in own.inner_folds(fold, adjacent_only=plenty):
                jobs.setdefault(train.tobytes(), []).append(((repeat, fold), train, test))
    found = []
    for job in list(jobs.values())[piece::n_pieces]:
        prepared = prepare_sets(source, model, n_rows, [job[0][1], *(test for *_, test in job)])
        targets = [prepared.targets(chunk).left for chunk in chunks]
        shared = [
            shared_errors(
                prepared.split.leading(fit), prepared.units(np.zeros(fit, int))[-1], targets
            )
            for fit in model.fits
        ]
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
    used = [
        (own, own.owners.index(owner) + 1, own.prepared.targets(summary))
        for piece in inner
        for own in piece
        if owner in own.owners
    ]
    for index, (n_groups, bands) in enumerate(zip(model.fits, model.bands, strict=True)):
        folds = [
            InnerFold(
                own.prepared.split.leading(n_groups),
                test,
                y.left[0],
                y.left[test],
                y.leftovers[test],
                own.prepared.sets[0].count,
                own.prepared.sets[test].count,
                own.shared[index][chunk][test - 1],
                own.prepared.units(bands.of_group),
            )
            for own, test, y in used
        ]
        y_train = targets.left[0]
        penalties = choose_penalties(folds, bands, outer.units(bands.of_group), y_train.shape[1])
        yield Fit(penalties, solve.coefficients(outer.split.leading(n_groups), y_train, penalties))


def prepare_sets(
    source: Source, model: Model, n_rows: float, chosen: list[np.ndarray], searched: bool = True
) -> Prepared:
    """The sets of these shards, prepared as the first of them decides."""
    designs, sets = zip(*(row_set(source, own) for own in chosen), strict=True)
    train, n_fixed, conditioning = designs[0], 1 + model.n_covariates, source.conditioning
    ones = [x[:, 0].copy() for x in designs]
    weight = float(ones[0] @ ones[0])
    mean = ones[0] @ train[:, 1:] / (weight or 1)
    for x, one in zip(designs, ones, strict=True):
        x[:, 1:] -= one[:, None] * mean
    norms = squares(train)
    norms[norms <= np.maximum(conditioning.noise**2, NO_SHARE * conditioning.size**2)] = 0

    scale = np.sqrt(reciprocal(norms[:n_fixed], norms[:n_fixed] > 0))
    unit = train[:, :n_fixed] * scale
    whiten = whitener((unit.T @ unit)[None], n_fixed)[0][0] * scale
    fixed = [x[:, :n_fixed] @ whiten.T for x in designs]
    features = [x[:, n_fixed:] for x in designs]
    if model.n_covariates:
        fitted = fixed[0].T @ features[0]
        features = [x - own @ fitted for x, own in zip(features, fixed, strict=True)]

    preparation = prepare(model.recipe, norms[n_fixed:], weight, features[0])
    split = Split.of(list(map(preparation, features)), model.recipe.spans, searched)
    return Prepared(split, list(sets), ones, fixed, preparation.kept, _sums(preparation), n_rows)


def _sums(preparation: Preparation) -> np.ndarray:
    norms = [preparation.norms[own] for own in preparation.recipe.columns]
    return np.array([[np.count_nonzero(own) for own in norms], [own.sum() for own in norms]])
