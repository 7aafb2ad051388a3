"""Intervals for population values, from replicates that each leave out one part of the units.

The percentile bootstrap of in-sample R² never covers a true zero. These replicates are instead
moved to the jackknife's centre and spread.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from fvax.kernels.inference.adjustment import Jackknife, has_local_dimensions, jackknife_centre
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import Regression, prediction_error
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import NO_SHARE

_DOUBTED = 0.15  # of the adjustment


@dataclass(frozen=True)
class Interval:
    replicates: np.ndarray  # (replicate, item, ...)
    bounds: np.ndarray  # (item, ..., 2)


@dataclass(frozen=True)
class Replicated:
    """A statistic on the whole sample, (item, ...), and on whole cuts, (replicate, item, ...)."""

    whole: np.ndarray
    replicates: np.ndarray
    adjusted: np.ndarray
    excess: np.ndarray  # (item,) from `excess_r2`

    def centre(self, n_parts: int) -> np.ndarray:
        return jackknife_centre(self.whole, self.replicates.mean(0), n_parts)


def excess_r2(summary: Summary, plan: Plan, fit: Regression, done: Jackknife) -> np.ndarray:
    """(direction,) how far adjusted R² lies above another estimate, where the jackknife made it.

    That is the geometric mean of in-sample and held-out least-squares error, of which the one is
    as much too small as the other is too large. Levels that a training set lacks would upset it.
    """
    if not (done.refits and done.enough_units) or has_local_dimensions(fit, done.refits):
        return np.zeros(len(fit.r2))
    inside = 1 - np.mean([refit.r2 for refit in done.refits], axis=0)
    outside = np.sum([prediction_error(summary, part) for part in plan.parts], axis=0)
    return done.adjusted_r2(fit) - (1 - np.sqrt(inside * outside / fit.variance))


def interval(
    statistic: Replicated,
    r2: Replicated,
    plan: Plan,
    confidence: float,
    valid: bool,
    rank_ratio: float | None,
    sampling_error: np.ndarray | float = 0.0,
) -> Interval:
    """The interval of an R², or of its shares, for each item. All NaN unless `valid`."""
    n_parts = len(plan.parts)
    centre, doubt = _centre(statistic, n_parts, rank_ratio)
    centre = centre + (0 if valid else np.nan)
    # A fit that flatters also shrinks its residuals, and with them the replicates' spread.
    left, unexplained = 1 - r2.whole, 1 - _centre(r2, n_parts, rank_ratio)[0]
    inflation = _like(np.maximum(unexplained * reciprocal(left, left > NO_SHARE), 1), centre)
    deviations = statistic.replicates - statistic.replicates.mean(0)
    deviations *= np.sqrt(n_parts - 1) * inflation
    measured = deviations.std(0)
    spread = np.sqrt(measured**2 + doubt**2 + sampling_error**2)
    tail = (1 + confidence) / 2
    freedom = min(len(deviations) - len(deviations) // n_parts, plan.n_units - 1)
    reach = spread * max(2 * ndtri(tail) / ndtri(0.975), stdtrit(max(freedom, 1), tail))
    bounds = np.clip(np.stack([centre - reach, centre + reach], axis=-1), 0, 1)
    return Interval(centre + deviations * spread * reciprocal(measured, measured > 0), bounds)


def _centre(
    statistic: Replicated, n_parts: int, rank_ratio: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate of the population value, and how far the bias that is left may put it off.

    The jackknife removes a bias that is linear in g = rank / n. Where large residuals go with high
    leverage, by a relative variance v, it leaves v g² and the formula leaves v g. So their gap
    measures what is left. For other rows the `excess` does, more roughly.
    """
    if rank_ratio is None:
        removed = np.abs(statistic.whole - statistic.adjusted)
        in_all = _like(removed.reshape(len(removed), -1).sum(1), removed)
        left_over = _like(np.maximum(statistic.excess, 0), removed) / 2
        left_over = left_over * removed * reciprocal(in_all, in_all > 0)
        return statistic.adjusted - left_over, np.hypot(left_over, _DOUBTED * removed)
    centre = statistic.centre(n_parts)
    left_over = (statistic.adjusted - centre) * min(rank_ratio, 2)
    return centre - left_over, 0.75 * left_over


def _like(by_item: np.ndarray, other: np.ndarray) -> np.ndarray:
    return by_item.reshape(-1, *(1,) * (other.ndim - 1))
