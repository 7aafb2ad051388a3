"""Run a graph on a distributed client."""

from typing import Any

import numpy as np
from dask.core import flatten
from dask.task_spec import DataNode, List, Task, TaskRef
from distributed import Client, wait
from distributed.diagnostics.progressbar import ProgressBar

from fvax.graph.running import Report

_PIECE = 2**22  # bytes
_LARGE = 2**16


def get_on_cluster(client: Client, graph: dict, keys: list, report: Report) -> Any:
    """The values of the nested `keys`."""
    sent = _send_large_arrays(client, graph)
    futures = client.get(graph, keys, sync=False)
    flat = list(flatten(futures))
    try:
        try:
            wait(flat, timeout=0.5)
        except TimeoutError:
            client.sync(_Feed(flat, report).listen)
        return client.gather(futures)
    finally:
        # A traceback would keep these alive, and with them the cluster's work and memory.
        for future in (*flat, *sent):
            future.release()


class _Feed(ProgressBar):
    def __init__(self, futures: list, report: Report) -> None:
        super().__init__(futures, futures[0].client.scheduler.address)
        self._report = report

    def _draw_bar(self, remaining: int, all: int, **_: Any) -> None:
        self._report(all - remaining, all)


def _send_large_arrays(client: Client, graph: dict) -> list:
    """Send in-memory inputs ahead in pieces, and make the graph refer to them.

    Unlike scattered data, submitted pieces can be restored if their worker dies.
    """
    sent = []
    for key, node in graph.items():
        value = node.value if isinstance(node, DataNode) else node
        if isinstance(value, np.ndarray) and value.nbytes > _LARGE:
            split = np.array_split(value, min(-(-value.nbytes // _PIECE), len(value)))
            pieces = [client.submit(np.asarray, piece, pure=False) for piece in split]
            graph[key] = Task(key, np.concatenate, List(*(TaskRef(p.key) for p in pieces)))
            sent += pieces
    return sent
