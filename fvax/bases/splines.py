"""B-splines whose knots leave enough rows under every basis function."""

from dataclasses import dataclass
from math import factorial

import numpy as np

from fvax.bases.basis import Basis, Constant, Linear
from fvax.bases.survey import ENOUGH_ROWS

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


def fit_spline(name: str, distinct: np.ndarray, counts: np.ndarray, df: int) -> Basis:
    """A basis of at most `df` columns, where `df` is below the number of `distinct` values."""
    # A value counts by its rows, but only until they are enough. So knots are at quantiles of the
    # distinct values where rows abound, and cannot tie on a column of mostly zeros.
    support = np.minimum(counts, ENOUGH_ROWS)
    fenced, long = _long_tails(distinct, support)
    body = _body(distinct, support, df, fenced)
    df = min(df, max(int(support[body].sum()) // ENOUGH_ROWS - 1, 1))
    if df < 2:
        return Linear((name,)) if df else Constant()
    from scipy.interpolate import BSpline  # slow to import, and only splines need it

    degree, breaks = min(3, df), _breaks(distinct[body], support[body], df)
    df = len(breaks) + degree - 2
    step = np.diff(breaks).mean()
    unit = (breaks - breaks[0]) / step
    splines = BSpline(np.pad(unit, degree, mode="edge"), np.eye(df + 1)[:, 1:], degree)
    taylor = np.array(
        [
            splines(unit[:-1], nu=power) * np.diff(unit)[:, None] ** power / factorial(power)
            for power in range(1, degree + 1)
        ]
    )
    # A handful of far rows count as no farther from the body than it is wide.
    ends, edges = distinct[[0, -1]], breaks[[0, -1]]
    ends = np.where(long, ends, ends.clip(*(2 * edges - edges[::-1])))
    reach = np.abs(ends - edges) / step
    if reach.any():
        # Beyond the body each function goes straight on. A long tail has the rows to set its own
        # slope, so it takes the tangent. A handful get the mean slope, which all the rows decide.
        inside = (distinct[body] - breaks[0]) / step
        mean = np.polyfit(inside, splines(inside), 1, w=np.sqrt(support[body]))[0]
        slope = np.where(long[:, None], splines(unit[[0, -1]], nu=1), mean)
        taylor = np.pad(taylor, [(0, 0), (1, 1), (0, 0)])
        taylor[0, [0, -1]] = reach[:, None] * slope
        taylor = taylor[:, np.r_[reach[0], unit[1:], reach[1]] > 0]
        breaks = np.union1d(breaks, ends)
    columns = tuple(f"{name}_bs{i + 1}" for i in range(df))
    return Spline(columns, breaks, degree, np.concatenate(taylor).T.copy())


def _breaks(distinct: np.ndarray, support: np.ndarray, df: int) -> np.ndarray:
    """Knots at even steps of the support, from the first value to the last."""
    place = support.cumsum() - support / 2
    return np.unique(np.interp(np.linspace(place[0], place[-1], max(df - 1, 2)), place, distinct))


def _long_tails(distinct: np.ndarray, support: np.ndarray) -> tuple[slice, np.ndarray]:
    """The values short of any long tail, and whether the low and the high end have one.

    A long tail reaches wildly far, and has enough rows at twice the distance of Tukey's far fence.
    """
    low, high = _breaks(distinct, support, 6)[[1, -2]]
    beyond = np.array([low - distinct, distinct - high]) / ((high - low) or 1)
    long = (beyond.max(1) > _WILD) & ((beyond > 2 * _FAR_FENCE) @ support >= ENOUGH_ROWS)
    n_low, n_high = (beyond > _FAR_FENCE).sum(1) * long
    return slice(n_low, len(distinct) - n_high), long


def _body(distinct: np.ndarray, support: np.ndarray, df: int, among: slice) -> slice:
    """The values that a spline may bend over.

    An end is cut back while the outer half of its last interval holds only a handful of rows: a
    cubic would swing wildly there when the training rows lack them.
    """
    start, stop = among.start, among.stop
    while df > 1 and support[start:stop].sum() > 4 * ENOUGH_ROWS:
        values, own = distinct[start:stop], support[start:stop]
        breaks = _breaks(values, own, df)
        low, high = (int(rows.cumsum().searchsorted(ENOUGH_ROWS)) for rows in (own, own[::-1]))
        low *= int(values[low] > breaks[:2].mean())
        high *= int(values[-1 - high] < breaks[-2:].mean())
        if not (low or high):
            break
        start, stop = start + low, stop - high
    return slice(start, stop)
