"""The options that analyses share, checked once."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, Literal, Protocol, TypeAlias, get_args

import pandas as pd
from numpy.typing import ArrayLike

from fvax.inputs.names import as_column_names, as_name, quoted


class Splitter(Protocol):
    """A scikit-learn cross-validator."""

    def split(self, X: Any, y: Any, groups: Any, /) -> Any: ...


DirectionKind: TypeAlias = Literal["pca", "axes", "aligned", "unexplained"]
Vectors: TypeAlias = ArrayLike | Mapping[Any, ArrayLike]  # one in each row, or by name
After: TypeAlias = Literal["auto"] | Mapping[Any, Any]
Missing: TypeAlias = Literal["raise", "drop"]
Shapley: TypeAlias = Literal["auto", "exact", "sampled"]
Folds: TypeAlias = Literal["auto", "shuffled", "blocked"]
Splits: TypeAlias = Splitter | Sequence[tuple[Any, Any]]  # or its (train, test) pairs
Chunks: TypeAlias = Mapping[Literal["bootstrap", "fold", "direction"], int]

_LEAST = {"n_folds": 2, "n_bootstrap": 0, "seed": 0}
_CHUNKS = {"bootstrap": 10, "fold": 1, "direction": 2048}


@dataclass(frozen=True, kw_only=True)
class Options:
    """See `fvax.decompose`."""

    directions: Any = "pca"  # a kind, a number or "given"
    vectors: Any = None  # those that were given as `directions`
    standardize: bool = False
    categorical: Iterable[Any] | None = None
    after: After = "auto"
    missing: Missing = "raise"
    cv: Folds | Splits = "auto"
    n_folds: int = 5
    cv_shares: bool = False
    n_bootstrap: int = 0
    ci: float = 0.95
    shapley: Shapley = "auto"
    tolerance: float = 1e-3
    seed: int = 0
    chunks: Chunks | None = None

    def __post_init__(self) -> None:
        if isinstance(self.directions, Integral):
            object.__setattr__(self, "directions", whole_number("directions", self.directions, 1))
        elif isinstance(self.directions, Iterable) and not isinstance(self.directions, str):
            object.__setattr__(self, "vectors", self.directions)
            object.__setattr__(self, "directions", "given")
        elif self.vectors is None:
            others = "a number of PCs, or a matrix"
            check_choice("directions", self.directions, get_args(DirectionKind), others)
        if not pd.api.types.is_bool(self.standardize):
            raise TypeError(f"standardize must be True or False, not {quoted(self.standardize)}.")
        object.__setattr__(self, "categorical", as_column_names(self.categorical))
        if isinstance(self.after, Mapping):
            after = {as_name(name): as_column_names(own) for name, own in self.after.items()}
            object.__setattr__(self, "after", after)
        else:
            check_choice("after", self.after, ("auto",), "a dict such as {'sample': ['condition']}")
        check_choice("missing", self.missing, get_args(Missing))
        check_choice("shapley", self.shapley, get_args(Shapley))
        for name, least in _LEAST.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        if not (isinstance(self.ci, Real) and 0 < float(self.ci) < 1):
            raise ValueError(
                f"ci must lie between 0 and 1, such as ci=0.95, not {quoted(self.ci)}."
            )
        if not (isinstance(self.tolerance, Real) and float(self.tolerance) > 0):
            raise ValueError(f"tolerance must be a positive number, not {quoted(self.tolerance)}.")
        if not isinstance(self.chunks, Mapping | None):
            raise TypeError(f"chunks must be a dict such as {_CHUNKS}, not {quoted(self.chunks)}.")
        for dim, size in (self.chunks or {}).items():
            check_choice("Each key of chunks", dim, tuple(_CHUNKS))
            if size != -1:
                whole_number(f"chunks[{dim!r}]", size, 1)

    def chunk(self, dim: Literal["bootstrap", "fold", "direction"]) -> int:
        """The chunk size along `dim`; -1 asks for a single chunk."""
        size = int((self.chunks or {}).get(dim, _CHUNKS[dim]))
        return 2**62 if size == -1 else size

    def recorded(self) -> dict[str, Any]:
        """The options that decide the numbers, fit for JSON."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["chunks"], values["vectors"]
        cv = self.cv if isinstance(self.cv, str) else type(self.cv).__name__
        numbers = {"ci": float(self.ci), "tolerance": float(self.tolerance)}
        flags = {"cv_shares": bool(self.cv_shares), "standardize": bool(self.standardize)}
        return values | numbers | flags | {"cv": cv}


def check_choice(name: str, value: Any, choices: tuple[str, ...], otherwise: str = "") -> None:
    if not (isinstance(value, str) and value in choices):
        offered = ", ".join(map(repr, choices)) + (f", or {otherwise}" if otherwise else "")
        raise ValueError(f"{name} must be one of {offered}, not {quoted(value)}.")


def whole_number(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        kind = "a positive integer" if least == 1 else f"a whole number of at least {least}"
        raise ValueError(f"{name} must be {kind}, not {quoted(value)}.")
    return int(value)
