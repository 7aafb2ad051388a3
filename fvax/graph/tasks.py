"""Collect the tasks of one analysis, and hand them out as dask arrays.

A result has some forty variables on one shared graph. Building that from `dask.delayed` takes
longer than a small fit does, so tasks are written straight into one layer.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import dask.array as da
import numpy as np
from dask.highlevelgraph import HighLevelGraph, Layer, MaterializedLayer
from dask.task_spec import DataNode, GraphNode, List, Task, TaskRef
from dask.tokenize import tokenize
from numpy.typing import DTypeLike

from fvax._version import __version__
from fvax.graph.threads import blas_threads

# A value that the graph will produce: by a task of its own, or by a step inside another.
Lazy: TypeAlias = TaskRef | Task
# That, or a small constant.
Value: TypeAlias = Lazy | np.ndarray | float | str
Key: TypeAlias = tuple[str, *tuple[int, ...]]


@dataclass(frozen=True)
class Quantity:
    """A variable before it is labelled, as blocks[leading chunk][direction chunk].

    A block's axes are any leading one (fold or bootstrap), encoder * direction, and the rest.
    """

    blocks: Sequence[Sequence[Value]]
    leading_chunks: tuple[int, ...] = ()

    @classmethod
    def of(cls, *direction_chunks: Value) -> "Quantity":
        return cls([list(direction_chunks)])

    @property
    def value(self) -> Value:
        """Of one that has a single block."""
        return self.blocks[0][0]

    def mapped(self, function: Callable[..., Any], *args: object) -> "Quantity":
        """Of one without a leading axis: `function(block, *args)` of each block."""
        return Quantity.of(*(step(function, block, *args) for block in self.blocks[0]))


def step(function: Callable[..., Any], *args: object) -> Task:
    """A cheap call that is made inside whichever task uses it. Lists may hold lazy values."""
    return Task(None, function, *(List(arg) if isinstance(arg, list) else arg for arg in args))


def attribute(value: Lazy, name: str) -> Lazy:
    return step(getattr, value, name)


@dataclass(frozen=True)
class _Call:
    """A call with all its steps, as a function of the values of the tasks that it needs."""

    task: Task
    needs: tuple[Key, ...]
    limited: bool

    def __call__(self, *values: Any) -> Any:
        # Dead directions are NaN by design, so their arithmetic is not reported.
        with blas_threads(self.limited), np.errstate(invalid="ignore", divide="ignore"):
            return self.task(dict(zip(self.needs, values, strict=True)))

    def __dask_tokenize__(self) -> str:
        """The task's key already stands for all that it does."""
        return "fvax"


def _task(key: Key, function: Callable[..., Any], *args: object, limited: bool = True) -> Task:
    inner = step(function, *args)
    needs = tuple(sorted(inner.dependencies, key=str))
    return Task(key, _Call(inner, needs, limited), *map(TaskRef, needs))


class Graph:
    """The tasks of one call. `determinants` are all that decides them: equal ones, equal keys."""

    def __init__(self, *determinants: object) -> None:
        self._token = tokenize(__version__, *determinants)
        self._tasks: dict[Key, GraphNode] = {}
        self._shared = MaterializedLayer(self._tasks)
        self._layers: dict[str, Layer] = {}
        self._dependencies: dict[str, set[str]] = {}
        self._inputs: set[str] = set()

    def call(
        self, function: Callable[..., Any], *args: object, name: str = "", limited: bool = True
    ) -> Lazy:
        """A task of its own, `limited` to one BLAS thread. Lists may hold lazy values."""
        key = self._key(name or function.__name__)
        self._tasks[key] = _task(key, function, *args, limited=limited)
        return TaskRef(key)

    def constant(self, value: object, name: str = "constant") -> Lazy:
        """A large value, stored once however many tasks use it."""
        key = self._key(name)
        self._tasks[key] = DataNode(key, value)
        return TaskRef(key)

    def blocks(self, array: da.Array) -> list[Lazy]:
        """The row blocks of an input that is chunked along its first axis only."""
        self._layers.update(array.dask.layers)
        self._dependencies.update(array.dask.dependencies)
        self._inputs.add(array.name)
        rest = (0,) * (array.ndim - 1)
        return [TaskRef((array.name, row, *rest)) for row in range(array.numblocks[0])]

    def reduce(self, function: Callable[..., Any], values: list[Lazy], *args: object) -> Lazy:
        """Combine neighbours pairwise, so that few partial results are alive at once."""
        if len(values) == 1:
            return values[0]
        halves = values[: len(values) // 2], values[len(values) // 2 :]
        return self.call(function, *(self.reduce(function, half, *args) for half in halves), *args)

    def array(
        self,
        name: str,
        blocks: Mapping[tuple[int, ...], tuple[Any, ...]],
        chunks: tuple[tuple[int, ...], ...],
        dtype: DTypeLike,
    ) -> da.Array:
        """A dask array, from a (function, *args) call for each block."""
        name, shared = f"{name}-{self._token}", f"fvax-{self._token}"
        tasks = {(name, *at): _task((name, *at), *call) for at, call in blocks.items()}
        graph = HighLevelGraph(
            {**self._layers, shared: self._shared, name: MaterializedLayer(tasks)},
            {**self._dependencies, shared: self._inputs, name: {shared}},
        )
        return da.Array(graph, name, chunks, meta=np.empty((0,) * len(chunks), dtype))

    def _key(self, name: str) -> Key:
        return f"{name.strip('_')}-{self._token}", len(self._tasks)
