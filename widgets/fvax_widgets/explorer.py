"""The explorer widget: it redraws its panels whenever the state changes or work arrives."""

import base64
import io
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import ipywidgets as w
import xarray as xr
from IPython.display import DisplayHandle, display
from matplotlib.figure import Figure

from fvax import plot
from fvax_widgets import panels
from fvax_widgets.chart import Chart
from fvax_widgets.computations import Computations
from fvax_widgets.controls import Controls, field, styled
from fvax_widgets.data import Data
from fvax_widgets.detail import detail, scatter
from fvax_widgets.page import page
from fvax_widgets.result import Result, View
from fvax_widgets.scene import chart_state, compose, to_json
from fvax_widgets.state import NULL_LINES, State

# A small fit ends within this, and so has its picture even in a notebook that is run headless.
_GRACE = 1.5  # seconds


class Explorer(w.VBox, State):
    """An interactive view of a result. `fvax.explore` makes one.

    Its state is traits: read them, set them, or watch them with `observe`.

    Attributes
    ----------
    groups : tuple of str
        The groups that are switched on, in the result's order.
    null_line : {"auto", "on", "off"}
        True and False stand for "on" and "off".
    scree : bool
    level : int or None
        The level of a ladder.
    measure : {"in-sample", "adjusted", "held-out"}
    direction : str or None
        The direction shown in detail.
    sort : str or None
        "variance", "explained", "noise" or a group; for contributions, "score" or a group.
    span : (int, int)
        The positions in view in that order, as in a slice.
    encoder : dict
        The label in view along each encoder dimension, such as `{"layer": 3}`.
    feature : str or None
        The feature of the scatter; None is the direction's leading one.

    Examples
    --------
    >>> import fvax
    >>> explorer = Explorer(fvax.decompose(*fvax.datasets.digits()), scree=True)
    >>> explorer.measure = "adjusted"
    >>> figure = explorer.figure()
    >>> explorer.close()
    """

    _work: Computations

    def __init__(
        self,
        ds: xr.Dataset,
        *,
        ceilings: xr.Dataset | None = None,
        data: Data | None = None,
        **state: Any,
    ) -> None:
        self._start(Result(ds), data.columns if data else (), state)
        self._work = Computations(self, ceilings, data, self._arrived, self._show_progress)
        self._displays: list[DisplayHandle] = []
        names = ("header", "status", "curve", "alerts", "caption", "key", "detail", "scatter")
        self._panels = shown = {name: styled(w.HTML(), f"fvax-{name}-panel") for name in names}
        self._progress = w.FloatProgress(max=1)
        self._chart = Chart()
        self._controls = Controls(self, shown["curve"])
        self._status = styled(w.HBox([shown["status"], self._progress]), "fvax-status")
        self._scatter = w.VBox([field("Score against", self._controls.feature), shown["scatter"]])
        children = [
            *(shown["header"], self._controls.box, shown["alerts"]),
            styled(w.HBox([shown["caption"], self._status]), "fvax-above"),
            *(self._chart, shown["key"], shown["detail"], self._scatter),
        ]
        super().__init__(children)
        self._chart.on_msg(self._tapped)
        self.observe(self._changed, State.class_trait_names())
        with self._work.lock:
            self._work.start()
            self._redraw()

    def wait(self, timeout: float | None = None) -> "Explorer":
        """Block until background work ends, and raise any error that it met.

        Raises TimeoutError if it has not ended after `timeout` seconds.
        """
        if not self._work.wait(timeout):
            raise TimeoutError(f"The explorer is still computing after {timeout} seconds.")
        for error in self._work.errors():
            raise error
        return self

    def selection(self) -> xr.Dataset:
        """The current view as a result: the groups that are on, at one level and encoder.

        It holds every direction, whatever the range and the order. Waits for background work.
        """
        return self._settled().ds.copy(deep=True)

    def figure(self) -> Figure:
        """The bars in view as a matplotlib Figure, for a paper. Waits for background work."""
        return self._figure(self._settled())

    def to_html(self, path: str | PathLike[str]) -> Path:
        """Write one page that works offline, and return its path. Waits for background work.

        Group toggles, the null line, the scree line and the level work there. The measure, the
        encoder, the order and the range stay as they are now.
        """
        view = self._settled()
        with self._work.lock:
            text = page(self._work, view)
        (path := Path(path)).write_text(text, encoding="utf-8")
        return path

    def close(self) -> None:
        """Stop background work, and remove the explorer from the notebook."""
        if self.comm is not None:
            self._work.close()
            for widget in list(_within(self)):
                widget.close()
        super().close()

    def __repr__(self) -> str:
        return f"Explorer(groups={self.groups!r}, measure={self.measure!r}, level={self.level!r})"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The live widget, and a picture for readers of the saved notebook."""
        bundle = super()._repr_mimebundle_(**options) or {}
        with self._work.lock:
            view = self._work.view()
        if view is not None:
            picture = io.BytesIO()
            self._figure(view).savefig(picture, format="png", dpi=90)
            bundle["image/png"] = base64.b64encode(picture.getvalue()).decode()
        return bundle

    def _ipython_display_(self) -> None:
        self._work.wait(_GRACE)
        bundle = self._repr_mimebundle_()
        handle = display(bundle, raw=True, display_id=True)
        if handle is not None and "image/png" not in bundle:
            self._displays.append(handle)
            self._redraw()

    def _settled(self) -> View:
        self.wait()
        with self._work.lock:
            view = self._work.view()
        if view is None:
            raise ValueError(
                "The explorer was closed before it had figures. Call fvax.explore again."
            )
        return view

    def _figure(self, view: View) -> Figure:
        options = compose(view, self.measure, self.sort, self.span).options
        if not self._result.is_budget:
            return plot.contributions(view.ds, **options)
        null_line: Any = NULL_LINES[self._null_word]
        # A figure's title names the level and the encoder only if they are dimensions.
        place = ({} if self.level is None else {"level": self.level}) | self.encoder
        ds = view.ds.drop_vars(list(place), errors="ignore")
        ds = ds.expand_dims({dim: [label] for dim, label in place.items()})
        return plot.budget(ds, **options, null_line=null_line, scree=self.scree)

    def _tapped(self, _chart: Chart, message: dict[str, str], _buffers: Any) -> None:
        self.direction = None if message["tap"] == self.direction else message["tap"]

    def _changed(self, _change: Any) -> None:
        self._redraw()
        self._controls.show()

    def _arrived(self) -> None:
        """Redraw from a background thread, where an exception would reach no caller."""
        try:
            self._redraw()
        except Exception as error:
            self._work.fault = error
            self._panels["alerts"].value = panels.alerts(error=[panels.failure(error)])
            self._show_progress()

    def _redraw(self) -> None:
        work = self._work
        with work.lock:
            if work.closed:
                return
            work.fault = None
            work.follow()
            view = work.view()
            scene = compose(view, self.measure, self.sort, self.span) if view else None
            # The chart goes first, so that the browser paints while the text is written.
            self._chart.state = to_json(
                {
                    "scene": scene and chart_state(scene),
                    "null_line": self._null_word,
                    "scree": self.scree,
                    "direction": self.direction,
                }
            )
            written = panels.around(work, scene, self.groups, self.level)
            if view and self.direction is not None:
                written["detail"] = detail(view, self.direction, work.ceilings())
            written["scatter"] = scatter(work, view)
            for name, html in written.items():
                self._panels[name].value = html
            self._scatter.layout.display = None if written["scatter"] else "none"
            self._dom_classes = (
                "fvax",
                f"fvax-null-{self._null_word}",
                *["fvax-scree"] * self.scree,
            )
            self._show_progress()
            # Updating a display rebuilds its view, so this happens once, when all has arrived.
            while view and self._displays and not work.running():
                self._displays.pop().update(self._repr_mimebundle_(), raw=True)

    def _show_progress(self) -> None:
        with self._work.lock:
            if self._work.closed:
                return
            running = self._work.running()
            self._status.layout.visibility = "visible" if running else "hidden"
            self._panels["status"].value = f"{running[-1].label or 'Computing'}…" if running else ""
            self._progress.value = running[-1].fraction if running else 1


def _within(widget: w.Widget) -> Iterator[w.Widget]:
    """Every widget that this one holds, with their layouts and styles."""
    held = [
        *getattr(widget, "children", ()),
        *(getattr(widget, n, None) for n in ("layout", "style")),
    ]
    for part in filter(None, held):
        yield from _within(part)
        yield part
