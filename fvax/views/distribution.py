"""How each group's share is spread over many directions, as plot data."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.declaring import Measure
from fvax.results.opening import open_result
from fvax.views.colors import Fill, group_fill
from fvax.views.labels import count
from fvax.views.measures import check_shares
from fvax.views.pooling import MAX_GROUPS, leading
from fvax.views.reading import Select, read


@dataclass(frozen=True)
class Distribution:
    """A row for each group in view.

    Attributes
    ----------
    values : ndarray (group, direction)
        Each row is sorted. Directions without figures are left out.
    best : tuple of str
        The direction in which each group has most.
    percent : bool
        Whether the values are shares. Contributions are in their metric's own units.
    """

    groups: tuple[str, ...]
    fills: tuple[Fill, ...]
    values: np.ndarray
    best: tuple[str, ...]
    percent: bool
    caption: str
    x_label: str
    notes: tuple[str, ...]


def distribution(
    ds: xr.Dataset,
    *,
    measure: Measure = "in-sample",
    max_groups: int | None = MAX_GROUPS,
    level: int | None = None,
    select: Select = None,
) -> Distribution:
    """The options are those of `fvax.plot.distribution`."""
    ds = open_result(ds, "budget", "ladder", "contributions")
    if budget := ds.attrs["fvax_kind"] != "contributions":
        check_shares(ds, measure, "share")
    name, noun = ("share", "direction") if budget else ("contribution", "target")
    reading = read(ds, [name], measure=measure, level=level, select=select)
    values, groups = reading.arrays[name], reading.labels("group")
    if not len(live := np.flatnonzero(np.isfinite(values).all(1))):
        raise ValueError(
            f"No {noun} has {measure} figures. See fvax.diagnostics(ds) for the reason."
        )
    shown = leading(np.abs(values[live]).sum(0), max_groups, "max_groups")
    own, labels = values[live][:, shown].T, reading.labels("direction")
    notes = [f"Each of {count(len(live), noun)} counts the same, whatever its variance."]
    if blank := len(values) - len(live):
        notes.append(f"Left out: {count(blank, noun)} without figures.")
    if len(shown) < len(groups):
        notes.append(f"Showing the leading {len(shown)} of {len(groups):,} groups.")
    return Distribution(
        groups=tuple(groups[i] for i in shown),
        fills=tuple(group_fill(reading.labels("group_color")[i]) for i in shown),
        values=np.sort(own),
        best=tuple(str(labels[i]) for i in live[own.argmax(1)]),
        percent=budget,
        caption=reading.caption,
        x_label=f"Share of a direction's variance ({measure})" if budget else "Contribution",
        notes=tuple(notes),
    )
