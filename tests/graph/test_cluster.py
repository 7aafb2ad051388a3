"""The same code runs on worker processes, and survives losing one."""

import os
import signal
import time
import warnings

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import fvax
from fvax.graph.running import compute_with_notices
from tests import oracles

Y, X, LABELS = oracles.correlated(40_000, 4, [20, 20, 5])
EVERYTHING = {"cv_shares": True, "n_bootstrap": 40}


@pytest.fixture(scope="module")
def cluster():
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    with LocalCluster(n_workers=2, threads_per_worker=1, **options) as made:
        yield made


@pytest.fixture
def client(cluster):
    with Client(cluster) as made:
        yield made


def threaded(ds):
    return ds.compute(scheduler="threads")


def test_large_inputs_in_memory_equal_threads_without_a_large_graph(client):
    assert X.nbytes > 10e6
    ds = fvax.decompose(Y, X, LABELS, **EVERYTHING)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        oracles.assert_same(fvax.compute(ds), threaded(ds), atol=1e-12)


def test_a_plain_compute_of_lazy_inputs_equals_threads(client):
    x = da.random.default_rng(0).normal(size=(200_000, 20), chunks=(20_000, -1))
    ds = fvax.decompose(x[:, :3] + x[:, 3:6] * x[:, 6:9], x, shapley="sampled", tolerance=0.01)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        oracles.assert_same(ds.compute(), threaded(ds), atol=1e-12)


def test_warnings_and_errors_reach_the_caller(client):
    ds = fvax.decompose(Y[:500], X[:500, [0, 0, 1]])
    with pytest.warns(fvax.RankDeficientWarning) as caught:
        fvax.compute(ds.share)
    assert len(caught) == 1
    with pytest.raises(ValueError, match="missing='drop'"):
        fvax.compute(fvax.decompose(Y, da.where(da.from_array(X[:, :2]) > 3, np.nan, 1)))


def test_progress_is_reported_and_a_killed_worker_changes_nothing(client, monkeypatch):
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 2**12)
    slow = da.from_array(X[:, :6], (1000, -1)).map_blocks(
        lambda b: time.sleep(0.1) or b, meta=X[:0, :0]
    )
    ds = fvax.decompose(Y, slow, LABELS[17:23], **EVERYTHING)
    victim, reports = min(client.run(os.getpid).values()), []

    def report(done, total):
        if not reports:
            os.kill(victim, signal.SIGKILL)
        reports.append(done / total)

    survived, _ = compute_with_notices(ds, report)
    assert reports[0] < 0.9 and reports[-1] == 1
    oracles.assert_same(
        survived, fvax.decompose(Y, X[:, :6], LABELS[17:23], **EVERYTHING).pipe(threaded)
    )


def test_a_mask_survives_the_way_to_the_workers(client):
    x = X[:, :3].copy()
    x[::50, 0] = -9999
    masked = da.from_array(np.ma.masked_equal(x, -9999), chunks=(10_000, -1))
    with pytest.raises(ValueError, match="missing"):
        fvax.compute(fvax.decompose(Y, masked))


def test_the_users_own_keys_keep_their_tasks(client):
    x = da.from_array(X[:, :3], chunks=(10_000, -1))
    ds = fvax.decompose(Y, x)
    held = client.persist([x, ds.share.data])
    assert_allclose(fvax.compute(ds).share, held[1].compute(), atol=1e-12)


def test_a_plain_compute_passes_on_its_warnings(client):
    ds = fvax.decompose(Y[:400], X[:400, [0, 0, 1]])
    with pytest.warns(fvax.RankDeficientWarning) as caught:
        ds.share.compute()
        deadline = time.monotonic() + 30
        while not caught and time.monotonic() < deadline:
            time.sleep(0.05)


def test_processes_raise_their_warnings_or_hand_them_back(capfd):
    share = fvax.decompose(Y[:400], X[:400, [0, 0, 1]]).share
    with dask.config.set(scheduler="processes", num_workers=1):
        with pytest.warns(fvax.RankDeficientWarning):
            fvax.compute(share)
        assert "RankDeficientWarning" not in capfd.readouterr().err
        share.compute()
    assert "RankDeficientWarning" in capfd.readouterr().err


def test_a_variable_whose_check_needs_no_task_computes_alone():
    ceiling = fvax.ceilings(Y[:400], X[:400, :1] > 0, directions="axes").ceiling_adj
    assert_allclose(fvax.compute(ceiling), ceiling.compute())
