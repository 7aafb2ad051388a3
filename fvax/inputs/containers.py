"""The values that the input layer hands on: made once, and not checked again."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from fvax.graph.slabs import Matrix

MISSING_CODE = -1
DOUBLE_EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Levels:
    """The labels of one column. Code i means `names[i]`, and `MISSING_CODE` means no label."""

    names: tuple[str, ...]
    has_missing: bool = False
    trimmed: bool = field(default=False, compare=False)  # outer spaces were taken off the names
    listed: tuple[str, ...] = field(default=(), compare=False)  # a category's own order of them

    @property
    def count(self) -> int:
        """A missing label counts as a level."""
        return len(self.names) + self.has_missing


class Indicator(NamedTuple):
    """A column of zeros and ones that marks one level of its source."""

    source: str
    level: str
    missing: bool  # it marks the rows that have no label

    @property
    def name(self) -> str:
        return f"{self.source}={self.level}"


@dataclass(frozen=True)
class Table:
    """A table before encoding: numbers as they are, and labels as integer codes."""

    values: Matrix  # (sample, column), float32 or float64
    columns: tuple[str, ...]
    levels: dict[int, Levels]  # by column position, for the label columns only
    precision: np.ndarray  # (column,) relative rounding error of the dtype that each column came in
    index: pd.Index | None = None  # row labels
    # By column name, for those that `encode_features` made from a label.
    indicators: dict[str, Indicator] = field(default_factory=dict)
    derived: frozenset[str] = frozenset()  # the columns that it made with any basis


@dataclass(frozen=True)
class Features:
    """What a result lists of a bank. In the kernels' order: columns, references, coded levels."""

    names: tuple[str, ...]
    origin: np.ndarray
    levels: np.ndarray
    listed: np.ndarray  # their positions, by source and then in each label's own order


@dataclass(frozen=True)
class Bank:
    """An encoded table of finite numbers, and its encoding. Arrays go by column.

    A label's first level is the reference, and has no column. A `coded` label has none at all.
    """

    values: Matrix  # (sample, column), float32 or float64
    columns: tuple[str, ...]
    origin: np.ndarray  # the position of the source that it was made from
    levels: np.ndarray  # the level that it indicates, or ""
    plain: np.ndarray  # whether it is its source's numbers, unchanged
    precision: np.ndarray
    # By source, every level of each label that has three or more.
    labels: dict[int, tuple[Indicator, ...]] = field(default_factory=dict)
    listed: dict[int, tuple[str, ...]] = field(default_factory=dict)  # as in their `Levels`
    coded: tuple[int, ...] = ()  # the sources that are kept as codes
    codes: Matrix | None = None  # (sample, coded source)

    @property
    def code_parts(self) -> tuple[Matrix, ...]:
        return (self.codes,) if self.coded and self.codes is not None else ()

    @property
    def coded_sizes(self) -> tuple[int, ...]:
        return tuple(len(self.labels[j]) for j in self.coded)

    @property
    def referenced(self) -> list[int]:
        """The sources whose reference is a feature too."""
        return [j for j in self.labels if j not in self.coded]

    @property
    def other_levels(self) -> list[np.ndarray]:
        """The columns of each of those."""
        return [np.flatnonzero(self.origin == j) for j in self.referenced]

    @property
    def n_numbers(self) -> int:
        """The columns that are not levels of those `labels`."""
        return len(self.columns) - sum(len(self.labels[j]) - 1 for j in self.referenced)

    @property
    def width(self) -> int:
        """The columns that it would have if every label were one-hot."""
        return len(self.columns) + sum(self.coded_sizes) - len(self.coded)

    def widths(self, n_sources: int) -> np.ndarray:
        """(source,) the same for each."""
        widths = np.bincount(self.origin, minlength=n_sources)
        widths[list(self.coded)] = np.subtract(self.coded_sizes, 1)
        return widths

    @cached_property
    def features(self) -> Features:
        added = [(j, self.labels[j][0]) for j in self.referenced]
        added += [(j, mark) for j in self.coded for mark in self.labels[j]]
        origin = np.append(self.origin, np.array([j for j, _ in added], int))
        levels = np.append(self.levels, np.array([mark.level for _, mark in added], object))
        place = (np.arange(len(origin)) < len(self.columns)).astype(np.uint)
        for j, order in self.listed.items():
            # A missing label is not among them, and its -1 wraps around to the last place.
            place[origin == j] = pd.Index(order).unique().get_indexer(levels[origin == j])
        listed = np.lexsort([place, origin])
        return Features((*self.columns, *(mark.name for _, mark in added)), origin, levels, listed)

    def of_sources(self, on: np.ndarray) -> "Bank":
        """What the sources that are (source,) `on` give."""
        kept, coded = np.flatnonzero(on[self.origin]), np.flatnonzero(on[list(self.coded)])
        return Bank(
            self.values[:, kept],
            tuple(self.columns[j] for j in kept),
            self.origin[kept],
            self.levels[kept],
            self.plain[kept],
            self.precision[kept],
            {j: marks for j, marks in self.labels.items() if on[j]},
            self.listed,
            tuple(self.coded[i] for i in coded),
            None if self.codes is None else self.codes[:, coded],
        )


@dataclass(frozen=True)
class Latent:
    """The latent codes of one encoder, or of several side by side."""

    values: Matrix  # (sample, encoder * latent), in C order over `encoders`
    columns: tuple[str, ...]  # one encoder's latent names
    encoders: dict[str, np.ndarray]  # further dimensions and their labels
    precision: float
    sparse: csr_array | None = None  # the same values, if they came so

    @property
    def n_encoders(self) -> int:
        return self.values.shape[1] // len(self.columns)

    def taken(self, rows: np.ndarray) -> "Latent":
        sparse = None if self.sparse is None else self.sparse[rows]
        return replace(self, values=self.values[rows], sparse=sparse)


@dataclass(frozen=True)
class GivenRows:
    """The inputs' rows, in the latent's order and before any were left out."""

    labels: pd.Index  # or their places, unless they are `labelled`
    labelled: bool
    kept: np.ndarray | None  # a mask; None for all

    @property
    def kept_labels(self) -> pd.Index:
        return self.labels if self.kept is None else self.labels[self.kept]


@dataclass(frozen=True)
class Given:
    """The user's own directions."""

    labels: tuple[str, ...]
    loadings: np.ndarray  # (encoder, latent, direction); one encoder's if all share them
