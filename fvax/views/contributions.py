"""Ordered contributions, as plot data."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fvax.results.opening import check_result, settings
from fvax.results.variables import CONTRIBUTIONS
from fvax.views.bars import Bars, Kind, Segment, edges
from fvax.views.colors import POOLED, Fill, group_fill
from fvax.views.labels import count, percent, position, shorten
from fvax.views.pooling import (
    MAX_DIRECTIONS,
    MAX_GROUPS,
    DirectionsInView,
    choose_directions,
    leading,
)
from fvax.views.reading import Select, coordinate, read

_METRICS = {"r2": "R²", "r": "Pearson r"}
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
    """

    title: str
    total_label: str

    @property
    def limits(self) -> tuple[float, float]:
        """A range that holds every segment, every score, and 0."""
        ends = [end for segment in self.segments for end in (segment.bottom, segment.top)]
        values = np.concatenate([*ends, self.total[np.isfinite(self.total)], [0]])
        low, high = float(values.min()), float(values.max())
        return low, high if high > low else 1.0


def contributions(
    ds: xr.Dataset,
    *,
    sort: str | Sequence[str] | None = "auto",
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    max_groups: int | None = MAX_GROUPS,
    pool: bool = True,
    select: Select = None,
) -> Contributions:
    """One stacked bar for each target. The options are those of `fvax.plot.contributions`."""
    ds = check_result(ds, "contributions")
    names = ["contribution", "score", *["pca_variance"] * ("pca_variance" in ds.variables)]
    reading = read(ds, {name: CONTRIBUTIONS[name].dims for name in names}, select=select)
    values, score = reading.arrays["contribution"], reading.arrays["score"]
    targets, groups = coordinate(ds, "direction"), coordinate(ds, "group")
    live = np.isfinite(score) & np.isfinite(values).all(1)
    values = np.where(live[:, None], values, np.nan)

    if isinstance(sort, str) and sort == "auto":
        fits = len(leading(score, max_directions, "max_directions")) == len(targets)
        sort = None if fits else "score"
    key, sorted_by, notes = _sort_key(sort, score, values, groups)
    # Targets have units of their own, so each counts the same in the pooled bar.
    directions = choose_directions(
        targets, live.astype(float), key=key, span=span, limit=max_directions, pool=pool
    )
    size = np.abs(values[live]).sum(0)
    size[sorted_by] = np.inf
    shown = leading(size, max_groups, "max_groups")
    segments = _segments(directions.mean(values), groups, coordinate(ds, "group_color"), shown)

    used = settings(ds)
    metric = _METRICS.get(used["metric"], used["metric"])
    total = directions.mean(score)
    notes += _pooling_notes(directions, len(groups), len(shown))
    notes += _method_notes(used, groups, reading.arrays.get("pca_variance"))
    notes += ["A target without a score, such as a constant one, is left blank."] * bool(
        np.isnan(total).any()
    )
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
    )


def _sort_key(
    sort: str | Sequence[str] | None, score: np.ndarray, values: np.ndarray, groups: list
) -> tuple[np.ndarray | None, list[int], list[str]]:
    """What to sort targets by, the groups that this names, and the note that says so."""
    if sort is None:
        return None, [], []
    if isinstance(sort, str) and sort == "score":
        return score, [], ["Targets are sorted by score."]
    asked = [sort] if isinstance(sort, str) else sort
    named = [position(each, groups, "sort key (score) or group") for each in asked]
    words = " + ".join(groups[i] for i in named)
    return values[:, named].sum(1), named, [f"Targets are sorted by the contribution of {words}."]


def _segments(
    values: np.ndarray, groups: list, colors: list, shown: np.ndarray
) -> tuple[Segment, ...]:
    """Stack the `shown` columns of (bar, group) values, then the sum of the rest."""
    layers: list[tuple[str, Kind, Fill, np.ndarray]] = [
        (groups[i], "group", group_fill(colors[i]), values[:, i]) for i in shown.tolist()
    ]
    if hidden := len(groups) - len(shown):
        rest = np.delete(values, shown, axis=1).sum(1)
        layers.append((count(hidden, "other group"), "pooled", POOLED, rest))
    bottom, top = edges(np.array([layer[3] for layer in layers]))
    return tuple(
        Segment(label, kind, fill.color, fill.hatch, value, bottom[i], top[i], None)
        for i, (label, kind, fill, value) in enumerate(layers)
    )


def _pooling_notes(directions: DirectionsInView, n_groups: int, n_shown: int) -> list[str]:
    notes = []
    if len(directions.shown) < len(directions.names):
        fate = "averaged in the last column" if directions.pooled.size else "left out"
        of = count(len(directions.names), "target")
        notes.append(f"Showing {len(directions.shown):,} of {of}; the rest are {fate}.")
    if n_shown < n_groups:
        notes.append(f"Showing the leading {n_shown} of {n_groups:,} groups; the rest are pooled.")
    return notes


def _method_notes(used: dict[str, Any], groups: list, kept: np.ndarray | None) -> list[str]:
    order = shorten(used["order"], 24)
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
