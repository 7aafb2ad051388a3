"""Sampled shares agree with exact ones, within the error that they state."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fvax
from fvax import views
from fvax.results.opening import settings
from tests import oracles


def test_standard_errors_are_honest_at_sixteen_groups():
    data = oracles.correlated(1000, 16, [1] * 16)
    exact = fvax.decompose(*data).share.values
    ds = fvax.decompose(*data, shapley="sampled")[["share", "share_se"]].compute()
    assert ds.share_se.max() <= 1e-3
    assert 0.8 < ((ds.share - exact) / ds.share_se).std() < 1.25


@pytest.mark.filterwarnings("ignore::fvax.RankDeficientWarning")
@pytest.mark.parametrize(
    "options", [{}, {"subjects": np.arange(400) // 4, "covariates": np.arange(400) % 7}]
)
def test_every_figure_agrees_with_the_exact_game(options):
    y, x, labels = oracles.correlated(400, 3, [2, 1, 3, 1, 2])
    y, x[:, 0] = np.column_stack([y, 0 * y[:, 0]]), x[:, 2] + x[:, 8]
    exact, sampled = (
        fvax.decompose(
            y, x, labels, shapley=way, cv_shares=True, n_bootstrap=20, **options
        ).compute()
        for way in ("exact", "sampled")
    )
    for name in ("share", "share_adj", "share_cv"):
        assert_allclose(sampled[name], exact[name], atol=4e-3)
        assert_allclose(sampled[name].sum("group"), exact[name].sum("group"), atol=1e-10)
    for name in ("share_ci", "global_share_ci"):
        assert_allclose(sampled[name], exact[name], atol=1e-2)
    stored = sampled.member.values @ 2 ** np.arange(5)
    for name in ("coalition_r2", "coalition_r2_adj", "coalition_r2_cv", "coalition_rank"):
        assert_allclose(sampled[name], exact[name].isel(coalition=stored), atol=1e-8)
    assert_allclose(sampled.unique, exact.unique, atol=1e-8)


def test_two_hundred_ungrouped_columns_just_work():
    y, x, _ = oracles.correlated(2500, 2, [200])
    y[:, 0] += 3 * (x[:, 7] - x.mean(1))
    ds = fvax.compute(fvax.decompose(y, x))
    assert settings(ds)["shapley"] == "sampled" and ds.share_se.max() <= 1e-3
    assert_allclose(ds.share.sum("group"), ds.r2, atol=1e-10)
    assert any("Shares are sampled" in note for note in views.budget(ds).notes)
    assert fvax.names(ds).values[0].startswith(f"{ds.group.values[7]} ")


def test_sampling_that_stops_short_says_so(monkeypatch):
    monkeypatch.setattr("fvax.graph.games.MAX_ORDERINGS", 600)
    ds = fvax.decompose(*oracles.correlated(200, 2, [1] * 6), shapley="sampled", tolerance=1e-7)
    with pytest.warns(fvax.SamplingWarning, match="600 orderings"):
        ds.share.compute()
