"""In-sample, adjusted and held-out shares, and when the noise floor goes with them."""

from typing import Literal

import numpy as np
import xarray as xr

NullLine = bool | Literal["auto"] | None

SUFFIXES = {"in-sample": "", "adjusted": "_adj", "held-out": "_cv"}
FLOOR_FROM = 0.05


def measures(ds: xr.Dataset) -> tuple[str, ...]:
    """The measures for which a result holds shares."""
    return tuple(name for name, end in SUFFIXES.items() if f"share{end}" in ds.variables)


def suffix(measure: str) -> str:
    """The ending of the variables that hold a measure."""
    if measure not in SUFFIXES:
        raise ValueError(f"Unknown measure {measure!r}. Pass one of {list(SUFFIXES)}.")
    return SUFFIXES[measure]


def share_suffix(ds: xr.Dataset, measure: str, variable: str) -> str:
    """As `suffix`, but says how to get held-out shares when `variable` has no such twin."""
    end = suffix(measure)
    if measure == "held-out" and variable + end not in ds.variables:
        raise ValueError(
            "The result has no held-out shares. Fit it with cv_shares=True (and with only the "
            "groups that you want), or pass measure='adjusted'."
        )
    return end


def may_draw_floor(null_line: NullLine, measure: str) -> bool:
    """Whether the floor has to be read. It is a bias of in-sample figures alone."""
    if null_line not in (True, False, None, "auto"):
        raise ValueError(f"null_line is {null_line!r}. Pass True, False or 'auto'.")
    return measure == "in-sample" and null_line in (True, None, "auto")


def noise_floor(null_line: NullLine, floor: np.ndarray | None, n: int) -> np.ndarray | None:
    """The floor at each of `n` bars, or None if it is unknown, or is small and was not forced."""
    if floor is None or np.isnan(floor).all():
        return None
    if null_line in (None, "auto") and np.nanmax(floor) < FLOOR_FROM:
        return None
    return np.full(n, floor)


def floor_notes(null_line: NullLine, measure: str, floor: np.ndarray | None) -> list[str]:
    """Say why there is no floor, when a reader would look for one."""
    if floor is not None and np.isnan(floor).all():
        return ["The noise floor is unknown: there are too few independent units to estimate it."]
    if measure != "in-sample" and null_line not in (False, None, "auto"):
        return [f"No noise floor: it is a bias of in-sample shares, and these are {measure}."]
    return []
