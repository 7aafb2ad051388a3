"""A game played once in feature space gives every target the shares of its own game."""

import numpy as np
import pytest
import xarray as xr
from dask.callbacks import Callback
from numpy.testing import assert_allclose

import fvax
from fvax.kernels.shapley.nodes import GramNodes
from fvax.results.opening import settings
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.SampleSizeWarning")
QUIET = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


def bank(kind):
    y, x, labels = oracles.correlated(12 if kind == "saturated" else 200, 7, [2, 1, 3, 1, 4, 2, 3])
    if kind == "dependent":
        x[:, 0], x[:, 6] = x[:, 3] + x[:, 8], 1
    if kind == "nearly dependent":
        x[:, 2] = x[:, 7] + 1e-7 * x[:, 2]
    return y, x, labels


@pytest.fixture(params=[False, True], ids=["by directions", "by operators"])
def route(request, monkeypatch):
    monkeypatch.setattr("fvax.graph.games.Play.by_operators", request.param)
    monkeypatch.setattr("fvax.graph.games._WORTH_SHARING", 0)


@QUIET
@pytest.mark.parametrize("kind", ["plain", "dependent", "nearly dependent", "saturated"])
@pytest.mark.parametrize("split", [False, True], ids=["whole", "in pieces"])
@pytest.mark.parametrize("stored", [2**23, 0], ids=["all stored", "margins"])
def test_either_route_equals_a_fit_for_each_coalition(route, kind, split, stored, monkeypatch):
    monkeypatch.setattr("fvax.kernels.shapley.coalitions.MAX_STORED", stored)
    if split:
        monkeypatch.setattr("fvax.graph.games._TASK_WORK", 1e5)
        monkeypatch.setattr("fvax.kernels.shapley.exact._STACK", 200)
    y, x, labels = bank(kind)
    base = np.cos(np.arange(len(y)) ** 2.0)[:, None]
    options = {"covariates": base, "cv": "shuffled", "chunks": {"direction": 3}}
    ds = fvax.decompose(y, x, labels, directions="axes", **options).compute()
    assert_allclose(ds.share, oracles.shares(y, x, labels, base), atol=1e-8)
    if kind != "saturated":
        assert_allclose(ds.share_adj, oracles.shares(y, x, labels, base, adjusted=True), atol=1e-8)
    fits = [
        oracles.least_squares(y, np.hstack([base, x[:, on[labels]]])) for on in ds.member.values
    ]
    assert_allclose(ds.coalition_r2.T, [r2 for r2, _ in fits], atol=1e-8)
    assert ds.coalition_rank.values.tolist() == [rank for _, rank in fits]


@QUIET
@pytest.mark.parametrize("kind", ["plain", "dependent"])
@pytest.mark.parametrize("shapley", ["exact", "sampled"])
@pytest.mark.parametrize("subjects", [None, np.arange(200) // 4])
def test_operators_change_no_figure(kind, shapley, subjects, monkeypatch):
    y, x, labels = bank(kind)
    y[:, 4] = 1
    layers = xr.DataArray([y, y**2], dims=("layer", "sample", "latent"))
    options = {"shapley": shapley, "tolerance": 1, "n_bootstrap": 20, "subjects": subjects}
    monkeypatch.setattr("fvax.graph.games._WORTH_SHARING", 0)
    results = []
    for by_operators in (False, True):
        monkeypatch.setattr("fvax.graph.games.Play.by_operators", by_operators)
        ds = fvax.decompose(
            layers, x, labels, directions="axes", chunks={"direction": 3}, **options
        )
        results.append(ds.compute())
    oracles.assert_same(*results, atol=1e-8)


def test_standard_errors_from_operators_are_honest():
    y, x, labels = oracles.correlated(400, 5000, [1] * 12)
    exact = fvax.decompose(y, x, labels, directions="axes").share.values
    ds = fvax.decompose(y, x, labels, directions="axes", shapley="sampled", tolerance=5e-4)
    ds = ds[["share", "share_se"]].compute()
    assert ds.share_se.max() <= 5e-4
    assert 0.8 < ((ds.share - exact) / ds.share_se).std() < 1.25


def test_many_targets_play_one_exact_game():
    y, x, labels = oracles.correlated(300, 5000, [1] * 18)
    ds, seen = fvax.decompose(y, x, labels, directions="axes"), []
    with Callback(pretask=lambda key, *_: seen.append(str(key))):
        share = ds.share.compute(optimize_graph=False)
    assert settings(ds)["shapley"] == "exact" and " ".join(seen).count("games_of") == 1
    assert_allclose(share[-2:], fvax.decompose(y[:, -2:], x, labels, directions="axes").share)


@QUIET
def test_saturated_subtrees_are_skipped(monkeypatch):
    solved, branch = [], GramNodes.branch
    monkeypatch.setattr(
        GramNodes, "branch", lambda *a: solved.append(len(a[0].table)) or branch(*a)
    )
    y, x, labels = oracles.correlated(30, 2, [30] * 14)
    assert_allclose(fvax.decompose(y, x, labels).share, 1 / 14)
    assert sum(solved) == 14


def way(y, x, **options):
    return settings(fvax.decompose(y, x, **options))["shapley"]


def test_the_choice_of_game_counts_all_that_is_asked():
    y, x, _ = oracles.correlated(600, 16, [1] * 22)
    assert way(y, x) == "exact"
    assert way(y, x, n_bootstrap=200) == way(y, x, cv_shares=True) == "sampled"
    _, pairs, groups = oracles.correlated(600, 16, [2] * 20)
    assert way(y, pairs, groups=groups) == "exact"
    pairs[:, 0] = pairs[:, -1] + 1e-7 * pairs[:, 0]
    for features in (pairs, xr.DataArray(pairs).chunk(100)):
        assert way(y, features, groups=groups) == "sampled"
    layers = xr.DataArray(np.broadcast_to(y, (400, *y.shape)), dims=("layer", "sample", "latent"))
    assert way(y, x[:, 1:17], cv_shares=True) == "exact"
    assert way(layers, x[:, 1:17], cv_shares=True) == "sampled"


def test_a_long_game_is_announced_with_its_estimate():
    y, x, _ = oracles.correlated(400, 32, [1] * 30)
    with pytest.warns(fvax.SlowGameWarning, match=r"30 groups will take about \d+ minutes"):
        fvax.decompose(y, x, shapley="exact")
