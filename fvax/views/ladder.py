"""The capacity ladder's curves, as plot data."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.opening import open_result, require
from fvax.views.marks import interval_label, interval_notes
from fvax.views.measures import floor_notes
from fvax.views.reading import Select, read


@dataclass(frozen=True)
class Ladder:
    """Totals against level, in rising order. Arrays are (level,), and `interval` is (level, 2).

    `rho_cv`, `n_features` and `interval` are None where the result lacks them, and `floor`
    where no level has one.
    """

    levels: np.ndarray
    rho: np.ndarray
    rho_cv: np.ndarray | None
    floor: np.ndarray | None
    n_features: np.ndarray | None
    interval: np.ndarray | None
    interval_label: str
    caption: str
    x_label: str
    y_label: str
    notes: tuple[str, ...]


def ladder(ds: xr.Dataset, *, intervals: bool = True, select: Select = None) -> Ladder:
    """Rho, held-out rho and the floor. The options are those of `fvax.plot.ladder`."""
    ds = open_result(ds, "ladder")
    require(ds, ("level",), "This plot")
    optional = {"rho_cv": True, "null_r2": True, "n_features": True, "rho_ci": intervals}
    reading = read(ds, ["rho"], optional, select=select, along="level")
    levels = np.array(reading.labels("level"))
    order = np.argsort(levels)
    arrays = {name: values[order] for name, values in reading.arrays.items()}
    missing = [] if "rho_cv" in arrays else ["No held-out curve: it would need a new fit."]
    if (lowest := np.nanmin(arrays.get("rho_cv", [0]), initial=0)) < -1:
        missing.append(f"The held-out curve leaves the scale, and falls to {lowest:,.0%}.")
    floor = arrays.get("null_r2")
    if floor is not None and (unknown := np.isnan(floor)).any():
        (note,) = floor_notes("auto", "in-sample", floor[unknown])
        where = ", ".join(map(str, levels[order][unknown]))
        missing.append(note if unknown.all() else f"Level {where}: {note}")
        floor = None if unknown.all() else floor
    return Ladder(
        levels=levels[order],
        rho=arrays["rho"],
        rho_cv=arrays.get("rho_cv"),
        floor=floor,
        n_features=arrays.get("n_features"),
        interval=arrays.get("rho_ci"),
        interval_label=interval_label(ds, "rho"),
        caption=reading.caption,
        x_label="Level",
        y_label="Share of all latent variance explained",
        notes=(*missing, *interval_notes(arrays.get("rho_ci"))),
    )
