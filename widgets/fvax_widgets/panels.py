"""The text around the chart, as HTML."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import xarray as xr

from fvax.views.labels import count
from fvax.views.measures import noise_floor
from fvax.views.reading import selected
from fvax_widgets.computations import Computations
from fvax_widgets.detail import overview
from fvax_widgets.markup import alerts, notes, plain, share, swatch
from fvax_widgets.scene import Scene
from fvax_widgets.sketches import ladder_curve

_HIDDEN = (
    "Toggles only hide groups here: this result does not store its coalitions, so every figure is "
    "still that of all groups."
)
_REFITS = " fvax.explore(latent, raw_features, groups) refits without them."
_HIDDEN_IN_ORDER = (
    "Toggles only hide groups here: contributions and scores are still those of the whole order."
)


def header(whole: xr.Dataset, scene: Scene | None, absent: str) -> str:
    """The title and the headline figures; `absent` stands in for one that the view lacks."""
    budget = whole.attrs["fvax_kind"] != "contributions"
    title = "Variance budget" if budget else "Ordered contributions"
    if scene is None:
        return _header(title, "", {})
    ds = scene.view.ds

    def figure(name: str, form: str) -> str:
        if name not in ds.variables:
            return f"<small>{absent}</small>"
        return "n/a" if np.isnan(value := ds.variables[name].values.item()) else format(value, form)

    size = [
        count(ds.sizes["direction"], "direction" if budget else "target"),
        count(whole.sizes["group"], "group"),
    ]
    if ds.sizes["group"] < whole.sizes["group"]:
        size[1] = f"{ds.sizes['group']:,} of {size[1]}"
    figures = {}
    if budget:
        figures["explained, &rho;"] = figure("rho", ".1%")
        if scene.measure == "adjusted":
            figures["adjusted"] = figure("rho_adj", ".1%")
        if "rho_cv" in whole.variables:
            figures["held out, &rho;<sub>cv</sub>"] = figure("rho_cv", ".1%")
    elif (scored := np.isfinite(ds["score"].values)).any():
        figures["mean score"] = f"{ds['score'].values[scored].mean():.3f}"
    if "n_samples" in ds.variables:
        figures["samples, n"] = figure("n_samples", ",.0f")
    if "n_features" in ds.variables:
        figures["features, q"] = figure("n_features", ",.0f")
    return _header(title, " · ".join(size), figures)


def _header(title: str, subtitle: str, figures: Mapping[str, str]) -> str:
    cells = "".join(
        f'<div class="fvax-figure"><b>{value}</b><span>{label}</span></div>'
        for label, value in figures.items()
    )
    return (
        f'<div class="fvax-header"><div class="fvax-title"><b>{title}</b>'
        f"<span>{subtitle}</span></div>{cells}</div>"
    )


def failure(error: Exception) -> str:
    """An error in words."""
    return f"The computation failed. {type(error).__name__}: {error}"


def caption(scene: Scene, level: int | None, encoder: Mapping[str, Any]) -> str:
    """The line above the chart."""
    parts = [getattr(scene.bars, "title", "") or f"All latent variance, {scene.measure} shares"]
    place = selected(scene.view.ds) | ({} if level is None else {"level": level}) | dict(encoder)
    parts += [f"{dim} {label}" for dim, label in place.items()]
    parts += {
        "replay": ["replayed without the groups that are off"],
        "refit": ["refitted without the groups that are off"],
    }.get(scene.view.source, [])
    return f'<div class="fvax-caption">{plain(" · ".join(parts))}</div>'


def key(scene: Scene, said: Iterable[str]) -> str:
    """What the group toggles do not explain, and the notes. Styles hide the lines that are off."""
    bars = scene.bars
    pooled = any(segment.kind == "pooled" for segment in bars.segments)
    entries = [
        ("", swatch(segment.color, segment.kind, segment.hatch) + plain(segment.label))
        for segment in bars.segments
        if segment.kind != "group" or (pooled and scene.view.source != "hidden")
    ]
    if bars.floor is not None:
        auto = " fvax-auto" * (noise_floor("auto", bars.floor, len(bars.labels)) is not None)
        floor = (
            f'<i class="fvax-rule fvax-dashed"></i>null line: chance gives {share(bars.floor[0])}'
        )
        entries.append((f"fvax-if-floor{auto}", floor))
    elif scene.overall is not None and scene.measure != "in-sample":
        entries.append(("fvax-if-floor", "no null line: it belongs to in-sample shares"))
    if scene.overall is not None:
        scree = '<i class="fvax-rule"></i>scree: share of all latent variance'
        entries.append(("fvax-if-scree", scree))
    if bars.interval is not None and np.isfinite(bars.interval).any():
        entries.append(("", f'<i class="fvax-whisker"></i>{plain(bars.interval_label)}'))
    if scene.overall is None:
        entries.append(("", f"● {plain(getattr(bars, 'total_label', ''))}"))
    listed = "".join(f'<span class="{style}">{entry}</span>' for style, entry in entries)
    return f'<div class="fvax-key">{listed}</div>{notes(*map(plain, (*said, *bars.notes)))}'


def around(
    work: Computations, scene: Scene | None, groups: tuple[str, ...], level: int | None
) -> dict[str, str]:
    """Every panel around the chart, by name, with no direction in detail."""
    result, state, busy = work.result, work.state, bool(work.running())
    view = scene.view if scene else None
    errors = [failure(error) for error in work.errors()]
    # What stands in for one figure that the view lacks, and what is said of several.
    absent, reason = "needs a refit", "need a refit"
    if busy or work.paused:
        absent, reason = "computing…", "are on their way"
    elif errors:
        absent, reason = "failed", "could not be computed"
    elif work.fit and not work.fit.refits:
        absent, reason = "needs all groups", "need all groups, for these directions"
    notices, said = [], []
    if scene and scene.measure != state.measure:
        notices.append(f"These are {scene.measure} shares: {state.measure} ones {reason}.")
    if view and view.source == "hidden":
        notices.append(_HIDDEN + _REFITS * (not work.fit) if result.is_budget else _HIDDEN_IN_ORDER)
    if view and view.source == "replay":
        said.append(f"Held-out figures and intervals {reason}.")
    return {
        "header": header(result.whole, scene, absent),
        "curve": ladder_curve(result.curve(groups, state.encoder), level),
        "alerts": alerts(error=errors, notice=notices, warning=work.warnings(view, level)),
        "caption": caption(scene, level, state.encoder) if scene else "",
        "key": key(scene, said) if scene else "",
        "detail": overview(scene.view, scene.measure) if scene else "",
    }
