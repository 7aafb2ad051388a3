"""Compute the arrays of one graph a few at a time, without running any task twice."""

from collections.abc import Callable, Iterable, Mapping
from uuid import uuid4

import dask.array as da
import numpy as np
from dask.core import flatten
from dask.highlevelgraph import HighLevelGraph
from dask.optimization import cull
from dask.task_spec import DataNode, Task, TaskRef

from fvax.graph.notices import is_notice

Compute = Callable[[list[da.Array]], list[np.ndarray]]


class Memo:
    """Holds the arrays computed so far, and the steps that the others share with them.

    Arrays alone would not do: the next one would read the rows and play the game again, and raise
    the same warnings.
    """

    def __init__(self, arrays: Mapping[str, da.Array], compute: Compute) -> None:
        self._arrays, self._compute = arrays, compute
        self._tasks = dict(HighLevelGraph.merge(*(array.dask for array in arrays.values())))
        self._known: dict[str, np.ndarray] = {}

    def get(self, names: list[str]) -> dict[str, np.ndarray]:
        """Copies of these arrays' values."""
        if new := [name for name in names if name not in self._known]:
            self._learn(new)
        return {name: np.array(self._known[name]) for name in names}

    def _keys(self, names: Iterable[str]) -> list:
        return list(flatten([self._arrays[name].__dask_keys__() for name in names]))

    def _learn(self, names: list[str]) -> None:
        now, _ = cull(self._tasks, self._keys(names))
        rest = self._keys(name for name in self._arrays if name not in (*self._known, *names))
        _, needs = cull(self._tasks, rest)
        shared = {key for later in needs if later not in now for key in needs[later] if key in now}
        kept = [key for key in shared if not isinstance(now[key], DataNode)]

        box = f"kept-{uuid4().hex}"
        now[box, 0] = Task((box, 0), _box, *map(TaskRef, kept))
        graph = HighLevelGraph({box: now}, {box: set()})
        wanted = [
            da.Array(graph, a.name, a.chunks, a.dtype) for a in map(self._arrays.__getitem__, names)
        ]
        *values, boxed = self._compute([*wanted, da.Array(graph, box, ((len(kept),),), object)])

        self._known |= zip(names, values, strict=True)
        for key, value in zip(kept, boxed, strict=True):
            # A warning that came back from a worker has been raised by now.
            self._tasks[key] = DataNode(key, None if is_notice(key) else value)
        self._tasks, _ = cull(self._tasks, rest)


def _box(*values: object) -> np.ndarray:
    """Any values, as the one block of an array of objects."""
    return np.fromiter(values, object, len(values))
