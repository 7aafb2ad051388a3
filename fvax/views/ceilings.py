"""What each group explains alone against the most that it could, as plot data."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.opening import check_result
from fvax.views.colors import group_fill
from fvax.views.labels import count, position
from fvax.views.measures import NullLine, floor_notes, may_draw_floor, noise_floor, suffix
from fvax.views.pooling import leading
from fvax.views.reading import Select, coordinate, read


@dataclass(frozen=True)
class Ceilings:
    """One row for each group in view; arrays are (group,), and NaN without a ceiling.

    The two losses are in sample, whatever the measure. `floor` is the ceiling that labels
    without signal would reach, or None if it is not to be drawn.
    """

    groups: tuple[str, ...]
    colors: tuple[str, ...]
    alone: np.ndarray
    ceiling: np.ndarray
    attainment: np.ndarray
    within_cell_loss: np.ndarray
    unlabeled_loss: np.ndarray
    floor: np.ndarray | None
    caption: str
    axis_label: str
    notes: tuple[str, ...]


def ceilings(
    ds: xr.Dataset,
    *,
    direction: str | None = None,
    measure: str = "in-sample",
    null_line: NullLine = "auto",
    max_groups: int | None = 20,
    select: Select = None,
) -> Ceilings:
    """Ceilings of the latent space or of one direction. Options are as in `fvax.plot.ceilings`."""
    ds = check_result(ds, "ceilings")
    end = suffix(measure)
    if measure == "adjusted":
        raise ValueError("Ceilings have no adjusted form. Pass measure='in-sample' or 'held-out'.")
    names = coordinate(ds, "direction") if "direction" in ds.coords else []
    if direction is None and len(names) == 1:
        direction = names[0]
    row = ... if direction is None else position(direction, names, "direction")
    start, dims = ("global_", ("group",)) if direction is None else ("", ("direction", "group"))

    variables = [start + name + end for name in ("alone", "ceiling", "attainment")]
    variables += [start + "within_cell_loss", start + "unlabeled_loss"]
    wanted: dict[str, tuple[str, ...]] = dict.fromkeys(variables, dims)
    if may_draw_floor(null_line, measure) and "null_ceiling" in ds.variables:
        wanted["null_ceiling"] = ("group",)
    reading = read(ds, wanted, select=select)
    values = np.array([reading.arrays[name][row] for name in variables])

    groups, colors = coordinate(ds, "group"), coordinate(ds, "group_color")
    shown = leading(values[1], max_groups, "max_groups")
    alone, ceiling, attainment, within_cell, unlabeled = values[:, shown]
    floor = reading.arrays["null_ceiling"][shown] if "null_ceiling" in wanted else None

    notes = floor_notes(null_line, measure, None)
    if len(shown) < len(groups):
        notes.append(
            f"Showing the {len(shown)} highest ceilings of {count(len(groups), 'group')}; "
            "ceilings do not add, so the rest are left out."
        )
    if np.isnan(values[:, shown]).all():
        notes.append("Nothing to show: the groups are continuous, or there is no variance.")
    elif np.isnan(ceiling).any():
        notes.append("A continuous group has no ceiling until it is binned.")
    if measure == "held-out":
        notes.append("The two losses are in sample; the gap before them is lost out of fold.")
    whole = "all latent variance" if direction is None else f"the variance of {direction}"
    return Ceilings(
        groups=tuple(groups[i] for i in shown),
        colors=tuple(group_fill(colors[i]).color for i in shown),
        alone=alone,
        ceiling=ceiling,
        attainment=attainment,
        within_cell_loss=within_cell,
        unlabeled_loss=unlabeled,
        floor=noise_floor(null_line, floor, len(shown)),
        caption=reading.caption,
        axis_label=f"Share of {whole} ({measure})",
        notes=tuple(notes),
    )
