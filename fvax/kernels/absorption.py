"""Linear systems in a design that has dense columns, and labels that are kept as codes.

The levels of one label are orthogonal, so the widest is eliminated by a division. Only the other
labels need a dense factor, or iteration.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular

from fvax.kernels.linalg import diagonal, dots, least_squares, pivoted_root, reciprocal
from fvax.kernels.tolerances import DEPENDENT, DEPENDENT_AFTER_ELIMINATION, NO_VARIANCE

# A level that meets over this share of the other labels' levels is multiplied as a dense column.
_CROWDED = 1 / 30
# A dense product does about this many operations in the time that a sparse one takes for one.
_DENSE_RATE = 8
_FEWEST_ITERATIONS = 20  # worth trying
_AT_ONCE = 128  # columns, which then stay in cache
ROUGH = 1e-5  # a relative residual that single precision reaches
_NO_LEVELS = sparse.csr_array((0, 0))


@dataclass(frozen=True)
class Gram:
    """Products among a design's columns, or a block of them. Dense columns x precede levels z."""

    xx: np.ndarray
    xz: np.ndarray
    zx: np.ndarray
    zz: sparse.csr_array
    label: np.ndarray  # (level among the rows,) the label that it belongs to

    @classmethod
    def of_dense(cls, xx: np.ndarray) -> "Gram":
        return cls(xx, xx[:, :0], xx[:0], _NO_LEVELS, np.empty(0, int))

    def __len__(self) -> int:
        return len(self.xx) + len(self.zx)

    def __matmul__(self, values: np.ndarray) -> np.ndarray:
        dense, levels = np.split(values, [self.xx.shape[1]])
        product = np.empty((len(self), values.shape[1]))
        product[: len(self.xx)] = self.xx @ dense + self.xz @ levels
        np.dot(self.zx, dense, out=product[len(self.xx) :])
        if self.zz.nnz:
            product[len(self.xx) :] += self.zz @ levels
        return product

    def plus(self, other: "Gram", share: float) -> "Gram":
        xx, zx = self.xx + share * other.xx, self.zx + share * other.zx
        return Gram(xx, zx.T, zx, self.zz + share * other.zz, self.label)

    def block(self, rows: np.ndarray, columns: np.ndarray) -> "Gram":
        """Of a whole Gram matrix. Both list their dense positions first."""
        k = len(self.xx)
        (x1, z1), (x2, z2) = ((at[at < k], at[at >= k] - k) for at in (rows, columns))
        xx, xz, zx = self.xx[x1][:, x2], self.xz[x1][:, z2], self.zx[:, x2][z1]
        zz = self.zz[z1][:, z2] if len(self.label) else self.zz
        return Gram(xx, xz, zx, zz, self.label[z1])

    def diagonal(self) -> np.ndarray:
        return np.append(diagonal(self.xx), self.zz.diagonal())

    def centred_squares(self) -> np.ndarray:
        """(column,) about the means. The intercept, which is the first column, keeps its own."""
        sums, squares = self.dense_columns([0])[:, 0], self.diagonal()
        centred = np.append(sums[0], (squares - sums**2 / (sums[0] or 1))[1:])
        return np.where(centred > NO_VARIANCE * squares, centred, 0)

    def dense_columns(self, columns: np.ndarray | list[int]) -> np.ndarray:
        return np.vstack([self.xx[:, columns], self.zx[:, columns]])

    def solve(
        self, right: np.ndarray, penalty: np.ndarray | float = 0.0, tolerance: float = 0.0
    ) -> np.ndarray:
        """A solution of `(self + diag(penalty)) @ x = right`, which need not have only one.

        With a `tolerance`, several labels may be solved by iteration, to that relative residual.
        """
        k, penalty = len(self.xx), np.broadcast_to(penalty, len(self))
        levels = Levels(self.zz, self.label, penalty[k:])
        link, rest = np.hsplit(levels.solve(np.hstack([self.zx, right[k:]]), tolerance), [k])
        xx, solved = self.xx + np.diag(penalty[:k]), np.empty(right.shape)
        solved[:k] = least_squares(
            xx - self.xz @ link, right[:k] - self.xz @ rest, diagonal(xx), DEPENDENT
        )
        np.subtract(rest, np.dot(link, solved[:k]), out=solved[k:])
        return solved


class Factored:
    """A `Gram` and its penalty, for many solves."""

    def __init__(self, gram: Gram, penalty: np.ndarray) -> None:
        self.k, self.xz = len(gram.xx), gram.xz
        self.levels = Levels(gram.zz, gram.label, penalty[self.k :])
        self.link = self.levels.solve(gram.zx, 0)
        self.inverse = np.linalg.inv(gram.xx + np.diag(penalty[: self.k]) - gram.xz @ self.link)

    def solve(self, right: np.ndarray) -> np.ndarray:
        rest = self.levels.solve(right[self.k :], 0)
        dense = self.inverse @ (right[: self.k] - self.xz @ rest)
        return np.vstack([dense, rest - np.dot(self.link, dense)])


