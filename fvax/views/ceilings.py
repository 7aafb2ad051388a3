"""What each group explains alone against the most that it could, as plot data."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.declaring import Measure
from fvax.results.opening import open_result
from fvax.results.variables import CEILINGS
from fvax.views.colors import group_fill
from fvax.views.labels import count, position
from fvax.views.measures import NullLine, check_measure, floor_notes, may_draw_floor, noise_floor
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
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    max_groups: int | None = 20,
    select: Select = None,
) -> Ceilings:
    """Ceilings of the latent space or of one direction. Options are as in `fvax.plot.ceilings`."""
    ds = open_result(ds, "ceilings")
    check_measure(measure)
    if measure == "adjusted":
        raise ValueError("Ceilings have no adjusted form. Pass measure='in-sample' or 'held-out'.")
    names = coordinate(ds, "direction") if "direction" in ds.coords else []
    if direction is None and len(names) == 1:
        direction = names[0]
    row = ... if direction is None else position(direction, names, "direction")
    variables = ["alone", "ceiling", "attainment", "within_cell_loss", "unlabeled_loss"]
    if direction is None:
        variables = [CEILINGS[name].total for name in variables]
    optional = {"null_ceiling": may_draw_floor(null_line, measure)}
    reading = read(ds, variables, optional, measure=measure, select=select)
    values = np.array([reading.arrays[name][row] for name in variables])

    groups, colors = reading.labels("group"), reading.labels("group_color")
    shown = leading(values[1], max_groups, "max_groups")
    alone, ceiling, attainment, within_cell, unlabeled = values[:, shown]
    floor = reading.arrays["null_ceiling"][shown] if "null_ceiling" in reading.arrays else None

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
