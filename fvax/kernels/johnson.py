"""Johnson's (2000) relative weights."""

import numpy as np

from fvax.kernels.factors import reciprocal, squares
from fvax.kernels.regression import Regression


def relative_weights(fit: Regression) -> np.ndarray:
    """(direction, feature) weights, which sum to the R² that the features add to the covariates."""
    norm = np.sqrt(squares(fit.x))
    x = fit.x * reciprocal(norm, norm > fit.noise)
    if fit.regular:
        spectrum, vectors = np.linalg.eigh(x.T @ x)
        singular = np.sqrt(spectrum)
        scores = vectors.T @ (x.T @ fit.y) / singular[:, None]
    else:
        left, singular, right = np.linalg.svd(x, full_matrices=False)
        vectors, scores = right.T, left.T @ fit.y
    # The squared coefficients on the orthonormal bank that is closest to the features.
    closest = (vectors @ scores) ** 2
    weights = np.empty_like(closest)
    for start in range(0, len(weights), 1024):
        block = slice(start, start + 1024)
        weights[block] = (vectors[block] * singular @ vectors.T) ** 2 @ closest
    return weights.T
