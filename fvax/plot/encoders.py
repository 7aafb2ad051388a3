"""The global budget along an encoder dimension."""

from typing import Any, Literal

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from fvax import views
from fvax.inputs.options import check_choice
from fvax.plot.canvas import FLOOR, NAME_WIDTH, Canvas, inches, percent_ticks
from fvax.plot.columns import Columns
from fvax.plot.global_budget import global_budget
from fvax.results.declaring import Measure
from fvax.results.opening import open_result
from fvax.views import encoder_dims
from fvax.views.bars import HANGING
from fvax.views.measures import NullLine
from fvax.views.pooling import MAX_GROUPS
from fvax.views.reading import Select, coordinate

_MOST_MARKERS = 40


def encoders(
    ds: xr.Dataset,
    along: str | None = None,
    *,
    kind: Literal["bars", "lines"] = "bars",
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
    kind : {"bars", "lines"}
        Stacked bars, or a line for each group. Lines have bands if the result has intervals, and
        stand at the labels' own positions if those are numbers.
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
    check_choice("kind", kind, ("bars", "lines"))
    options: dict[str, Any] = {
        "measure": measure,
        "null_line": null_line,
        "intervals": intervals,
        "max_groups": max_groups,
        "along": along,
        "level": level,
        "select": select,
    }
    if kind == "bars":
        return global_budget(ds, **options, ax=ax)
    bars = views.global_budget(ds, **options)
    return _lines(bars, np.array(coordinate(ds, bars.x_label) if bars.x_label else [0]), ax)


def _lines(bars: views.Bars, places: np.ndarray, ax: Axes | None) -> Figure:
    segments = [own for own in bars.segments if own.kind != "noise"]
    labels = views.shorten([own.label for own in segments], NAME_WIDTH)
    columns, numbered = Columns(bars.labels, bars.marked, None), places.dtype.kind in "fiu"
    x = places if numbered else np.arange(len(places))
    order, notes = np.argsort(x), [note for note in bars.notes if note != HANGING]
    if bars.interval is not None and np.isfinite(bars.interval).any():
        notes.append(f"Bands: {bars.interval_label.replace('rho', 'values')}.")
    size = 4.6, max(3.0, 0.19 * (len(labels) + 3))
    below = 0.3 if numbered else columns.height
    canvas = Canvas(ax, size, (0.75, max(inches(labels), 0.9) + 0.65, below + 0.6), notes)
    ax, entries = canvas.ax, []

    curves = [("all explained", bars.total, bars.interval, "black", "")]
    curves += [
        (n, s.value, s.interval, s.color, s.hatch) for n, s in zip(labels, segments, strict=True)
    ]
    for label, values, interval, color, hatch in curves:
        marker = "" if len(x) > _MOST_MARKERS else "s" if hatch else "o"
        style: dict[str, Any] = {
            "color": color,
            "marker": marker,
            "markersize": 3.5,
            "linewidth": 1.5,
        }
        entries.append((ax.plot(x[order], values[order], label=label, **style)[0], label))
        if interval is not None:
            ax.fill_between(x[order], *interval[order].T, color=color, alpha=0.2, linewidth=0)
    if bars.floor is not None:
        entries.append((ax.plot(x[order], bars.floor[order], **FLOOR)[0], "noise floor"))
    canvas.legend(entries)

    if numbered:
        ax.xaxis.set_major_locator(MaxNLocator(integer=places.dtype.kind != "f"))
    else:
        columns.draw(canvas)
    ends = [own[1] for own in curves] + [own[2].T for own in curves if own[2] is not None]
    shown = np.nan_to_num(np.vstack(ends))[:, ~bars.wild]
    ax.set_ylim(max(shown.min(initial=0), -1) - 0.01, 1.08 * shown.max(initial=0.01) + 0.02)
    ax.yaxis.set_major_formatter(percent_ticks())
    ax.grid(axis="y", linewidth=0.4, alpha=0.5)
    return canvas.finish(bars.caption, bars.x_label, bars.y_label)
