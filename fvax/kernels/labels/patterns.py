"""Number each row's pattern of labels, so that chunks of rows agree without meeting."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

UNLABELED = -1  # the first word of the unlabeled rows' key, which therefore sorts first


@dataclass(frozen=True)
class Blank:
    """The ways in which one label, held in one column or in indicators, can be absent."""

    columns: list[int]
    forms: np.ndarray  # (form, column); the first stands for them all

    def rows(self, block: np.ndarray) -> np.ndarray:
        """(row,) whether the label is absent."""
        own = block[:, self.columns]
        gaps = np.isnan(own)
        found = [((own == form) | (gaps & np.isnan(form))).all(1) for form in self.forms]
        return np.logical_or.reduce(found)


@dataclass(frozen=True)
class Family:
    """The label columns of one group."""

    name: str
    # By column: the ascending upper ends of its levels or bins, but for the last one's.
    cuts: dict[int, np.ndarray]
    blanks: tuple[Blank, ...]


@dataclass(frozen=True)
class Patterns:
    """The distinct patterns in a chunk of rows, in ascending order, and the one of each row."""

    keys: np.ndarray  # (pattern, word)
    index: np.ndarray  # (row,)

    @property
    def unlabeled(self) -> np.ndarray:
        """(row,) whether it has none of the family's labels."""
        return (self.keys[:, 0] == UNLABELED)[self.index]


def find_patterns(block: np.ndarray, families: Sequence[Family]) -> dict[str, Patterns]:
    """Each family's patterns in (row, column) numbers and codes."""
    return {family.name: distinct_rows(_keys(block, family)) for family in families}


def distinct_rows(keys: np.ndarray) -> Patterns:
    """`np.unique(keys, axis=0)` for (row, word) integers, many times as fast."""
    index = _ranks(keys[:, 0])
    for word in keys.T[1:]:
        ranks = _ranks(word)
        index = _ranks(index * (ranks.max(initial=0) + 1) + ranks)
    example = np.empty(index.max(initial=-1) + 1, np.intp)
    example[index] = np.arange(len(index))
    return Patterns(keys[example], index)


def _ranks(values: np.ndarray) -> np.ndarray:
    """Each value's position among the distinct ones; without a sort if their range is short."""
    values = values - values.min(initial=0)
    if values.max(initial=0) > 4 * len(values):
        return np.unique(values, return_inverse=True)[1]
    return ((np.bincount(values) > 0).cumsum() - 1)[values]


def _keys(block: np.ndarray, family: Family) -> np.ndarray:
    """(row, word): a digit for each column, packed into as few integers as hold them."""
    absent = {}
    for blank in family.blanks:
        absent.update(dict.fromkeys(blank.columns, blank.rows(block)))
    words, room = [np.zeros(len(block), np.int64)], 2**62
    for column, cuts in family.cuts.items():
        digit, base = cuts.searchsorted(block[:, column]), len(cuts) + 2
        if column in absent:
            digit[absent[column]] = base - 1
        if room < base:
            words, room = [*words, np.zeros(len(block), np.int64)], 2**62
        words[-1], room = words[-1] * base + digit, room // base
    if len(absent) == len(family.cuts):
        words[0][np.logical_and.reduce(list(absent.values()))] = UNLABELED
    return np.stack(words, axis=1)
