"""Compute a result, with a progress bar on long work and its warnings under any scheduler."""

import time
from contextlib import ExitStack
from typing import Any, TypeVar

import xarray as xr

from fvax.exceptions import warn_at_caller
from fvax.graph.running import compute_with_notices
from fvax.results.diagnostics import diagnostics

Result = TypeVar("Result", xr.Dataset, xr.DataArray)

_DELAY = 2.0  # seconds
_progress = True


def set_progress(enabled: bool) -> None:
    """Turn the progress bar of `fvax.compute` on or off.

    Examples
    --------
    >>> import fvax
    >>> fvax.set_progress(True)
    """
    global _progress
    _progress = bool(enabled)


def compute(ds: Result, progress: bool | None = None) -> Result:
    """Like `ds.compute()`, with a progress bar on work that takes over two seconds.

    The result's warnings are raised here under any scheduler, a distributed one included.

    Parameters
    ----------
    ds : Dataset or DataArray
        A result, or any selection from one.
    progress : bool, optional
        Overrules `fvax.set_progress` for this call.

    Examples
    --------
    >>> import fvax
    >>> ds = fvax.decompose(*fvax.datasets.digits())
    >>> screen = fvax.compute(ds[["r2", "r2_cv"]])
    >>> screen.r2.dims
    ('direction',)
    """
    if not isinstance(ds, xr.Dataset | xr.DataArray):
        raise TypeError(f"Expected a result or a selection from one, not a {type(ds).__name__}.")
    shown = _progress if progress is None else progress
    with ExitStack() as stack:
        start = time.monotonic()
        bars: list[Any] = []

        def report(done: int, total: int) -> None:
            if shown and not bars and time.monotonic() - start > _DELAY and done < total:
                from tqdm.auto import tqdm

                bar = tqdm(desc="fvax", unit="task", total=total, initial=done)
                bars.append(stack.enter_context(bar))
            for bar in bars:
                bar.total = total
                bar.update(done - bar.n)

        computed, found = compute_with_notices(ds, report)
    if found is None and isinstance(computed, xr.Dataset) and "fvax_schema" in computed.attrs:
        found = diagnostics(computed)
    for warning in found or ():
        warn_at_caller(warning)
    return computed
