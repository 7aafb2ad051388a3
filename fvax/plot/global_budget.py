"""The budget of the whole latent space."""

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.bars import draw_bars
from fvax.results.declaring import Measure
from fvax.views.measures import NullLine
from fvax.views.pooling import MAX_GROUPS
from fvax.views.reading import Select


def _figures(segment: views.Segment) -> str:
    """A lone bar's share, and its interval, for the legend."""
    if np.isnan(segment.value[0]):
        return ""
    text = f"  {segment.value[0]:z.1%}"
    if segment.interval is None or np.isnan(segment.interval).any():
        return text
    return text + " [{:.1%}, {:.1%}]".format(*segment.interval[0])


def global_budget(
    ds: xr.Dataset,
    *,
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    intervals: bool = True,
    max_groups: int | None = MAX_GROUPS,
    along: str | None = None,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the whole latent space as one stacked bar, or as one for each encoder or level.

    Parameters
    ----------
    ds : Dataset
        From `fvax.decompose` or `fvax.ladder`.
    measure, null_line, max_groups, ax
        As in `fvax.plot.budget`.
    intervals : bool
        Draw the interval for rho, if the result has one. A lone bar lists each group's too.
    along : str, optional
        The dimension that gets a bar for each label. By default it is the first encoder
        dimension that `select` leaves open, or else the level of a ladder, if none is chosen.
    level : int, optional
        The level of a ladder.
    select : dict, optional
        The encoder, such as `{"layer": 3}`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.global_budget(fvax.decompose(*fvax.datasets.digits()))
    """
    bars = views.global_budget(
        ds,
        measure=measure,
        null_line=null_line,
        intervals=intervals,
        max_groups=max_groups,
        along=along,
        level=level,
        select=select,
    )
    if len(bars.labels) > 1:
        return draw_bars(bars, ax)
    title = "" if np.isnan(bars.total[0]) else f"{bars.total[0]:z.1%} explained"
    return draw_bars(bars, ax, title=title, details=[_figures(each) for each in bars.segments])
