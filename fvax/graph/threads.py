"""Hold BLAS to one thread while fvax tasks run.

Dask's threads already fill the cores, and BLAS threads on top of them can be many times slower.
MKL and builds on OpenMP have a limit for each calling thread. Other builds have one for the
process, so overlapping tasks share it, and the last to leave lifts it.
"""

import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from threadpoolctl import LibController, ThreadpoolController

_RETRY = 0.1  # seconds

_lock = threading.Lock()
_to_restore: dict[LibController, int] = {}
_running: Counter[bool] = Counter()  # tasks, by whether they want the limit


@cache
def _libraries(by_thread: bool) -> list[LibController]:
    return [
        own
        for own in ThreadpoolController().select(user_api="blas").lib_controllers
        if by_thread == (own.internal_api == "mkl" or own.info().get("threading_layer") == "openmp")
    ]


@cache
def _no_library() -> ThreadpoolController:
    return ThreadpoolController().select(user_api=[])


def _set(library: LibController, count: int) -> bool:
    """Whether it took. threadpoolctl ignores it while another thread is in a block of its own."""
    with _no_library().limit():  # leaving a block lets other threads set limits again
        library.set_num_threads(count)
    return library.num_threads == count


def _settle(change: int = 0, limited: bool = True) -> None:
    """Count a task in or out, and bring the limits of the process into line."""
    with _lock:
        _running[limited] += change
        if _running[True] and not _running[False]:
            for library in _libraries(by_thread=False):
                if (count := library.num_threads) > 1 and _set(library, 1):
                    _to_restore.setdefault(library, count)
            return
        for library, count in list(_to_restore.items()):
            if _set(library, count):
                del _to_restore[library]
        if _to_restore:  # that other block would end by restoring the one thread that it found
            retry = threading.Timer(_RETRY, _settle)
            retry.daemon = True
            retry.start()


@contextmanager
def blas_threads(limited: bool) -> Iterator[None]:
    """One thread if `limited`. If not, those that the user set, whatever else is running."""
    own = {library: library.num_threads for library in _libraries(by_thread=True) if limited}
    for library in own:
        library.set_num_threads(1)
    _settle(1, limited)
    try:
        yield
    finally:
        _settle(-1, limited)
        for library, count in own.items():
            library.set_num_threads(count)
