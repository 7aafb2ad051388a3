"""Names say what is there, and nothing that noise could have put there."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


def known(n=500, seed=0, **options):
    rng = np.random.default_rng(seed)
    x = pd.DataFrame(
        rng.normal(size=(n, 48)), columns=["area", "depth", "grain", *map(str, range(45))]
    )
    y = np.column_stack([2 * x.area - 1.5 * x.depth + 1.4 * x.grain, 0.3 * x.grain, 0 * x.area])
    groups = ["size", "size", "texture"] + ["junk"] * 45
    return fvax.decompose(y + rng.normal(size=(n, 3)), x, groups, directions="axes", **options)


def test_a_name_gives_leading_groups_and_their_signed_features():
    ds = known()
    name = fvax.names(ds).values[0]
    found = re.fullmatch(r"size (\d+)% \(area \+, depth -\), texture (\d+)% \(grain \+\)", name)
    assert [int(text) for text in found.groups()] == list(
        (100 * ds.share_adj.values[0, :2]).round()
    )


@pytest.mark.parametrize("seed", range(8))
def test_a_wide_noise_group_names_nothing(seed):
    named = fvax.names(known(150, seed)).values
    assert not any("junk" in name for name in named)
    assert named[0].startswith("size") and named[2] == "unexplained"


def test_unrelated_dependent_rows_get_no_names():
    rng = np.random.default_rng(0)
    y, x, subjects = oracles.repeated_measures(rng, [10] * 80, 20)
    series = oracles.ar1(rng, 1000, 62)
    for ds in (
        fvax.decompose(y, x, [0, 1] * 10, subjects=subjects),
        fvax.decompose(series[:, :32], series[:, 32:], [0, 1] * 15),
    ):
        assert (fvax.names(ds) != "unexplained").mean() <= 0.05


def test_a_saturated_fit_is_named_from_held_out_shares():
    rng = np.random.default_rng(0)
    source = rng.normal(size=(60, 1))
    x = np.hstack([source + 0.3 * rng.normal(size=(60, 40)), rng.normal(size=(60, 40))])
    groups = ["real"] * 40 + ["junk"] * 40
    assert "cv_shares=True" in fvax.names(fvax.decompose(source, x, groups)).item()
    name = fvax.names(fvax.decompose(source, x, groups, cv_shares=True)).item()
    assert name.startswith("real") and "junk" not in name


def test_signs_are_net_of_the_covariates():
    site, own, noise = np.random.default_rng(0).normal(size=(3, 1000))
    ds = fvax.decompose(
        4 * site - 1.5 * (site + own) + noise, {"dose": site + own}, covariates=site
    )
    left = [v - np.polyval(np.polyfit(site, v, 1), site) for v in (noise - 1.5 * own, own)]
    assert ds.partial_correlation.values.item() == pytest.approx(np.corrcoef(left)[0, 1])
    assert ds.correlation > 0 and fvax.names(ds).item().endswith("(dose -)")


def test_a_strong_fit_that_an_outlier_sinks_is_not_called_unexplained():
    x = np.random.default_rng(0).normal(size=(5000, 3))
    y = x.sum(1)
    x[5, 0] = 150
    ds = fvax.decompose(y, x[:, :2], ["typo", "size"])
    assert (
        ds.r2_cv < 0 and fvax.names(ds) == f"{ds.r2_adj.values[0]:.0%} in sample, but not held out"
    )


def test_names_follow_selections_regrouping_and_encoders():
    ds = known(n_bootstrap=20).compute()
    named = fvax.names(ds)
    assert fvax.names(ds.isel(direction=0)).item() == named[0]
    xr.testing.assert_equal(fvax.names(ds.isel(direction=[2, 0])), named[[2, 0]])
    assert fvax.names(fvax.regroup(ds, ["texture"])).values[0].startswith("texture")
    x = np.random.default_rng(0).normal(size=(100, 2))
    layers = xr.DataArray(x[:, :, None], dims=("sample", "layer", "latent"))
    stacked = fvax.names(fvax.decompose(layers, x, ["a", "b"]))
    assert stacked.dims == ("layer", "direction")
    assert [name[0] for name in stacked.values[:, 0]] == ["a", "b"]


@pytest.mark.parametrize("n", [12, 18, 24, 48])
def test_a_small_study_names_its_batch_and_never_passes_the_whole(n):
    rng = np.random.default_rng(5)
    lane = rng.permutation(np.arange(n) % 3)
    x = {"lane": pd.Categorical(lane), "treated": np.arange(n) % 2 == 0, "rin": rng.normal(size=n)}
    y = 1.5 * rng.normal(size=(3, 1000))[lane] + rng.normal(size=(n, 1000))
    name = fvax.names(fvax.decompose(y, x, cv="shuffled")).values[0]
    assert name.startswith("lane") and 80 <= sum(map(int, re.findall(r"(\d+)%", name))) <= 100


def test_a_direction_that_the_covariates_explain_says_so():
    site, dose, *noise = np.random.default_rng(0).normal(size=(4, 2000))
    y = np.transpose([site + noise[0], noise[1]])
    ds = fvax.decompose(y, {"dose": dose}, covariates=site, directions="axes")
    first, second = fvax.names(ds).values
    assert re.fullmatch(r"(4[7-9]|5[0-3])% explained by the covariates", first)
    assert second == "unexplained"


@pytest.mark.parametrize("copies", [True, False])
def test_groups_that_share_a_direction_evenly_are_all_named(copies):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 6)) + 30 * copies * rng.normal(size=(3000, 1))
    name = fvax.names(fvax.decompose(x.sum(1) + rng.normal(size=3000), x, list("abcdef"))).item()
    assert sorted(part[0] for part in name.split(", ")) == list("abcdef")


def test_a_sham_condition_stays_unnamed_also_after_regrouping():
    rng = np.random.default_rng(5)
    donor = rng.integers(6, size=1500)
    x = {"donor": pd.Categorical(donor), "sham": donor >= 3, "depth": rng.normal(size=1500)}
    y = rng.normal(size=(6, 300))[donor] + rng.normal(size=(1500, 300))
    ds = fvax.decompose(y, x, directions="axes", cv="shuffled").compute()
    for own in (ds, fvax.regroup(ds, ["donor", "sham"])):
        named = fvax.names(own).values
        assert np.mean(["sham" in name for name in named]) <= 0.02
        assert np.mean(["donor" in name for name in named]) >= 0.95
