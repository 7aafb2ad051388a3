import re
import threading
import warnings

import dask
import dask.array as da
import numpy as np
import pytest
from distributed import Client
from fvax_widgets.background import Job
from IPython import InteractiveShell
from numpy.testing import assert_allclose
from traitlets.config import Config

import fvax
from tests.widgets.examples import data, drawn, refit, scene, text


def lazy(read, chunks=100):
    latent, features, groups = data()
    codes = da.from_array(latent, (chunks, -1)).map_blocks(read, meta=latent[:0])
    return fvax.decompose(codes, features, groups, cv="shuffled")


@pytest.fixture
def hold(monkeypatch):
    """Keep background pieces with a given label waiting, until the test lets them go."""
    release, reached, compute = threading.Event(), threading.Event(), Job.compute

    def start(held):
        def waiting(job, ds, label):
            if label == held:
                reached.set()
                assert release.wait(60)
            return compute(job, ds, label)

        monkeypatch.setattr(Job, "compute", waiting)
        return reached, release

    yield start
    release.set()


def test_a_lazy_result_fills_in_piece_by_piece_while_the_controls_work(explore, hold):
    reached, release = hold("Computing held-out figures")
    ds = fvax.decompose(*data())
    explorer = explore(ds)
    assert reached.wait(60)
    assert "computing" in text(explorer, "header")
    assert explorer._status.layout.visibility == "visible"
    explorer.groups = ["size"]
    assert_allclose(drawn(explorer, "size"), refit(["size"]).r2, atol=1e-6)
    with pytest.raises(TimeoutError):
        explorer.wait(0.01)
    explorer.groups = ds.group.values
    release.set()
    assert f"{ds.rho_cv.values:.1%}" in text(explorer.wait(), "header")
    assert explorer._status.layout.visibility == "hidden"


def test_with_data_a_refit_brings_what_coalitions_cannot(explore):
    options = {"cv_shares": True, "n_bootstrap": 20}
    latent, features, groups = data()
    explorer = explore(latent, features, groups, levels=(1, 3), **options).wait()
    latent[:], features["area"] = 0, 0.0
    explorer.groups = ["size"]
    explorer.level, explorer.groups, explorer.measure = 3, ["size", "shape"], "held-out"
    found, expected = explorer.selection(), refit(["size", "shape"], 3, **options)
    for name in ("share", "share_cv", "share_ci", "johnson", "correlation", "rho_cv"):
        assert_allclose(found[name], expected[name], atol=1e-8, err_msg=name)
    assert_allclose(drawn(explorer, "size"), expected.share_cv.sel(group="size"), atol=1e-6)
    assert found.group_color.values.tolist() == [0, 2]


def test_a_refit_that_arrives_late_is_dropped(explore, hold):
    reached, release = hold("Refitting")
    explorer = explore(*data(), levels=[1]).wait()
    explorer.groups = ["size"]
    assert reached.wait(60)
    late = explorer._work.jobs["refit"]
    explorer.groups = ["size", "colour", "shape"]
    before = scene(explorer)
    release.set()
    late.thread.join(60)
    assert scene(explorer) == before


def test_a_sampled_game_shows_nothing_stale_until_its_refit(explore, hold):
    _, release = hold("Refitting")
    latent, features, _ = data()
    explorer = explore(latent, features, shapley="sampled", levels=[1]).wait()
    explorer.groups = ["area", "hue"]
    assert scene(explorer) is None
    release.set()
    expected = fvax.decompose(latent, features[["area", "hue"]])
    assert_allclose(drawn(explorer.wait(), "area"), expected.share.sel(group="area"), atol=4e-3)


def test_the_scatter_shows_the_score_against_the_chosen_feature(explore):
    explorer = explore(*data(), levels=[1], direction="PC1", feature="hue").wait()
    dots = re.findall(r'cx="(.*?)" cy="(.*?)"', explorer._panels["scatter"].value)
    x, down = np.array(dots, float).T
    expected = explorer.selection().correlation.sel(direction="PC1", feature="hue")
    assert_allclose(np.corrcoef(x, -down)[0, 1], expected, atol=1e-3)
    assert "Ceiling" in text(explorer, "detail")
    explorer.feature = "kind"
    assert "cube" in text(explorer, "scatter")


