"""The figure, and the text around the data. Every name is drawn as plain text."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any, cast

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from matplotlib.ticker import FuncFormatter

from fvax.views import shorten

SMALL, NORMAL = 8, 9
NAME_WIDTH = 56
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}
# Keeps a black line visible over a dark segment.
HALO: dict[str, Any] = {"path_effects": [withStroke(linewidth=2.2, foreground="white")]}
FLOOR: dict[str, Any] = {"color": "black", "linestyle": "--", "linewidth": 1.1, "zorder": 3}

# Inches that a character of small text takes, on average.
_CHARACTER = 0.066


class InlineFigure(Figure):
    """A Figure that a notebook shows by itself, though pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        buffer = io.BytesIO()
        self.savefig(buffer, format="png")
        return buffer.getvalue()


def inches(texts: Sequence[str]) -> float:
    """About how wide the longest of these is, once shortened."""
    return _CHARACTER * max(map(len, shorten(texts, NAME_WIDTH)), default=0)


def _wrap(notes: Sequence[str], width: float) -> list[str]:
    columns = max(int(width / _CHARACTER), 30)
    return [line for note in notes for line in textwrap.wrap(note, columns)]


class Canvas:
    """The axes to draw on: the caller's, or a new figure's with room for the data and its text.

    `size` is that of the data's area. `margin` is the room for text at its left, at its right,
    and above and below it together. All are in inches.
    """

    def __init__(
        self,
        ax: Axes | None,
        size: tuple[float, float],
        margin: tuple[float, float, float],
        notes: Sequence[str],
    ) -> None:
        if ax is None:
            self.width = size[0]
            left, right, vertical = margin
            # Notes may run on under the legend, but not under a neighbouring panel.
            self.notes = _wrap(notes, size[0] + right)
            whole = left + size[0] + right, size[1] + vertical + 0.14 * len(self.notes)
            ax = InlineFigure(whole, layout="constrained").add_subplot()
        elif isinstance(ax, Axes):
            self.width = ax.bbox.width / ax.figure.dpi
            self.notes = _wrap(notes, self.width)
        else:
            raise TypeError(f"ax is a {type(ax).__name__}. Pass one matplotlib Axes, or None.")
        self.ax = ax
        ax.spines[["top", "right"]].set_visible(False)
        ax.tick_params(labelsize=SMALL)

    def legend(self, entries: Sequence[tuple[Any, str]]) -> None:
        """Put (handle, label) entries to the right of the axes."""
        handles: list[Artist] = [handle for handle, _ in entries]
        legend = self.ax.legend(
            handles,
            # Set below, since matplotlib drops a label that starts with "_".
            ["label"] * len(entries),
            frameon=False,
            fontsize=SMALL,
            handleheight=1.1,
            labelspacing=0.35,
            borderaxespad=0,
            loc="upper left",
            bbox_to_anchor=(1.02, 1),
        )
        for text, (_, label) in zip(legend.get_texts(), entries, strict=True):
            text.set(text=label, **PLAIN)

    def finish(self, title: str, x_label: str, y_label: str) -> Figure:
        """Write the title, the axis labels and the notes, and return the whole figure."""
        ax = self.ax
        ax.set_title(title, loc="left", fontsize=NORMAL, **PLAIN)
        ax.set_xlabel(x_label, fontsize=NORMAL, **PLAIN)
        ax.set_ylabel(y_label, fontsize=NORMAL, **PLAIN)
        if self.notes:
            ax.annotate(
                "\n".join(self.notes),
                (0, 0),
                xycoords=("axes fraction", ax.xaxis.label),
                xytext=(0, -6),
                textcoords="offset points",
                va="top",
                fontsize=SMALL - 0.5,
                annotation_clip=False,
                **PLAIN,
            )
        return cast(Figure, ax.figure.figure)


def _percent_tick(share: float, _position: int) -> str:
    return f"{round(100 * share, 8):zg}%"


def percent_ticks() -> FuncFormatter:
    """A formatter for an axis of shares."""
    return FuncFormatter(_percent_tick)


def ink_on(color: Any) -> str:
    """Black or white, whichever shows on a colour."""
    red, green, blue = to_rgb(color)
    return "black" if 0.3 * red + 0.59 * green + 0.11 * blue > 0.55 else "white"


def patch_style(color: str, hatch: str) -> dict[str, Any]:
    """The keywords that give a patch a fill from the plot data."""
    if not hatch:
        return {"facecolor": color, "edgecolor": "white", "linewidth": 0.3}
    return {
        "facecolor": color,
        "edgecolor": (ink_on(color), 0.6),
        "linewidth": 0,
        "hatch": hatch * 3,
    }
