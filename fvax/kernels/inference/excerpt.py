"""Choose the rows and columns in which dependence is looked for, and find their equal values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.linalg import squares

# A longer table is sampled in this many runs, which bounds the chunks that are read for it.
_RUNS, _RUN_ROWS = 64, 64
SAMPLED_ROWS = _RUNS * _RUN_ROWS
# The columns that are sampled of one input: 32 MB of it at most.
_SAMPLED_COLUMNS = 1024


def sampled_rows(n_rows: int) -> np.ndarray:
    """Ascending positions: all of a short table, or one run from each stretch of a long one."""
    if n_rows <= SAMPLED_ROWS:
        return np.arange(n_rows)
    # Uneven gaps cannot fall in step with a design. The seed is fixed: this is no resampling.
    stretch, half = n_rows // _RUNS, _RUNS // 2
    starts = np.arange(half) * (n_rows // 2) // half
    starts += np.random.default_rng(0).integers(stretch - _RUN_ROWS + 1, size=half)
    # The second half repeats the first, and so meets the same subjects at their second visit.
    starts = np.append(starts, starts + n_rows // 2)
    return (starts[:, None] + np.arange(_RUN_ROWS)).ravel()


def sampled_columns(width: int, most: int = _SAMPLED_COLUMNS) -> np.ndarray:
    """All of a narrow table. Of a wide one both ends, where metadata stand, and some between."""
    if width <= most:
        return np.arange(width)
    end = most // 4
    between = np.linspace(end, width - end - 1, 2 * end).astype(int)
    return np.concatenate([np.arange(end), between, np.arange(width - end, width)])


@dataclass(frozen=True)
class Columns:
    """The sampled rows of a table before encoding. Arrays go by column."""

    values: np.ndarray  # (row, column) finite
    is_label: np.ndarray
    basis: np.ndarray  # shared by columns that may be curves of one source; -1 for the others
    n_values: np.ndarray  # that are distinct
    is_spread: np.ndarray  # no value fills half of the rows, as 0 does in a sparse code

    @classmethod
    def of(cls, values: np.ndarray, is_label: np.ndarray, basis: np.ndarray) -> "Columns":
        """A missing number becomes a value of its own, below the others."""
        if np.isnan(values.sum()):
            below = np.nan_to_num(np.fmin.reduce(values)) - 1
            values = np.where(np.isnan(values), below, values)
        n, width = values.shape
        n_values, is_spread = np.full(width, n), np.ones(width, bool)
        # Single precision sorts twice as fast, and clears most columns that have no ties.
        with np.errstate(over="ignore"):
            rough = np.array(values.T, np.float32, order="C")
        rough.sort()
        tied = (rough[:, 1:] == rough[:, :-1]).any(1)
        ordered = np.sort(values.T[tied])
        n_values[tied] = 1 + (ordered[:, 1:] != ordered[:, :-1]).sum(1)
        is_spread[tied] = (ordered[:, n // 2 :] != ordered[:, : n - n // 2]).all(1)
        return cls(values, is_label, basis, n_values, is_spread)

    @cached_property
    def centred(self) -> np.ndarray:
        return self.values - self.values.mean(0)

    @cached_property
    def norms(self) -> np.ndarray:
        """The sums of squares of the centred columns."""
        return squares(self.centred)

    def codes(self, column: int | np.integer) -> np.ndarray:
        return dense(self.values[:, column])


def dense(values: np.ndarray) -> np.ndarray:
    """Codes from 0 for the (row,) values, in their order."""
    return np.unique(values, return_inverse=True)[1]


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The dense codes of each pair of (row,) codes."""
    return dense(first.astype(np.int64) * (int(second.max()) + 1) + second)


def set_means(values: np.ndarray, sets: np.ndarray) -> np.ndarray:
    """(set, column) means of (row, column) values, by (row,) dense codes."""
    sizes = np.bincount(sets)
    sums = np.add.reduceat(values[np.argsort(sets, kind="stable")], sizes.cumsum() - sizes)
    return sums / sizes[:, None]


def fingerprints(columns: Sequence[np.ndarray]) -> np.ndarray:
    """(row,) 64-bit numbers that are equal where all the (row,) columns are."""
    found = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        # Adding 0 gives -0 the bits of 0, and all NaNs are given the same bits.
        found ^= np.where(np.isnan(column), np.nan, column.astype(float) + 0.0).view(np.uint64)
        for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # those of SplitMix64
            found ^= found >> np.uint64(31)
            found *= np.uint64(multiplier)
    return found
