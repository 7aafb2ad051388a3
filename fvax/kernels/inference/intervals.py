"""Intervals for population values, from replicates that each leave out one part of the units.

The percentile bootstrap of in-sample R² never covers a true zero. These replicates are instead
moved to the jackknife's centre and spread.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from fvax.kernels.inference.adjustment import Jackknife, jackknife_centre
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import Regression, prediction_error
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import NO_SHARE


@dataclass(frozen=True)
class Interval:
    replicates: np.ndarray  # (replicate, item, ...)
    bounds: np.ndarray  # (item, ..., 2)


@dataclass(frozen=True)
class Replicated:
    """A statistic on the whole sample, (item, ...), and on whole cuts, (replicate, item, ...)."""

    whole: np.ndarray
    replicates: np.ndarray
    # Another estimate of its population value: the formula's, or for an R² `balanced_r2`.
    other_estimate: np.ndarray

    def centre(self, n_parts: int) -> np.ndarray:
        return jackknife_centre(self.whole, self.replicates.mean(0), n_parts)


def rank_ratio(fit: Regression, done: Jackknife) -> float | None:
    """The rank over the residual freedom; None where the formula does not hold."""
    rank = fit.rank + fit.covariate_rank
    return None if done.refits else rank / max(fit.n_rows - 1 - rank, 1)


def balanced_r2(summary: Summary, plan: Plan, fit: Regression, done: Jackknife) -> np.ndarray:
    """(direction,) R² from the geometric mean of in-sample and held-out least-squares error.

    The one is as much too small as the other is too large. Where the formula holds, its value.
    """
    if not done.refits:
        return done.adjusted_r2(fit)
    inside = 1 - np.mean([refit.r2 for refit in done.refits], axis=0)
    outside = np.sum([prediction_error(summary, part) for part in plan.parts], axis=0)
    return 1 - np.sqrt(inside * outside / fit.variance)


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
    centre, doubt = _centre(statistic, r2, n_parts, rank_ratio)
    centre = centre + (0 if valid else np.nan)
    # A fit that flatters also shrinks its residuals, and with them the replicates' spread.
    left, unexplained = 1 - r2.whole, 1 - _centre(r2, r2, n_parts, rank_ratio)[0]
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
    statistic: Replicated, r2: Replicated, n_parts: int, rank_ratio: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate of the population value, and how far the bias that is left may put it off.

    The jackknife removes a bias that is linear in g = rank / n. Where large residuals go with high
    leverage, by a relative variance v, it leaves v g² and the formula leaves v g. So their gap
    measures what is left. Without the formula, the gap to the balanced R² does, more roughly.
    """
    centre = statistic.centre(n_parts)
    if rank_ratio is not None:
        left_over = (statistic.other_estimate - centre) * min(rank_ratio, 2)
        return centre - left_over, 0.75 * left_over
    removed = np.abs(statistic.whole - centre)
    in_all = _like(removed.reshape(len(removed), -1).sum(1), removed)
    gap = _like(np.maximum(r2.centre(n_parts) - r2.other_estimate, 0), removed)
    left_over = gap / 2 * removed * reciprocal(in_all, in_all > 0)
    return centre - left_over, np.hypot(left_over, 0.15 * removed)


def _like(by_item: np.ndarray, other: np.ndarray) -> np.ndarray:
    return by_item.reshape(-1, *(1,) * (other.ndim - 1))
