"""Draw stacked bars with their floor, intervals and scree line."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fvax.plot.canvas import (
    FLOOR,
    HALO,
    NAME_WIDTH,
    PLAIN,
    SMALL,
    Canvas,
    inches,
    patch_style,
    percent_ticks,
)
from fvax.plot.columns import Columns
from fvax.views import Bars, percent, shorten

# Past this many bars, they touch, and each segment is drawn as one shape.
DENSE = 100
_LONGEST_NAME = 52
SCREE: dict[str, Any] = {"color": "black", "marker": "o", "markersize": 3.5, "linewidth": 1.3}


def whiskers(ax: Axes, x: np.ndarray, interval: np.ndarray) -> Any:
    """Draw (bar, 2) intervals without a point, since the bar's own value may lie outside."""
    middle, half = interval.mean(axis=1), np.ptp(interval, axis=1) / 2
    return ax.errorbar(x, middle, half, fmt="none", ecolor="k", lw=1, capsize=2.5, zorder=4, **HALO)


def _overlays(ax: Axes, bars: Bars) -> list[tuple[Any, str]]:
    """Draw what lies over the bars, and return its legend entries."""
    x, entries = np.arange(len(bars.labels)), []
    if bars.floor is not None and (bars.floor == bars.floor[0]).all():
        line = ax.axhline(bars.floor[0], label="noise floor", **FLOOR, **HALO)
        entries.append((line, f"noise floor ({percent(bars.floor[0])})"))
    elif bars.floor is not None:
        steps = np.add.outer(x, [-0.5, 0.5]).ravel(), bars.floor.repeat(2)
        entries.append((ax.plot(*steps, label="noise floor", **FLOOR, **HALO)[0], "noise floor"))
    if bars.scree is not None:
        (line,) = ax.plot(x, bars.scree, label="scree", zorder=5, **SCREE, **HALO)
        entries.append((line, "scree: share of all latent variance"))
    if bars.interval is not None and np.isfinite(bars.interval).any():
        entries.append((whiskers(ax, x, bars.interval), bars.interval_label))
    return entries


def draw_stack(ax: Axes, bars: Bars, labels: Sequence[str]) -> list[tuple[Any, str]]:
    """Draw the segments, and return their legend entries from the top down."""
    x, entries = np.arange(len(bars.labels)), []
    for segment, label in zip(bars.segments, labels, strict=True):
        style = patch_style(segment.color, segment.hatch)
        entries.append((Patch(**style), label))
        if len(x) > DENSE:
            sides = np.add.outer(x, [-0.5, 0.5]).ravel()
            ends = segment.bottom.repeat(2), segment.top.repeat(2)
            style["linewidth"] = 0
            ax.fill_between(sides, *ends, label=segment.label, **style)
        else:
            # Signed heights from the edge nearer zero, so that each patch holds its share.
            start = np.where(segment.value < 0, segment.top, segment.bottom)
            ax.bar(x, np.nan_to_num(segment.value), 0.82, start, label=segment.label, **style)
    return entries[::-1]


def _fitted(name: str) -> str:
    """A long name loses its features, and then its end."""
    if len(name) > _LONGEST_NAME:
        name = re.sub(r" \([^()]*\)", "", name)
    return name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 1] + "…"


def draw_bars(
    bars: Bars, ax: Axes | None, *, title: str = "", details: Sequence[str] | None = None
) -> Figure:
    """Draw plot data. Each of `details` follows its segment's name in the legend."""
    labels = shorten((segment.label for segment in bars.segments), NAME_WIDTH)
    if details is not None:
        labels = [name + detail for name, detail in zip(labels, details, strict=True)]
    columns = Columns(bars.labels, bars.marked, bars.variance)
    room = max(inches(["x"]) * max(map(len, labels)), 1.2)
    if bars.scree is not None or bars.interval is not None:
        room = max(room, 2.0)
    size = columns.width, max(3.2, 0.19 * (len(labels) + 3))
    names = [_fitted(name) for name in bars.names or ()]
    slanted = 0.85 * inches(names)
    room, above = max(room, 0.5 * slanted - 0.6), 0.87 * slanted
    canvas = Canvas(ax, size, (0.75, room + 0.65, columns.height + above + 0.6), bars.notes)
    ax = canvas.ax
    if names:
        top = ax.secondary_xaxis("top")
        slant: dict[str, Any] = {"rotation": 60, "ha": "left", "rotation_mode": "anchor"}
        top.set_xticks(range(len(names)), names, fontsize=SMALL - 1, **slant, **PLAIN)
        top.tick_params(length=0)
        top.spines[:].set_visible(False)

    canvas.legend([*draw_stack(ax, bars, labels), *_overlays(ax, bars)])

    low, high = bars.limits
    if low < 0:
        ax.axhline(0, color="black", linewidth=0.6)
    ax.set_ylim(low - 0.02 * (low < 0), high)
    ax.yaxis.set_major_formatter(percent_ticks())
    columns.draw(canvas)
    title = ", ".join(filter(None, [title, bars.caption]))
    return canvas.finish(title, bars.x_label, bars.y_label)
