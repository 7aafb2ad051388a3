"""A dask frame's partitions, as delayed values that dask's arrays can build on."""

from typing import Any

from dask.delayed import Delayed
from dask.highlevelgraph import HighLevelGraph
from dask.task_spec import Alias


def delayed_partitions(frame: Any) -> list[Delayed]:
    """`to_delayed`, with its aliases mended.

    After `.loc[a:b]`, say, an alias bears its target's key, and dask's array optimiser fails on it.
    """
    parts = frame.to_delayed(optimize_graph=False)
    graph = {
        key: Alias(key, task.target) if isinstance(task, Alias) else task
        for key, task in parts[0].dask.items()
    }
    (layer,) = parts[0].dask.layers
    mended = HighLevelGraph.from_collections(layer, graph)
    return [Delayed(part.key, mended, layer=layer) for part in parts]
