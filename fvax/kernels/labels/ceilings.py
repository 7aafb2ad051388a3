"""The R² of predicting each pattern of labels by its own mean, from tallies.

Results are (direction, group), with NaN for the groups that are not marked in `labelled`.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csc_array

from fvax.kernels.directions.projection import variances
from fvax.kernels.inference.adjustment import (
    by_formula,
    formula_holds,
    jackknife_centre,
    noise_floor,
)
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.labels.patterns import UNLABELED
from fvax.kernels.labels.tallies import Tally, pattern_of
from fvax.kernels.linalg import reciprocal
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT, NO_SHARE, NO_VARIANCE


@dataclass(frozen=True)
class Geometry:
    """(group,) counts of the labelled rows."""

    coverage: np.ndarray
    n_labeled: np.ndarray
    n_cells: np.ndarray
    min_cell_size: np.ndarray


@dataclass(frozen=True)
class Shortfall:
    """Three parts that sum to 1."""

    ceiling: np.ndarray
    unlabeled_loss: np.ndarray
    within_cell_loss: np.ndarray


def geometry(families: Sequence[Tally], labelled: np.ndarray) -> Geometry:
    table = np.full((4, len(labelled)), np.nan)
    for group, own in zip(np.flatnonzero(labelled), families, strict=True):
        has_label = own.keys[:, 0] != UNLABELED
        sizes = own.count[has_label]
        coverage = own.weight[has_label].sum() / own.weight.sum()
        table[:, group] = coverage, sizes.sum(), len(sizes), sizes.min() if len(sizes) else 0
    return Geometry(*table)


def spent_cells(n_cells: np.ndarray, n_labeled: np.ndarray, n_rows: float) -> np.ndarray:
    """How many means a family fits: the unlabeled rows take one too."""
    return n_cells + (n_labeled < n_rows)


def in_sample(families: Sequence[Tally], summary: Summary, labelled: np.ndarray) -> Shortfall:
    """From tallies that no plan has split."""
    scale = _inverse(variances(summary))
    parts = np.full((3, len(scale), len(labelled)), np.nan)
    for group, own in zip(np.flatnonzero(labelled), families, strict=True):
        ceiling = np.minimum(_between(own.weight, own.sums).sum(0) * scale, 1)
        lost = 0 * ceiling
        if own.keys[0, 0] == UNLABELED:
            spread = own.unlabeled_squares - own.sums[0] ** 2 / own.weight[0]
            lost = np.clip(spread * scale, 0, 1 - ceiling)
        parts[..., group] = ceiling, lost, 1 - ceiling - lost
    return Shortfall(*parts)


def held_out(
    families: Sequence[Tally], summary: Summary, plan: Plan, labelled: np.ndarray
) -> np.ndarray:
    """Pooled over the folds. A pattern that training never saw gets the training rows' mean."""
    centre, repeats = summary.total.y_mean, plan.repeats()
    folds = [pair for own in repeats for pair in zip(own.train, own.test, strict=True)]
    scale = _inverse(np.sum([summary.subset(test).y_squares(centre) for _, test in folds], axis=0))
    r2 = np.full((len(scale), len(labelled)), np.nan)
    for group, own in zip(np.flatnonzero(labelled), families, strict=True):
        cells, gain = _Cells(own), 0.0
        for train, test in folds:
            weight, sums = cells.within(train)
            mean = sums * reciprocal(weight, weight > 0)[:, None]
            mean[weight == 0] = sums.sum(0) / (weight.sum() or 1)
            weight, sums = cells.within(test)
            gain = gain + np.einsum("km,km->m", mean, 2 * sums - weight[:, None] * mean)
        r2[:, group] = np.minimum(gain * scale, 1)
    return r2


