"""Find the columns that the rows are sorted by, and take out any effect that they may have."""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.excerpt import Columns, dense, set_means
from fvax.kernels.labels.census import FEW_CODES, MAX_LEVELS
from fvax.kernels.linalg import reciprocal
from fvax.kernels.tolerances import AGREEMENT

# A curve is a parabola in each of so many pieces: enough for an effect, too few to follow a series.
_PIECES = 16
# A piece has about this many rows or more, so that its three terms leave most of their noise.
_PIECE_ROWS = 20


@dataclass(frozen=True)
class Sorting:
    """The keys, from the outermost, and the runs of rows in which their effect is fitted."""

    keys: list[int]
    runs: np.ndarray  # (row,) ascending dense codes
    along: np.ndarray | None = None  # (row,) the last key, if it is continuous

    @property
    def is_saturated(self) -> bool:
        """Whether its runs are so short that their means take most of what the rows hold."""
        return bool(self.keys) and 2 * (self.runs[-1] + 1) > len(self.runs)

    def residuals(self, values: np.ndarray) -> np.ndarray:
        """(row, column) values less each run's mean, and its parabola in a continuous key."""
        if not self.keys:
            return values - values.mean(0)
        values = self._centred(values)
        if self.along is not None:
            line = self._centred(self.along[:, None])
            curve = self._less(self._centred(line**2), line)
            # Two values of the key leave only rounding error of its square.
            curve *= self._means(curve**2) > AGREEMENT * self._means(line**4)
            values = self._less(self._less(values, line), curve)
        return values

    def _means(self, values: np.ndarray) -> np.ndarray:
        return set_means(values, self.runs)[self.runs]

    def _centred(self, values: np.ndarray) -> np.ndarray:
        return values - self._means(values)

    def _less(self, values: np.ndarray, term: np.ndarray) -> np.ndarray:
        norm = self._means(term**2)
        return values - term * reciprocal(norm, norm > 0) * self._means(values * term)


def find_sorting(table: Columns) -> list[Sorting]:
    """The sorting by no key, then by one more at a time. A grid ends in runs of one row.

    Each key is in order within the runs of the keys before it.
    """
    x, keys = table.values, list[int]()
    rises, falls = x[1:] > x[:-1], x[1:] < x[:-1]
    n_rises, n_falls = rises.sum(0), falls.sum(0)
    is_class = table.is_label | (table.n_values <= FEW_CODES)
    within = np.ones(len(x) - 1, bool)
    found = [Sorting([], _runs(within))]
    while True:
        n_moves = n_rises + n_falls
        in_order = (n_rises == 0) | (n_falls == 0)
        # Classes may come in any order if none comes back, and so may values that recur by run.
        recurs = (table.n_values <= MAX_LEVELS) & (n_moves > table.n_values)
        once = (is_class | recurs) & (n_moves <= (table.n_values - 1) * (len(x) - within.sum()))
        possible = np.flatnonzero((n_moves > 0) & (in_order | once))
        for key in possible[np.argsort(n_moves[possible], kind="stable")]:
            moves = within & (rises[:, key] | falls[:, key])
            if in_order[key] or _never_returns(x[:, key], within, moves):
                break
        else:
            return found
        # A number that takes the same values along another one is a factor, however fine.
        is_factor = not is_class[keys].all() and 2 * table.n_values[key] <= n_moves[key]
        is_factor |= is_class[key] or table.n_values[key] <= min(MAX_LEVELS, len(x) // 2)
        keys = [*keys, int(key)]
        found.append(
            Sorting(keys, _runs(within & ~moves))
            if is_factor
            else Sorting(keys, _pieces(x[:, key], _runs(within)), x[:, key])
        )
        within = within & ~moves
        n_rises, n_falls = n_rises - rises[moves].sum(0), n_falls - falls[moves].sum(0)


def _runs(joined: np.ndarray) -> np.ndarray:
    """(row,) codes, from whether each row but the first is joined to the one before."""
    return np.append(0, np.cumsum(~joined))


def _never_returns(column: np.ndarray, within: np.ndarray, moves: np.ndarray) -> bool:
    starts = np.append(True, moves | ~within)
    visits = _runs(within)[starts] * len(column) + dense(column[starts])
    return len(np.unique(visits)) == len(visits)


def _pieces(key: np.ndarray, runs: np.ndarray) -> np.ndarray:
    """Cut each run into equal counts of rows, and into equal steps of the key for its tails."""
    sizes = np.bincount(runs)
    first, size = (sizes.cumsum() - sizes)[runs], sizes[runs]
    count = np.clip(size // _PIECE_ROWS, 1, _PIECES)
    by_rows = (np.arange(len(key)) - first) * count // size
    reach = key[first + size - 1] - key[first]
    by_steps = np.minimum((key - key[first]) * reciprocal(reach, reach != 0) * count, count - 1)
    return _runs((np.diff([runs, by_rows, by_steps.astype(int)]) == 0).all(0))
