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
    """A statistic on the whole sample, (item, ...), and on whole cuts, (replicate, item, ...)."""

    whole: np.ndarray
    replicates: np.ndarray

    def centre(self, n_parts: int) -> np.ndarray:
        return jackknife_centre(self.whole, self.replicates.mean(0), n_parts)


def interval(
    statistic: Replicated,
    r2: Replicated,
    plan: Plan,
    level: float,
    valid: bool,
    sampling_error: np.ndarray | float = 0.0,
) -> Interval:
    """The interval of an R², or of its shares, for each item. All NaN unless `valid`."""
    n_parts = len(plan.parts)
    # A fit that flatters also shrinks its residuals, and with them the replicates' spread.
    left = 1 - r2.whole
    inflation = np.maximum((1 - r2.centre(n_parts)) * reciprocal(left, left > 1e-12), 1)
    inflation = inflation.reshape(inflation.shape + (1,) * (statistic.whole.ndim - inflation.ndim))
    deviations = statistic.replicates - statistic.replicates.mean(0)
    deviations *= np.sqrt(n_parts - 1) * inflation
    centre = statistic.centre(n_parts) + (0 if valid else np.nan)
    tail = (1 + level) / 2
    freedom = min(len(deviations) - len(deviations) // n_parts, plan.n_units - 1)
    reach = max(2 * ndtri(tail) / ndtri(0.975), stdtrit(max(freedom, 1), tail))
    reach = reach * np.hypot(deviations.std(0), sampling_error)
    bounds = np.clip(np.stack([centre - reach, centre + reach], axis=-1), 0, 1)
    return Interval(centre + deviations, bounds)
