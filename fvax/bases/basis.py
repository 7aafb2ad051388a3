"""What a basis is, and the ones that need no fitting."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fvax.inputs.containers import Indicator
from fvax.inputs.onehot import indicate

# Rows are expanded in runs short enough for a basis's temporaries to stay in cache.
RUN_ROWS = 4096


class Basis(Protocol):
    """A fixed set of functions of one raw column."""

    @property
    def kind(self) -> str: ...

    @property
    def columns(self) -> tuple[str, ...]: ...

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        """Write the functions of float64 `x` (sample,) into `out` (column, sample)."""


def evaluate(basis: Basis, x: np.ndarray) -> np.ndarray:
    """(column, sample) values of a basis."""
    out = np.empty((len(basis.columns), len(x)))
    basis.fill(x, out)
    return out


@dataclass(frozen=True)
class Linear:
    """The raw column."""

    columns: tuple[str, ...]
    kind = "linear"

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        out[:] = x


@dataclass(frozen=True)
class Constant:
    """Nothing: the intercept already spans a constant column."""

    columns: tuple[str, ...] = ()
    kind = "constant"

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        return


@dataclass(frozen=True)
class Coded:
    """Nothing either: the label is kept as codes, and fitted as its indicators would be."""

    columns: tuple[str, ...] = ()
    kind = "one-hot"

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        return


@dataclass(frozen=True)
class OneHot:
    """An indicator for each level but the reference."""

    indicators: dict[int, Indicator]  # by code
    kind = "one-hot"

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(mark.name for mark in self.indicators.values())

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        indicate(x, list(self.indicators), out.T)


@dataclass(frozen=True)
class Hurdle:
    """Whether the value is non-zero, and a basis of the non-zero values."""

    columns: tuple[str, ...]
    rest: Basis
    kind = "hurdle"

    def fill(self, x: np.ndarray, out: np.ndarray) -> None:
        np.abs(np.sign(x), out=out[0])  # unlike x != 0, this keeps NaN
        self.rest.fill(x, out[1:])
        out[1:] *= out[0]
