"""How a variable of a result is declared."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from fvax.results import replay
from fvax.results.replay import KEPT

# Objects that are known to be strings. Without that mark, saving computes them once more to see.
TEXT = np.dtype(object, metadata={"element_type": str})

Check: TypeAlias = Callable[..., Warning | None]
Kind: TypeAlias = Literal["budget", "ladder", "ceilings", "contributions"]
Measure: TypeAlias = Literal["in-sample", "adjusted", "held-out"]


@dataclass(frozen=True)
class Variable:
    name: str
    dims: tuple[str, ...]  # its own, which follow any `level` and encoder dimensions
    long_name: str
    # What it estimates. Intervals and replicates are of the "population"; facts have no measure.
    measure: Measure | Literal["population", "test"] | None = None
    twin_of: str = ""  # the in-sample variable that this one restates in another measure
    total: str = ""  # its variance-weighted mean over the whole latent space
    regroup: replay.Rule = KEPT
    # What a ladder gives each source column: the "sum" over its basis, the "raw" column's own,
    # or nothing, since a twin along "term" holds it.
    by_source: Literal["sum", "raw", "term"] | None = None
    warnings: tuple[Check, ...] = ()  # raised when it is computed
    total_warnings: tuple[Check, ...] = ()  # raised as well when its total is
    dtype: DTypeLike = "float64"
    per_encoder: bool = True
    # Coordinates pass through `where`, `round` and `mean`, which fail on text and booleans.
    coordinate: bool = False


def row(name: str, dims: str, long_name: str, measure: Any = None, **rest: Any) -> Variable:
    return Variable(name, tuple(dims.split()), long_name, measure, **rest)


def fact(name: str, dims: str, long_name: str, dtype: DTypeLike = "int64", **rest: Any) -> Variable:
    """Something that is known of the rows or the features, whatever the latent."""
    rest.setdefault("coordinate", dtype in (TEXT, "bool"))
    return row(name, dims, long_name, dtype=dtype, per_encoder=False, **rest)


def table(*rows: Variable) -> dict[str, Variable]:
    """The rows by name, each followed by its total, which declares the same of other totals."""
    totals = {own.name: own.total for own in rows if own.total}
    found = {}
    for own in rows:
        found[own.name] = own
        if own.total:
            found[own.total] = replace(
                own,
                name=own.total,
                dims=tuple(dim for dim in own.dims if dim != "direction"),
                long_name=f"{own.long_name}, over all latent variance",
                twin_of=totals.get(own.twin_of, ""),
                total="",
                warnings=(*own.warnings, *own.total_warnings),
                regroup=own.regroup.reading(lambda source: totals.get(source, source)),
            )
    return found


def twin(rows: Mapping[str, Variable], name: str, measure: Measure) -> str | None:
    """The variable that gives the in-sample variable `name` in this measure, if one does."""
    alike = (own for own in rows.values() if name in (own.name, own.twin_of))
    return next((own.name for own in alike if own.measure == measure), None)
