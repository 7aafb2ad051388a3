"""Hold BLAS to one thread while fvax tasks run.

Dask's threads already fill the cores, and BLAS threads on top of them can be many times slower.
The limit is process-wide, so overlapping tasks share one, and the last to leave lifts it.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_lock = threading.Lock()
_to_restore: dict[LibController, int] = {}
_entries = 0


@cache
def _controllers() -> tuple[ThreadpoolController, ThreadpoolController]:
    """The BLAS libraries' controller, and one of no library."""
    every = ThreadpoolController()
    return every.select(user_api="blas"), every.select(user_api=[])


def _set_threads(counts: dict[LibController, int]) -> None:
    # threadpoolctl heeds only the first thread to set a limit, until that thread leaves a block.
    with _controllers()[1].limit():
        for library, count in counts.items():
            library.set_num_threads(count)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    global _entries
    with _lock:
        if not _entries:
            for library in _controllers()[0].lib_controllers:
                if (count := library.get_num_threads()) > 1:
                    _to_restore[library] = count
            if _to_restore:
                _set_threads(dict.fromkeys(_to_restore, 1))
        _entries += 1
    try:
        yield
    finally:
        with _lock:
            _entries -= 1
            if not _entries and _to_restore:
                _set_threads(_to_restore)
                _to_restore.clear()
