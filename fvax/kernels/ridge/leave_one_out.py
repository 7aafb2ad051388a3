"""The fit that scikit-learn's RidgeCV makes, without its pass over all targets for each penalty."""

from collections.abc import Iterator

import numpy as np

from fvax.kernels.linalg import squares
from fvax.kernels.ridge.path import Path
from fvax.kernels.tolerances import AGREEMENT, WEAK

# Rows are taken about this many numbers at a time, to stay in cache and copy nothing large.
_BLOCK = 2**17


def tuned_ridge(
    x: np.ndarray, y: np.ndarray, penalties: np.ndarray
) -> tuple[np.ndarray, np.ndarray] | None:
    """(column, target) coefficients and intercepts, under the one penalty that leave-one-out picks.

    None where rounding could matter: with few rows for the columns, an ill-conditioned fit, a
    row that fits itself, or almost no error.
    """
    n = len(x)
    if n < 1.5 * x.shape[1]:
        return None
    x_mean, y_mean = x.mean(0), y.mean(0)
    step = max(_BLOCK // (x.shape[1] + y.shape[1]), 256)

    def centred() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, n, step):
            yield x[start : start + step] - x_mean, y[start : start + step] - y_mean

    xx, xy = np.zeros((x.shape[1],) * 2), np.zeros((x.shape[1], y.shape[1]))
    for features, targets in centred():
        xx += features.T @ features
        xy += features.T @ targets
    spectrum, vectors = np.linalg.eigh(xx)
    if spectrum[0] + penalties.min() < AGREEMENT * spectrum[-1]:
        return None
    spectrum, scores = np.maximum(spectrum, 0), vectors.T @ xy
    path = Path(spectrum, penalties, scores @ scores.T)
    errors, at_stake = np.zeros((2, len(penalties)))
    for features, targets in centred():
        rows, norms = vectors.T @ features.T, squares(targets.T)
        spare = 1 - 1 / n - (1 / (spectrum + penalties[:, None])) @ rows**2
        if spare.min() < WEAK:
            return None
        # Each row's squared residual, summed over targets, is a quadratic form in that row.
        residuals = norms + path(rows, scores @ targets.T)
        errors += (residuals / spare**2).sum(1)
        at_stake += (norms / spare**2).sum(1)
    if (errors <= WEAK * at_stake).any():
        return None
    coefficients = vectors @ (scores / (spectrum[:, None] + penalties[errors.argmin()]))
    return coefficients, y_mean - x_mean @ coefficients
