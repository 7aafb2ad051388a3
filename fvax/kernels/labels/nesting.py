"""Find the columns that each label determines, as a sample does its condition.

Equality is exact: a column is determined if rows of one level never differ in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import and_

import numpy as np

from fvax.kernels.shapley.precedence import closure

# Most columns are refuted within a few rows, so the rows are taken in growing runs.
_FIRST_ROWS, _GROWTH = 32, 16
_MISSING = -1
# A label that is missing in no more than this share of the rows is judged on the others.
_MOST_MISSING = 0.05


@dataclass(frozen=True)
class Determined:
    """The columns that are still constant within each level, and their values there."""

    codes: np.ndarray  # (level,)
    columns: np.ndarray
    values: np.ndarray  # (level, column)
    gaps: np.ndarray  # (column,) whether a missing label there may stand for any

    @classmethod
    def of(
        cls, codes: np.ndarray, rows: np.ndarray, columns: np.ndarray, gaps: np.ndarray
    ) -> "Determined":
        """From each row's code, and those of the (row, column) `rows` that are candidates."""
        stop = _FIRST_ROWS
        while True:
            seen, first, level = np.unique(codes[:stop], return_index=True, return_inverse=True)
            values = rows[:stop, columns]
            typical = values[first]
            for j in np.flatnonzero(gaps):
                np.maximum.at(typical[:, j], level, values[:, j])
            same = ((values == typical[level]) | (gaps & (values == _MISSING))).all(0)
            columns, gaps = columns[same], gaps[same]
            if stop >= len(codes) or not len(columns):
                return cls(seen, columns, typical[:, same], gaps)
            stop *= _GROWTH

    def __and__(self, other: "Determined") -> "Determined":
        both, *own = np.intersect1d(self.columns, other.columns, return_indices=True)
        rows = np.vstack([self.values[:, own[0]], other.values[:, own[1]]])
        codes = np.append(self.codes, other.codes)
        found = Determined.of(codes, rows, np.arange(len(both)), self.gaps[own[0]])
        return replace(found, columns=both[found.columns])


@dataclass(frozen=True)
class Seen:
    """What some rows show."""

    constant: Determined
    exactly: list[Determined]  # by label, with a missing label as a level
    but_for_gaps: list[Determined]  # the same without the missing labels, if there can be any
    n_missing: np.ndarray  # (column,)
    n_rows: int

    @classmethod
    def of(
        cls,
        parts: Sequence[np.ndarray],
        weights: np.ndarray | None,
        labels: np.ndarray,
        with_gaps: np.ndarray,
    ) -> "Seen":
        """`labels` are columns of the (row, column) `parts`, and some are `with_gaps`."""
        rows = np.hstack(parts) if len(parts) > 1 else parts[0]
        rows = rows if weights is None or weights.all() else rows[weights > 0]
        columns = np.arange(rows.shape[1])
        gaps, none = np.isin(columns, with_gaps), np.zeros(len(columns), bool)
        exactly, but_for_gaps, n_missing = [], [], np.zeros(len(columns), int)
        for j in labels:
            others = np.delete(columns, j)
            exactly.append(Determined.of(rows[:, j], rows, others, none[1:]))
            if len(with_gaps):
                own = rows[rows[:, j] != _MISSING] if gaps[j] else rows
                but_for_gaps.append(Determined.of(own[:, j], own, others, gaps[others]))
                n_missing[j] = len(rows) - len(own)
        constant = Determined.of(np.zeros(len(rows), np.int8), rows, columns, none)
        return cls(constant, exactly, but_for_gaps, n_missing, len(rows))

    def __and__(self, other: "Seen") -> "Seen":
        return Seen(
            self.constant & other.constant,
            list(map(and_, self.exactly, other.exactly)),
            list(map(and_, self.but_for_gaps, other.but_for_gaps)),
            self.n_missing + other.n_missing,
            self.n_rows + other.n_rows,
        )

    def table(self, labels: np.ndarray) -> np.ndarray:
        """(1 + label, column) whether each is constant, and whether each label determines it."""
        table = np.zeros((1 + len(labels), len(self.n_missing)), bool)
        few = self.n_missing <= _MOST_MISSING * self.n_rows
        for row, own in zip(table, (self.constant, *self.exactly), strict=True):
            row[own.columns] = True
        for row, label, own in zip(table[1:], labels, self.but_for_gaps, strict=False):
            row[own.columns] |= few[own.columns] & few[label]
        table[1:][np.arange(len(labels)), labels] = True
        return table


@dataclass(frozen=True)
class Sources:
    """The raw features, then the interactions, then the covariates' columns."""

    labels: np.ndarray  # the features that are labels
    pairs: np.ndarray  # (interaction, 2) the features that each is made of
    group_of: np.ndarray  # (feature + interaction,) or -1 for one that is switched off
    widths: np.ndarray  # (source,) the dimensions that each gives the design
    n_groups: int
    subjects: int | None = None  # the feature that is the subjects' own label


@dataclass(frozen=True)
class Nesting:
    after: np.ndarray  # (group, earlier group)
    nested: np.ndarray  # (feature + interaction,) whether a finer label determines it
    columns: np.ndarray  # (group,) the dimensions that nesting makes redundant
    finer: dict[int, np.ndarray]  # by label that has any, the sources that it is the finer of


def nesting(seen: Seen, sources: Sources) -> Nesting:
    """A group enters after each other one that is determined, whole, by one of its labels."""
    n_own, group_of, labels = len(sources.group_of), sources.group_of, sources.labels
    n_raw = n_own - len(sources.pairs)
    raw = seen.table(labels)
    table = np.hstack([raw[:, :n_raw], raw[:, sources.pairs].all(2), raw[:, n_raw:]])
    live = ~table[0] & (sources.widths > 0)
    live[:n_own] &= group_of >= 0
    table = table[1:] & live & live[labels, None]

    sizes = np.bincount(group_of[live[:n_own]], minlength=sources.n_groups)
    after = np.zeros((sources.n_groups,) * 2, bool)
    for label, own in zip(labels, table[:, :n_own], strict=True):
        held = np.bincount(group_of[own], minlength=sources.n_groups)
        after[group_of[label]] |= (held == sizes) & (sizes > 0)
    # Two labels that determine each other are copies, and neither is the finer.
    table[:, labels] &= ~table[:, labels].T
    nested = table.any(0)
    # What a label repeats of the covariates counts against its own group.
    owner = np.append(group_of, group_of[labels][table[:, n_own:].argmax(0)])
    columns = np.bincount(owner[nested], sources.widths[nested], sources.n_groups)
    after &= ~after.T
    if sources.subjects is not None:  # they take what all else leaves, but for still finer labels
        last = group_of[sources.subjects]
        after[last] = (sizes > 0) & ~after[:, last] & (np.arange(sources.n_groups) != last)
        after = closure(after)
    rows = zip(labels.tolist(), table[:, :n_own], strict=True)
    finer = {label: np.flatnonzero(own) for label, own in rows if own.any()}
    return Nesting(after, nested[:n_own], columns.astype(int), finer)
