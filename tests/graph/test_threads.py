"""Tasks hold BLAS to one thread, and leave it as they found it."""

import threading

from threadpoolctl import threadpool_info

from fvax.graph.threads import _controllers, _set_threads, one_blas_thread


def threads():
    return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}


def test_overlapping_tasks_share_one_limit_and_the_last_lifts_it():
    entered, leave = threading.Event(), threading.Event()

    def other():
        with one_blas_thread():
            entered.set()
            leave.wait()

    original = {blas: blas.num_threads for blas in _controllers()[0].lib_controllers}
    _set_threads(dict.fromkeys(original, 2))
    worker = threading.Thread(target=other)
    with one_blas_thread():
        worker.start()
        entered.wait()
    during = threads()
    leave.set()
    worker.join()
    after = threads()
    _set_threads(original)
    assert (during, after) == ({1}, {2})
