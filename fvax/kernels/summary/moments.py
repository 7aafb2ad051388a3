"""Weighted second moments, which add across row chunks and subtract across folds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import issparse

from fvax.kernels.linalg import squares


@dataclass(frozen=True)
class Moments:
    """Sums of products of a design x, whose first column is the intercept, and targets y.

    Every field may have a further leading axis, over shards.
    """

    xx: np.ndarray  # (k, k)
    xy: np.ndarray  # (k, m)
    yy: np.ndarray  # (m,)
    count: np.ndarray  # rows of positive weight
    weight_squares: np.ndarray

    @classmethod
    def of(cls, x: np.ndarray, y: Any) -> "Moments":
        """From (n, k) and (n, m) rows that are already multiplied by their root weights."""
        weights = x[:, 0] ** 2
        count = np.asarray(np.count_nonzero(weights), float)
        yy = np.bincount(y.indices, y.data**2, y.shape[1]) if issparse(y) else squares(y)
        return cls(x.T @ x, x.T @ y, yy, count, weights @ weights)

    def map(self, function: Callable[..., np.ndarray], *others: "Moments") -> "Moments":
        """Apply `function` field by field."""
        return Moments(*map(function, *(vars(each).values() for each in (self, *others))))

    def __add__(self, other: "Moments") -> "Moments":
        return self.map(np.add, other)

    def __sub__(self, other: "Moments") -> "Moments":
        return self.map(np.subtract, other)

    @property
    def weight(self) -> np.ndarray:
        return self.xx[..., 0, 0]

    @property
    def y_mean(self) -> np.ndarray:
        return self.xy[..., 0, :] / self.weight[..., None]

    @property
    def effective_count(self) -> float:
        """Kish's effective number of rows."""
        return float(self.weight**2 / self.weight_squares)

    def y_squares(self, centre: np.ndarray) -> np.ndarray:
        """(m,) sums of squares of the targets about `centre`."""
        return self.yy - centre * (2 * self.xy[..., 0, :] - self.weight[..., None] * centre)

    def centred(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """xx, xy and yy about the means, without the intercept."""
        mean = self.xx[1:, :1] / self.weight
        xx = mean * self.xx[0, 1:]
        np.subtract(self.xx[1:, 1:], xx, out=xx)
        return xx, self.xy[1:] - mean * self.xy[0], self.y_squares(self.y_mean)

    def of_columns(self, kept: np.ndarray) -> "Moments":
        """The moments of these columns of the design."""
        return replace(self, xx=self.xx.take(kept, -2).take(kept, -1), xy=self.xy.take(kept, -2))

    def rebased(self, change: np.ndarray) -> "Moments":
        """The moments of the design `x @ change`."""
        xx = change.T @ self.xx @ change
        return Moments(xx, change.T @ self.xy, self.yy, self.count, self.weight_squares)
