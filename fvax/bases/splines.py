"""B-splines with knots at quantiles of a column's distinct values."""

from dataclasses import dataclass
from math import factorial

import numpy as np

from fvax.bases.basis import Basis, Constant, Linear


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

    degree = min(3, df)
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
    columns = tuple(f"{name}_bs{i + 1}" for i in range(df))
    return Spline(columns, breaks, degree, np.concatenate(taylor).T.copy())
