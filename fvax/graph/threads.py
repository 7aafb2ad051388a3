"""Hold BLAS to one thread while fvax tasks run.

Dask's threads already fill the cores, and BLAS threads on top of them can be many times slower.
The limit is process-wide, so overlapping tasks share one, and the last to leave lifts it.
"""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

_lock = threading.Lock()
_limit = ExitStack()
_entries = 0


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _entries
    with _lock:
        if not _entries:
            _limit.enter_context(_blas().limit(limits=1))
        _entries += 1
    try:
        yield
    finally:
        with _lock:
            _entries -= 1
            if not _entries:
                _limit.close()
