"""Intervals for population values, from replicates that each leave out one part of the units.

The percentile bootstrap of in-sample R² never covers a true zero. These replicates are instead
moved to the jackknife's centre and spread.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from fvax.kernels.adjustment import jackknife_centre
from fvax.kernels.factors import reciprocal
from fvax.kernels.resampling import Plan


@dataclass(frozen=True)
class Interval:
    replicates: np.ndarray  # (replicate, item, ...)
    bounds: np.ndarray  # (item, ..., 2)


@dataclass(frozen=True)
class Replicated:
    """A statistic in sample and adjusted, (item, ...); on whole cuts, (replicate, item, ...)."""

    whole: np.ndarray
    adjusted: np.ndarray
    replicates: np.ndarray


def interval(
    statistic: Replicated,
    r2: Replicated,
    plan: Plan,
    level: float,
    valid: bool,
    crowding: float | None,
    sampling_error: np.ndarray | float = 0.0,
) -> Interval:
    """The interval of an R², or of its shares, for each item. All NaN unless `valid`.

    `crowding` is the rank over the residual freedom, or None where the formula does not hold.
    """
    n_parts = len(plan.parts)
    centre, doubt = _centre(statistic, n_parts, crowding)
    centre = centre + (0 if valid else np.nan)
    # A fit that flatters also shrinks its residuals, and with them the replicates' spread.
    left = 1 - r2.whole
    inflation = np.maximum(
        (1 - _centre(r2, n_parts, crowding)[0]) * reciprocal(left, left > 1e-12), 1
    )
    inflation = inflation.reshape(inflation.shape + (1,) * (statistic.whole.ndim - inflation.ndim))
    deviations = statistic.replicates - statistic.replicates.mean(0)
    deviations *= np.sqrt(n_parts - 1) * inflation
    measured = deviations.std(0)
    spread = np.sqrt(measured**2 + doubt**2 + sampling_error**2)
    tail = (1 + level) / 2
    freedom = min(len(deviations) - len(deviations) // n_parts, plan.n_units - 1)
    reach = spread * max(2 * ndtri(tail) / ndtri(0.975), stdtrit(max(freedom, 1), tail))
    bounds = np.clip(np.stack([centre - reach, centre + reach], axis=-1), 0, 1)
    return Interval(centre + deviations * spread * reciprocal(measured, measured > 0), bounds)


def _centre(
    statistic: Replicated, n_parts: int, crowding: float | None
) -> tuple[np.ndarray, np.ndarray]:
    """The estimate of the population value, and how far the bias that is left may put it off.

    The jackknife removes a bias that is linear in g = rank / n. Where large residuals go with high
    leverage, by a relative variance v, it leaves v g² and the formula leaves v g. So their gap
    measures what is left. Without the formula, 15% of the removed bias is allowed for it.
    """
    centre = jackknife_centre(statistic.whole, statistic.replicates.mean(0), n_parts)
    if crowding is None:
        return centre, 0.15 * (statistic.whole - centre)
    left_over = (statistic.adjusted - centre) * min(crowding, 2)
    return centre - left_over, left_over / 2
