"""How the latent variance is spread over directions, as plot data."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.opening import open_result
from fvax.views.marks import marks, may_overlap
from fvax.views.pooling import MAX_DIRECTIONS, choose_directions
from fvax.views.reading import Select, read

_OVERLAP = "These directions share variance, so there is no running sum."


@dataclass(frozen=True)
class Scree:
    """For each direction in view: its share of all latent variance, and the running sum.

    `labels`, `index`, `marked`, `caption` and `notes` are as in `Bars`.
    """

    labels: tuple[str, ...]
    index: np.ndarray
    variance: np.ndarray
    cumulative: np.ndarray
    marked: np.ndarray
    caption: str
    notes: tuple[str, ...]


def scree(
    ds: xr.Dataset,
    *,
    max_directions: int | None = MAX_DIRECTIONS,
    level: int | None = None,
    select: Select = None,
) -> Scree:
    """The scree curve. The options are those of `fvax.plot.scree`."""
    ds = open_result(ds, "budget", "ladder", "ceilings")
    reading = read(ds, ["variance_fraction"], {"well_separated": True}, level=level, select=select)
    variance = reading.arrays["variance_fraction"]
    directions = choose_directions(reading.labels("direction"), variance, limit=max_directions)
    marked, mark_notes = marks(ds, reading.arrays, directions)
    overlap = may_overlap(ds)
    return Scree(
        labels=directions.labels,
        index=directions.index,
        variance=directions.bar_variance,
        cumulative=directions.bar_variance.cumsum() * (np.nan if overlap else 1),
        marked=marked,
        caption=reading.caption,
        notes=(*directions.notes, *mark_notes, *[_OVERLAP] * overlap),
    )
