"""Run a graph on a distributed client."""

from collections.abc import Collection
from typing import Any
from uuid import uuid4

import numpy as np
from dask._task_spec import convert_legacy_graph
from dask.core import flatten, toposort
from dask.task_spec import DataNode, List, Task, TaskRef
from dask.utils import key_split
from distributed import Client, wait

from fvax.graph.running import Report

_PIECE = 2**22  # bytes
_LARGE = 2**16
_POLL = 0.5  # seconds


def get_on_cluster(
    client: Client, graph: dict, changed: Collection, keys: list, report: Report
) -> Any:
    """The values of the nested `keys`. The `changed` nodes are not those that had their keys."""
    graph, renamed, sent = _send_large_arrays(client, graph, changed)
    futures = client.get(graph, _replaced(keys, renamed), sync=False)
    flat = list(flatten(futures))
    try:
        _follow(client, flat, report)
        return client.gather(futures)
    finally:
        # A traceback would keep these alive, and with them the cluster's work and memory.
        for future in (*flat, *sent):
            future.release()


def _follow(client: Client, futures: list, report: Report) -> None:
    """Wait for the futures, or for the first to fail."""

    # Defined here so that it is sent whole, to a scheduler that may lack fvax.
    def count(keys: list, dask_scheduler: Any) -> tuple[int, int]:
        seen = pending = {dask_scheduler.tasks[key] for key in keys if key in dask_scheduler.tasks}
        while pending := {own for task in pending for own in task.dependencies} - seen:
            seen |= pending
        return sum(task.state in ("memory", "released", "erred") for task in seen), len(seen)

    total = 0
    while not any(future.status in ("error", "cancelled") for future in futures):
        try:
            wait(futures, timeout=_POLL)
        except TimeoutError:
            done, total = client.run_on_scheduler(count, [future.key for future in futures])
            report(done, max(total, 1))  # none, until the scheduler has the graph
        else:
            break
    if total:
        report(total, total)


def _send_large_arrays(client: Client, graph: dict, changed: Collection) -> tuple[dict, dict, list]:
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
        elif key in changed:
            node, renamed[key] = DataNode(new, value), new
        elif moved := {old: renamed[old] for old in node.dependencies if old in renamed}:
            node = node.substitute(moved, key=new)
            renamed[key] = new
        rewritten[renamed.get(key, key)] = node
    return rewritten, renamed, sent


def _replaced(keys: Any, renamed: dict) -> Any:
    if isinstance(keys, list):
        return [_replaced(key, renamed) for key in keys]
    return renamed.get(keys, keys)
