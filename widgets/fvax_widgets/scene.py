"""From a view to all that is drawn of it: one scene serves the widget and the exported page.

A scene holds every direction. static/window.js sorts and filters them and picks those in view, so
that neither needs a kernel.
"""

import json
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from fvax import plot, views
from fvax.results.declaring import Measure
from fvax.views.bars import STUB
from fvax.views.measures import noise_floor
from fvax.views.pooling import MAX_GROUPS
from fvax_widgets.result import View, measure_shown
from fvax_widgets.state import NULL_LINES, Key, State

MOST_BARS = 256
_AXIS_LETTERS = 18
_FINE = 7  # decimals of a share of all variance
_TOTALS = {"in-sample": "{}", "adjusted": "adjusted {}", "held-out": "held-out {}"}


@dataclass(frozen=True)
class Scene:
    """The bars of a view. They hold the floor and the scree line whether or not those are on."""

    view: View
    measure: Measure  # the one that is shown
    bars: views.Bars
    overall: views.Bars | None

    @property
    def groups(self) -> list[str]:
        """Those that have segments of their own."""
        return [own.label for own in self.bars.segments if own.kind == "group"]

    @cached_property
    def statistics(self) -> dict[str, np.ndarray]:
        """The columns of the table that the bars do not hold."""
        held = self.view.ds.variables
        known = {name: held[name].values for name in ("r2_adj", "r2_p") if name in held}
        if "r2_p" in known:
            known["r2_p"] = np.array([float(f"{p:.3g}") for p in known["r2_p"].tolist()])
        return known

    def column(self, key: str) -> np.ndarray | None:
        """(direction,) values of a `wire_key`, which fall from the first in its order.

        They are rounded as the scripts get them, so that both break ties alike.
        """
        kind, _, name = key.partition(":")
        if kind == "group":
            own = (own for own in self.bars.segments if (own.kind, own.label) == (kind, name))
            return next((_rounded(segment.value) for segment in own), None)
        if name == "names":
            return -np.unique(self.view.names_of(slice(None)), return_inverse=True)[1]
        total, variance = self.bars.total, self.bars.variance
        known = {"explained": total, "score": total, "noise": 1 - total, "variance": variance}
        if (values := (known | self.statistics).get(name)) is None:
            return None
        return -values if name == "r2_p" else _rounded(values, _FINE * (name == "variance"))

    def order(self, state: State) -> np.ndarray:
        """The directions that the state lets through, in its order. window.js does the same."""
        kept = np.ones(len(self.bars.labels), bool)
        if words := state.search.lower().split():
            pairs = zip(self.bars.labels, self.view.names_of(slice(None)), strict=True)
            kept &= [all(word in f"{a} {b}".lower() for word in words) for a, b in pairs]
        for key, bound in state.filters.items():
            if (values := self.column(wire_key(state, key))) is not None:
                kept &= values >= (-bound if key == "r2_p" else bound)
        values = self.column(wire_key(state, state.sort)) if state.sort else None
        values = -np.arange(len(kept)) if values is None else values
        order = np.argsort(values if state.reverse else -values, kind="stable")
        return order[kept[order]]


def wire_key(state: State, key: Key) -> str:
    """A key as the scripts spell it, with groups and other keys apart."""
    return f"key:{key}" if (group := state._group_of(key)) is None else f"group:{group}"


def never_pooled(view: View, state: State) -> tuple[str, ...]:
    """The groups that the state sorts or filters by, if any would be pooled."""
    held = view.ds.variables["group"].values.tolist()
    groups = (state._group_of(key) for key in (state.sort, *state.filters))
    return tuple(own for own in groups if own and own in held and len(held) > MAX_GROUPS)


def compose(view: View, measure: Measure, keep_groups: tuple[str, ...]) -> Scene:
    ds, measure = view.ds, measure_shown(view, measure)
    every: dict[str, Any] = {"sort": None, "max_directions": None, "keep_groups": keep_groups}
    if ds.attrs["fvax_kind"] == "contributions":
        return Scene(view, measure, views.contributions(ds, **every), None)
    floor = measure == "in-sample"
    bars = views.budget(ds, **every, measure=measure, null_line=floor, share_intervals=True)
    return Scene(view, measure, bars, views.global_budget(ds, measure=measure, null_line=floor))


def in_view(scene: Scene, state: State) -> tuple[np.ndarray, tuple[int, int]]:
    """The directions' order, and the positions in it that have bars."""
    order, (start, stop) = scene.order(state), state.span
    width = min(stop - start, MOST_BARS)
    start = start if start < len(order) else max(len(order) - width, 0)
    return order, (start, start + width)


