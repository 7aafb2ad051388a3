"""Tell from a run of leading rows whether neighbouring rows are dependent."""

import numpy as np

from fvax.kernels.census import FEW_CODES, MAX_LEVELS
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
    keys = _sort_keys(x)
    x, y = x - x.mean(0), y - y.mean(0)
    total, norms = squares(y).sum(), squares(x)
    if 0 < keys.shape[1] <= len(x) // 3:
        x, y = np.hsplit(_residuals(keys - keys.mean(0), np.hstack([x, y])), [x.shape[1]])
    left = squares(x) > 1e-9 * norms
    slow = left & (_lagged(x) > 0.3 * squares(x))
    fast = np.flatnonzero(left & ~slow if slow.sum() >= 3 else left)
    if len(fast) <= min(len(x) // 2, _MAX_COLUMNS):
        y = _residuals(x.take(fast, axis=1), y)
    unexplained = squares(y).sum()
    return float(_lagged(y).sum() / unexplained) if unexplained > 1e-12 * total else 0.0


def _sort_keys(x: np.ndarray) -> np.ndarray:
    """The columns that the rows may be sorted by, and a step at each change of a numbered class."""
    rises, falls = (np.count_nonzero(moved, axis=0) for moved in (x[1:] > x[:-1], x[1:] < x[:-1]))
    n_runs = rises + falls + 1
    is_key = (n_runs > 1) & ((n_runs <= 3) | (rises == 0) | (falls == 0))
    few_runs = np.flatnonzero((n_runs > 2) & (n_runs <= min(MAX_LEVELS, len(x) // 3)))
    classes = [j for j in few_runs if _holds_classes(x[:, j])]
    if not classes:
        return x[:, is_key]
    run = np.append(0, (x[1:, classes] != x[:-1, classes]).any(1).cumsum())
    steps = (run[:, None] > np.arange(min(run[-1], MAX_LEVELS))).astype(float)
    # Classes that come with several measurements of their own are subjects.
    others = np.delete(x - x.mean(0), [*classes, *np.flatnonzero(is_key)], axis=1)
    absorbed = squares(_residuals(steps - steps.mean(0), others)) < 0.01 * squares(others)
    return x[:, is_key] if absorbed.sum() >= 3 else np.hstack([x[:, is_key], steps])


def _holds_classes(column: np.ndarray) -> bool:
    """Whether it has small codes that each fill one run of rows, or very few values, in order."""
    runs = column[np.append(True, column[1:] != column[:-1])]
    codes = not (runs % 1).any() and np.ptp(runs) < MAX_LEVELS and len(set(runs)) == len(runs)
    return codes or (len(runs) <= FEW_CODES and len(set(np.sign(np.diff(runs)))) == 1)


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
