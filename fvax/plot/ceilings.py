"""What each group explains alone, against the most that it could."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from fvax import views
from fvax.plot.canvas import FLOOR, HALO, NAME_WIDTH, PLAIN, SMALL, Canvas, inches, percent_ticks
from fvax.results.declaring import Measure
from fvax.views.colors import tint
from fvax.views.measures import NullLine
from fvax.views.reading import Select

_HEIGHT = 0.66
_PALE = 0.65
# No function of the labels can reach either loss, so both are noise, and grey.
_WITHIN_CELL: dict[str, Any] = {"facecolor": views.NOISE.color, "linewidth": 0}
_UNLABELED: dict[str, Any] = _WITHIN_CELL | {"hatch": "////", "edgecolor": "#707070"}


def _row_labels(view: views.Ceilings) -> list[str]:
    """Each group's name over its figures."""
    labels = []
    for i, name in enumerate(views.shorten(view.groups, NAME_WIDTH)):
        alone, ceiling = views.percent(view.alone[i]), views.percent(view.ceiling[i])
        known = np.isfinite(view.ceiling[i])
        labels.append(f"{name}\n{alone}; ceiling {ceiling}" if known else name)
    return labels


def ceilings(
    ds: xr.Dataset,
    *,
    direction: str | None = None,
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    max_groups: int | None = 20,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw what each group explains alone, its ceiling, and why the ceiling is short of 100%.

    Parameters
    ----------
    ds : Dataset
        From `fvax.ceilings`.
    direction : str, optional
        Show this direction. By default the whole latent space is shown, unless the result
        has been narrowed to one direction.
    measure : {"in-sample", "held-out"}
    null_line : bool or "auto"
        Mark the in-sample ceiling that labels without signal would reach; "auto" does from 5%.
    max_groups : int or None
        How many of the highest ceilings to show. None shows all.
    select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.ceilings(fvax.ceilings(*fvax.datasets.sprites(), bins=6))
    """
    view = views.ceilings(
        ds,
        direction=direction,
        measure=measure,
        null_line=null_line,
        max_groups=max_groups,
        select=select,
    )
    y = np.arange(len(view.groups))
    margin = max(inches(view.groups), 1.2) + 0.3, 2.5, 0.75
    canvas = Canvas(ax, (4.2, max(0.38 * len(y), 1.3)), margin, view.notes)
    ax = canvas.ax

    alone, ceiling, within_cell, unlabeled = np.nan_to_num(
        [view.alone, view.ceiling, view.within_cell_loss, view.unlabeled_loss]
    )
    ax.barh(
        y, within_cell, _HEIGHT, 1 - unlabeled - within_cell, label="within-cell", **_WITHIN_CELL
    )
    ax.barh(y, unlabeled, _HEIGHT, 1 - unlabeled, label="unlabeled", **_UNLABELED)
    ax.barh(y, ceiling, _HEIGHT, color=[tint(c, _PALE) for c in view.colors], label="ceiling")
    ax.barh(y, alone, _HEIGHT, color=view.colors, label="alone")
    start, end = y - 0.42, y + 0.42
    tick = ax.vlines(view.ceiling, start, end, color="black", linewidth=1.4, zorder=3)
    entries: list[tuple[Any, str]] = [
        (Patch(facecolor=view.colors[0]), "explained by the group alone"),
        (Patch(facecolor=tint(view.colors[0], _PALE)), "within reach of a richer model"),
        (tick, "ceiling"),
        (Patch(**_WITHIN_CELL), "lost: labels are too coarse"),
        (Patch(**_UNLABELED), "lost: samples are unlabeled"),
    ]
    if view.floor is not None:
        entries.append(
            (ax.vlines(view.floor, start, end, **FLOOR, **HALO), "ceiling without signal")
        )
    canvas.legend(entries)
    for row in np.flatnonzero(np.isnan(view.ceiling)).tolist():
        ax.text(
            max(alone[row], 0) + 0.01, row, "no ceiling", va="center", size=SMALL, style="italic"
        )

    low = np.clip(min(alone.min(), ceiling.min()), -1, 0)  # a wild one runs off the scale
    if low < 0:
        ax.axvline(0, color="black", linewidth=0.6)
    ax.set_xlim(low - 0.02 * (low < 0), 1)
    ax.xaxis.set_major_formatter(percent_ticks())
    ax.set_yticks(y, _row_labels(view), **PLAIN)
    ax.set_ylim(len(y) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return canvas.finish(view.caption, view.axis_label, "")
