"""Spell out classes that are stored as numbers, where the rows come class by class."""

import numpy as np

from fvax.kernels.census import FEW_CODES, MAX_LEVELS


def with_class_steps(rows: np.ndarray) -> np.ndarray:
    """(row, column + MAX_LEVELS): the rows, a 0/1 step at each change of class, and zeros.

    A column holds classes if it has small codes that each fill one run of rows, or if it is
    sorted and has very few values. A measurement that is constant within subjects is neither.
    """
    changes = np.zeros(len(rows) - 1, bool)
    moves = rows[1:] != rows[:-1]
    n_runs = moves.sum(0) + 1
    for j in np.flatnonzero((n_runs > 2) & (n_runs <= min(MAX_LEVELS, len(rows) // 3))):
        runs = rows[np.append(True, moves[:, j]), j]
        codes = not (runs % 1).any() and np.ptp(runs) < MAX_LEVELS
        ordered = len(runs) <= FEW_CODES and len(set(np.sign(np.diff(runs)))) == 1
        if ordered or (codes and len(set(runs)) == len(runs)):
            changes |= moves[:, j]
    passed = np.append(0, changes.cumsum()) * (changes.sum() <= MAX_LEVELS)
    return np.hstack([rows, passed[:, None] > np.arange(MAX_LEVELS)])
