"""The record of how a bank was built, which can build it again for other rows."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from fvax.bases.angles import Fourier
from fvax.bases.basis import RUN_ROWS, Basis, Linear, OneHot
from fvax.bases.interactions import Joint
from fvax.inputs import Levels, Matrix
from fvax.inputs.containers import Indicator
from fvax.inputs.frames import as_frame, read_like
from fvax.inputs.onehot import map_rows
from fvax.inputs.sources import open_source


@dataclass(frozen=True)
class Term:
    """One source of the bank: a raw column, or a pair of them."""

    source: str
    group: str
    basis: Basis | Joint
    asked: int
    parents: tuple[int, ...]  # the raw columns that it reads


@dataclass(frozen=True, repr=False, eq=False)
class BankSpec:
    """Which basis each column got, and how wide. It prints as a table, and can be pickled.

    Examples
    --------
    >>> from fvax.bases import expand_features
    >>> _, _, spec = expand_features({"size": np.linspace(0, 1, 50)}, spline_df=3)
    >>> spec.to_frame().loc["size", ["basis", "width_given"]].tolist()
    ['spline', np.int64(3)]
    >>> spec.transform({"size": [0.5]}).round(3).to_numpy().tolist()
    [[0.375, 0.375, 0.125]]
    """

    terms: tuple[Term, ...]  # the raw columns in their order, then the pairs
    levels: dict[int, Levels]

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """The names of the bank's columns."""
        return tuple(name for term in self.terms for name in term.basis.columns)

    @property
    def origin(self) -> np.ndarray:
        """For each of the bank's columns, the position of its term."""
        widths = [len(term.basis.columns) for term in self.terms]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def indicators(self) -> list[Indicator]:
        """The columns that mark a level of a label."""
        labels = [term.basis for term in self.terms if isinstance(term.basis, OneHot)]
        return [mark for basis in labels for mark in basis.indicators.values()]

    @property
    def periods(self) -> dict[str, float]:
        """The period of each column that has a circular basis."""
        return {t.source: t.basis.period for t in self.terms if isinstance(t.basis, Fourier)}

    def to_frame(self) -> pd.DataFrame:
        """One row per source: its basis, the width asked and given, its period and its group."""
        periods = self.periods
        return pd.DataFrame(
            [
                (
                    t.basis.kind,
                    t.asked,
                    len(t.basis.columns),
                    periods.get(t.source, np.nan),
                    t.group,
                )
                for t in self.terms
            ],
            index=pd.Index([term.source for term in self.terms], name="source"),
            columns=["basis", "width_asked", "width_given", "period", "group"],
        )

    def transform(self, new_rows: Any) -> Any:
        """Build the same bank, with the same knots, levels and residuals, for other rows.

        Columns are found by name, and others are ignored. A spline stays level beyond the range
        that it was built on. A label that the bank has not seen is an error.
        """
        names = tuple(term.source for term in self.terms if len(term.parents) == 1)
        values, index = read_like(open_source(new_rows, "new_rows"), names, self.levels)
        return self.frame_of(values, index, like=new_rows)

    def frame_of(self, values: Matrix, index: pd.Index | None, like: Any) -> Any:
        """The bank of these raw values, as a table that records its encoding."""
        bases = [term.basis for term in self.terms if not isinstance(term.basis, Linear)]
        derived = [name for basis in bases for name in basis.columns]
        return as_frame(self.expand(values), self.columns, self.indicators, derived, index, like)

    def expand(self, values: Matrix) -> Matrix:
        """(sample, raw column) numbers and codes -> (sample, column); lazy if `values` is."""
        return map_rows(self._expand_block, values, len(self.columns), np.float64)

    def _expand_block(self, block: np.ndarray) -> np.ndarray:
        out = np.empty((len(self.columns), len(block)))
        edges = np.cumsum([0] + [len(term.basis.columns) for term in self.terms])
        for start in range(0, len(block), RUN_ROWS):
            rows = slice(start, start + RUN_ROWS)
            raw = np.ascontiguousarray(block[rows].T, dtype=np.float64)
            parts = np.split(out[:, rows], edges[1:-1])
            for term, part in zip(self.terms, parts, strict=True):
                if isinstance(term.basis, Joint):
                    term.basis.fill(np.vstack([parts[j] for j in term.parents]), part)
                else:
                    term.basis.fill(raw[term.parents[0]], part)
        return out.T

    def __repr__(self) -> str:
        return self.to_frame().to_string(na_rep="", float_format="{:g}".format)

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(na_rep="", float_format="{:g}".format)
