"""Tell from a run of leading rows whether neighbouring rows are dependent."""

import numpy as np

from fvax.kernels.labels.census import FEW_CODES, MAX_LEVELS
from fvax.kernels.linalg import diagonal, squares
from fvax.kernels.tolerances import AGREEMENT, NO_SHARE

LEADING_ROWS = 2000
_MAX_COLUMNS = 512


def dependence_limit(n_rows: int) -> float:
    """The lag-1 correlation above which rows count as dependent."""
    return max(0.1, 3 / np.sqrt(min(n_rows, LEADING_ROWS)))


def row_dependence(design: np.ndarray, targets: np.ndarray) -> float:
    """The lag-1 correlation in the (n, m) targets that sorting by the (n, p) design cannot explain.

    Rows that were only sorted are independent, so sort keys are taken out first. What is left is
    inspected before the other columns are taken out, since they could stand in for subjects or for
    time; and after, since what they explain could drown the dependence.
    """
    x, y = (np.asarray(part, float) for part in (design, targets))
    centred = _centred(x)
    keys = _sort_keys(x, centred)
    x, y = centred, _centred(y)
    x_floor, y_floor = AGREEMENT * squares(x), NO_SHARE * squares(y)
    if 0 < keys.shape[1] <= len(x) // 3:
        x, y = np.hsplit(_residuals(_centred(keys), np.hstack([x, y])), [x.shape[1]])
    seen, others = _persistence(y, y_floor), np.flatnonzero(squares(x) > x_floor)
    if seen <= dependence_limit(len(x)) and len(others) <= min(len(x) // 2, _MAX_COLUMNS):
        x = x if len(others) == x.shape[1] else x.take(others, axis=1)
        seen = max(seen, _persistence(_residuals(x, y), y_floor))
    return seen


def _persistence(y: np.ndarray, floor: np.ndarray) -> float:
    """The columns' pooled lag-1 correlation, or that of a column in which it is beyond doubt."""
    products, norms = y[1:] * y[:-1], squares(y)
    live = norms > floor
    lagged, norms, spread = products.sum(0)[live], norms[live], squares(products)[live]
    # Judged against the products' own spread, so that two spikes side by side prove nothing.
    certain = (lagged > 0.3 * norms) & (lagged > 6 * np.sqrt(spread))
    return float(np.max((lagged / norms)[certain], initial=lagged.sum() / (norms.sum() or 1)))


def _sort_keys(x: np.ndarray, centred: np.ndarray) -> np.ndarray:
    """Columns that span what the rows may be sorted by: class labels, or a measurement's curves."""
    x = x[:, np.einsum("ij,ij->j", centred[1:], centred[:-1]) > 0.5 * squares(centred)]
    if not x.size:
        return x
    moves = np.sign(np.diff(x, axis=0))
    n_changes = np.count_nonzero(moves, axis=0)
    n_turns = np.array([np.count_nonzero(np.diff(own[own != 0])) for own in moves.T], int)
    smooth = (n_changes > FEW_CODES) & (n_turns <= np.minimum(n_changes // 10, 8))
    # A second key climbs within each run of the first, and seldom falls.
    smooth |= (n_changes > len(x) // 3) & (np.abs(moves.sum(0)) >= 0.8 * n_changes)
    stepwise = ~smooth & (n_changes <= len(x) // 3)
    binary = stepwise & ((x == 0) | (x == 1)).all(0)
    # Columns that are constant over runs of rows describe subjects, and are no keys, if they are
    # several measurements, or indicators enough to tell most of the runs apart.
    crossed = binary.sum() <= 0.6 * (moves[:, binary].any(1).sum() + 1) + 1
    labels = binary & (crossed | (n_changes <= 2))
    measured = stepwise & ~binary
    keys = [x[:, smooth | labels | (measured & (measured.sum() < 3))]]
    if smooth.any():  # any slow curve of the key, which is a slow curve of the row number
        keys.append(np.cos(np.outer(np.linspace(0, np.pi, len(x)), np.arange(1, 9))))
    coded = np.flatnonzero((n_changes > 1) & (n_changes < min(MAX_LEVELS, len(x) // 3)))
    if measured.sum() < 3 and (classes := [j for j in coded if _holds_classes(x[:, j])]):
        run = np.append(0, moves[:, classes].any(1).cumsum())
        keys.append(run[:, None] > np.arange(min(run[-1], MAX_LEVELS)))
    return np.hstack(keys)


def _holds_classes(column: np.ndarray) -> bool:
    """Whether it has small codes that each fill one run of rows, or very few values, in order."""
    runs = column[np.append(True, column[1:] != column[:-1])]
    codes = not (runs % 1).any() and np.ptp(runs) < MAX_LEVELS and len(set(runs)) == len(runs)
    return codes or (len(runs) <= FEW_CODES and len(set(np.sign(np.diff(runs)))) == 1)


def _centred(columns: np.ndarray) -> np.ndarray:
    """Columns less their means; a constant one is exactly 0."""
    shifted = columns - columns[0]
    shifted -= shifted.mean(0)
    return shifted


def _residuals(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    gram = x.T @ x
    diagonal(gram)[:] = diagonal(gram) * (1 + NO_SHARE) + (diagonal(gram) == 0)
    return y - x @ np.linalg.solve(gram, x.T @ y)
