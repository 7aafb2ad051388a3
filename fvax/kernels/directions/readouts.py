"""What a read-out implies: its pattern, its part of the variance, and its overlap with others."""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.directions.covariance import Covariance
from fvax.kernels.directions.projection import Axes
from fvax.kernels.linalg import diagonal, reciprocal, squares
from fvax.kernels.tolerances import DEPENDENT_AFTER_ELIMINATION

# Scores that correlate at least so strongly nearly coincide.
COINCIDE = 0.9
_BATCH = 2**22  # numbers


@dataclass(frozen=True)
class Readouts:
    """Vectors are (encoder, latent, direction), for the columns in their own units.

    All but the loading are 0 for a dead direction.
    """

    loading: np.ndarray
    pattern: np.ndarray
    score_sd: np.ndarray
    variance_fraction: np.ndarray

    @classmethod
    def of(cls, loadings: np.ndarray, covariances: list[Covariance], axes: Axes) -> "Readouts":
        """The pattern of w is Σw / w'Σw (Haufe et al. 2014). The (latent, .) w may be shared."""
        scaled = loadings / axes.scale[..., None]
        images = np.stack([own @ vectors for own, vectors in zip(covariances, scaled, strict=True)])
        variance = np.einsum("eld,eld->ed", scaled, images)
        variance *= variance * axes.weight > axes.floor(loadings)
        return cls._of(np.broadcast_to(loadings, scaled.shape), images, variance, axes)

    @classmethod
    def of_axes(cls, covariances: list[Covariance], axes: Axes) -> "Readouts":
        images = np.stack([own.matrix for own in covariances])
        loadings = np.eye(images.shape[1]) * axes.scale[..., None]
        return cls._of(loadings, images, (axes.sd * axes.scale) ** 2, axes)

    @classmethod
    def _of(
        cls, loadings: np.ndarray, images: np.ndarray, variance: np.ndarray, axes: Axes
    ) -> "Readouts":
        inverse = reciprocal(variance, variance > 0)
        fraction = squares(images) * inverse / axes.total_variance
        pattern = images * inverse[:, None] / axes.scale[..., None]
        return cls(loadings, pattern, np.sqrt(variance), fraction)

    @property
    def live(self) -> np.ndarray:
        """The loadings, with 0 for the dead, whose scores are rounding."""
        return self.loading * (self.score_sd > 0)[:, None]


def overlaps(readouts: Readouts, owner: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(encoder, direction) each score's largest correlation with another owner's, and which."""
    sd, count = readouts.score_sd, len(owner)
    unit = readouts.loading * reciprocal(sd, sd > 0)[:, None]
    largest, nearest = np.empty(sd.shape), np.empty(sd.shape, int)
    for at in np.array_split(np.arange(count), 1 + sd.size * count // _BATCH):
        size = np.abs((readouts.pattern[..., at] * sd[:, None, at]).mT @ unit)
        size *= owner[at, None] != owner
        largest[:, at], nearest[:, at] = np.minimum(size.max(2), 1), size.argmax(2)
    return largest, nearest


def rebuilding(loading: np.ndarray, pattern: np.ndarray, score_sd: np.ndarray) -> np.ndarray:
    """(direction, latent) least squares of the latent on these directions' scores, taken together.

    The arguments lead with the direction. Uncorrelated scores each get their own pattern.
    """
    unit = reciprocal(score_sd, score_sd > 0)[:, None]
    images = pattern * score_sd[:, None]
    correlation = images @ (loading * unit).T
    if np.abs(correlation - np.diag(diagonal(correlation))).max() < DEPENDENT_AFTER_ELIMINATION:
        return pattern
    return np.linalg.pinv(correlation, DEPENDENT_AFTER_ELIMINATION, hermitian=True) @ images * unit