def test_levels_too_wide_for_the_sample_are_left_out(explore):
    assert explore(*data(n=100))._result.levels == [1, 2, 4]


def test_warnings_show_in_the_widget_and_nowhere_else(explore):
    latent, features, groups = data(n=24)
    features["depth"] = 2 * features["area"]
    with warnings.catch_warnings(record=True) as spilled:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)  # those of ipywidgets 7
        explorer = explore(latent, features, groups, levels=[1]).wait()
        assert "rank deficient" in text(explorer, "alerts")
        explorer.groups = ["colour"]
        assert "rank deficient" not in text(explorer.wait(), "alerts")
    assert [str(warning.message) for warning in spilled] == []


def test_an_error_shows_in_the_widget_and_reaches_a_caller_who_waits(explore):
    def read(block):
        raise OSError("<the disk> is gone")

    explorer = explore(lazy(read))
    with pytest.raises(OSError, match="is gone"):
        explorer.selection()
    assert "OSError: <the disk> is gone" in text(explorer, "alerts")


def test_a_piece_that_fails_is_not_said_to_need_a_refit(explore, monkeypatch):
    def failing(job, ds, label, compute=Job.compute):
        if "held-out" in label:
            raise OSError("the disk is gone")
        return compute(job, ds, label)

    monkeypatch.setattr(Job, "compute", failing)
    explorer = explore(fvax.decompose(*data(), cv_shares=True), measure="held-out")
    with pytest.raises(OSError, match="is gone"):
        explorer.wait()
    words = text(explorer, "alerts") + text(explorer, "header")
    assert "could not be computed" in words and "refit" not in words


def test_a_cell_that_is_run_again_pauses_its_earlier_explorers(explore, hold):
    _, release = hold("Computing shares")
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.user_ns.update(explore=explore, ds=fvax.decompose(*data()), kept=[])
    try:
        for cell in ["kept += explore(ds), explore(ds)"] * 2 + ["kept.append(explore(ds))"]:
            shell.run_cell(cell, store_history=True).raise_error()
        kept = shell.user_ns["kept"]
    finally:
        InteractiveShell.clear_instance()
    assert [bool(own._work.running()) for own in kept] == [False, False, True, True, True]
    release.set()
    assert_allclose(drawn(kept[0].wait(), "noise"), fvax.decompose(*data()).noise, atol=1e-6)


def test_lazy_features_are_read_at_most_once_before_the_call_returns(explore, hold):
    hold("Computing shares")
    latent, features, _ = data()
    reads = []

    def read(block):
        reads.append(len(block))
        return block

    values = features.iloc[:, :4].to_numpy().round()
    explore(latent, da.from_array(values, (100, -1)).map_blocks(read, meta=values[:0]), bins=3)
    assert sum(reads) <= 400


def test_closing_stops_the_work(explore):
    started, release, blocks = threading.Event(), threading.Event(), []

    def read(block):
        blocks.append(block)
        started.set()
        assert release.wait(60)
        return block

    with dask.config.set(num_workers=1):
        explorer = explore(lazy(read, chunks=20))
        assert started.wait(60)
        explorer.close()
        release.set()
        explorer.wait(60)
    assert len(blocks) == 1
    assert explorer._chart.comm is None


def test_the_users_worker_processes_do_the_work(explore):
    def read(block):
        from distributed import get_worker

        get_worker()  # raises anywhere else
        return block

    latent, features, groups = data()
    codes = da.from_array(latent, (100, -1)).map_blocks(read, meta=latent[:0])
    options = {"levels": [1], "samples": list(map(str, range(400))), "direction": "PC0"}
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(
        n_workers=2, threads_per_worker=1, scheduler_kwargs={"dashboard": False}, **loopback
    ):
        explorer = explore(codes, features, groups, **options).wait(180)
        assert_allclose(drawn(explorer, "noise"), fvax.decompose(*data()).noise, atol=1e-6)
        explorer.groups = ["size"]
        assert_allclose(explorer.selection().r2_cv, refit(["size"]).r2_cv, atol=1e-9)
    assert "low to high" in text(explorer, "samples")
