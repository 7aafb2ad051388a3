"""Run a graph on the user's scheduler, reporting its progress and collecting its notices."""

from collections.abc import Callable
from typing import Any

from dask.base import get_scheduler
from dask.callbacks import Callback
from dask.threaded import get as threaded_get

from fvax.graph.notices import collecting, is_notice

# Called with the tasks done and their total. It may raise, to stop the work.
Report = Callable[[int, int], None]


def compute_with_notices(
    collection: Any, report: Report, quiet: bool = False
) -> tuple[Any, list[Warning] | None]:
    """The computed xarray object, and the warnings that its tasks could not raise themselves.

    These are None if the graph had no notices at all, as when it reads a stored result. With
    `quiet`, no notice runs.
    """
    get: Any = get_scheduler() or threaded_get
    outcomes: list[Warning | None] = []

    def scheduler(expression: Any, keys: list, **options: Any) -> Any:
        graph = dict(expression.__dask_graph__())
        graph |= (changed := collecting(graph, quiet))
        wanted = [keys, sorted(filter(is_notice, graph), key=lambda key: key[1])]
        client: Any = getattr(get, "__self__", None)
        if hasattr(client, "scheduler_info"):
            from fvax.graph.cluster import get_on_cluster

            values, notices = get_on_cluster(client, graph, changed, wanted, report)
        else:

            def finished(_key: Any, _result: Any, _graph: Any, state: Any, _worker: Any) -> None:
                done = len(state["finished"])
                report(done, done + sum(len(state[s]) for s in ("ready", "waiting", "running")))

            callbacks = [*Callback.active, (None, None, None, finished, None)]
            values, notices = get(graph, wanted, callbacks=callbacks, **options)
        outcomes.extend(notices)
        return values

    computed = collection.compute(scheduler=scheduler)
    return computed, [found for found in outcomes if found is not None] if outcomes else None
