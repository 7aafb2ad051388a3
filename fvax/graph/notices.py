"""Warnings that only the computed figures can raise, as tasks in the graph."""

import os
import sys
from collections.abc import Callable, Iterable
from typing import Any
from uuid import uuid4

from dask.task_spec import DataNode

from fvax.exceptions import CallSite
from fvax.graph.tasks import Graph, Lazy

_NAME, _COLLECTED = "fvax-notice", "fvax-collected"
_IMPORT = uuid4().hex


def notice(graph: Graph, check: Callable[..., Warning | None], *args: object) -> Lazy:
    """A task that raises what `check` finds. In another process it may return that instead."""
    # Dask would fuse a task with its only input, and leave `collecting` nothing to replace.
    where = _process(), graph.constant(CallSite.current()), graph.constant(False, _COLLECTED)
    return graph.call(_announce, *where, check, *args, name=_NAME)


def is_notice(key: object) -> bool:
    return _is_named(key, _NAME)


def collecting(keys: Iterable[Any], quiet: bool) -> dict[Any, DataNode]:
    """Nodes to put in place of some, so that notices return what they find or, if `quiet`, None."""
    name, value = (_NAME, None) if quiet else (_COLLECTED, True)
    return {key: DataNode(key, value) for key in keys if _is_named(key, name)}


def _is_named(key: object, name: str) -> bool:
    return isinstance(key, tuple) and str(key[0]).startswith(name)


def _process() -> tuple[str, int]:
    return _IMPORT, os.getpid()


def _announce(
    caller: tuple[str, int],
    site: CallSite,
    collected: bool,
    check: Callable[..., Warning | None],
    *args: Any,
) -> Warning | None:
    found = check(*args)
    if found is None or (collected and caller != _process()):
        return found
    if caller != _process() and "distributed" in sys.modules:
        sys.modules["distributed"].warn(found)  # a worker passes it to its clients
    else:
        site.warn(found)
    return None
