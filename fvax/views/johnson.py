"""Johnson weights of the leading features, as plot data."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.opening import open_result, require
from fvax.views.bars import Bars, stack
from fvax.views.budget import DIRECTION_AXIS
from fvax.views.colors import group_fill
from fvax.views.marks import blank_notes, marks
from fvax.views.measures import NullLine, direction_floor, floor_notes, may_draw_floor, noise_floor
from fvax.views.pooling import MAX_DIRECTIONS, choose_directions, leading, weighted_sum
from fvax.views.reading import Select, coordinate, read


@dataclass(frozen=True)
class Johnson:
    """A budget whose segments are features, arranged by group, and the group of each.

    `groups` goes with the segments of `bars` whose kind is "feature".
    """

    bars: Bars
    groups: tuple[str, ...]


def johnson(
    ds: xr.Dataset,
    *,
    null_line: NullLine = "auto",
    max_features: int | None = 25,
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    pool: bool = True,
    level: int | None = None,
    select: Select = None,
) -> Johnson:
    """The features with most variance-weighted weight. Options are as in `fvax.plot.johnson`."""
    ds = open_result(ds, "budget", "ladder")
    require(ds, ("group",), "This plot")
    optional = {
        "well_separated": True,
        "judged_fraction": True,
        "null_r2": may_draw_floor(null_line, "in-sample"),
    }
    names = "variance_fraction", "johnson", "r2", "covariate_r2"
    reading = read(ds, names, optional, level=level, select=select)
    arrays = reading.arrays
    variance, weights = arrays["variance_fraction"], arrays["johnson"]
    directions = choose_directions(
        reading.labels("direction"), variance, span=span, limit=max_directions, pool=pool
    )

    colors = dict(zip(coordinate(ds, "group"), coordinate(ds, "group_color"), strict=True))
    place = {group: i for i, group in enumerate(colors)}
    owners = reading.labels("feature_group")
    size = weighted_sum(weights, variance)
    # Selecting groups leaves the other groups' features in the result; they are pooled.
    named = np.flatnonzero([owner in colors for owner in owners])
    kept = named[leading(size[named], max_features, "max_features")]
    shown = np.array(sorted(kept, key=lambda i: (place[owners[i]], -size[i])), int)
    seen: Counter[str] = Counter()
    fills = []
    for i in shown:
        fills.append(group_fill(colors[owners[i]], seen[owners[i]]))
        seen[owners[i]] += 1

    total = directions.mean(arrays["r2"])
    segments, stack_notes = stack(
        "feature",
        reading.labels("feature"),
        directions.mean(weights),
        shown,
        fills,
        covariates=directions.mean(arrays["covariate_r2"]),
        total=total,
    )
    marked, mark_notes = marks(ds, arrays, directions)
    bars = Bars(
        labels=directions.labels,
        index=directions.index,
        variance=directions.bar_variance,
        marked=marked,
        segments=segments,
        total=total,
        interval=None,
        interval_label="",
        floor=noise_floor(null_line, direction_floor(arrays), len(total)),
        scree=None,
        caption=reading.caption,
        x_label=DIRECTION_AXIS,
        y_label="Johnson weight: share of the direction's variance",
        notes=(
            *directions.notes,
            *stack_notes,
            *mark_notes,
            *blank_notes(total, directions.bar_variance, "in-sample"),
            *floor_notes(null_line, "in-sample", arrays.get("null_r2")),
        ),
    )
    return Johnson(bars, tuple(owners[i] for i in shown))
