"""Tell from a run of leading rows whether neighbouring rows are dependent."""

import numpy as np

from fvax.kernels.factors import pivoted_root, reciprocal, solve_lower, squares

LEADING_ROWS = 2000
_MAX_COLUMNS = 512


def dependence_limit(n_rows: int) -> float:
    """The lag-1 correlation above which rows count as dependent."""
    return max(0.1, 3 / np.sqrt(min(n_rows, LEADING_ROWS)))


def row_dependence(design: np.ndarray, targets: np.ndarray) -> float:
    """The lag-1 correlation in the (n, m) targets that the (n, p) design does not account for.

    Rows that were only sorted are independent, so class labels and sort keys are taken out first.
    Other slow columns are not taken out when there are several: they could stand in for subjects
    or for time, and hide the very dependence that would leak into shuffled folds.
    """
    x, y = (np.asarray(part, float) for part in (design, targets))
    x, y = x - x.mean(0), y - y.mean(0)
    steps = np.diff(x, axis=0)
    rises, falls = np.count_nonzero(steps > 0, axis=0), np.count_nonzero(steps < 0, axis=0)
    sorted_by = (rises + falls > 0) & ((rises + falls <= 2) | (rises == 0) | (falls == 0))
    total, norms = squares(y).sum(), squares(x)
    if 0 < sorted_by.sum() <= len(x) // 3:
        x, y = np.hsplit(_residuals(x[:, sorted_by], np.hstack([x, y])), [x.shape[1]])
    left = squares(x) > 1e-9 * norms
    slow = left & (_lagged(x) > 0.3 * squares(x))
    fast = np.flatnonzero(left & ~slow if slow.sum() >= 3 else left)
    if len(fast) <= min(len(x) // 2, _MAX_COLUMNS):
        y = _residuals(x.take(fast, axis=1), y)
    unexplained = squares(y).sum()
    return float(_lagged(y).sum() / unexplained) if unexplained > 1e-12 * total else 0.0


def _lagged(columns: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->j", columns[1:], columns[:-1])


def _residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    gram = x.T @ x
    scale = np.sqrt(reciprocal(np.diag(gram), np.diag(gram) > 0))[:, None]
    root, pivots = pivoted_root(gram * scale * scale.T, 1e-9)
    lower = root[None, :, pivots].mT
    whitened = solve_lower(lower, (scale * (x.T @ y))[None, pivots])
    coefficients = np.zeros((x.shape[1], y.shape[1]))
    # Reversing the order of the unknowns makes the upper-triangular system a lower one.
    coefficients[pivots[::-1]] = solve_lower(lower.mT[:, ::-1, ::-1].copy(), whitened[:, ::-1])[0]
    return y - x @ (scale * coefficients)
