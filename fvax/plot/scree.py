"""How the latent variance is spread over directions."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.bars import SCREE
from fvax.plot.canvas import NORMAL, SMALL, Canvas, percent_ticks
from fvax.plot.columns import Columns
from fvax.views.budget import DIRECTION_AXIS
from fvax.views.pooling import MAX_DIRECTIONS
from fvax.views.reading import Select


def scree(
    ds: xr.Dataset,
    *,
    max_directions: int | None = MAX_DIRECTIONS,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw each direction's share of all latent variance, and the running sum.

    Parameters
    ----------
    ds : Dataset
        From `fvax.decompose`, `fvax.ladder` or `fvax.ceilings`.
    max_directions, level, select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.scree(fvax.decompose(*fvax.datasets.digits()))
    """
    view = views.scree(ds, max_directions=max_directions, level=level, select=select)
    columns = Columns(view.labels, view.marked, view.variance)
    canvas = Canvas(
        ax, (max(columns.width, 3), 2.8), (0.75, 0.75, columns.height + 0.6), view.notes
    )
    ax, x = canvas.ax, np.arange(len(view.labels))

    # The pooled rest can dwarf every single direction, so it joins the running sum alone.
    each = np.where(view.index < 0, np.nan, view.variance)
    lines = ax.plot(x, each, label="each direction", clip_on=False, **SCREE)
    ax.set_ylim(bottom=0)
    ax.yaxis.set_major_formatter(percent_ticks())

    if np.isfinite(view.cumulative).any():
        _running_sum(ax, view, lines)
    columns.draw(canvas)
    return canvas.finish(view.caption, DIRECTION_AXIS, "Share of all latent variance")


def _running_sum(ax: Axes, view: views.Scree, lines: list) -> None:
    right = ax.twinx()
    style: dict[str, Any] = SCREE | {"linestyle": ":", "linewidth": 1, "markerfacecolor": "white"}
    lines += right.plot(view.cumulative, label="running sum (right)", clip_on=False, **style)
    right.set_ylim(0, 1)
    right.set_ylabel("Running sum", fontsize=NORMAL)
    right.yaxis.set_major_formatter(percent_ticks())
    right.tick_params(labelsize=SMALL)
    right.spines["top"].set_visible(False)
    place: dict[str, Any] = {
        "loc": "lower right",
        "bbox_to_anchor": (1, 1),
        "ncols": 1 if view.caption else 2,
    }
    ax.legend(handles=lines, frameon=False, fontsize=SMALL, **place)
