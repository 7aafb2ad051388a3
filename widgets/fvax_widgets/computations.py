"""The work behind the explorer, and the view that is current."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import Any

import xarray as xr
from dask.base import is_dask_collection

from fvax.results.diagnostics import diagnostics
from fvax.results.opening import one_fit, open_result
from fvax.views.reading import coordinate, encoder_dims
from fvax_widgets.background import Job
from fvax_widgets.data import ScatterRows
from fvax_widgets.result import Result, View
from fvax_widgets.samples import strip
from fvax_widgets.state import State

# A run of quick toggles starts one refit, and the first paint has the processor to itself.
_REFIT_AFTER = 0.3  # seconds
_NAMED_AT_ONCE = 1024


class Computations:
    """Computes what the state needs of one result.

    `changed` and `progressed` are called from any thread. Nothing runs until `resume`.
    """

    def __init__(
        self,
        state: State,
        ceilings: xr.Dataset | None,
        lock: "threading.RLock",
        changed: Callable[[], None],
        progressed: Callable[[], None],
    ) -> None:
        self.state, self.result, self.fit = state, state._result, state._fits.get(state.directions)
        self.lock, self.jobs = lock, dict[str, Job]()
        self.paused, self.closed = True, False
        self.fault: Exception | None = None  # met while drawing what a job brought
        self.rows: ScatterRows | None = None
        self._ceilings = None if ceilings is None else _matching(ceilings, self.result)
        self._loaded = self.result.complete and not is_dask_collection(self._ceilings)
        self._changed, self._progressed = changed, progressed
        self._wanted: tuple | None = None
        self._refit: xr.Dataset | None = None
        self._diagnosed: tuple[xr.Dataset | None, list] = None, []
        self._strips: dict[tuple, str] = {}  # by direction and encoder
        self._last: tuple[Any, tuple, View] | None = None

    def resume(self) -> None:
        """Begin to compute what is lazy, or go on with it."""
        with self.lock:
            if self.paused and not self.closed:
                self.paused = False
                if not self._loaded:
                    self._run("load", self._load)

    def pause(self) -> None:
        """Stop the work that is under way. What has arrived is kept."""
        with self.lock:
            self.paused = True
            for name, job in list(self.jobs.items()):
                if job.running:
                    self.jobs[f"stopped {name}"] = self.jobs.pop(name)
                    job.stop()

    def follow(self) -> None:
        """Start the work that the state now needs, and stop what it no longer does."""
        state = self.state
        if self.fit is None or (cut := self.result.cut(state.level, state.encoder)) is None:
            return
        refits = self.fit.refits and state.groups != self.result.groups
        if (wanted := (state.groups, state.level) if refits else None) != self._wanted:
            self._wanted, self._refit = wanted, None
            self._drop("refit")
        if wanted and self._refit is None:
            self._need("refit", wanted, lambda job: self._fit_again(job, *wanted))
        if (direction := state.direction) is not None:
            self._need("rows", None, self._sample)
            if self.fit.data.samples and self.strip(direction) is None:
                own = cut, [direction], state.encoder
                self._need("samples", own[1:], lambda job: self.rank_samples(job, *own))

    def view(self) -> View | None:
        """The current view, or None while nothing true can be shown."""
        state = self.state
        if (cut := self.result.cut(state.level, state.encoder)) is None:
            return None
        if self._wanted and self._refit is None and not self.result.replays:
            return None
        basis = cut if self._refit is None else self._refit
        wanted = state.groups, self.result.places(state.encoder)
        if self._last is None or self._last[0] is not basis or self._last[1] != wanted:
            if self._refit is None:
                view = self.result.view(cut, state.groups)
            else:
                view = View(self._refit.isel(wanted[1]), "refit")
            self._last = basis, wanted, view
        return self._last[2]

    def name(self, view: View) -> None:
        """Name the view's directions: at once, or in the background if they are very many."""
        if view.names is None and view.ds.sizes["direction"] <= _NAMED_AT_ONCE:
            view.name()
        elif view.names is None:
            self._need("names", view, lambda job: job.do("Naming the directions", view.name))

    def strip(self, direction: str) -> str | None:
        """The HTML of a direction's samples, once they are put in order."""
        return self._strips.get((direction, *self.state.encoder.values()))

    def rank_samples(
        self, job: Job, ds: xr.Dataset, directions: list[str], encoder: Mapping[str, Any]
    ) -> None:
        assert self.fit and self.fit.data.samples
        lazy = self.fit.scores(ds.sel(direction=directions), self.result.places(encoder))
        scores = job.compute(lazy, "Ordering the samples")["score"].values
        for direction, own in zip(directions, scores.T, strict=True):
            self._strips[direction, *encoder.values()] = strip(self.fit.data.samples, own)

    def warnings(self, view: View | None, level: int | None) -> list[str]:
        """The warnings of the view, or those of the fit that it comes from."""
        found = list(self.fit.warnings) if self.fit else []
        if view is None:
            return found
        own = view.source in ("fit", "refit")
        ds = view.ds if own else self.result.cut(level, self.state.encoder)
        assert ds is not None
        prefix = "" if own else "With all groups: "
        if self._diagnosed[0] is not ds:
            self._diagnosed = ds, diagnostics(ds)
        return found + [prefix + str(warning) for warning in self._diagnosed[1]]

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
        """Stop all work for good."""
        self.closed = True
        self.pause()

    def _run(self, name: str, work: Callable[[Job], None], purpose: object = None) -> None:
        self.jobs[name] = job = Job(work, self._progressed, self._changed, purpose)
        job.thread.start()

    def _need(self, name: str, purpose: object, work: Callable[[Job], None]) -> None:
        """Run this job, unless one has been run for the same purpose."""
        if not self.paused and (name not in self.jobs or self.jobs[name].purpose != purpose):
            self._drop(name)
            self._run(name, work, purpose)

    def _drop(self, name: str) -> None:
        if stale := self.jobs.pop(name, None):
            stale.stop()

    def _load(self, job: Job) -> None:
        for label, piece in self.result.pieces(self.state.level):
            computed = job.compute(piece, label)
            with self.lock:
                job.check()
                self.result.add(computed)
            self._changed()
        if self.fit and self.result.loaded is not None:
            self._ceilings = job.do("Computing ceilings", self.fit.ceilings, self.result.loaded)
        if self._ceilings is not None:
            self._ceilings = job.compute(self._ceilings, "Computing ceilings")
        self._loaded = True

    def _fit_again(self, job: Job, groups: tuple[str, ...], level: int) -> None:
        assert self.fit is not None
        job.label = "Refitting"
        job.check(_REFIT_AFTER)
        computed = job.compute(self.fit.refit(groups, level), "Refitting")
        with self.lock:
            job.check()
            self._refit = computed

    def _sample(self, job: Job) -> None:
        assert self.fit is not None
        self.rows = self.fit.rows(job.compute(self.fit.sample(), "Sampling rows"))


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
