"""A slab of rows as the inputs hold them, and the same in double precision about an origin."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.sparse import csr_array, issparse

from fvax.kernels.summary.conditioning import Origin

# So many rows serve for rough means, and for a look at the design.
LEADING_ROWS = 2000
_ALL = slice(None)


@dataclass(frozen=True)
class Rows:
    """Rows as they were given: (n, .) design columns in parts, targets, and weights."""

    design: Sequence[np.ndarray]
    targets: Any  # an array; or sparse by rows, for the kernels that ask for that
    weights: np.ndarray | None
    codes: Sequence[np.ndarray] = ()  # (n, .) in parts, of the labels that have no columns

    def __len__(self) -> int:
        return self.targets.shape[0]

    def origins(self, x_precision: np.ndarray, y_precision: float) -> tuple[Origin, Origin]:
        """The origins of the design, intercept first, and of the targets."""
        usable = self.weights is not None and self.weights.any()
        weights = np.asarray(self.weights) if usable else np.ones(len(self))
        *x, y = (weights / weights.sum() @ part for part in (*self.design, self.targets))
        if issparse(self.targets):
            # A column with zeros has no mean that could swamp its spread, and so keeps them.
            y *= (self.targets != 0).sum(0) == len(self)
        return Origin(np.concatenate([[0], *x]), np.append(0, x_precision)), Origin(y, y_precision)

    @property
    def by_column(self) -> bool:
        """Whether the widest part lies column by column in memory, as a frame's values do."""
        parts = *self.design, self.targets
        return not issparse(self.targets) and _by_column(max(parts, key=np.size))

    def taken(self, order: np.ndarray) -> "Rows":
        *design, targets = (take_rows(part, order) for part in (*self.design, self.targets))
        return Rows(design, targets, None if self.weights is None else self.weights[order])

    def shifted(
        self,
        origins: tuple[Origin, Origin],
        at: slice = _ALL,
        layout: Literal["C", "F"] = "C",
    ) -> tuple[np.ndarray, np.ndarray]:
        """Float64 (n, p) design and (n, m) target rows, shifted and times their root weights."""
        y = _less(self.targets if at == _ALL else self.targets[at], origins[1].shift, layout)
        x = np.empty((y.shape[0], len(origins[0].shift)), order=layout)
        x[:, 0], start = 1, 1
        for part in self.design:
            columns = slice(start, start := start + part.shape[1])
            np.subtract(part[at], origins[0].shift[columns], out=x[:, columns])
        if self.weights is not None:
            root = np.sqrt(self.weights[at])[:, None]
            x *= root
            y = y.multiply(root).tocsr() if issparse(y) else np.multiply(y, root, out=y)
        return x, y

    def about(self, origin: Origin) -> tuple[np.ndarray, np.ndarray]:
        """As `shifted`, for rows without a design: (n, 1) root weights, and the targets."""
        return self.shifted((Origin(np.zeros(1), 0.0), origin))


def by_encoder(targets: np.ndarray, n_encoders: int) -> np.ndarray:
    """A view of (..., n, encoder * latent) as (..., encoder, n, latent)."""
    return targets.reshape(*targets.shape[:-1], n_encoders, -1).swapaxes(-2, -3)


def dense(matrix: Any) -> np.ndarray:
    return matrix.toarray() if issparse(matrix) else matrix


def _less(matrix: Any, shift: np.ndarray, layout: Literal["C", "F"]) -> Any:
    if not issparse(matrix):
        return np.subtract(matrix, shift, order=layout)
    if not shift.any():
        return matrix.astype(float)
    return matrix - csr_array(np.ones((matrix.shape[0], 1))) @ csr_array(shift[None])


def _by_column(matrix: np.ndarray) -> bool:
    return matrix.strides[0] < matrix.strides[1]


def take_rows(matrix: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`matrix[rows]`, in the same layout. `take` is faster, but first makes a contiguous copy."""
    if issparse(matrix):
        return matrix[rows]
    if matrix.flags.c_contiguous:
        return matrix.take(rows, axis=0)
    if not _by_column(matrix) or len(rows) < len(matrix) // 2:
        return matrix[rows]
    taken = np.empty((len(rows), matrix.shape[1]), matrix.dtype, "F")
    for column, out in zip(matrix.T, taken.T, strict=True):
        column.take(rows, out=out, mode="clip")
    return taken
