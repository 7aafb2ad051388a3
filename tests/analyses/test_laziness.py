"""Results are lazy, selections run only their own work, and chunks change nothing."""

import dask
import numpy as np
import pytest
from dask.callbacks import Callback

import fvax
from tests import oracles

DATA = oracles.correlated(300, 5, [2, 3, 1, 2])
EVERYTHING = {"cv_shares": True, "n_bootstrap": 23}


def tasks_run(selection):
    seen = []
    with Callback(pretask=lambda key, *_: seen.append(str(key))):
        selection.compute(optimize_graph=False)
    return " ".join(seen)


def test_building_runs_no_task():
    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        ds = fvax.decompose(*DATA, **EVERYTHING)
        fvax.regroup(ds, ["0", "1"])
        repr(ds)
    assert all(v.chunks is not None and v.attrs["long_name"] for v in ds.data_vars.values())
    assert all(ds[name].chunks is None for name in ("member", "feature_group", "group_color"))
    assert ds.r2_fold.chunksizes["fold"] == (1,) * 5


@pytest.mark.parametrize(
    ("variables", "runs", "skips"),
    [
        (["r2", "r2_cv", "rho", "rho_cv", "r2_adj"], "score_fold", ["play_", "replicate"]),
        (
            ["share", "share_adj", "johnson"],
            "play_exact",
            ["score_fold", "inner_splits", "replicate"],
        ),
        (["r2_ci", "rho_ci"], "replicate_r2", ["play_", "replicate_shares", "score_fold"]),
    ],
)
def test_a_selection_runs_only_its_own_work(variables, runs, skips):
    ran = tasks_run(fvax.decompose(*DATA, **EVERYTHING)[variables])
    assert runs in ran
    assert not [name for name in skips if name in ran]


def test_one_fold_is_scored_alone():
    assert tasks_run(fvax.decompose(*DATA).r2_fold.isel(fold=2)).count("score_fold") == 1


@pytest.mark.parametrize(
    "options", [{}, {"directions": "axes"}, {"shapley": "sampled", "tolerance": 0.01}]
)
def test_chunks_and_schedulers_change_nothing(options):
    plain = fvax.decompose(*DATA, **EVERYTHING, **options).compute(scheduler="synchronous")
    chunks = {"bootstrap": 7, "fold": 2, "direction": 2}
    chunked = fvax.decompose(*DATA, **EVERYTHING, **options, chunks=chunks)
    assert chunked.share_boot.chunks[:2] == ((7, 7, 7, 2), (2, 2, 1))
    oracles.assert_same(chunked, plain, atol=1e-11)


def test_the_seed_moves_the_folds_and_replicates_do_not():
    scores = [fvax.decompose(*DATA, **o).r2_cv.values for o in ({}, EVERYTHING, {"seed": 1})]
    np.testing.assert_allclose(scores[0], scores[1], atol=1e-12)
    assert not np.allclose(scores[0], scores[2])


def test_later_edits_to_the_inputs_do_not_reach_the_result():
    y, x, labels = (part.copy() for part in DATA)
    ds = fvax.decompose(y, x, labels)
    y[:], x[:] = 0, 0
    oracles.assert_same(ds, fvax.decompose(*DATA))


def test_progress_shows_on_long_work_only(capsys, monkeypatch):
    ds = fvax.decompose(*DATA)
    monkeypatch.setattr("fvax.results.compute._DELAY", 1000)
    fvax.compute(ds, progress=True)
    monkeypatch.setattr("fvax.results.compute._DELAY", 0)
    monkeypatch.setattr("fvax.results.compute._progress", True)
    fvax.set_progress(False)
    fvax.compute(ds)
    assert capsys.readouterr().err == ""
    fvax.set_progress(True)
    fvax.compute(ds.share)
    assert "100%" in capsys.readouterr().err
