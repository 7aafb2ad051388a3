"""The explorer widget: it redraws its panels whenever the state changes or work arrives."""

import base64
import threading
from contextlib import suppress
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import Any

import ipywidgets as w
import numpy as np
import xarray as xr
from IPython.display import DisplayHandle, display
from matplotlib.figure import Figure

from fvax.views.pooling import MAX_DIRECTIONS
from fvax_widgets import panels, showing
from fvax_widgets.chart import Chart
from fvax_widgets.computations import Computations
from fvax_widgets.controls import Controls, field, styled, within
from fvax_widgets.data import Data
from fvax_widgets.detail import details
from fvax_widgets.markup import alerts
from fvax_widgets.page import page
from fvax_widgets.result import Result, View
from fvax_widgets.scatter import point, scatter
from fvax_widgets.scene import (
    Scene,
    compose,
    drawn,
    figure_of,
    never_pooled,
    shown,
    to_json,
    wire_key,
)
from fvax_widgets.state import Refusal, State

# A small fit ends within this, and so has its picture even in a notebook that is run headless.
_GRACE = 1.5  # seconds
_PANELS = "header status curve alerts refusal caption key samples detail scatter point"
# A change of these reorders the directions, and so takes the range back to their start.
_ORDERING = ("sort", "reverse", "search", "filters")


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
    directions : {"pca", "axes", "aligned", "unexplained"} or None
        The kind of directions, when the explorer has the data. "given" is a matrix of your own.
    direction : str or None
        The direction shown in detail.
    sort : str or None
        "variance", "explained", "noise", "r2_adj", "r2_p", "names" or a group; for contributions,
        "score" or a group. A group that has the name of a key goes in a list: `["noise"]`.
    reverse : bool
        Turn that order around.
    search : str
        Show only the directions whose label and name hold all these words.
    filters : dict
        By sort key, the least value to show; for "r2_p", the largest.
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

    def __init__(
        self, ds: xr.Dataset | Data, *, ceilings: xr.Dataset | None = None, **state: Any
    ) -> None:
        self._start(ds, state)
        self._lock, self._quiet = threading.RLock(), False
        self._work = Computations(self, ceilings, self._lock, self._arrived, self._show_progress)
        self._works = {self.directions: self._work}
        self._displays: list[DisplayHandle] = []
        self._scene: Scene | None = None
        self._sent: tuple = ()  # what decided the scene that the chart has
        self._token, self._span = None, self.span
        self._panels = own = {n: styled(w.HTML(), f"fvax-{n}-panel") for n in _PANELS.split()}
        self._progress = w.FloatProgress(max=1)
        self._chart = Chart()
        self._controls = Controls(self, own["curve"], self._refused)
        self._status = styled(w.HBox([own["status"], self._progress]), "fvax-status")
        feature = field("Score against", self._controls.feature)
        self._scatter = w.VBox([feature, own["scatter"], own["point"]])
        above = styled(w.HBox([own["caption"], self._status]), "fvax-above")
        side = styled(w.VBox([own["detail"], self._scatter]), "fvax-side")
        body = styled(w.Box([above, self._chart, own["key"], own["samples"], side]), "fvax-body")
        super().__init__([own["header"], self._controls.box, own["refusal"], own["alerts"], body])
        self._chart.on_msg(self._heard)
        self.observe(self._changed, State.class_trait_names())
        showing.replace_in_cell(self._pause)
        self._resume()

    def wait(self, timeout: float | None = None) -> "Explorer":
        """Block until background work ends, and raise any error that it met.

        Raises TimeoutError if it has not ended after `timeout` seconds.
        """
        self._resume()
        if not self._work.wait(timeout):
            raise TimeoutError(f"The explorer is still computing after {timeout} seconds.")
        for error in self._work.errors():
            raise error
        return self

    def selection(self) -> xr.Dataset:
        """The current view as a result: the groups that are on, at one level and encoder.

        It holds every direction, whatever is searched for or in range. Waits for background work.
        """
        return self._settled().ds.copy(deep=True)

    def figure(self) -> Figure:
        """The bars in view as a matplotlib Figure, for a paper. Waits for background work."""
        return figure_of(self._composed(self._settled()), self)

    def to_html(self, path: str | PathLike[str], *, samples: bool = False) -> Path:
        """Write one page that works offline, and return its path. Waits for background work.

        All but the measure, the encoder and the kind of directions can be changed there. The page
        holds no samples, unless `samples=True` adds those of the directions in view.
        """
        text = self._page(samples)
        (path := Path(path).expanduser()).write_text(text, encoding="utf-8")
        return path

    def close(self) -> None:
        """Stop background work, and remove the explorer from the notebook."""
        if self.comm is not None:
            for work in self._works.values():
                work.close()
            for widget in list(within(self)):
                widget.close()
        super().close()

    def __repr__(self) -> str:
        return f"Explorer(groups={self.groups!r}, measure={self.measure!r}, level={self.level!r})"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        """The live widget, and a picture for readers of the saved notebook."""
        bundle = showing.live(self)
        if png := self._picture():
            bundle["image/png"] = base64.b64encode(png).decode()
        return bundle

    def _ipython_display_(self) -> None:
        self._resume()
        self._work.wait(_GRACE)
        display(showing.live(self), raw=True)
        with self._lock:
            png = self._picture()
            handle = display(showing.still(png, self._chart.still), raw=True, display_id=True)
            if handle is not None and png is None:
                self._displays.append(handle)

    def _display_(self) -> Any:
        """marimo calls this. It runs no ipywidgets, so it gets the offline page."""
        return import_module("marimo").iframe(self._page(samples=False), height="760px")

    def _picture(self) -> bytes | None:
        with self._lock:
            view = self._work.view()
            if view is None:
                return None
            return showing.picture(figure_of(self._composed(view), self, or_all=True))

    def _page(self, samples: bool) -> str:
        if samples and not (self._data and self._data.samples):
            raise ValueError("There are no samples to export. Pass samples= to fvax.explore.")
        view = self._settled()
        with self._lock:
            return page(self._work, self._composed(view), samples)

    def _settled(self) -> View:
        self.wait()
        with self._lock:
            view = self._work.view()
        if view is None:
            raise ValueError(
                "The explorer was closed before it had figures. Call fvax.explore again."
            )
        return view

    def _composed(self, view: View) -> Scene:
        return compose(view, self.measure, never_pooled(view, self))

    def _pause(self) -> None:
        self._work.pause()
        self._redraw()

    def _resume(self) -> None:
        with self._lock:
            if self._work.paused:
                self._work.resume()
                self._redraw()

    def _heard(self, _chart: Chart, message: dict[str, Any], _buffers: Any) -> None:
        if "point" in message:
            self._panels["point"].value = point(self._work, message["point"])
            return
        keys, changes = {wire_key(self, key): key for key in self._keys}, message["change"]
        if "sort" in changes:
            changes["sort"] = keys.get(changes["sort"])
        if "filters" in changes:
            changes["filters"] = {keys[k]: v for k, v in changes["filters"].items() if k in keys}
        # The view may be a step behind, and offer a direction that is gone.
        with self._lock, suppress(Refusal), self.hold_trait_notifications():
            for name, value in changes.items():
                setattr(self, name, value)
        self._token = message["token"]
        self._send_state()

    def _refused(self, reason: str) -> None:
        self._panels["refusal"].value = alerts(notice=[reason])

    def _changed(self, change: Any) -> None:
        with self._lock:
            if self._quiet:
                return
            self._quiet = True
            try:
                self._follow(change.name)
            finally:
                self._quiet, self._span = False, self.span
            self._panels["refusal"].value = ""
            self._work.resume()
            unmoved = self._scene and never_pooled(self._scene.view, self) == self._sent[-1]
            if change.name in (*_ORDERING, "span") and unmoved:
                self._send_state()
            else:
                self._redraw()
        self._controls.show()

    def _follow(self, changed: str) -> None:
        """Bring the other traits into line with the one that has changed."""
        before = [getattr(self, name) for name in _ORDERING]
        if changed == "directions":
            self._work.pause()
            if self.directions not in self._works:
                self._result = Result(self._fits[self.directions].result)
                callbacks = self._arrived, self._show_progress
                self._works[self.directions] = Computations(self, None, self._lock, *callbacks)
            self._work = self._works[self.directions]
            self._result = self._work.result
            self.direction, self.span = None, (0, MAX_DIRECTIONS)
        elif changed == "groups":
            self.sort, self.filters = self.sort, self.filters  # less those of a group that is off
        reordered = changed in _ORDERING or before != [getattr(self, name) for name in _ORDERING]
        if reordered and self.span == self._span:  # unless a range was given in the same batch
            start, stop = self.span
            # A range that the last direction has cut short regains its width.
            cut_short = stop == len(self._result.directions)
            self.span = 0, max(stop - start, MAX_DIRECTIONS * cut_short)

    def _arrived(self) -> None:
        """Redraw from a background thread, where an exception would reach no caller."""
        try:
            self._redraw()
        except Exception as error:
            self._work.fault = error
            self._panels["alerts"].value = alerts(error=[panels.failure(error)])
            self._show_progress()

    def _send_state(self) -> None:
        self._chart.state = to_json(shown(self) | {"token": self._token})

    def _send_scene(self, view: View | None) -> None:
        if view is not None:
            self._work.name(view)
        key = (view, view.names is None, self.measure, never_pooled(view, self)) if view else ()
        with self._chart.hold_sync():
            if key != self._sent:
                self._scene, self._sent = self._composed(view) if view else None, key
                self._chart.scene = to_json(self._scene and drawn(self._scene))
            self._send_state()

    def _redraw(self) -> None:
        with self._lock:
            if (work := self._work).closed:
                return
            work.fault = None
            work.follow()
            # The chart goes first, so that the browser paints while the text is written.
            self._send_scene(view := work.view())
            written = panels.around(work, scene := self._scene, self.groups, self.level)
            written |= {"samples": "", "scatter": scatter(work, view)}
            if scene and self.direction is not None:
                at = np.array([work.result.directions.index(self.direction)])
                written["detail"] = details(scene.view, at, scene.measure, work.ceilings())["html"]
                written["samples"] = work.strip(self.direction) or ""
            if written["scatter"] != self._panels["scatter"].value:
                written["point"] = ""
            for name, html in written.items():
                self._panels[name].value = html
            if scene:
                only_hides = not (work.result.replays or (work.fit and work.fit.refits))
                self._controls.mark_pooled({*self.groups} - {*scene.groups}, only_hides)
            self._scatter.layout.display = None if written["scatter"] else "none"
            self._dom_classes = (
                "fvax",
                f"fvax-null-{self._null_word}",
                *["fvax-scree"] * self.scree,
            )
            self._show_progress()
            while view and self._displays:
                still = showing.still(self._picture(), self._chart.still)
                self._displays.pop().update(still, raw=True)

    def _show_progress(self) -> None:
        with self._lock:
            if self._work.closed:
                return
            running = self._work.running()
            self._status.layout.visibility = "visible" if running else "hidden"
            self._panels["status"].value = f"{running[-1].label or 'Computing'}…" if running else ""
            self._progress.value = running[-1].fraction if running else 1
