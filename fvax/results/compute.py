"""Compute a result, whole or in pieces, with progress and with warnings under any scheduler."""

import time
from contextlib import ExitStack
from typing import Any, TypeVar

import numpy as np
import xarray as xr

from fvax.exceptions import warn_at_caller
from fvax.graph.memo import Memo
from fvax.graph.running import compute_with_notices
from fvax.results.diagnostics import diagnostics

Result = TypeVar("Result", xr.Dataset, xr.DataArray)

_DELAY = 2.0  # seconds
_progress = True


def set_progress(enabled: bool) -> None:
    """Turn the progress bar of `fvax.compute` on or off.

    Parameters
    ----------
    enabled : bool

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

    Returns
    -------
    Dataset or DataArray
        The same, in memory.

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


class Piecewise:
    """A lazy result whose variables are computed as they are asked for, and no task twice."""

    def __init__(self, ds: xr.Dataset, progress: bool | None) -> None:
        self._ds, self._progress = ds, progress
        self._lazy = {str(n): v.data for n, v in ds.variables.items() if v.chunks is not None}
        self._memo = Memo(self._lazy, self._compute)

    def get(self, *names: str) -> xr.Dataset:
        """Those of these variables that the result has, in memory and safe to change."""
        part = self._ds[[name for name in names if name in self._ds]].copy()
        wanted = [name for name in self._lazy if name in part.variables]
        for name, values in self._memo.get(wanted).items():
            part.variables[name].data = values
        return part

    def _compute(self, arrays: list[Any]) -> list[np.ndarray]:
        unlabelled = {
            i: ([(i, axis) for axis in range(array.ndim)], array) for i, array in enumerate(arrays)
        }
        return [own.values for own in compute(xr.Dataset(unlabelled), self._progress).values()]
