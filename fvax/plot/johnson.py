"""Johnson weights of the leading features."""

from itertools import groupby
from typing import Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.bars import draw_bars
from fvax.plot.canvas import NAME_WIDTH, PLAIN, SMALL, Canvas, inches, ink_on, percent_ticks
from fvax.plot.columns import Columns
from fvax.views.measures import NullLine
from fvax.views.pooling import MAX_DIRECTIONS
from fvax.views.reading import Select

_SHADES = LinearSegmentedColormap.from_list("weight", ["#FFFDF5", "#9FD8C8", "#2C86B8", "#0B1F5C"])


def _bracket_groups(ax: Axes, view: views.Johnson) -> None:
    """Mark each group's run of rows, at the right, with its colour and its name."""
    features = [segment for segment in view.bars.segments if segment.kind == "feature"]
    runs = [(group, len(list(rows))) for group, rows in groupby(view.groups)]
    start = 0
    for name, (_, n) in zip(views.shorten((group for group, _ in runs), 32), runs, strict=True):
        ax.plot(
            [1, 1],
            [start - 0.45, start + n - 0.55],
            color=features[start].color,
            linewidth=6,
            solid_capstyle="butt",
            transform=ax.get_yaxis_transform(),
            clip_on=False,
        )
        ax.annotate(
            name,
            (1, start + (n - 1) / 2),
            xycoords=("axes fraction", "data"),
            xytext=(7, 0),
            textcoords="offset points",
            va="center",
            fontsize=SMALL,
            **PLAIN,
        )
        start += n
        ax.axhline(start - 0.5, color="black", linewidth=0.4)


def _heatmap(view: views.Johnson, ax: Axes | None) -> Figure:
    bars = view.bars
    rows = [
        s for kind in ("feature", "pooled", "covariates") for s in bars.segments if s.kind == kind
    ]
    names = views.shorten((row.label for row in rows), NAME_WIDTH)
    values = np.array([row.value for row in rows])
    notes = list(bars.notes)
    if bars.floor is not None:
        notes.append(
            f"Noise floor: without signal, a column sums to {views.percent(bars.floor[0])}."
        )
    columns = Columns(bars.labels, bars.marked, bars.variance)
    size = max(columns.width, 3.2), max(0.19 * len(rows), 1.4)
    margin = inches(names) + 0.3, inches(views.shorten(view.groups, 32)) + 0.4, columns.height + 1.0
    canvas = Canvas(ax, size, margin, notes)
    ax = canvas.ax

    # The pooled row would wash out the named features if it set the scale.
    top = np.nan_to_num(values[: len(view.groups)]).max(initial=0.01)
    x, y = np.arange(values.shape[1] + 1) - 0.5, np.arange(len(rows) + 1) - 0.5
    mesh = ax.pcolormesh(x, y, values, cmap=_SHADES, vmin=0, vmax=top)
    if canvas.width / values.shape[1] > 0.25:
        for row, column in np.argwhere(values >= max(0.045, 0.1 * top)):
            ink, text = (
                ink_on(_SHADES(values[row, column] / top)),
                f"{100 * values[row, column]:.0f}",
            )
            ax.text(column, row, text, color=ink, ha="center", va="center", size=7, in_layout=False)
    _bracket_groups(ax, view)
    ax.set_yticks(range(len(rows)), names, **PLAIN)
    ax.set_ylim(len(rows) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines[:].set_visible(False)
    columns.draw(canvas)

    scale = ax.inset_axes((0, 1 + 0.08 / size[1], min(1, 3.2 / canvas.width), 0.1 / size[1]))
    extend = "max" if (values > top).any() else "neither"
    key = ax.figure.colorbar(mesh, scale, location="top", format=percent_ticks(), extend=extend)
    key.set_label(bars.y_label, fontsize=SMALL)
    scale.tick_params(labelsize=SMALL - 1)
    return canvas.finish(bars.caption, bars.x_label, "")


def johnson(
    ds: xr.Dataset,
    *,
    kind: Literal["heatmap", "bars"] | None = None,
    null_line: NullLine = "auto",
    max_features: int | Literal["auto"] | None = "auto",
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    pool: bool = True,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the in-sample Johnson weights of the leading features, arranged by group.

    A group's weights do not sum to its Shapley share; for that, see `fvax.plot.budget`.

    Parameters
    ----------
    ds : Dataset
        From `fvax.decompose` or `fvax.ladder`.
    kind : {"heatmap", "bars"}, optional
        A heatmap by default, and stacked bars if `null_line=True` asks for the line.
    null_line : bool or "auto"
        The noise floor: a dashed line on bars, and a note under a heatmap.
    max_features : int, "auto" or None
        How many features to show, by variance-weighted weight; the rest are pooled.
        "auto" is 25 on a heatmap and 10 on bars. None shows all.
    span, max_directions, pool, level, select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.johnson(fvax.decompose(*fvax.datasets.digits()), kind="bars")
    """
    if kind not in ("heatmap", "bars", None):
        raise ValueError(f"kind is {kind!r}. Pass 'heatmap' or 'bars'.")
    stacked = kind == "bars" or (kind is None and null_line is True)
    view = views.johnson(
        ds,
        null_line=null_line,
        max_features=(10 if stacked else 25) if max_features == "auto" else max_features,
        span=span,
        max_directions=max_directions,
        pool=pool,
        level=level,
        select=select,
    )
    if not stacked:
        return _heatmap(view, ax)
    groups = iter(views.shorten(view.groups, 24))
    owners = [next(groups) if s.kind == "feature" else s.label for s in view.bars.segments]
    details = [
        "" if owner == segment.label else f" ({owner})"
        for owner, segment in zip(owners, view.bars.segments, strict=True)
    ]
    return draw_bars(view.bars, ax, details=details)
