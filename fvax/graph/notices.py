"""Warnings that only the computed figures can raise, as tasks in the graph."""

import os
from collections.abc import Callable
from typing import Any
from uuid import uuid4

from fvax.exceptions import CallSite
from fvax.graph.tasks import Graph, Lazy

_NAME = "fvax-notice"
_IMPORT = uuid4().hex


def notice(graph: Graph, check: Callable[..., Warning | None], *args: object) -> Lazy:
    """A task that raises what `check` finds if it runs in this process, and else returns it."""
    return graph.call(_announce, _process(), CallSite.current(), check, *args, name=_NAME)


def is_notice(key: object) -> bool:
    return isinstance(key, tuple) and str(key[0]).startswith(_NAME)


def _process() -> tuple[str, int]:
    return _IMPORT, os.getpid()


def _announce(
    caller: tuple[str, int], site: CallSite, check: Callable[..., Warning | None], *args: Any
) -> Warning | None:
    found = check(*args)
    if found is None or caller != _process():
        return found
    site.warn(found)
    return None
