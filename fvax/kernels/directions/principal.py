"""The directions that one reading of the rows can list: the axes, or the principal ones."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.directions.covariance import Covariance, dimensions
from fvax.kernels.directions.projection import Axes

# Entries of a vector that are this close, relatively, are equally large.
_TIE = 1e-6


@dataclass(frozen=True)
class Directions:
    """The targets as they are or, if `principal`, the eigenvectors of their covariance.

    A result lists the first, one for each label. Totals are taken over all `count` of them.
    """

    labels: tuple[str, ...]
    count: int
    principal: bool = False

    @classmethod
    def axes(cls, columns: Sequence[str]) -> "Directions":
        return cls(tuple(columns), len(columns))

    @classmethod
    def leading(cls, listed: int | None, n_rows: int, n_latent: int) -> "Directions":
        """At most so many principal ones are `listed`; None lists all."""
        count = dimensions(n_rows, n_latent)
        return cls(tuple(f"PC{i}" for i in range(count)[:listed]), count, True)


def spectrum(
    covariances: list[Covariance], axes: Axes, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Falling (encoder, direction) variances, and (encoder, latent, direction) loadings.

    The loadings are for the columns in their own units.
    """
    values, vectors = map(np.stack, zip(*(own.leading(count) for own in covariances), strict=True))
    return values, with_fixed_signs(vectors) * axes.scale[..., None]


def separated(
    variance: np.ndarray, n_rows: float, left_out: np.ndarray | None = None
) -> np.ndarray:
    """Anderson's test at 5% that each (..., direction) eigenvalue differs from its neighbours.

    Heavy tails or dependent rows can make its normal-theory standard error too small. So their
    log ratio must also pass the jackknife's, from (part, ..., direction) variances without each.
    """
    error = (variance[..., 1:] + variance[..., :-1]) / np.sqrt(n_rows)
    critical = np.sqrt(-2 * np.log(0.05))
    apart = -np.diff(variance) > critical * error
    if left_out is not None:
        error = np.diff(np.log(left_out)).std(0) * np.sqrt(len(left_out) - 1)
        apart &= ~(-np.diff(np.log(variance)) <= critical * error)  # NaN beside a dead one
    apart = np.pad(apart, [(0, 0)] * (apart.ndim - 1) + [(1, 1)], constant_values=True)
    return apart[..., 1:] & apart[..., :-1] & (variance > 0)


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """(stack, entry, vector) vectors, each turned so that its largest entry is positive."""
    size = np.abs(vectors)
    # The first of near-equal entries decides, so that rounding cannot flip a sign.
    leading = (size >= size.max(1, keepdims=True) * (1 - _TIE)).argmax(1, keepdims=True)
    return vectors * np.sign(np.take_along_axis(vectors, leading, 1))
