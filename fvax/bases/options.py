"""The options of a feature bank, checked before any data is read."""

import math
import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, get_args

import pandas as pd

from fvax.inputs.names import as_column_names, as_name, quoted
from fvax.inputs.options import check_choice, whole_number

Mode: TypeAlias = Literal["auto", "spline", "circular"]

PERIODS = {
    "degrees": 360.0,
    "degree": 360.0,
    "deg": 360.0,
    "radians": math.tau,
    "radian": math.tau,
    "rad": math.tau,
    "axial": 180.0,
}


@dataclass(frozen=True)
class Kinds:
    """What the user said that columns are."""

    categorical: tuple[str, ...]
    periods: dict[str, float | None]  # the angles; None where the period is to be inferred
    not_angles: tuple[str, ...]
    hurdle: tuple[str, ...]
    pairs: tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class Capacity:
    """How flexible a bank is."""

    mode: Mode = "auto"
    spline_df: int = 1
    harmonics: int = 1
    expanded: bool = False  # whether hurdles and interactions apply

    def __post_init__(self) -> None:
        check_choice("mode", self.mode, get_args(Mode))
        whole_number("spline_df", self.spline_df)
        whole_number("harmonics", self.harmonics)


def read_kinds(categorical: Any, circular: Any, hurdle: Any, interactions: Any) -> Kinds:
    """Normalise the options that name columns, and refuse a column named as two kinds."""
    if not isinstance(circular, Mapping):
        circular = dict.fromkeys(as_column_names(circular))
    angles = {as_name(name): period for name, period in circular.items()}
    kinds = Kinds(
        as_column_names(categorical),
        {name: _period(name, period) for name, period in angles.items() if period is not False},
        tuple(name for name, period in angles.items() if period is False),
        as_column_names(hurdle),
        _pairs(interactions),
    )
    named: dict[str, str] = {}
    claims = {"categorical": kinds.categorical, "circular": kinds.periods, "hurdle": kinds.hurdle}
    for option, names in claims.items():
        for name in names:
            if named.setdefault(name, option) != option:
                raise ValueError(
                    f"Column {name!r} is named in both {named[name]} and {option}. A column has "
                    "one kind: take it out of one of them."
                )
    return kinds


def _period(name: str, period: Any) -> float | None:
    if period is None:
        return None
    if isinstance(period, str) and period.lower() in PERIODS:
        return PERIODS[period.lower()]
    is_number = isinstance(period, numbers.Real) and not isinstance(period, bool)
    if is_number and 0 < float(period) < math.inf:
        return float(period)
    raise ValueError(
        f"The period of {name!r} must be a positive number, 'degrees', 'radians' or 'axial', not "
        f"{quoted(period)}. For example: circular={{{name!r}: 360}}."
    )


def _pairs(interactions: Iterable[Any] | None) -> tuple[tuple[str, str], ...]:
    pairs: list[tuple[str, str]] = []
    given: Any = interactions if isinstance(interactions, Iterable | None) else [interactions]
    for pair in () if given is None else given:
        if not pd.api.types.is_list_like(pair, allow_sets=False) or len(pair) != 2:
            raise ValueError(
                f"interactions must be a list of pairs of columns, but it holds {quoted(pair)}. "
                "For example: interactions=[('posX', 'posY')]."
            )
        left, right = map(as_name, pair)
        if left == right:
            raise ValueError(
                f"interactions pairs {left!r} with itself. For a curve in one column, raise "
                "spline_df instead."
            )
        if (left, right) in pairs or (right, left) in pairs:
            raise ValueError(f"interactions lists {left!r} with {right!r} twice. Keep one.")
        pairs.append((left, right))
    return tuple(pairs)