def figure_of(scene: Scene, state: State, or_all: bool = False) -> Figure:
    """The bars in view, from matplotlib. If none is, `or_all` draws the leading ones of all."""
    order, span = in_view(scene, state)
    if not (len(order) or or_all):
        raise ValueError("No direction passes the search and the filters. Clear them first.")
    ds = scene.view.ds.drop_dims(["coalition", "bootstrap"], errors="ignore")
    options: dict[str, Any] = {"sort": None}
    if len(order):
        ds, options = (
            ds.isel(direction=order),
            options | {"span": span, "max_directions": MOST_BARS},
        )
    # The plot can then say what it is sorted by, and keeps that group out of the pool.
    if (group := state._group_of(state.sort)) in scene.groups and not state.reverse:
        options["sort"] = [group]
    elif state.sort in ("variance", "explained", "noise", "score") and not state.reverse:
        options["sort"] = state.sort
    if scene.overall is None:
        return plot.contributions(ds, **options)
    # A figure's title names the level and the encoder if they are dimensions.
    place = ({} if state.level is None else {"level": state.level}) | state.encoder
    ds = ds.drop_vars(list(place), errors="ignore")
    ds = ds.expand_dims({dim: [label] for dim, label in place.items()})
    null_line: Any = NULL_LINES[state._null_word]
    return plot.budget(ds, **options, measure=scene.measure, null_line=null_line, scree=state.scree)


def drawn(scene: Scene) -> dict[str, Any]:
    """What the scripts draw, fit for JSON."""
    bars, budget = scene.bars, scene.overall is not None
    total = _TOTALS[scene.measure]
    short = views.shorten(bars.labels, _AXIS_LETTERS)
    return {
        "bars": _stacks(bars, total.format("R²" if budget else "score")),
        "overall": scene.overall and _stacks(scene.overall, total.format("rho")),
        "short": None if tuple(short) == bars.labels else short,
        "names": scene.view.names,
        "marked": np.flatnonzero(bars.marked).tolist(),
        "variance": _numbers(bars.variance, _FINE),
        "r2_adj": _numbers(scene.statistics.get("r2_adj")),
        "r2_p": _listed(scene.statistics.get("r2_p")),
        "floor": None if bars.floor is None else float(bars.floor[0]),
        "overall_floor": _numbers(scene.overall.floor) if scene.overall else None,
        "auto_floor": noise_floor("auto", bars.floor, len(bars.labels)) is not None,
        "percent": budget,
    }


def shown(state: State) -> dict[str, Any]:
    """The part of the state that the scripts apply themselves, fit for JSON."""
    return {
        "null_line": state._null_word,
        "scree": state.scree,
        "direction": state.direction,
        "sort": state.sort and wire_key(state, state.sort),
        "reverse": state.reverse,
        "search": state.search,
        "filters": {wire_key(state, key): bound for key, bound in state.filters.items()},
        "span": state.span,
    }


def to_json(value: Any) -> str:
    """Compact JSON."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _stacks(bars: views.Bars, total: str) -> dict[str, Any]:
    return {
        "labels": bars.labels,
        "total": _numbers(bars.total),
        "total_label": total,
        "interval": _numbers(bars.interval),
        "coverage": bars.interval_label.partition(",")[0],
        "x_label": bars.x_label,
        "y_label": bars.y_label,
        # The rules of `Bars.limits`, for the scripts to apply to the bars in view.
        "scale": _numbers(np.array([bars.wild_from, STUB * bars.unit, bars.least_top])),
        "segments": [
            {
                "label": segment.label,
                "kind": segment.kind,
                "color": segment.color,
                "hatch": segment.hatch,
                "value": _numbers(segment.value),
                "interval": _numbers(segment.interval),
            }
            for segment in bars.segments
        ],
    }


def _rounded(values: np.ndarray, decimals: int = 0) -> np.ndarray:
    """Very many values get fewer decimals, unless these are given."""
    return values.round(decimals or (6 if len(values) <= MOST_BARS else 4))


def _numbers(values: np.ndarray | None, decimals: int = 0) -> Any:
    return None if values is None else _listed(_rounded(values, decimals))


def _listed(values: np.ndarray | None) -> Any:
    """Nested lists, with None for NaN."""
    if values is None:
        return None
    finite = np.isfinite(values)
    return (values if finite.all() else np.where(finite, values, np.array(None))).tolist()
