"""What sets of groups share: a Venn diagram, or an UpSet plot."""

from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Patch
from matplotlib.ticker import MaxNLocator

from fvax import views
from fvax.plot.canvas import NAME_WIDTH, NORMAL, PLAIN, SMALL, Canvas, inches, percent_ticks
from fvax.results.declaring import Measure
from fvax.views.fractions import MAX_SETS, VENN_GROUPS
from fvax.views.reading import Select

# By the number of groups: the centres of unit circles, and how far out the figure of a set of each
# size lies, as a multiple of the mean of its centres.
_VENN = {
    1: ([(0, 0)], [0]),
    2: ([(-0.55, 0), (0.55, 0)], [1.8, 0]),
    3: ([(-0.52, 0.3), (0.52, 0.3), (0, -0.6)], [1.8, 2.5, 0]),
}
_SHARED = "#555555"
_BARS, _ROW = 2.3, 0.19  # inches


def fractions(
    ds: xr.Dataset,
    *,
    direction: str | None = None,
    measure: Measure = "in-sample",
    max_sets: int | None = MAX_SETS,
    level: int | None = None,
    select: Select = None,
    ax: Axes | None = None,
) -> Figure:
    """Draw the variance that exactly each set of groups shares.

    Up to three groups get a Venn diagram. More get an UpSet plot: a bar for each set, over dots
    that mark its groups.

    Parameters
    ----------
    ds : Dataset
        From `fvax.decompose`, `fvax.ladder` or `fvax.fractions`.
    direction : str, optional
        By default, the whole latent space.
    measure : {"in-sample", "adjusted"}
    max_sets : int or None
        How many of the largest sets an UpSet plot shows. None shows all.
    level, select, ax
        As in `fvax.plot.budget`.

    Returns
    -------
    Figure

    Examples
    --------
    >>> import fvax
    >>> figure = fvax.plot.fractions(fvax.decompose(*fvax.datasets.digits()), measure="adjusted")
    """
    view = views.fractions(
        ds, direction=direction, measure=measure, max_sets=max_sets, level=level, select=select
    )
    title = ", ".join(filter(None, [f"{view.total:z.1%} by the groups", view.caption]))
    labels = views.shorten(view.groups, NAME_WIDTH)
    return (_venn if len(labels) <= VENN_GROUPS else _upset)(view, labels, title, ax)


def _venn(view: views.Fractions, labels: list[str], title: str, ax: Axes | None) -> Figure:
    notes = (*view.notes, "Areas are not to scale.")
    canvas = Canvas(
        ax, (3.4, 3.3 if len(labels) > 2 else 2.3), (0.2, 1.1 * inches(labels) + 0.8, 0.7), notes
    )
    ax, (centres, reach) = canvas.ax, map(np.array, _VENN[len(labels)])
    styles: list[dict[str, Any]] = [
        {"facecolor": (own.color, 0.3), "edgecolor": own.color} for own in view.fills
    ]
    for centre, style in zip(centres, styles, strict=True):
        ax.add_patch(Circle(centre, 1, **style))
    for member, value in zip(view.member, view.values, strict=True):
        x, y = centres[member].mean(0) * reach[member.sum() - 1]
        ax.text(x, y, f"{value:z.1%}", ha="center", va="center", fontsize=NORMAL)
    canvas.legend([(Patch(**style), label) for style, label in zip(styles, labels, strict=True)])
    ax.set(xlim=(-1.6, 1.6), ylim=(centres[:, 1].min() - 1.05, centres[:, 1].max() + 1.05))
    ax.set(xticks=[], yticks=[], aspect="equal")
    ax.spines[:].set_visible(False)
    return canvas.finish(title, view.label, "")


def _upset(view: views.Fractions, labels: list[str], title: str, ax: Axes | None) -> Figure:
    """One axes holds both parts, so that it can be a panel of the caller's figure."""
    x, low, high = (
        np.arange(len(view.values)),
        view.values.min(initial=0),
        view.values.max(initial=0),
    )
    size = max(0.3 * len(x), 2.5), _BARS + _ROW * len(labels)
    canvas = Canvas(ax, size, (max(inches(labels), 0.4) + 0.5, 0.2, 0.6), view.notes)
    ax, step = canvas.ax, ((high - low) or 1) * _ROW / _BARS
    rows = low - step * (1 + np.arange(len(labels)))

    colors = np.array([fill.color for fill in view.fills])
    fills = np.where(view.member.sum(1) == 1, colors[view.member.argmax(1)], _SHARED)
    bars = ax.bar(x, view.values, 0.75, color=fills)
    ax.bar_label(
        bars, [f"{100 * own:z.1f}" for own in view.values], fontsize=SMALL - 1.5, padding=1
    )
    ax.axhline(0, color="black", linewidth=0.6)
    rows -= step * (low < 0) / 2
    for own, at in zip(view.member, x, strict=True):
        ax.plot([at, at], rows[own][[0, -1]], color=_SHARED, linewidth=1)
    dots = np.where(view.member, colors, "#E6E6E6").ravel()
    ax.scatter(x.repeat(len(rows)), np.tile(rows, len(x)), 34, dots, linewidths=0, zorder=3)

    ticks = [own for own in MaxNLocator(5).tick_values(low, high) if low <= own <= high]
    texts = [percent_ticks()(own, 0) for own in ticks]
    ax.set_yticks([*ticks, *rows], [*texts, *labels], **PLAIN)
    ax.set(xticks=[], xlim=(-0.6, len(x) - 0.4), ylim=(rows[-1] - step, high + step))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return canvas.finish(title, f"{view.label} that just these groups share", "")
