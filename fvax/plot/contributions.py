"""Ordered contributions to each target."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.bars import DENSE, draw_stack
from fvax.plot.canvas import HALO, NAME_WIDTH, Canvas, inches
from fvax.plot.columns import Columns
from fvax.views.pooling import MAX_DIRECTIONS, MAX_GROUPS
from fvax.views.reading import Select


def contributions(
    ds: xr.Dataset,
    *,
    sort: str | Sequence[str] | None = "auto",
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    max_groups: int | None = MAX_GROUPS,
    pool: bool = True,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one stacked bar for each target, first group lowest, and mark the full model's score.

    Parameters
    ----------
    ds : Dataset
        From `fvax.contributions`. Negative contributions hang below zero.
    sort : str or list of str, optional
        Order targets by falling "score", or by the contribution of a group or a list of groups.
        None keeps the result's order; so does "auto" if all are shown, and else it sorts by score.
    span : (int, int), optional
        Show only these positions of that order, counted as in a slice.
    max_directions, max_groups : int or None
        How many of the leading targets and groups to show; the rest are pooled. None shows all.
    pool : bool
        False leaves out the bar that averages the other targets.
    select : dict, optional
        The encoder, such as `{"layer": 3}`. Needed when the result holds several.
    ax : Axes, optional
        Where to draw; by default on a new figure, which pyplot does not know of.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> ds = fvax.contributions(*fvax.datasets.digits())
    >>> figure = fvax.plot.contributions(ds, sort="score")
    """
    bars = views.contributions(
        ds,
        sort=sort,
        span=span,
        max_directions=max_directions,
        max_groups=max_groups,
        pool=pool,
        select=select,
    )
    labels = views.shorten((segment.label for segment in bars.segments), NAME_WIDTH)
    columns = Columns(bars.labels, bars.marked, None)
    title = ", ".join(filter(None, [bars.title, bars.caption]))
    room = inches([*labels, bars.total_label])
    size = max(columns.width, 0.068 * len(title) - room - 0.4), max(3.2, 0.19 * (len(labels) + 3))
    canvas = Canvas(ax, size, (0.75, room + 0.65, columns.height + 0.6), bars.notes)
    ax = canvas.ax

    x = np.arange(len(bars.labels))
    entries = draw_stack(ax, bars, labels)
    dots: dict[str, Any] = {"markersize": 1} if len(x) > DENSE else {"markersize": 3.5, **HALO}
    (marks,) = ax.plot(x, bars.total, "D", color="black", label="score", zorder=4, **dots)
    canvas.legend([(marks, bars.total_label), *entries])

    low, high = bars.limits
    margin = 0.03 * (high - low)
    ax.axhline(0, color="black", linewidth=0.6)
    ax.set_ylim(low - margin * (low < 0), high + margin)
    columns.draw(canvas)
    return canvas.finish(title, bars.x_label, bars.y_label)
