"""Find the sets of rows that are tied on several measurements at once, as a subject's rows are."""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.excerpt import Columns, crossed, dense, sampled_columns

# A number with fewer values marks classes, and is no measurement.
_FEWEST_VALUES = 5
# A verdict needs more tied pairs than this, so fewer are not followed up.
_FEWEST_PAIRS = 10
# Pairs enough to tell which columns they share.
_COMPARED_PAIRS = 1024
# Unrelated values turn at two steps in three. A curve turns at fewer than this share of them.
_CURVE_TURNS = 0.25
# More columns than this are not taken for the basis of one source.
_WIDEST_BASIS = 8
# To bound the work: the columns that sets are grown from or curves drawn along, and the sets kept.
_TRIED_COLUMNS, _KEPT = 64, 4


@dataclass(frozen=True)
class Ties:
    """Sets of rows, and the columns that are constant in each."""

    sets: np.ndarray  # (row,) dense codes
    columns: np.ndarray
    measured: np.ndarray  # the measurements among them

    @property
    def count(self) -> int:
        return int(self.sets.max()) + 1

    @property
    def first_rows(self) -> np.ndarray:
        return np.unique(self.sets, return_index=True)[1]


def find_ties(table: Columns) -> list[Ties]:
    """The ways in which two or more unrelated measurements are tied together, coarsest first.

    The factors of a grid cross each other, so they are tied together only by chance.
    """
    n = len(table.values)
    tied = np.flatnonzero((table.n_values > 1) & (table.n_values <= n - _FEWEST_PAIRS))
    measured = (~table.is_label & table.is_spread & (table.n_values >= _FEWEST_VALUES))[tied]
    if measured.sum() < 2:
        return []
    codes = np.array([table.codes(j) for j in tied], np.int16).T.copy()
    counts = map(np.bincount, codes.T)
    chance = np.array([own @ (own - 1) / (n * (n - 1)) for own in counts])
    # Rows are paired at random: neighbours would share whatever changes slowly.
    shuffled = codes[np.random.default_rng(0).permutation(n)]
    found, pending = {}, measured.copy()
    starts = np.flatnonzero(measured)
    for start in starts[sampled_columns(len(starts), _TRIED_COLUMNS)]:
        if not pending[start] or not (chosen := _grow(shuffled, start, measured, chance)):
            continue
        sets = dense(codes[:, start])
        for column in chosen:
            sets = crossed(sets, codes[:, column])
        first = np.unique(sets, return_index=True)[1]
        constant = (codes == codes[first[sets]]).all(0)
        # A column that tells these sets apart by itself would only find them again.
        pending &= ~(constant & (table.n_values[tied] == len(first)))
        found[constant.tobytes()] = Ties(sets, tied[constant], tied[constant & measured])
    unrelated = [ties for ties in found.values() if not _on_one_curve(table, ties)]
    return sorted(unrelated, key=lambda ties: ties.count)[:_KEPT]


def is_modelled(table: Columns, ties: Ties) -> bool:
    """Whether a label tells each row's set: as codes, or as an indicator for each set."""
    for label in np.flatnonzero(table.is_label & (table.n_values >= ties.count)):
        if crossed(table.codes(label), ties.sets).max() < table.n_values[label]:
            return True
    binary = table.values[np.ix_(ties.first_rows, ties.columns[table.n_values[ties.columns] == 2])]
    marks = binary == binary.max(0)
    return bool(marks[:, marks.sum(0) == 1].any(1).sum() >= ties.count - 1)


def _grow(codes: np.ndarray, start: int, measured: np.ndarray, chance: np.ndarray) -> list[int]:
    """The columns that go with the measurement `start`; none, if no other measurement does.

    The first is tied with it twice as often as by chance, so that half of the ties on both are
    real. Each further one is then shared by half of the tied pairs that chance leaves over.
    """
    sets, chosen = codes[:, start], list[int]()
    while True:
        order = np.argsort(sets, kind="stable")
        at = np.flatnonzero(np.diff(sets[order]) == 0)
        at = at[:: len(at) // _COMPARED_PAIRS + 1]
        if len(at) < _FEWEST_PAIRS:
            return []
        shared = (codes[order[at]] == codes[order[at + 1]]).mean(0)
        kappa = (shared - chance) / (1 - chance)
        if chosen:
            joins = (kappa > 0.5) & (shared < 1)
        else:
            joins = measured & (shared >= 2 * chance + _FEWEST_PAIRS / len(at))
            joins[start] = False
        if not joins.any():
            return chosen
        chosen.append(int(np.where(joins, kappa, -1).argmax()))
        sets = crossed(sets, codes[:, chosen[-1]])


def _on_one_curve(table: Columns, ties: Ties) -> bool:
    """Whether the measurements are curves of one of them, as age squared is of age."""
    values = table.values[np.ix_(ties.first_rows, ties.measured)]
    bases = table.basis[ties.measured]
    if len(bases) <= _WIDEST_BASIS and bases.min() == bases.max() >= 0:
        return True
    if len(bases) <= _WIDEST_BASIS and np.allclose((values**2).mean(1), 0.5):  # sines and cosines
        return True
    for axis in np.flatnonzero(table.n_values[ties.measured] == ties.count)[:_TRIED_COLUMNS]:
        steps = np.sign(np.diff(values[values[:, axis].argsort()], axis=0))
        if (steps[1:] * steps[:-1] < 0).sum(0).max() <= _CURVE_TURNS * ties.count:
            return True
    return False
