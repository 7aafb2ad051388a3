"""Work that runs beside the notebook: quietly, with progress, and only while it is wanted."""

import threading
from collections.abc import Callable
from typing import Any

import xarray as xr

from fvax.graph.running import compute_with_notices


class Stopped(Exception):
    """Raised inside a job that is no longer wanted."""


class Job:
    """Calls `work(job)` on a thread; `on_progress` as it goes, and `on_end` unless stopped."""

    def __init__(
        self,
        work: Callable[["Job"], None],
        on_progress: Callable[[], None],
        on_end: Callable[[], None],
        purpose: object = None,
    ) -> None:
        self.label, self.fraction, self.purpose = "", 0.0, purpose
        self.running = True
        self.error: Exception | None = None
        self._work, self._on_progress, self._on_end = work, on_progress, on_end
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, name="fvax explorer", daemon=True)

    @classmethod
    def here(cls) -> "Job":
        """One whose steps the caller runs itself, with no report of progress."""
        return cls(lambda _: None, lambda: None, lambda: None)

    def stop(self) -> None:
        """Start no further task. Those that are under way run to their end."""
        self.running = False
        self._stop.set()

    def check(self, pause: float = 0) -> None:
        """Raise `Stopped` if the job is stopped now, or within `pause` seconds."""
        if self._stop.wait(pause):
            raise Stopped

    def compute(self, ds: xr.Dataset, label: str) -> xr.Dataset:
        """Compute on the user's scheduler."""
        return self.do(label, compute_with_notices, ds, self._report, True)[0]

    def do(self, label: str, function: Callable[..., Any], *args: object) -> Any:
        """One step of the job, under this label."""
        self.check()
        self.label, self.fraction = label, 0.0
        self._on_progress()
        outcome = function(*args)
        self.check()
        return outcome

    def _report(self, done: int, total: int) -> None:
        self.check()
        if (fraction := done / max(total, 1)) > self.fraction + 0.04:
            self.fraction = fraction
            self._on_progress()

    def _run(self) -> None:
        try:
            self._work(self)
        except Stopped:
            return
        except Exception as error:
            self.error = error
        if not self._stop.is_set():
            self.running = False
            self._on_end()
