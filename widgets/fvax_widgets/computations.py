"""The work behind the explorer, and the view that is current."""

import threading
import time
from collections.abc import Callable
from typing import Any

import xarray as xr
from dask.base import is_dask_collection

from fvax.results.diagnostics import diagnostics
from fvax.results.opening import one_fit, open_result
from fvax.views.reading import coordinate, encoder_dims
from fvax_widgets.background import Job
from fvax_widgets.data import Data, ScatterRows
from fvax_widgets.result import Result, View
from fvax_widgets.state import State

# A run of quick toggles starts one refit, and the first paint has the processor to itself.
_REFIT_AFTER = 0.3  # seconds


class Computations:
    """Computes what the state needs. `changed` and `progressed` are called from any thread."""

    def __init__(
        self,
        state: State,
        ceilings: xr.Dataset | None,
        data: Data | None,
        changed: Callable[[], None],
        progressed: Callable[[], None],
    ) -> None:
        self.state, self.result, self.data = state, state._result, data
        self.lock = threading.RLock()
        self.jobs: dict[str, Job] = {}
        self.closed = False
        self.fault: Exception | None = None  # met while drawing what a job brought
        self.rows: ScatterRows | None = None
        self._ceilings = None if ceilings is None else _matching(ceilings, self.result)
        self._changed, self._progressed = changed, progressed
        self._wanted: tuple | None = None
        self._refit: xr.Dataset | None = None
        self._last: tuple[Any, tuple[str, ...], View] | None = None

    def start(self) -> None:
        """Begin to compute what is lazy."""
        if self.result.loaded is None or is_dask_collection(self._ceilings):
            self._run("load", self._load)

    def follow(self) -> None:
        """Start the work that the state now needs, and stop what it no longer does."""
        state = self.state
        if self.data is None or self.result.cut(state.level, None) is None:
            return
        refits = self.data.refits and state.groups != self.result.groups
        wanted = (state.groups, state.level) if refits else None
        if wanted != self._wanted:
            self._wanted, self._refit = wanted, None
            if stale := self.jobs.pop("refit", None):
                stale.stop()
            if wanted:
                self._run("refit", lambda job: self._fit_again(job, *wanted))
        if state.direction is not None and "rows" not in self.jobs:
            self._run("rows", self._sample)

    def view(self) -> View | None:
        """The current view, or None while nothing true can be shown."""
        state = self.state
        if (cut := self.result.cut(state.level, state.encoder)) is None:
            return None
        if self._refit is not None:
            return View(self._refit.isel(self.result.places(state.encoder)), "refit")
        if self._wanted and not self.result.replays:
            return None
        if self._last is None or self._last[0] is not cut or self._last[1] != state.groups:
            self._last = cut, state.groups, self.result.view(cut, state.groups)
        return self._last[2]

    def warnings(self, view: View | None, level: int | None) -> list[str]:
        """The warnings of the view, or those of the fit that it comes from."""
        found = list(self.data.warnings) if self.data else []
        if view is None:
            return found
        own = view.source in ("fit", "refit")
        ds = view.ds if own else self.result.cut(level, self.state.encoder)
        assert ds is not None
        prefix = "" if own else "With all groups: "
        return found + [prefix + str(warning) for warning in diagnostics(ds)]

    def ceilings(self) -> xr.Dataset | None:
        """The ceilings of the encoder in view, once they are computed."""
        if self._ceilings is None or is_dask_collection(self._ceilings):
            return None
        return one_fit(self._ceilings, self.result.places(self.state.encoder))

    def running(self) -> list[Job]:
        """The jobs under way."""
        return [job for job in list(self.jobs.values()) if job.running]

    def errors(self) -> list[Exception]:
        """What stopped any job, or the drawing of its outcome."""
        found = [*(job.error for job in list(self.jobs.values())), self.fault]
        return [error for error in found if error is not None]

    def wait(self, timeout: float | None) -> bool:
        """Whether all work ended within `timeout` seconds."""
        start, this = time.monotonic(), threading.current_thread()
        # An observer that a job calls must not wait for that job.
        while alive := [
            job.thread
            for job in list(self.jobs.values())
            if job.thread.is_alive() and job.thread is not this
        ]:
            left = None if timeout is None else timeout - (time.monotonic() - start)
            if left is not None and left <= 0:
                return False
            alive[0].join(left)
        return True

    def close(self) -> None:
        """Stop all work."""
        with self.lock:
            self.closed = True
            for job in self.jobs.values():
                job.stop()

    def _run(self, name: str, work: Callable[[Job], None]) -> None:
        job = Job(work, self._progressed, self._changed)
        self.jobs[name] = job
        job.thread.start()

    def _load(self, job: Job) -> None:
        if self.result.loaded is None:
            for label, piece in self.result.pieces(self.state.level):
                computed = job.compute(piece, label)
                with self.lock:
                    self.result.add(computed)
                self._changed()
        if self._ceilings is not None:
            self._ceilings = job.compute(self._ceilings, "Computing ceilings")

    def _fit_again(self, job: Job, groups: tuple[str, ...], level: int) -> None:
        assert self.data is not None
        job.label = "Refitting"
        job.check(_REFIT_AFTER)
        computed = job.compute(self.data.refit(groups, level), "Refitting")
        with self.lock:
            job.check()
            self._refit = computed

    def _sample(self, job: Job) -> None:
        assert self.data is not None
        self.rows = self.data.rows(job.compute(self.data.sample(), "Sampling rows"))


def _matching(ceilings: xr.Dataset, result: Result) -> xr.Dataset:
    """Ceilings, if they are of the result's directions and encoders."""
    ceilings = open_result(ceilings, "ceilings")
    if "variance_fraction" not in ceilings.variables:
        raise ValueError("The ceilings lack variance_fraction. Pass them with all their variables.")
    dims = encoder_dims(ceilings)
    if (
        not result.is_budget
        or not set(result.directions) <= set(coordinate(ceilings, "direction"))
        or {dim: coordinate(ceilings, dim) for dim in dims} != result.encoders
    ):
        raise ValueError(
            "These ceilings are of other directions or encoders than the result. Call "
            "fvax.ceilings with the latent and the `directions` that fvax.decompose had."
        )
    return ceilings
