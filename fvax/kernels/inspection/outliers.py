"""Find the few rows that hold most of a variance, in bounded memory."""

from dataclasses import dataclass

import numpy as np

# Rows are few if they are at most this share of the sample,
FEW = 0.05
# and each lies this many of the other rows' standard deviations from the mean.
FAR = 10
# Skewed measurements are common, so the nearest must be this many times as far as any other row,
GAP = 3
# unless they are no more than this share.
VERY_FEW = 0.002
_MOST_KEPT = 2**19  # over all columns


def rows_to_keep(n_rows: int, n_columns: int) -> int:
    """As many as could count as few, and the one after them."""
    return min(int(FEW * n_rows), _MOST_KEPT // max(n_columns, 1)) + 1


@dataclass(frozen=True)
class Outliers:
    column: int
    rows: np.ndarray  # the farthest first
    share: float


@dataclass(frozen=True)
class Tails:
    """The rows farthest from each column's centre. Tails of consecutive rows merge exactly."""

    squares: np.ndarray  # (column, kept) squared distances
    rows: np.ndarray  # (column, kept)
    weights: np.ndarray  # (column, kept)
    total: np.ndarray  # (column,) the weighted sum of all squared distances
    least: np.ndarray  # (column,) the smallest of them
    weight: float
    count: int

    @classmethod
    def of(cls, squares: np.ndarray, rows: np.ndarray, weights: np.ndarray, kept: int) -> "Tails":
        """From (column, row) squared distances, and the rows' numbers and positive weights."""
        at = _largest(squares, kept)
        sums = squares @ weights, squares.min(1, initial=np.inf), weights.sum(), len(rows)
        return cls(np.take_along_axis(squares, at, 1), rows[at], weights[at], *sums)

    def merged(self, other: "Tails", kept: int) -> "Tails":
        at = _largest(np.hstack([self.squares, other.squares]), kept)
        return Tails(
            np.take_along_axis(np.hstack([self.squares, other.squares]), at, 1),
            np.take_along_axis(np.hstack([self.rows, other.rows]), at, 1),
            np.take_along_axis(np.hstack([self.weights, other.weights]), at, 1),
            self.total + other.total,
            np.minimum(self.least, other.least),
            self.weight + other.weight,
            self.count + other.count,
        )

    def outliers(self) -> list[Outliers]:
        """Those of each column in which a few far rows hold over half, by falling share."""
        heavy = np.flatnonzero(2 * (self.squares * self.weights).sum(1) > self.total)
        found = filter(None, map(self._outliers_of, heavy.tolist()))
        return sorted(found, key=lambda own: -own.share)

    def _outliers_of(self, j: int) -> Outliers | None:
        order = np.lexsort((self.rows[j], -self.squares[j]))[: int(FEW * self.count) + 1]
        squares, weights = self.squares[j, order], self.weights[j, order]
        # Entry k - 1 of each array is about the k farthest rows.
        nearest, following = squares[:-1], squares[1:]
        held = np.cumsum(squares * weights)[:-1]
        spread = (self.total[j] - held) / (self.weight - np.cumsum(weights)[:-1])
        # If the other rows are all alike, the column marks a rare event, and is meant to.
        others_vary = following > self.least[j]
        far = (2 * held > self.total[j]) & (nearest > FAR**2 * spread) & others_vary
        # In a column that is mostly one value, the few others are far apart by chance.
        is_sparse = squares[-1] in squares[-2:-1]
        apart = np.flatnonzero(far & (nearest > (FAR if is_sparse else GAP) ** 2 * following))
        very_few = np.flatnonzero((far & (nearest > following))[: int(VERY_FEW * self.count)])
        if not apart.size and (is_sparse or not very_few.size):
            return None
        last = apart[-1] if apart.size else very_few[0]
        return Outliers(j, self.rows[j, order[: last + 1]], held[last] / self.total[j])


def _largest(squares: np.ndarray, kept: int) -> np.ndarray:
    """(column, kept) positions of each column's largest entries, in any order."""
    if squares.shape[1] <= kept:
        return np.broadcast_to(np.arange(squares.shape[1]), squares.shape)
    return np.argpartition(squares, -kept, axis=1)[:, -kept:]
