"""B-splines with knots at quantiles of a column's distinct values."""

from dataclasses import dataclass
from math import factorial

import numpy as np

from fvax.bases.basis import Basis, Constant, Linear

# In interquartile ranges beyond the quartiles.
_FAR_FENCE, _WILD = 3, 8


@dataclass(frozen=True, eq=False)
class Spline:
    """All the B-splines on `breaks` but the first, held level beyond the two ends.

    With u the position within an interval, clipped to [0, 1], a continuous piecewise cubic is a
    sum over the intervals of multiples of u, u² and u³. So the whole basis is one matrix product,
    with no search for each value's interval.
    """

    columns: tuple[str, ...]
    breaks: np.ndarray  # (interval + 1,) the distinct knots, ends included
    degree: int
    coefficients: np.ndarray  # (column, degree * interval)
    kind = "spline"

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        powers = np.empty((self.degree, len(self.breaks) - 1, len(x)))
        u = np.subtract(x, self.breaks[:-1, None], out=powers[0])
        u *= 1 / np.diff(self.breaks)[:, None]
        np.clip(u, 0, 1, out=u)
        for power in range(1, self.degree):
            np.multiply(powers[power - 1], u, out=powers[power])
        np.matmul(self.coefficients, powers.reshape(-1, len(x)), out=out)


def fit_spline(name: str, distinct: np.ndarray, df: int) -> Basis:
    """A basis of `df` columns, where `df` is below the number of `distinct` values."""
    if df < 2:
        return Linear((name,)) if df else Constant()
    from scipy.interpolate import BSpline  # slow to import, and only splines need it

    degree, ends = min(3, df), distinct[[0, -1]]
    distinct = _body(distinct, df)
    # Quantiles of all the values would tie on a column of mostly zeros, and lose rank.
    at = np.linspace(0, len(distinct) - 1, df - degree + 2)
    breaks = np.unique(np.interp(at, np.arange(len(distinct)), distinct))
    df = len(breaks) + degree - 2
    unit = (breaks - breaks[0]) / np.diff(breaks).mean()
    splines = BSpline(np.pad(unit, degree, mode="edge"), np.eye(df + 1)[:, 1:], degree)
    taylor = [
        splines(unit[:-1], nu=power) * np.diff(unit)[:, None] ** power / factorial(power)
        for power in range(1, degree + 1)
    ]
    if distinct[0] > ends[0] or distinct[-1] < ends[1]:
        # A cubic would swing wildly on its way to an outlier that the training rows lack.
        reach = np.abs(ends - breaks[[0, -1]])
        tails = splines(unit[[0, -1]], nu=1) * reach[:, None] / np.diff(breaks).mean()
        first, last = np.split(tails, 2)
        taylor = [
            np.vstack([first * (i == 0), own, last * (i == 0)])[
                np.r_[reach[0], unit[1:], reach[1]] > 0
            ]
            for i, own in enumerate(taylor)
        ]
        breaks = np.union1d(breaks, ends)
    columns = tuple(f"{name}_bs{i + 1}" for i in range(df))
    return Spline(columns, breaks, degree, np.concatenate(taylor).T.copy())


def _body(distinct: np.ndarray, df: int) -> np.ndarray:
    """The values that a spline may bend over: all, or of a wild column, those in Tukey's fences."""
    low, high = np.quantile(distinct, [0.25, 0.75])
    beyond = np.maximum(low - distinct, distinct - high) / (high - low)
    inside = distinct[beyond <= _FAR_FENCE]
    return inside if beyond.max() > _WILD and len(inside) > 2 * df else distinct
