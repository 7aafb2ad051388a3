"""The budget of each direction."""

from collections.abc import Sequence

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.bars import draw_bars
from fvax.results.declaring import Measure
from fvax.views.measures import NullLine
from fvax.views.pooling import MAX_DIRECTIONS, MAX_GROUPS
from fvax.views.reading import Select


def budget(
    ds: xr.Dataset,
    *,
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    scree: bool = False,
    intervals: bool = True,
    names: bool = False,
    sort: str | Sequence[str] | None = None,
    span: tuple[int, int] | None = None,
    max_directions: int | None = MAX_DIRECTIONS,
    max_groups: int | None = MAX_GROUPS,
    pool: bool = True,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw one stacked bar for each direction: covariates, groups, and grey noise on top.

    Parameters
    ----------
    ds : Dataset
        From `fvax.decompose` or `fvax.ladder`. Only the variables shown are computed.
    measure : {"in-sample", "adjusted", "held-out"}
        Held-out shares need a fit with `cv_shares=True`. Negative shares hang below zero.
    null_line : bool or "auto"
        The dashed noise floor; "auto" draws it from 5%. It is drawn on in-sample bars only.
    scree : bool
        Draw each direction's share of all latent variance as a black line, on the same axis.
    intervals : bool
        Draw the interval for each population R², if the result has them.
    names : bool
        Write each direction's name over its bar.
    sort : str or list of str, optional
        Order directions by falling "variance", "explained" or "noise", or by the share of a
        group or a list of groups. By default they keep the result's order.
    span : (int, int), optional
        Show only these positions of that order, counted as in a slice.
    max_directions, max_groups : int or None
        How many of the leading ones to show; the rest are pooled. None shows all.
    pool : bool
        False leaves out the bar of pooled directions.
    level : int, optional
        The level of a ladder; by default its first.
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
    >>> ds = fvax.decompose(*fvax.datasets.digits())
    >>> figure = fvax.plot.budget(ds, measure="adjusted", scree=True)
    """
    bars = views.budget(
        ds,
        measure=measure,
        null_line=null_line,
        scree=scree,
        intervals=intervals,
        names=names,
        sort=sort,
        span=span,
        max_directions=max_directions,
        max_groups=max_groups,
        pool=pool,
        level=level,
        select=select,
    )
    return draw_bars(bars, ax)
