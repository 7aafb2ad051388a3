"""Each group's shares over many directions."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.canvas import NAME_WIDTH, PLAIN, SMALL, Canvas, inches, patch_style, percent_ticks
from fvax.results.declaring import Measure
from fvax.views.pooling import MAX_GROUPS
from fvax.views.reading import Select

_MOST_DOTS = 400  # of one group
_KEY = "Boxes hold the middle half and mark the median. Lines reach the 5th and 95th percentiles."


def distribution(
    ds: xr.Dataset,
    *,
    measure: Measure = "in-sample",
    max_groups: int | None = MAX_GROUPS,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw how each group's share is spread over the directions, such as thousands of genes.

    Each group has a box, and dots for the directions beyond its lines. Its best one is named.

    Parameters
    ----------
    ds : Dataset
        From `fvax.decompose`, `fvax.ladder` or `fvax.contributions`.
    measure, max_groups, level, select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.distribution(fvax.decompose(*fvax.datasets.digits(), directions="axes"))
    """
    view = views.distribution(
        ds, measure=measure, max_groups=max_groups, level=level, select=select
    )
    low, first, median, third, high = np.percentile(view.values, [5, 25, 50, 75, 95], axis=1)
    # As in a budget, a wild value must not flatten the others.
    least = -1.0 if view.percent else min(-1.0, 2 * low.min())
    notes = [_KEY, *view.notes]
    if n_wild := np.count_nonzero(view.values < least):
        notes.append(f"{n_wild:,} of the values lie off the scale, at the left.")
    labels, best = views.shorten(view.groups, NAME_WIDTH), views.shorten(view.best, 28)
    size = 4.6, max(0.34 * len(labels), 1.2)
    canvas = Canvas(
        ax, size, (inches(labels) + 0.3, inches([*best, "highest in"]) + 0.3, 0.9), notes
    )
    ax, y = canvas.ax, np.arange(len(labels))

    ax.hlines(y, low, high, color="black", linewidth=0.8)
    for row, (values, fill) in enumerate(zip(view.values, view.fills, strict=True)):
        style = patch_style(fill.color, fill.hatch)
        ax.barh(row, third[row] - first[row], 0.6, first[row], zorder=2, **style)
        dots = values[((values < low[row]) | (values > high[row])) & (values >= least)]
        dots = dots[np.linspace(0, len(dots) - 1, min(len(dots), _MOST_DOTS)).round().astype(int)]
        spread = np.random.default_rng(0).uniform(-0.22, 0.22, len(dots))
        ax.scatter(dots, row + spread, 7, fill.color, alpha=0.7, linewidths=0)
    ax.vlines(median, y - 0.3, y + 0.3, color="black", linewidth=1.2, zorder=3)

    start, end = (
        min(view.values[view.values >= least].min(initial=0), 0),
        view.values.max(initial=0),
    )
    margin = 0.02 * (end - start) or 0.5
    ax.set(xlim=(start - margin, end + margin), ylim=(len(labels) - 0.5, -0.5))
    ax.set_yticks(y, labels, **PLAIN)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x", linewidth=0.4, alpha=0.5)
    ax.set_axisbelow(True)
    if view.percent:
        ax.xaxis.set_major_formatter(percent_ticks())
    for at, text in (*enumerate(best), (-0.7, "highest in")):
        place, color = ax.get_yaxis_transform(), "black" if at >= 0 else "grey"
        ax.text(1.02, at, text, transform=place, va="center", fontsize=SMALL, color=color, **PLAIN)
    return canvas.finish(view.caption, view.x_label, "")