class Levels:
    """The system among the levels alone. One without rows, or at an infinite penalty, gets 0."""

    def __init__(
        self, zz: sparse.csr_array, label: np.ndarray, penalty: np.ndarray | float = 0.0
    ) -> None:
        self.size = np.where(np.isfinite(penalty), zz.diagonal() + penalty, 0)
        self.unit = np.sqrt(reciprocal(self.size, self.size > 0))
        self.widest = label == np.bincount(label[self.size > 0], minlength=1).argmax()
        self.others = others = np.flatnonzero(~self.widest & (self.size > 0))
        if len(others):
            # At unit norm: the other levels' products with the widest's, and with each other.
            scaled = zz[others].multiply(self.unit[others, None]).multiply(self.unit).tocsr()
            self.link, among = scaled[:, self.widest], scaled[:, others]
            self.among = sparse.csr_array(sparse.triu(among, 1) + sparse.tril(among, -1))

    def whiten(self, right: np.ndarray) -> np.ndarray:
        """(rank, column) coordinates, in an orthonormal basis, from (level, column) products."""
        scaled = right * self.unit[:, None]
        own = scaled[self.widest & (self.size > 0)]
        if not len(self.others):
            return own
        root, pivots = self._factor
        left = scaled[self.others] - self.link @ scaled[self.widest]
        return np.vstack([own, solve_triangular(root, left[pivots], "T", check_finite=False)])

    def solve(self, right: np.ndarray, tolerance: float) -> np.ndarray:
        if not len(self.others):
            return right * self.unit[:, None] ** 2
        solved = right * self.unit[:, None]
        own = solved[self.widest]
        left = solved[self.others] - self.link @ own
        found = self._iterate(left, tolerance) if tolerance else None
        if found is None:
            (root, pivots), found = self._factor, np.zeros(left.shape)
            half = solve_triangular(root, left[pivots], "T", check_finite=False)
            found[pivots] = solve_triangular(root, half, check_finite=False)
        solved[self.others], solved[self.widest] = found, own - self.link.T @ found
        solved *= self.unit[:, None]
        return solved

    @property
    def rank(self) -> int:
        by_others = len(self._factor[1]) if len(self.others) else 0
        return int(np.count_nonzero(self.widest & (self.size > 0))) + by_others

    @cached_property
    def _factor(self) -> tuple[np.ndarray, np.ndarray]:
        """The triangular root of what the widest label leaves of the others, and its levels."""
        link = self.link.tocsc()
        crowded = np.diff(link.indptr) > _CROWDED * link.shape[0]
        few, many = link[:, ~crowded], link[:, crowded].toarray()
        left = (self.among - few @ few.T).toarray()
        if many.size:
            left -= many @ many.T
        diagonal(left)[:] += 1
        root, pivots = pivoted_root(left, DEPENDENT_AFTER_ELIMINATION)
        return root.take(pivots, axis=1), pivots

    def _iterate(self, right: np.ndarray, tolerance: float) -> np.ndarray | None:
        """Conjugate gradients on that same system; None once a factor would have been cheaper."""
        (k, m), back = right.shape, self.link.T.tocsr()
        each = _DENSE_RATE * m * (4 * self.link.nnz + 2 * self.among.nnz + 12 * k + back.shape[0])
        budget = int(2 * k**2 * (k + 2 * m) / each)
        if budget < _FEWEST_ITERATIONS:
            return None
        dtype = np.float32 if tolerance >= ROUGH else np.float64
        link, back, among = (own.astype(dtype) for own in (self.link, back, self.among))
        norms, found = np.sqrt(dots(right, right)), np.empty(right.shape)
        unit = reciprocal(norms, norms > 0)

        def times(values: np.ndarray) -> np.ndarray:
            image = link @ (back @ values)
            np.subtract(values, image, out=image)
            return image + among @ values if among.nnz else image

        for at in (slice(start, start + _AT_ONCE) for start in range(0, m, _AT_ONCE)):
            own = _conjugate_gradients(
                times, (right[:, at] * unit[at]).astype(dtype), tolerance, budget
            )
            if own is None:
                return None
            found[:, at] = own * norms[at]
        return found


def _conjugate_gradients(
    times: Callable[[np.ndarray], np.ndarray], left: np.ndarray, tolerance: float, budget: int
) -> np.ndarray | None:
    """Solve for all the unit-norm columns of `left` at once, which SciPy's solver cannot."""
    found, heading, error = np.zeros_like(left), left.copy(), dots(left, left)
    for _ in range(budget):
        if not (going := error > tolerance**2).any():
            return found
        curve = dots(heading, image := times(heading))
        step = (error * reciprocal(curve, going & (curve > 0))).astype(left.dtype)
        left -= np.multiply(image, step, out=image)
        found += np.multiply(heading, step, out=image)
        error, before = dots(left, left), error
        heading *= (error * reciprocal(before, going)).astype(left.dtype)
        heading += left
    return None
