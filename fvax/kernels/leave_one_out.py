"""The fit that scikit-learn's RidgeCV makes, without its pass over all targets for each penalty."""

import numpy as np

from fvax.kernels.factors import squares
from fvax.kernels.ridge import along_path

# Targets are centred this many at a time, so that no second copy of them all is made.
_TARGETS = 2048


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
    x = x - x_mean
    spectrum, vectors = np.linalg.eigh(x.T @ x)
    if spectrum[0] + penalties.min() < 1e-9 * spectrum[-1]:
        return None
    spectrum, rows = np.maximum(spectrum, 0), vectors.T @ x.T
    spare = 1 - 1 / n - (1 / (spectrum + penalties[:, None])) @ rows**2
    if spare.min() < 1e-6:
        return None
    scores, cross, norms = np.empty((len(rows), len(y_mean))), np.zeros_like(rows), np.zeros(n)
    for start in range(0, len(y_mean), _TARGETS):
        own = slice(start, start + _TARGETS)
        centred = y[:, own] - y_mean[own]
        scores[:, own] = rows @ centred
        cross += scores[:, own] @ centred.T
        norms += squares(centred.T)
    # Each row's squared residual, summed over targets, is a quadratic form in that row.
    residuals = norms + along_path(spectrum, penalties, rows, scores @ scores.T, cross)
    errors, at_stake = (residuals / spare**2).sum(1), (norms / spare**2).sum(1)
    if (errors <= 1e-6 * at_stake).any():
        return None
    coefficients = vectors @ (scores / (spectrum[:, None] + penalties[errors.argmin()]))
    return coefficients, y_mean - x_mean @ coefficients
