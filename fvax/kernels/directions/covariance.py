"""The covariance of each encoder's latent columns, in the units that `Axes` scales them to."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.blas import dsymv

from fvax.kernels.directions.projection import Axes
from fvax.kernels.linalg import diagonal, reciprocal, svd
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.rows import Rows, by_encoder
from fvax.kernels.summary.shards import KeptRows, Summary
from fvax.kernels.tolerances import DEPENDENT_AFTER_ELIMINATION, NO_VARIANCE

# Past this many columns, a latent with fewer rows is held in the basis that its rows span.
_FULL_SPECTRUM = 2048
# Lanczos iteration beats a whole decomposition for up to this share of the eigenvectors.
_FEW = 0.05
_CONVERGED = 1e-8  # the relative error of its eigenvalues
# Single precision holds sums of products of numbers that are within this factor of 1.
_SINGLE_RANGE = 1e12


def dimensions(n_rows: int, n_latent: int) -> int:
    """The side of a `Covariance`'s matrix."""
    return n_latent if n_latent <= _FULL_SPECTRUM else min(n_latent, n_rows)


@dataclass(frozen=True)
class Covariance:
    """One encoder's: `basis @ matrix @ basis.T`. Vectors are (latent, .) columns."""

    matrix: np.ndarray
    basis: np.ndarray | None = None  # orthonormal; None for the latent's own axes

    def __matmul__(self, vectors: np.ndarray) -> np.ndarray:
        return self._outer(self.matrix @ self._inner(vectors))

    def solve(self, vectors: np.ndarray, ridge: float = 0.0) -> np.ndarray:
        """For vectors in its range. What the matrix leaves open gets next to no weight."""
        size = diagonal(self.matrix) + ridge
        unit = np.sqrt(reciprocal(size, size > 0))[:, None]
        scaled = self.matrix * unit
        scaled *= unit.T
        diagonal(scaled)[:] = 1 + DEPENDENT_AFTER_ELIMINATION
        right = unit * self._inner(vectors)
        try:
            solved = cho_solve(cho_factor(scaled.T, check_finite=False), right, check_finite=False)
        except np.linalg.LinAlgError:  # rounding has left a singular matrix slightly indefinite
            solved = np.linalg.solve(scaled, right)
        return self._outer(unit * solved)

    def leading(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """The largest eigenvalues, falling, and their eigenvectors."""
        side = len(self.matrix)
        if count <= _FEW * side and self.matrix.any():
            # Slow to import, and only wide latents need it.
            from scipy.sparse.linalg import LinearOperator, eigsh

            # A symmetric product reads half as much of the matrix.
            operator = LinearOperator((side, side), partial(dsymv, 1.0, self.matrix.T), dtype=float)
            start = np.random.default_rng(0).normal(size=side)
            values, vectors = eigsh(operator, count, which="LA", v0=start, tol=_CONVERGED)
        else:
            values, vectors = np.linalg.eigh(self.matrix)
        return values[::-1][:count], self._outer(vectors[:, ::-1][:, :count])

    def less(self, vectors: np.ndarray) -> "Covariance":
        """Without the outer products of these."""
        own = self._inner(vectors)
        return replace(self, matrix=self.matrix - own @ own.T)

    def _inner(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.basis is None else self.basis.T @ vectors

    def _outer(self, vectors: np.ndarray) -> np.ndarray:
        return vectors if self.basis is None else self.basis @ vectors


def of_summary(summary: Summary, axes: Axes, chosen: np.ndarray | None = None) -> list[Covariance]:
    """From one that holds the rows, or the products among the targets: of all shards, or these."""
    shards = summary.shards
    if isinstance(shards, KeptRows):
        rows = slice(None) if chosen is None else chosen[shards.shard]
        return _of_rows(shards.x[rows, :1], shards.y[rows], axes)
    assert summary.target_blocks is not None
    moments = summary.total if chosen is None else summary.subset(chosen)
    sums = summary.target_blocks.sum(
        0, where=True if chosen is None else chosen[:, None, None, None]
    )
    return _centred(sums, moments.y_mean.reshape(axes.mean.shape), float(moments.weight), axes)


def of_rows(rows: Rows, origin: Origin, axes: Axes, chosen: np.ndarray | None) -> list[Covariance]:
    """From all the rows at once, or the (row,) `chosen` ones."""
    own = rows if chosen is None else rows.taken(np.flatnonzero(chosen))
    return _of_rows(*own.about(origin), axes)


def products(
    rows: Rows, origin: Origin, chosen: np.ndarray | None, n_encoders: int, rough: bool
) -> np.ndarray:
    """(side, encoder, 1 + latent, 1 + latent) sums of products of a slab, the intercept first.

    The (row,) `chosen` are one side and the others another. `rough` halves the time, by taking
    each slab's products in single precision.
    """
    sides = [rows] if chosen is None else [rows.taken(np.flatnonzero(chosen == s)) for s in (1, 0)]
    size = np.abs(rows.targets[:64] - origin.shift).max()
    dtype = np.float32 if rough and 1 / _SINGLE_RANGE < size < _SINGLE_RANGE else np.float64
    shift = origin.shift.reshape(n_encoders, 1, -1)
    found = np.empty((len(sides), n_encoders, *[1 + shift.shape[2]] * 2))
    for own, out in zip(sides, found, strict=True):
        stack: np.ndarray = np.empty((n_encoders, len(own), out.shape[2]), dtype)
        stack[..., 0] = 1
        np.subtract(by_encoder(own.targets, n_encoders), shift, out=stack[..., 1:])
        if own.weights is not None:
            stack *= np.sqrt(own.weights)[:, None]
        out[:] = stack.mT @ stack
    return found


def of_products(sums: np.ndarray, axes: Axes, chosen_only: bool) -> list[Covariance]:
    """From the sum of all the slabs' `products`."""
    own = sums[0] if chosen_only or len(sums) == 1 else sums.sum(0)
    weight = own[0, 0, 0]
    return _centred(own[:, 1:, 1:], own[:, 0, 1:] / weight, weight, axes)


def _of_rows(root: np.ndarray, y: np.ndarray, axes: Axes) -> list[Covariance]:
    """From (row, 1) root weights, and rows that are multiplied by them."""
    weight, rows = float(np.vdot(root, root)), by_encoder(y, len(axes.mean))
    means = (root.T @ rows)[:, 0] / weight
    if dimensions(*rows.shape[1:]) == rows.shape[2]:
        return _centred(np.stack([own.T @ own for own in rows]), means, weight, axes)
    found = []
    for own, mean, scale in zip(rows, means, axes.live_scale, strict=True):
        _, singular, right = svd((own - root * mean) * scale)
        spectrum = singular**2 / weight
        found.append(
            Covariance(np.diag(spectrum * (spectrum > NO_VARIANCE * spectrum[0])), right.T)
        )
    return found


def _centred(sums: np.ndarray, means: np.ndarray, weight: float, axes: Axes) -> list[Covariance]:
    found = []
    for own, mean, scale in zip(sums, means, axes.live_scale, strict=True):
        matrix = np.outer(-weight * mean, mean)
        matrix += own
        matrix *= scale / weight
        matrix *= scale[:, None]
        found.append(Covariance(matrix))
    return found
