"""Johnson's (2000) relative weights: from a fit, or from the correlations that a result stores."""

import numpy as np

from fvax.kernels.linalg import reciprocal, squares, svd
from fvax.kernels.regression import Regression, unit_features
from fvax.kernels.tolerances import AGREEMENT, DEPENDENT

# Features whose rows of the symmetric root are held at once.
_BATCH = 1024


def relative_weights(fit: Regression) -> np.ndarray:
    """(direction, feature) weights, which sum to the R² that the features add to the covariates."""
    if fit.regular:
        return weights_from_correlations(correlation_matrix(fit), semipartial_correlations(fit))
    left, singular, right = svd(unit_features(fit))
    return _weights(right.T, singular, left.T @ fit.y)


def weights_beside_block(fit: Regression, absorbed: Regression) -> tuple[np.ndarray, np.ndarray]:
    """(direction, feature) weights beside an orthonormal block, and the block's (direction,) own.

    `absorbed` is the fit with the block among its covariates. Only the block's canonical variates
    with the features need a place in the correlation matrix.
    """
    norm = np.sqrt(squares(fit.x))
    unit, left = unit_features(fit), absorbed.x * reciprocal(norm, norm > fit.noise)
    matrix, semipartial = unit.T @ unit, fit.y.T @ unit
    spectrum, vectors = np.linalg.eigh(matrix - left.T @ left)
    root, vectors = np.sqrt(spectrum[spectrum > AGREEMENT]), vectors[:, spectrum > AGREEMENT]
    variates = (semipartial - absorbed.y.T @ left) @ vectors / root
    matrix = np.block([[matrix, vectors * root], [(vectors * root).T, np.eye(len(root))]])
    weights = weights_from_correlations(matrix, np.hstack([semipartial, variates]))[:, : len(norm)]
    return weights, np.maximum(absorbed.r2 - fit.covariate_r2 - weights.sum(1), 0)


def correlation_matrix(fit: Regression) -> np.ndarray:
    """(feature, feature) correlations, net of the covariates."""
    x = unit_features(fit)
    return x.T @ x


def semipartial_correlations(fit: Regression) -> np.ndarray:
    """(direction, feature) correlations with what the covariates leave of each feature."""
    return fit.y.T @ unit_features(fit)


def weights_from_correlations(matrix: np.ndarray, semipartial: np.ndarray) -> np.ndarray:
    """The relative weights, from those two."""
    spectrum, vectors = np.linalg.eigh(matrix)
    live = spectrum > DEPENDENT
    singular, vectors = np.sqrt(spectrum[live]), vectors[:, live]
    return _weights(vectors, singular, (semipartial @ vectors / singular).T)


def _weights(vectors: np.ndarray, singular: np.ndarray, scores: np.ndarray) -> np.ndarray:
    # The squared coefficients on the orthonormal bank that is closest to the features.
    closest = (vectors @ scores) ** 2
    weights = np.empty_like(closest)
    for start in range(0, len(weights), _BATCH):
        batch = slice(start, start + _BATCH)
        weights[batch] = (vectors[batch] * singular @ vectors.T) ** 2 @ closest
    return weights.T
