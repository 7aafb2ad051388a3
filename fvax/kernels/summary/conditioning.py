"""A well-conditioned basis for a design, in which its moments lose no accuracy.

Moments square the condition number. So columns that the others nearly reproduce are replaced by
what is left of them, taken from the rows; where only rounding is left, they are dropped.
"""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.linalg import pivoted_root, span, squares
from fvax.kernels.tolerances import RESOLUTION, WEAK

# Keeps the noise of an all-zero column, and its square, above zero.
_LEAST_NOISE = 1e-150


@dataclass(frozen=True)
class Origin:
    """Rough means to subtract before forming products, and the precision of each column."""

    shift: np.ndarray
    precision: np.ndarray | float

    def noise(self, size: np.ndarray, weight: np.ndarray | float) -> np.ndarray:
        """The norm of each column's rounding error, given its norm `size` after the shift."""
        stored = self.precision * (np.abs(self.shift) * np.sqrt(weight) + size)
        return np.maximum(np.maximum(stored, RESOLUTION * size), _LEAST_NOISE)


@dataclass(frozen=True)
class Conditioning:
    """How the design's p columns, intercept first, are made of the k columns of the moments."""

    mix: np.ndarray | None  # (k, p): design = basis @ mix. None when the design is its own basis.
    size: np.ndarray  # (p,) the norm of each design column
    noise: np.ndarray  # (p,) the norm of its rounding error

    @classmethod
    def own(cls, column_squares: np.ndarray, origin: Origin) -> "Conditioning":
        """The design as its own basis."""
        size = np.sqrt(column_squares)
        return cls(None, size, origin.noise(size, column_squares[0]))


def strong_columns(gram: np.ndarray, noise: np.ndarray) -> np.ndarray:
    """The ascending indices of a well-conditioned set of columns, with the intercept first."""
    scale = 1 / np.maximum(np.sqrt(np.diag(gram)), noise / np.sqrt(WEAK))[1:]
    centred = gram[1:, 1:] - np.outer(gram[0, 1:] / gram[0, 0], gram[0, 1:])
    _, pivots = pivoted_root(centred * scale * scale[:, None], WEAK)
    return np.concatenate([[0], np.sort(pivots) + 1])


def complete(
    rows: np.ndarray, strong: np.ndarray, gram: np.ndarray, own: Conditioning
) -> tuple[np.ndarray, Conditioning]:
    """Extend the `strong` columns of (n, p) `rows`, whose Gram matrix is `gram`, to a basis.

    Returns the basis's (n, k) rows, the strong columns first, and the Conditioning itself.
    """
    weak = np.setdiff1d(np.arange(rows.shape[1]), strong)
    kept, left = rows.take(strong, axis=1), rows.take(weak, axis=1)
    scale = 1 / own.size[strong, None]
    unit_gram = gram * scale * scale.T
    coefficients = np.zeros((len(strong), len(weak)))
    for _ in range(2):  # the second round removes the rounding error of the first
        step = scale * np.linalg.solve(unit_gram, scale * (kept.T @ left))
        left -= kept @ step
        coefficients += step
    noise = np.sqrt(own.noise[weak] ** 2 + squares(coefficients * own.noise[strong, None]))
    real = squares(left) > noise**2
    extra = span(left[:, real], noise[real]) if real.any() else left[:, :0]
    mix = np.zeros((len(strong) + extra.shape[1], rows.shape[1]))
    mix[np.arange(len(strong)), strong] = 1
    mix[: len(strong), weak] = coefficients
    mix[len(strong) :, weak[real]] = extra.T @ left[:, real]
    return np.hstack([kept, extra]) if extra.size else kept, Conditioning(mix, own.size, own.noise)


def condition(rows: np.ndarray, origin: Origin) -> tuple[np.ndarray, np.ndarray, Conditioning]:
    """(n, p) design rows -> their basis's (n, k) rows, its (k, k) Gram matrix, and its mix."""
    own = Conditioning.own(squares(rows), origin)
    if rows.shape[1] > len(rows):  # a p by p matrix would be larger than the data
        strong, gram = np.zeros(1, int), own.size[:1, None] ** 2
    else:
        gram = rows.T @ rows
        strong = strong_columns(gram, own.noise)
        if len(strong) == len(gram):
            return rows, gram, own
        gram = gram[np.ix_(strong, strong)]
    rows, basis = complete(rows, strong, gram, own)
    return rows, gram if rows.shape[1] == len(strong) else rows.T @ rows, basis
