"""Hold BLAS to one thread while fvax tasks run.

Dask's threads already fill the cores, and BLAS threads on top of them can be many times slower.
The limit is process-wide, so overlapping tasks share one, and the last to leave lifts it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit: Any = None
_entries = 0


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def _hand_over() -> None:
    """Let another thread change the limit: threadpoolctl heeds only one until a block ends."""
    with _blas().limit(limits=None):
        pass


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _entries, _limit
    with _lock:
        if _limit is None and any(blas.num_threads > 1 for blas in _blas().lib_controllers):
            _limit = _blas().limit(limits=1)
            _hand_over()
        _entries += 1
    try:
        yield
    finally:
        with _lock:
            _entries -= 1
            if not _entries and _limit is not None:
                _limit.restore_original_limits()
                _hand_over()
                _limit = None
