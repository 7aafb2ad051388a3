"""The budget of each direction, as plot data."""

from collections.abc import Sequence

import numpy as np
import xarray as xr

from fvax.results.declaring import Measure
from fvax.results.names import names as direction_names
from fvax.results.opening import one_fit, open_result
from fvax.views.bars import Bars, stack
from fvax.views.colors import group_fill
from fvax.views.marks import (
    blank_notes,
    interval_label,
    interval_notes,
    marks,
    order_notes,
    sampling_notes,
)
from fvax.views.measures import (
    NullLine,
    check_shares,
    direction_floor,
    floor_notes,
    may_draw_floor,
    noise_floor,
)
from fvax.views.pooling import (
    MAX_DIRECTIONS,
    MAX_GROUPS,
    choose_directions,
    leading,
    sort_key,
    weighted_sum,
)
from fvax.views.reading import Select, read

DIRECTION_AXIS = "Direction, with its share of all latent variance"


def budget(
    ds: xr.Dataset,
    *,
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    scree: bool = False,
    intervals: bool = True,
    share_intervals: bool = False,
    names: bool = False,
    keep_groups: Sequence[str] = (),
    sort: str | Sequence[str] | None = None,
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    max_groups: int | None = MAX_GROUPS,
    pool: bool = True,
    level: int | None = None,
    select: Select = None,
) -> Bars:
    """One stacked bar for each direction. The options are those of `fvax.plot.budget`.

    `share_intervals=True` also gives each group's segment its interval, if the result has it.
    `keep_groups` are never pooled.
    """
    ds = open_result(ds, "budget", "ladder")
    check_shares(ds, measure, "share")
    optional = {
        "well_separated": True,
        "judged_fraction": True,
        "share_se": True,
        "enters_after": True,
        "null_r2": may_draw_floor(null_line, measure),
        "r2_ci": intervals,
        "share_ci": share_intervals,
    }
    needed = "variance_fraction", "share", "r2", "covariate_r2"
    reading = read(ds, needed, optional, measure=measure, level=level, select=select)
    arrays = reading.arrays
    variance, share, r2 = arrays["variance_fraction"], arrays["share"], arrays["r2"]
    groups, colors = reading.labels("group"), reading.labels("group_color")

    keys = {
        "variance": (variance, "variance"),
        "explained": (r2, "explained share"),
        "noise": (1 - r2, "noise share"),
    }
    key, sorted_by, words = sort_key(sort, keys, share, groups, "share")
    directions = choose_directions(
        reading.labels("direction"), variance, key=key, span=span, limit=max_directions, pool=pool
    )
    size = np.abs(weighted_sum(share, variance))
    size[[*sorted_by, *map(groups.index, keep_groups)]] = np.inf
    shown = leading(size, max_groups, "max_groups")

    total = directions.mean(r2)
    segments, stack_notes = stack(
        "group",
        groups,
        directions.mean(share),
        shown,
        [group_fill(colors[i]) for i in shown],
        covariates=directions.mean(arrays["covariate_r2"]),
        total=total,
        intervals=directions.each(arrays["share_ci"]) if "share_ci" in arrays else None,
    )
    marked, mark_notes = marks(ds, arrays, directions)
    named = None
    if names:
        found = direction_names(one_fit(ds, reading.at).isel(direction=directions.shown))
        named = (*found.values, *[""] * bool(directions.pooled.size))
    return Bars(
        labels=directions.labels,
        index=directions.index,
        variance=directions.bar_variance,
        marked=marked,
        segments=segments,
        total=total,
        interval=directions.each(arrays["r2_ci"]) if "r2_ci" in arrays else None,
        interval_label=interval_label(ds, "R²"),
        floor=noise_floor(null_line, direction_floor(arrays), len(total)),
        scree=directions.each(variance) if scree else None,
        caption=reading.caption,
        x_label=DIRECTION_AXIS,
        y_label=f"Share of the direction's variance ({measure})",
        notes=(
            *([f"Directions are sorted by {words}."] if words else []),
            *directions.notes,
            *stack_notes,
            *order_notes(reading),
            *sampling_notes(arrays.get("share_se")),
            *mark_notes,
            *blank_notes(total, directions.bar_variance, measure),
            *interval_notes(arrays.get("r2_ci")),
            *floor_notes(null_line, measure, arrays.get("null_r2")),
        ),
        names=named,
    ).noting_the_wild()
