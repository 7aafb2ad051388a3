"""Find the columns that each label determines, as a sample does its condition.

Equality is exact: a column is determined if rows of one level never differ in it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.shapley.precedence import closure

# Most columns are refuted within a few rows, so the rows are taken in growing runs.
_FIRST_ROWS, _GROWTH = 32, 16


@dataclass(frozen=True)
class Determined:
    """The columns that are still constant within each level, and their values there."""

    codes: np.ndarray  # (level,)
    columns: np.ndarray
    values: np.ndarray  # (level, column)

    @classmethod
    def of(cls, codes: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> "Determined":
        """From each row's code, and those of the (row, column) `rows` that are candidates."""
        stop = _FIRST_ROWS
        while True:
            seen, first, level = np.unique(codes[:stop], return_index=True, return_inverse=True)
            values = rows[:stop, columns]
            same = (values == values[first[level]]).all(0)
            columns = columns[same]
            if stop >= len(codes) or not len(columns):
                return cls(seen, columns, values[first][:, same])
            stop *= _GROWTH

    def __and__(self, other: "Determined") -> "Determined":
        both, *own = np.intersect1d(self.columns, other.columns, return_indices=True)
        rows = np.vstack([self.values[:, own[0]], other.values[:, own[1]]])
        found = Determined.of(np.append(self.codes, other.codes), rows, np.arange(len(both)))
        return Determined(found.codes, both[found.columns], found.values)


def determined_in(
    parts: Sequence[np.ndarray], weights: np.ndarray | None, labels: np.ndarray
) -> list[Determined]:
    """For no label at all, and then for each of these columns of the (row, column) `parts`."""
    rows = np.hstack(parts) if len(parts) > 1 else parts[0]
    rows = rows if weights is None or weights.all() else rows[weights > 0]
    columns = np.arange(rows.shape[1])
    found = [Determined.of(np.zeros(len(rows), np.int8), rows, columns)]
    return found + [Determined.of(rows[:, j], rows, np.delete(columns, j)) for j in labels]


def in_both(first: list[Determined], second: list[Determined]) -> list[Determined]:
    return [own & other for own, other in zip(first, second, strict=True)]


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


def nesting(found: list[Determined], sources: Sources) -> Nesting:
    """A group enters after each other one that is determined, whole, by one of its labels."""
    n_own, group_of, labels = len(sources.group_of), sources.group_of, sources.labels
    n_raw = n_own - len(sources.pairs)
    raw = np.zeros((len(found), len(sources.widths) - len(sources.pairs)), bool)
    for row, own in zip(raw, found, strict=True):
        row[own.columns] = True
    raw[1:][np.arange(len(labels)), labels] = True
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
