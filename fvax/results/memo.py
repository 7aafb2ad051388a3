"""Compute a lazy result piece by piece, without running any task twice."""

from collections.abc import Iterable
from typing import Any
from uuid import uuid4

import dask.array as da
import numpy as np
import xarray as xr
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

from fvax.graph.notices import is_notice
from fvax.results.compute import compute


def _box(*values: Any) -> np.ndarray:
    """Any values, as the one block of an array of objects."""
    return np.fromiter(values, object, len(values))


class Memo:
    """Holds the variables computed so far, and the steps that the others share with them.

    Variables alone would not do: the next one would read the rows and play the game again, and
    raise the same warnings.
    """

    def __init__(self, ds: xr.Dataset, progress: bool | None) -> None:
        self.lazy = ds
        self._progress = progress
        self._tasks = dict(ds.__dask_graph__())
        self._known: dict[str, xr.Variable] = {}

    def get(self, *names: str) -> xr.Dataset:
        """Those of these variables that the result has, in memory and safe to change."""
        held = [name for name in names if name in self.lazy]
        if new := [name for name in held if name not in self._known]:
            self._compute(new)
        variables = {name: self._known[name].copy() for name in held}
        return xr.Dataset(variables, self.lazy.coords, self.lazy.attrs)

    def _keys(self, names: Iterable[Any]) -> list:
        return list(flatten([self.lazy[name].data.__dask_keys__() for name in names]))

    def _compute(self, names: list[str]) -> None:
        now, _ = cull(self._tasks, self._keys(names))
        rest = self._keys(name for name in self.lazy if name not in (*self._known, *names))
        _, needs = cull(self._tasks, rest)
        shared = {key for later in needs if later not in now for key in needs[later] if key in now}
        kept = [key for key in shared if not isinstance(now[key], DataNode)]

        box = f"kept-{uuid4().hex}"
        now[box, 0] = Task((box, 0), _box, *map(TaskRef, kept))
        graph = HighLevelGraph({box: now}, {box: set()})
        wanted = {box: xr.Variable("kept", da.Array(graph, box, ((len(kept),),), object))}
        for name in names:
            variable = self.lazy.variables[name]
            array = da.Array(graph, variable.data.name, variable.chunks, variable.dtype)
            wanted[name] = xr.Variable(variable.dims, array, variable.attrs)
        computed = compute(xr.Dataset(wanted), self._progress)

        self._known |= {name: computed.variables[name] for name in names}
        for key, value in zip(kept, computed[box].values, strict=True):
            # A warning that came back from a worker has been raised by now.
            self._tasks[key] = DataNode(key, None if is_notice(key) else value)
        self._tasks, _ = cull(self._tasks, rest)
