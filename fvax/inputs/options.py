"""The options that analyses share, checked once."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any

_CHOICES = {"directions": ("pca", "axes"), "shapley": ("auto", "exact", "sampled")}
_LEAST = {"n_folds": 2, "n_bootstrap": 0, "seed": 0}
_CHUNKS = {"bootstrap": 10, "fold": 1, "direction": 2048}


@dataclass(frozen=True)
class Options:
    """See `fvax.decompose`."""

    directions: str = "pca"
    missing: str = "raise"
    cv: Any = "auto"
    n_folds: int = 5
    cv_shares: bool = False
    n_bootstrap: int = 0
    ci: float = 0.95
    shapley: str = "auto"
    tolerance: float = 1e-3
    seed: int = 0
    chunks: Mapping[str, int] | None = None

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        for name, least in _LEAST.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), least))
        if not (isinstance(self.ci, Real) and 0 < float(self.ci) < 1):
            raise ValueError(f"ci must lie between 0 and 1, such as ci=0.95, not {self.ci!r}.")
        if not (isinstance(self.tolerance, Real) and float(self.tolerance) > 0):
            raise ValueError(f"tolerance must be a positive number, not {self.tolerance!r}.")
        if not isinstance(self.chunks, Mapping | None):
            raise TypeError(f"chunks must be a dict such as {_CHUNKS}, not {self.chunks!r}.")
        for dim, size in (self.chunks or {}).items():
            check_choice("Each key of chunks", dim, tuple(_CHUNKS))
            if size != -1:
                whole_number(f"chunks[{dim!r}]", size, 1)

    def chunk(self, dim: str) -> int:
        """The chunk size along `dim`; -1 asks for a single chunk."""
        size = int((self.chunks or {}).get(dim, _CHUNKS[dim]))
        return 2**62 if size == -1 else size

    def recorded(self) -> dict[str, Any]:
        """The options that decide the numbers, fit for JSON."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        del values["chunks"]
        cv = self.cv if isinstance(self.cv, str) else type(self.cv).__name__
        numbers = {"ci": float(self.ci), "tolerance": float(self.tolerance)}
        return values | numbers | {"cv": cv, "cv_shares": bool(self.cv_shares)}


def check_choice(name: str, value: Any, choices: tuple[str, ...]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise ValueError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
