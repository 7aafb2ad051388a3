"""Tasks hold BLAS to one thread, and leave it as they found it."""

import threading
import time
from contextlib import contextmanager
from typing import ClassVar

import numpy as np
import pytest
from sklearn.linear_model import LinearRegression
from threadpoolctl import ThreadpoolController, threadpool_limits

import fvax
from fvax.graph.threads import _set, blas_threads

LIBRARIES = ThreadpoolController().select(user_api="blas").lib_controllers


def threads():
    return {library.num_threads for library in LIBRARIES}


@pytest.fixture(autouse=True)
def two_threads():
    original = {library: library.num_threads for library in LIBRARIES}
    if not all(_set(library, 2) for library in LIBRARIES):
        pytest.skip("This BLAS cannot have two threads.")
    yield
    for library, count in original.items():
        _set(library, count)


@contextmanager
def task_elsewhere():
    """Yields a function that ends it, and gives the threads that it last had."""
    entered, leave, seen = threading.Event(), threading.Event(), []

    def task():
        with blas_threads(limited=True):
            entered.set()
            leave.wait()
            seen.append(threads())

    def end():
        leave.set()
        worker.join()
        return seen[0]

    (worker := threading.Thread(target=task)).start()
    entered.wait()
    yield end
    end()


def test_overlapping_tasks_each_have_one_thread_and_leave_the_users():
    with task_elsewhere() as end:
        with blas_threads(limited=True):
            assert threads() == {1}
        assert end() == {1}
    assert threads() == {2}


def test_a_task_that_ends_inside_the_users_own_limit_leaves_none_behind():
    with task_elsewhere() as end, threadpool_limits(1):
        end()
    deadline = time.monotonic() + 10
    while threads() != {2} and time.monotonic() < deadline:
        time.sleep(0.02)
    assert threads() == {2}


class Model(LinearRegression):
    seen: ClassVar = set()

    def fit(self, x, y):
        self.seen.update(threads())
        return super().fit(x, y)


def test_a_users_model_keeps_the_users_threads():
    rows = np.random.default_rng(0).normal(size=(100, 4))
    with task_elsewhere():
        fvax.contributions(rows[:, :2], rows[:, 2:], model=Model()).compute(scheduler="sync")
    assert Model.seen == {2}