def adjusted(
    families: Sequence[Tally], summary: Summary, plan: Plan, labelled: np.ndarray
) -> np.ndarray:
    """The ceiling by the formula and, where that does not hold, then by the jackknife."""
    found = np.full((len(summary.total.yy), len(labelled)), np.nan)
    sets = [np.ones(plan.n_shards, bool), *(() if formula_holds(summary, plan) else ~plan.parts)]
    kept = [summary.subset(own) for own in sets]
    totals = np.array([moments.y_squares(moments.y_mean) for moments in kept])
    scales = reciprocal(totals, totals > NO_VARIANCE * summary.total.yy)
    for group, own in zip(np.flatnonzero(labelled), families, strict=True):
        cells, values = _Cells(own), []
        for chosen, moments, scale in zip(sets, kept, scales, strict=True):
            weight, sums = cells.within(chosen)
            r2 = np.minimum(_between(weight, sums).sum(0) * scale, 1)
            values.append(
                by_formula(r2, int(np.count_nonzero(weight)) - 1, round(float(moments.count)))
            )
        whole, *left_out = values
        centre = jackknife_centre(whole, np.mean(left_out or [whole], axis=0), len(left_out))
        found[:, group] = np.where(totals[0] > 0, np.where(centre > 1, whole, centre), np.nan)
    return found


def in_lone_cells(
    families: Sequence[Tally], summary: Summary, plan: Plan, labelled: np.ndarray
) -> np.ndarray:
    """The part of the ceiling that rests on cells within one part of the units, beyond a row each.

    Such a cell goes with its part, so the jackknife cannot see its bias. It is 0 without one.
    """
    scale = _inverse(variances(summary))
    found = np.zeros((len(scale), len(labelled)))
    if formula_holds(summary, plan):
        return found
    for group, own in zip(np.flatnonzero(labelled), families, strict=True):
        cells = _Cells(own)
        by_cell = _between(*cells.within(np.ones(plan.n_shards, bool))) * scale
        lone = np.any([cells.within(~part)[0] == 0 for part in plan.parts], axis=0)
        spare = max(float(summary.total.count) - len(by_cell), 1)
        found[:, group] = by_cell[lone].sum(0) - lone.sum() * (1 - by_cell.sum(0)) / spare
    return found


def null_ceiling(
    ceiling: np.ndarray,
    ceiling_adj: np.ndarray,
    lone: np.ndarray,
    cells: Geometry,
    summary: Summary,
    plan: Plan,
) -> np.ndarray:
    """(encoder, group), from the variance-weighted totals of the three above."""
    n_rows, formula = summary.total.count, np.asarray(formula_holds(summary, plan))
    rank = spent_cells(cells.n_cells, cells.n_labeled, float(n_rows)) - 1
    floor = noise_floor(ceiling, ceiling_adj, rank, n_rows, formula)
    return np.clip(floor + (1 - floor) * np.nan_to_num(lone).clip(0), 0, 1)


def attainment(alone: np.ndarray, ceiling: np.ndarray) -> np.ndarray:
    """NaN where there is nothing to attain. Only rounding error above 1 is taken off."""
    ratio = alone / np.where(ceiling > NO_SHARE, ceiling, np.nan)
    return np.where((ratio > 1) & (alone - ceiling < AGREEMENT), 1, ratio)


class _Cells:
    """A tally's sums by pattern, about the whole sample's mean, over any shards of the plan."""

    def __init__(self, own: Tally) -> None:
        self.weight, self.pattern, self.shard = own.weight, pattern_of(own.keys), own.keys[:, -1]
        self.sums = own.sums - own.weight[:, None] * (own.sums.sum(0) / own.weight.sum())

    def within(self, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(pattern,) weights and (pattern, direction) sums."""
        inside = chosen[self.shard]
        starts = np.append(0, inside.cumsum())
        shape = self.pattern[-1] + 1, len(inside)
        adder = csc_array((np.ones(starts[-1]), self.pattern[inside], starts), shape)
        return adder @ self.weight, adder @ self.sums


def _between(weight: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """(pattern, direction) what each adds to the sum of squares between the patterns."""
    centred = sums - weight[:, None] * (sums.sum(0) / weight.sum())
    return centred**2 * reciprocal(weight, weight > 0)[:, None]


def _inverse(total: np.ndarray) -> np.ndarray:
    return 1 / np.where(total > 0, total, np.nan)
