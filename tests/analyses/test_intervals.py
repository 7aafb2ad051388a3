"""A quick slice of the simulations, and what replicates and marks promise."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fvax
from tests import oracles
from tests.benchmarks.simulations import interval_trial, uneven_trial

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.mark.parametrize(
    ("r2", "data", "width"),
    [(0, "Gaussian", 0.3), (0.5, "jointly t8", 0.45), (0.9, "Gaussian", 0.083)],
)
def test_intervals_cover_the_population_value(r2, data, width):
    means = pd.DataFrame(interval_trial(seed, 150, 60, r2, data) for seed in range(6)).mean()
    assert means[["R²", "strong", "weak", "noise"]].min() >= 0.9
    assert means["width"] <= 1.1 * width
    if r2 == 0:
        assert means["lower bound > 0"] <= 0.05 and means["named"] <= 0.05


def test_replicates_carry_the_interval_and_add_up():
    ds = fvax.decompose(*oracles.correlated(500, 3, [3, 3]), n_bootstrap=200).compute()
    assert_allclose(ds.share_boot.sum("group"), ds.r2_boot, atol=1e-10)
    assert_allclose(ds.r2_boot.mean("bootstrap"), ds.r2_adj, atol=0.005)
    assert_allclose(ds.r2_boot.quantile([0.025, 0.975], "bootstrap").T, ds.r2_ci, atol=0.02)
    narrow = fvax.decompose(*oracles.correlated(500, 3, [3, 3]), n_bootstrap=200, ci=0.5)
    assert_allclose(np.diff(narrow.r2_ci) / np.diff(ds.r2_ci), 0.6745 / 1.96, atol=0.005)


def test_too_few_subjects_for_the_bank_give_nan_and_a_reason():
    y, x, subjects = oracles.repeated_measures(np.random.default_rng(0), [40] * 20, 19)
    with pytest.warns(fvax.TooFewUnitsWarning, match="20 subjects"):
        ds = fvax.compute(fvax.decompose(y, x, [0] * 19, subjects=subjects, n_bootstrap=20))
    for name in ("r2_ci", "share_ci", "rho_ci", "r2_boot", "r2_adj", "share_adj"):
        assert ds[name].isnull().all()
    assert ds.rho_cv < 0.05


def test_a_few_levels_of_one_row_leave_the_adjustment_alone():
    y, x, labels = oracles.correlated(2000, 2, [5])
    ds = fvax.decompose(
        y,
        np.hstack([x, np.eye(2000)[:, ::400]]),
        [*labels, *[1] * 5],
        subjects=np.arange(2000) // 50,
    )
    assert_allclose(ds.rho_adj, ds.rho, atol=0.02)


def test_intervals_cover_with_very_unequal_subjects():
    trials = pd.DataFrame(
        uneven_trial(seed, "40 subjects of lognormal sizes", 0) for seed in range(20)
    )
    assert trials.drop(columns="adjusted less true").mean().min() >= 0.85


def test_near_equal_eigenvalues_are_marked():
    rng = np.random.default_rng(0)
    y = rng.normal(size=(2000, 5)) * [8, 4, 4, 2, 1]
    marks = fvax.decompose(y, rng.normal(size=2000)).well_separated
    assert marks.dtype == bool and marks.values.tolist() == [True, False, False, True, True]


@pytest.mark.parametrize("subjects", [None, np.arange(12_000) // 100])
def test_a_vocabulary_of_rare_levels_is_adjusted_and_covered(subjects):
    rng = np.random.default_rng(0)
    chance = 1 / np.arange(1, 2001)
    token = pd.Categorical(rng.choice(2000, 12_000, p=chance / chance.sum()))
    ds = fvax.decompose(
        rng.normal(size=(12_000, 8)), {"t": token}, n_bootstrap=30, subjects=subjects
    )
    ds = ds[["rho_adj", "rho_ci"]].compute()
    assert abs(ds.rho_adj) < 0.01 and ds.rho_ci[0] == 0 and ds.rho_ci[1] < 0.08


def test_replicates_of_the_totals_give_their_intervals_and_pair_the_encoders():
    leads, plain = [], []
    for rng in map(np.random.default_rng, range(20)):
        x, noise, own = rng.normal(size=(3, 300, 4))
        layers = xr.DataArray(
            [x + noise, x + noise + 0.2 * own], dims=("layer", "sample", "latent")
        )
        ds = fvax.decompose(layers, x, list("aabb"), n_bootstrap=100, cv="shuffled")
        ds = ds[["rho_boot", "global_share_boot", "rho_ci"]].compute()
        leads.append((ds.rho_boot[0] - ds.rho_boot[1]).quantile([0.025, 0.975]).values)
        plain.append(np.diff(ds.rho_ci[0]))
    assert_allclose(ds.rho_boot.quantile([0.025, 0.975], "bootstrap").T, ds.rho_ci, atol=0.015)
    assert_allclose(ds.global_share_boot.sum("group"), ds.rho_boot, atol=0.005)
    lower, upper = np.transpose(leads)
    assert np.mean((lower < 1 / 2 - 1 / 2.04) & (upper > 1 / 2 - 1 / 2.04)) >= 0.85
    assert np.mean(upper - lower) < np.mean(plain) / 2
