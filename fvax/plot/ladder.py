"""The capacity ladder."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fvax import views
from fvax.plot.bars import SCREE, whiskers
from fvax.plot.canvas import FLOOR, Canvas, percent_ticks
from fvax.views.reading import Select


def ladder(
    ds: xr.Dataset, *, intervals: bool = True, select: Select = None, ax: Axes | None = None
) -> Figure:
    """Draw rho, held-out rho and the noise floor against the level of expansion.

    A held-out curve that climbs and flattens shows a real nonlinear effect. An in-sample curve
    that climbs alone, in step with the floor, shows only a wider bank.

    Parameters
    ----------
    ds : Dataset
        From `fvax.ladder`. No Shapley game is played.
    intervals, select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.ladder(fvax.ladder(*fvax.datasets.sprites(), levels=(1, 2, 4)))
    """
    view = views.ladder(ds, intervals=intervals, select=select)
    canvas = Canvas(ax, (max(3.6, 0.4 * len(view.levels)), 2.9), (0.75, 2.3, 0.9), view.notes)
    ax, entries = canvas.ax, []
    # Black, since the colours belong to groups and grey to noise.
    curves: dict[str, tuple[np.ndarray | None, dict[str, Any]]] = {
        "rho, in-sample": (view.rho, SCREE | {"markerfacecolor": "white", "markersize": 6}),
        "rho, held-out": (view.rho_cv, SCREE | {"linewidth": 2.2}),
        "noise floor": (view.floor, FLOOR | {"marker": "_"}),
    }
    for label, (values, style) in curves.items():
        if values is not None:
            (line,) = ax.plot(view.levels, values, label=label, **style)
            entries.append((line, label))
    if view.interval is not None and np.isfinite(view.interval).any():
        entries.append((whiskers(ax, view.levels, view.interval), view.interval_label))
    canvas.legend(entries)

    ticks, x_label = [str(level) for level in view.levels], view.x_label
    if view.n_features is not None:
        ticks = [f"{tick}\n({n:,.0f})" for tick, n in zip(ticks, view.n_features, strict=True)]
        x_label += " (feature columns)"
    ax.set_xticks(view.levels, ticks)
    low = 0.0 if view.rho_cv is None else np.nan_to_num(view.rho_cv).min(initial=0)
    ax.set_ylim(max(low, -1) - 0.03, 1.03)
    ax.yaxis.set_major_formatter(percent_ticks())
    ax.grid(axis="y", linewidth=0.4, alpha=0.5)
    return canvas.finish(view.caption, x_label, view.y_label)
