"""The values that the input layer hands on: made once, and not checked again."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pandas as pd

from fvax.graph.slabs import Matrix

MISSING_CODE = -1
DOUBLE_EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Levels:
    """The labels of one column. Code i means `names[i]`, and `MISSING_CODE` means no label."""

    names: tuple[str, ...]
    has_missing: bool = False
    trimmed: bool = field(default=False, compare=False)  # outer spaces were taken off the names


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
class Bank:
    """An encoded table of finite numbers, and its encoding. All but `values` go by column."""

    values: Matrix  # (sample, column), float32 or float64
    columns: tuple[str, ...]
    origin: np.ndarray  # the position of the source that it was made from
    levels: np.ndarray  # the level that it indicates, or ""
    plain: np.ndarray  # whether it is its source's numbers, unchanged
    precision: np.ndarray

    def take(self, kept: np.ndarray) -> "Bank":
        """The columns at these positions."""
        by_column = self.origin, self.levels, self.plain, self.precision
        names = tuple(self.columns[j] for j in kept)
        return Bank(self.values[:, kept], names, *(own[kept] for own in by_column))


@dataclass(frozen=True)
class Latent:
    """The latent codes of one encoder, or of several side by side."""

    values: Matrix  # (sample, encoder * latent), in C order over `encoders`
    columns: tuple[str, ...]  # one encoder's latent names
    encoders: dict[str, np.ndarray]  # further dimensions and their labels
    precision: float
