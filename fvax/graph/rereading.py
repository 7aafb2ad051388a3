"""Read blocks of a lazy input in tasks of their own, apart from the pass over the rows.

That pass waits for the plan, so any block that it shared with the tasks that choose the plan
would stay in memory until then. `dask.graph_manipulation.clone` cannot serve: it leaves the
references of `Task` objects as they were, and its copies cannot be skipped.
"""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import dask.array as da
from dask._task_spec import convert_legacy_graph
from dask.blockwise import optimize_blockwise
from dask.task_spec import DataNode, GraphNode, TaskRef

from fvax.graph.slabs import slab_sizes
from fvax.graph.tasks import Graph, Lazy


@dataclass(frozen=True)
class _Copy:
    """One of the input's tasks, as a function of the values of those that it needs."""

    node: GraphNode
    needs: tuple[Any, ...]

    def __call__(self, wanted: bool, *values: Any) -> Any:
        return self.node(dict(zip(self.needs, values, strict=True))) if wanted else None


def once_known(graph: Graph, value: Lazy) -> Lazy:
    """A `wanted` that waits for `value`. Rows that were read sooner would wait in memory."""
    return graph.call(_ready, value)


def _ready(_value: object) -> bool:
    return True


def read_again(
    graph: Graph, array: da.Array, blocks: Sequence[int], wanted: Lazy | bool = True
) -> list[Lazy]:
    """These row blocks of an array that is chunked by rows only; maybe None, unless `wanted`.

    An array that fits in one slab is cheaper to hold than to read twice, and is shared.
    """
    shared = graph.blocks(array)
    if len(slab_sizes([array], array.shape[1], 1)) == 1:
        return [shared[block] for block in blocks]
    keys: list[Any] = [(array.name, block, 0) for block in blocks]
    nodes = convert_legacy_graph(dict(optimize_blockwise(array.dask, keys).cull(set(keys))))
    copies: dict[Hashable, Lazy] = {}
    # Depth first and in a fixed order, since equal calls must number their tasks alike.
    pending = keys[::-1]
    while pending:
        key = pending.pop()
        if key in copies:
            continue
        node = nodes.get(key)
        if node is None or isinstance(node, DataNode):  # on a cluster, or in memory, already
            copies[key] = TaskRef(key)
            continue
        needs = tuple(sorted(node.dependencies, key=str))
        if missing := [need for need in needs if need not in copies]:
            pending += [key, *missing]
        else:
            values = (copies[need] for need in needs)
            copies[key] = graph.call(_Copy(node, needs), wanted, *values, name="read_again")
    return [copies[key] for key in keys]
