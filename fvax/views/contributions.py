"""Ordered contributions, as plot data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fvax.results.opening import open_result, settings
from fvax.views.bars import Bars, stack
from fvax.views.colors import group_fill
from fvax.views.labels import count, percent, shorten
from fvax.views.pooling import (
    MAX_DIRECTIONS,
    MAX_GROUPS,
    DirectionsInView,
    choose_directions,
    leading,
    sort_key,
)
from fvax.views.reading import Select, read

_METRICS = {"r2": "R²", "r": "Pearson r"}
_USUAL = 10  # times the median bar
_METHODS = {
    "concat": "Gain when each group joins those before it",
    "permute_below": "Further loss when each group is shuffled with those before it",
    "permute_current": "Loss when what is new in each group is shuffled",
}


@dataclass(frozen=True)
class Contributions(Bars):
    """`Bars` with one bar for each target, and no noise segment.

    Segments are the groups, first at the bottom. `total` is the full model's score, which only
    the bars of "concat" sum to. Values are in the metric's own units.

    Attributes
    ----------
    title : str
        What the method measures.
    total_label : str
        The name of `total`, for a legend.
    bounded : bool
        Whether the metric is at most 1.
    """

    title: str
    total_label: str
    bounded: bool

    @property
    def unit(self) -> float:
        """A metric of the user's own has no scale but that of its bars."""
        return (
            1.0 if self.bounded else _USUAL * float(np.median(np.abs(self.ends).max(0))) or np.inf
        )

    @property
    def least_top(self) -> float:
        return 0.0


def contributions(
    ds: xr.Dataset,
    *,
    sort: str | Sequence[str] | None = "auto",
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    max_groups: int | None = MAX_GROUPS,
    pool: bool = True,
    keep_groups: Sequence[str] = (),
    select: Select = None,
) -> Contributions:
    """One stacked bar for each target. The options are those of `fvax.plot.contributions`."""
    ds = open_result(ds, "contributions")
    optional = {"pca_variance": True, "entry_order": True}
    reading = read(ds, ["contribution", "score"], optional, select=select)
    values, score = reading.arrays["contribution"], reading.arrays["score"]
    targets, groups = reading.labels("direction"), reading.labels("group")
    live = np.isfinite(score) & np.isfinite(values).any(1)
    values = np.where(live[:, None], values, np.nan)

    if isinstance(sort, str) and sort == "auto":
        fits = len(leading(score, max_directions, "max_directions")) == len(targets)
        sort = None if fits else "score"
    key, sorted_by, words = sort_key(
        sort, {"score": (score, "score")}, values, groups, "contribution"
    )
    notes = [f"Targets are sorted by {words}."] if words else []
    # Targets have units of their own, so each counts the same in the pooled bar.
    directions = choose_directions(
        targets, live.astype(float), key=key, span=span, limit=max_directions, pool=pool
    )
    size = np.nansum(np.abs(values), axis=0)
    size[[*sorted_by, *map(groups.index, keep_groups)]] = np.inf
    shown = leading(size, max_groups, "max_groups")
    # An outer join sorts the groups by name, and the first to enter belongs at the bottom.
    entry = reading.arrays.get("entry_order", np.arange(len(groups)))
    shown = shown[np.argsort(entry[shown], kind="stable")]
    fills = [group_fill(reading.labels("group_color")[i]) for i in shown]
    segments, stack_notes = stack("group", groups, directions.mean(values), shown, fills)

    used = settings(ds)
    metric = _METRICS.get(used["metric"], used["metric"])
    total = directions.mean(score)
    notes += _pooling_notes(directions) + stack_notes
    notes += _method_notes(used, groups, entry, reading.arrays.get("pca_variance"))
    if np.isnan(total).any():
        notes.append("A target without a score, such as a constant one, is left blank.")
    return Contributions(
        labels=directions.labels,
        index=directions.index,
        variance=None,
        marked=np.zeros(len(total), bool),
        segments=segments,
        total=total,
        interval=None,
        interval_label="",
        floor=None,
        scree=None,
        caption=reading.caption,
        x_label="Target",
        y_label=f"Contribution to held-out {metric}",
        notes=tuple(notes),
        title=f"{_METHODS[used['method']]} ({used['method']})",
        total_label="score of all groups",
        bounded=used["metric"] in _METRICS,
    ).noting_the_wild()


def _pooling_notes(directions: DirectionsInView) -> list[str]:
    if len(directions.shown) == len(directions.names):
        return []
    fate = "averaged in the last column" if directions.pooled.size else "left out"
    of = count(len(directions.names), "target")
    return [f"Showing {len(directions.shown):,} of {of}; the rest are {fate}."]


def _method_notes(
    used: dict[str, Any], groups: list, entry: np.ndarray, kept: np.ndarray | None
) -> list[str]:
    entered = dict(enumerate(used["order"])) | {
        place: group for place, group in zip(entry, groups, strict=True) if np.isfinite(place)
    }
    order = shorten((str(entered[place]) for place in sorted(entered)), 24)
    listed = order if len(order) <= MAX_GROUPS else [*order[: MAX_GROUPS - 2], "…", order[-1]]
    notes = [f"Order: {' → '.join(listed)}."]
    if used["method"] != "concat" and used["metric"] == "r2":
        notes.append("Bars show half the drop in R², and need not sum to the score.")
    if kept is not None and kept.min() < 0.9995:
        (least,) = shorten([groups[kept.argmin()]], 24)
        notes.append(
            f"PCA kept as little as {percent(kept.min())} of a group's variance ({least})."
        )
    return notes
