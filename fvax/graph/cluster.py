"""Run a graph on a distributed client."""

from typing import Any
from uuid import uuid4

import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.core import flatten, toposort
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import key_split
from distributed import Client, wait
from distributed.diagnostics.progressbar import ProgressBar

from fvax.graph.running import Report

_PIECE = 2**22  # bytes
_LARGE = 2**16


def get_on_cluster(client: Client, graph: dict, keys: list, report: Report) -> Any:
    """The values of the nested `keys`."""
    graph, renamed, sent = _send_large_arrays(client, graph)
    futures = client.get(graph, _replaced(keys, renamed), sync=False)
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


def _send_large_arrays(client: Client, graph: dict) -> tuple[dict, dict, list]:
    """Send in-memory inputs ahead in pieces. Returns a graph that uses them, its new keys and them.

    Unlike scattered data, submitted pieces can be restored if their worker dies. Every task that
    changes gets a new key, since the scheduler may know the old one with other dependencies.
    """
    nodes = convert_legacy_graph(graph)
    renamed: dict[Any, tuple[str, int]] = {}
    rewritten, sent, suffix = {}, [], uuid4().hex
    for key in toposort(nodes):
        node = nodes[key]
        value = node.value if isinstance(node, DataNode) else None
        new = (f"{key_split(key)}-{suffix}", len(renamed))
        # A subclass, such as a masked array, would not come back whole.
        if type(value) is np.ndarray and value.nbytes > _LARGE and value.ndim:
            split = np.array_split(value, min(-(-value.nbytes // _PIECE), len(value)))
            pieces = [client.submit(np.asarray, piece, pure=False) for piece in split]
            node = Task(new, np.concatenate, List(*(TaskRef(piece.key) for piece in pieces)))
            renamed[key] = new
            sent += pieces
        elif changed := {old: renamed[old] for old in node.dependencies if old in renamed}:
            node = node.substitute(changed, key=new)
            renamed[key] = new
        rewritten[renamed.get(key, key)] = node
    return rewritten, renamed, sent


def _replaced(keys: Any, renamed: dict) -> Any:
    if isinstance(keys, list):
        return [_replaced(key, renamed) for key in keys]
    return renamed.get(keys, keys)
