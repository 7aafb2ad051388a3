"""The global budget along an encoder dimension."""

import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax.plot.global_budget import global_budget
from fvax.results.declaring import Measure
from fvax.results.opening import open_result
from fvax.views import encoder_dims
from fvax.views.measures import NullLine
from fvax.views.pooling import MAX_GROUPS
from fvax.views.reading import Select


def encoders(
    ds: xr.Dataset,
    along: str | None = None,
    *,
    measure: Measure = "in-sample",
    null_line: NullLine = "auto",
    intervals: bool = True,
    max_groups: int | None = MAX_GROUPS,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Compare encoders: draw the global budget of each layer, epoch or model side by side.

    Parameters
    ----------
    ds : Dataset
        The result for a latent DataArray with a further dimension.
    along : str, optional
        That dimension. If there are several, choose a label of each other one with `select`.
    measure, null_line, intervals, max_groups, level, select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> import xarray as xr
    >>> latent, features, groups = fvax.datasets.digits()
    >>> codes = xr.DataArray(
    ...     [latent.iloc[:, :6], latent.iloc[:, 6:]],
    ...     dims=("half", "sample", "latent"),
    ...     coords={"half": ["first", "second"], "sample": latent.index.to_numpy()},
    ... )
    >>> figure = fvax.plot.encoders(fvax.decompose(codes, features, groups))
    """
    if not encoder_dims(open_result(ds, "budget", "ladder")):
        raise ValueError(
            "The result holds one encoder. Draw it with fvax.plot.global_budget(ds), or fit a "
            "latent DataArray with a further dimension, such as 'layer'."
        )
    return global_budget(
        ds,
        measure=measure,
        null_line=null_line,
        intervals=intervals,
        max_groups=max_groups,
        along=along,
        level=level,
        select=select,
        ax=ax,
    )
