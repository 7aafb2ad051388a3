"""From a view to all that is drawn of it: one scene serves the widget and the exported page."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fvax import views
from fvax.results.declaring import Measure
from fvax.results.names import names
from fvax.views.measures import noise_floor
from fvax.views.reading import coordinate
from fvax_widgets.result import View, measure_shown

MOST_BARS = 256


@dataclass(frozen=True)
class Scene:
    """The bars of a view. They hold the floor and the scree line whether or not those are on."""

    view: View
    measure: Measure  # the one that is shown
    bars: views.Bars
    overall: views.Bars | None
    names: list[str]  # for each bar; "" where there is none
    options: dict[str, Any]  # what `fvax.plot` needs to draw the same bars


def compose(view: View, measure: Measure, sort: str | None, span: tuple[int, int]) -> Scene:
    """Lay out a view. A group that is off cannot order the bars."""
    ds, measure = view.ds, measure_shown(view, measure)
    if sort not in (None, "variance", "explained", "noise", "score", *coordinate(ds, "group")):
        sort = None
    options: dict[str, Any] = {"sort": sort, "span": span, "max_directions": MOST_BARS}
    if ds.attrs["fvax_kind"] == "contributions":
        ordered = views.contributions(ds, **options)
        return Scene(view, measure, ordered, None, [""] * len(ordered.labels), options)
    options["measure"] = measure
    floor = measure == "in-sample"
    bars = views.budget(ds, **options, null_line=floor, scree=True, share_intervals=True)
    overall = views.global_budget(ds, measure=measure, null_line=floor)
    named = direction_names(view, bars.index[bars.index >= 0])
    return Scene(view, measure, bars, overall, named + [""] * int(bars.index[-1] < 0), options)


def direction_names(view: View, index: Sequence[int] | np.ndarray) -> list[str]:
    """The names of these directions; "" if the view cannot name them."""
    ds: xr.Dataset = view.ds
    if view.source != "hidden":
        tables = [
            name
            for name in ds.data_vars
            if {"direction", "coalition"} <= {*ds.variables[name].dims}
        ]
        # A selection of variables may lack what names rest on.
        with suppress(ValueError):
            return names(ds.drop_vars(tables).isel(direction=index)).values.tolist()
    return [""] * len(index)


def chart_state(scene: Scene) -> dict[str, Any]:
    """What static/chart.js draws, fit for JSON."""
    bars = scene.bars
    floor = None if bars.floor is None else float(bars.floor[0])
    budget = scene.overall is not None
    return {
        "bars": _stacks(bars, "R²" if budget else "score"),
        "overall": None if scene.overall is None else _stacks(scene.overall, "rho"),
        "names": scene.names,
        "marked": bars.marked.tolist(),
        "pooled": bool(bars.index[-1] < 0),
        "variance": _numbers(bars.variance),
        "scree": _numbers(bars.scree),
        "floor": floor,
        "auto_floor": noise_floor("auto", bars.floor, len(bars.labels)) is not None,
        "percent": budget,
    }


def to_json(value: Any) -> str:
    """Compact JSON."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _stacks(bars: views.Bars, total: str) -> dict[str, Any]:
    return {
        "labels": bars.labels,
        "limits": bars.limits,
        "total": _numbers(bars.total),
        "total_label": total,
        "interval": _numbers(bars.interval),
        "interval_label": bars.interval_label,
        "x_label": bars.x_label,
        "y_label": bars.y_label,
        "segments": [
            {
                "label": segment.label,
                "kind": segment.kind,
                "color": segment.color,
                "hatch": segment.hatch,
                "value": _numbers(segment.value),
                "bottom": _numbers(segment.bottom),
                "interval": _numbers(segment.interval),
            }
            for segment in bars.segments
        ],
    }


def _numbers(values: np.ndarray | None) -> Any:
    """Nested lists, with None for NaN."""
    if values is None:
        return None
    rounded, finite = values.round(6), np.isfinite(values)
    return (rounded if finite.all() else np.where(finite, rounded, np.array(None))).tolist()
