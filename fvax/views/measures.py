"""In-sample, adjusted and held-out shares, and when the noise floor goes with them."""

from typing import Literal, get_args

import numpy as np
import xarray as xr

from fvax.results.declaring import Measure, twin
from fvax.results.opening import declared

NullLine = bool | Literal["auto"] | None

FLOOR_FROM = 0.05


def measures(ds: xr.Dataset, name: str = "share") -> tuple[Measure, ...]:
    """The measures in which a result holds a variable."""
    return tuple(m for m in get_args(Measure) if twin(declared(ds), name, m) in ds.variables)


def check_measure(measure: Measure) -> None:
    if measure not in get_args(Measure):
        raise ValueError(f"Unknown measure {measure!r}. Pass one of {list(get_args(Measure))}.")


def check_shares(ds: xr.Dataset, measure: Measure, name: str) -> None:
    """As `check_measure`, and says how to get held-out shares if the variable has none."""
    check_measure(measure)
    if measure == "held-out" and measure not in measures(ds, name):
        raise ValueError(
            "The result has no held-out shares. Fit it with cv_shares=True (and with only the "
            "groups that you want), or pass measure='adjusted'."
        )


def may_draw_floor(null_line: NullLine, measure: Measure) -> bool:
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


def direction_floor(arrays: dict[str, np.ndarray]) -> np.ndarray | None:
    """The floor of each direction's R², which is higher if only some of the rows judged it."""
    if "null_r2" not in arrays:
        return None
    return np.minimum(arrays["null_r2"] / arrays.get("judged_fraction", 1), 1)


def floor_notes(null_line: NullLine, measure: Measure, floor: np.ndarray | None) -> list[str]:
    """Say why there is no floor, when a reader would look for one."""
    if floor is not None and np.isnan(floor).all():
        return ["The noise floor is unknown: there are too few independent units to estimate it."]
    if measure != "in-sample" and null_line not in (False, None, "auto"):
        return [f"No noise floor: it is a bias of in-sample shares, and these are {measure}."]
    return []
