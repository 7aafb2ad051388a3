"""The explorer as a notebook's output: its picture, and its end when its cell is run again."""

import base64
import io
from collections.abc import Callable
from typing import Any
from weakref import WeakMethod

from IPython import get_ipython
from ipywidgets import Widget
from matplotlib.figure import Figure

from fvax_widgets.markup import png_address

_WAITING = (
    "The explorer is still computing. To save its picture, call .wait() on it before it is shown."
)
_PICTURE = "The explorer's first view. Run this cell in a live notebook to use it."

# By cell: when it last ran, and what stops the explorers that it opened then.
_opened: dict[str, tuple[int, list[WeakMethod]]] = {}


def picture(figure: Figure) -> bytes:
    figure.savefig(packed := io.BytesIO(), format="png", dpi=90)
    return packed.getvalue()


def image(png: bytes) -> str:
    words = "Stacked bars of what each group explains"
    return f'<img alt="{words}" style="max-width:100%" src="{png_address(png)}">'


def live(widget: Widget) -> dict[str, Any]:
    """The output that shows a widget. ipywidgets 7 has no method that gives it."""
    view = {"version_major": 2, "version_minor": 0, "model_id": widget.model_id}
    return {"text/plain": repr(widget), "application/vnd.jupyter.widget-view+json": view}


def still(png: bytes | None, style: str) -> dict[str, Any]:
    """An output of its own, since a front end shows nothing in place of a widget that fails."""
    if png is None:
        return {"text/html": f'<p class="{style}">{_WAITING}</p>', "text/plain": _WAITING}
    return {
        "text/html": f'<div class="{style}">{image(png)}<p>{_PICTURE}</p></div>',
        "image/png": base64.b64encode(png).decode(),
        "text/plain": _PICTURE,
    }


def replace_in_cell(pause: Callable[[], None]) -> None:
    """Pause the explorers of this cell's earlier runs, whose outputs are gone. Note this one."""
    if (shell := get_ipython()) is None:
        return
    request: dict[str, Any] = getattr(shell, "get_parent", dict)() or {}
    cell = request.get("metadata", {}).get("cellId") or shell.history_manager.input_hist_raw[-1]
    run, pauses = _opened.get(cell, (None, []))
    if run != shell.execution_count:
        for earlier in filter(None, (own() for own in pauses)):
            earlier()
        pauses = []
    _opened[cell] = shell.execution_count, [*pauses, WeakMethod(pause)]
