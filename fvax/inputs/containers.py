"""The values that the input layer hands on: made once, and not checked again."""

from dataclasses import dataclass
from typing import TypeAlias

import dask.array as da
import numpy as np
import pandas as pd

Matrix: TypeAlias = np.ndarray | da.Array

MISSING_CODE = -1
DOUBLE_EPS = float(np.finfo(np.float64).eps)


@dataclass(frozen=True)
class Levels:
    """The labels of one column. Code i means `names[i]`, and `MISSING_CODE` means no label."""

    names: tuple[str, ...]
    has_missing: bool = False


@dataclass(frozen=True)
class Table:
    """A table before encoding: numbers as they are, and labels as integer codes."""

    values: Matrix  # (sample, column), float32 or float64
    columns: tuple[str, ...]
    levels: dict[int, Levels]  # by column position, for the label columns only
    precision: np.ndarray  # (column,) machine epsilon of the dtype that each column came in
    index: pd.Index | None = None  # row labels


@dataclass(frozen=True)
class Bank:
    """An encoded table of finite numbers."""

    values: Matrix  # (sample, column), float32 or float64
    columns: tuple[str, ...]
    sources: tuple[str, ...]  # the source column of each encoded column
    precision: np.ndarray  # (column,)


@dataclass(frozen=True)
class Latent:
    """The latent codes of one encoder, or of several side by side."""

    values: Matrix  # (sample, encoder * latent), in C order over `encoders`
    columns: tuple[str, ...]  # one encoder's latent names
    encoders: dict[str, np.ndarray]  # further dimensions and their labels
    precision: float


@dataclass(frozen=True)
class RawInputs:
    """Clean, aligned inputs whose features are not encoded yet."""

    latent: Latent
    features: Table
    groups: tuple[str, ...]
    group_of: np.ndarray  # (source column,) index into `groups`
    covariates: Bank
    weights: Matrix | None
    subjects: np.ndarray | None
    n_dropped: int


@dataclass(frozen=True)
class Inputs:
    """Clean, aligned and encoded inputs, with rows in the latent's order."""

    latent: Latent
    features: Bank
    groups: tuple[str, ...]  # in the user's order
    group_of: np.ndarray  # (feature column,) index into `groups`
    covariates: Bank  # no columns when there are none
    weights: Matrix | None  # (sample,) float64
    subjects: np.ndarray | None  # (sample,) dense codes, by sorted label
    n_dropped: int  # rows left out for missing values
