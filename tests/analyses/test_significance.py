"""p-values: against classical tests and real sign flips, at their level, and however rows come."""

import itertools

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats

import fvax
from fvax.kernels.inference.tests import flip_moments, pair_moments
from tests import oracles
from tests.benchmarks.significance import NULLS, level, power

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

TESTS = ["r2_p", "alone_p", "unique_p", "rho_p", "global_alone_p", "global_unique_p"]


def f_test(y, null, tested):
    (before, used), (after, rank) = (
        oracles.least_squares(y, x) for x in (null, np.hstack([null, tested]))
    )
    spare = len(y) - 1 - rank
    return stats.f.sf((after - before) / (rank - used) / (1 - after) * spare, rank - used, spare)


@pytest.mark.parametrize("width", [1, 3])
def test_the_moments_are_those_of_every_pattern_of_signs(width):
    scores = np.random.default_rng(0).standard_t(3, size=(2, 9, width))
    signs = np.array(list(itertools.product([-1, 1], repeat=9)))
    flipped = ((signs @ scores) ** 2).sum(2)
    want = [stats.moment(flipped, order, axis=1) for order in (2, 3)]
    assert_allclose(flip_moments(scores.transpose(1, 2, 0)), want)
    assert_allclose(pair_moments(scores @ scores.mT), want)


def test_a_few_rows_get_the_f_test_also_in_a_deficient_bank():
    y, x, labels = oracles.correlated(18, 3, [2, 2, 1])
    x[:, 3], fixed = x[:, 0] - x[:, 1], np.linspace(0, 1, 18)[:, None] ** 2
    options = {"directions": "axes", "covariates": fixed, "cv": "shuffled"}
    ds = fvax.decompose(y, x, labels, **options).compute()
    assert_allclose(ds.r2_p, f_test(y, fixed, x))
    for group in range(3):
        own, others = x[:, labels == group], np.hstack([fixed, x[:, labels != group]])
        assert_allclose(ds.alone_p[:, group], f_test(y, fixed, own))
        assert_allclose(ds.unique_p[:, group], f_test(y, others, own))
    del options["directions"]
    ordered = fvax.contributions(y, x, labels, order=[2, 0, 1], **options).contribution_p
    assert_allclose(ordered[:, 0], ds.alone_p[:, 2])
    assert_allclose(ordered[:, 1], f_test(y, np.hstack([fixed, x[:, 4:]]), x[:, :2]))
    assert_allclose(ordered[:, 2], ds.unique_p[:, 1])


def test_a_few_subjects_get_the_t_tests_on_their_means_and_on_their_differences():
    rng = np.random.default_rng(0)
    who, after = np.repeat(np.arange(8), 40), np.tile(np.arange(40) % 2, 8)
    y = rng.normal(size=(8, 2, 30))[who, after] + 0.1 * rng.normal(size=(320, 30))
    x = {"arm": who < 4, "after": after == 1}
    ds = fvax.decompose(y, x, subjects=who, directions="axes").alone_p.compute()
    means = y.reshape(8, 20, 2, 30).mean(1)
    between = stats.ttest_ind(means[:4].mean(1), means[4:].mean(1)).pvalue
    assert_allclose(ds.sel(group="arm"), between)
    assert_allclose(ds.sel(group="after"), stats.ttest_rel(means[:, 0], means[:, 1]).pvalue)


@pytest.mark.parametrize("count", [6, 300])
@pytest.mark.parametrize("after", ["auto", {}])
def test_a_condition_is_tested_as_in_a_nested_analysis_of_variance(count, after):
    rng = np.random.default_rng(1)
    sample = rng.permutation(np.arange(3000) % count)
    y = 3 * rng.normal(size=(count, 30))[sample] + rng.normal(size=(3000, 30))
    x = {"sample": pd.Categorical(sample), "treated": sample % 2 == 1}
    ds = fvax.decompose(y, x, directions="axes", after=after, cv="shuffled").alone_p
    means = pd.DataFrame(y).groupby(sample).mean().to_numpy()
    assert_allclose(ds.sel(group="treated"), stats.ttest_ind(means[::2], means[1::2]).pvalue, 1e-6)


@pytest.mark.parametrize(
    "design",
    [name for name in NULLS if name.startswith(("hetero", "logn", "12", "30", "80", "AR", "400"))],
)
def test_a_null_is_seldom_rejected_and_seldom_named(design):
    found = level(NULLS[design], range(900, 903))
    assert found["worst test, at 5%"] <= 0.085 and found["named"] <= 0.01 and not found["NaN"]


def test_heavy_tails_that_the_bank_shares_are_seldom_taken_for_signal():
    found = level(NULLS["jointly t5; n = 400, 30 + 60"], range(900, 905))
    assert found["worst test, at 5%"] <= 0.11 and found["named"] <= 0.01


def test_power_is_near_that_of_the_f_test():
    found = power(900, 800, [40, 10])
    assert 0.3 < found["F test"] - 0.05 < found["fvax"] <= found["F test"]


@pytest.mark.parametrize("options", [{}, {"subjects": np.arange(6000) // 40}, {"cv": "blocked"}])
def test_lazy_rows_chunks_encoders_and_replicates_change_no_p_value(options, monkeypatch):
    y, x, labels = oracles.correlated(6000, 4, [2, 3])
    y = 0.03 * y + np.random.default_rng(1).normal(size=y.shape)
    options = {"directions": "axes", "cv": "shuffled"} | options
    want = fvax.decompose(y, x, labels, **options)[TESTS].compute()
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 5000)
    layers = xr.DataArray([y**3, y], dims=("layer", "sample", "latent")).chunk(sample=700)
    lazy = layers, da.from_array(x, chunks=900), labels
    got = fvax.decompose(*lazy, chunks={"direction": 3}, n_bootstrap=10, **options)[TESTS]
    oracles.assert_same(got.isel(layer=1), want)


def test_a_total_pools_weak_effects_and_equals_the_only_directions():
    rng = np.random.default_rng(2)
    x = rng.normal(size=(500, 2))
    y = 0.05 * x[:, :1] + rng.normal(size=(500, 200))
    ds = fvax.decompose(y, x, cv="shuffled", directions=5).compute()
    assert ds.global_unique_p[0] < 1e-6 < 0.01 < ds.global_unique_p[1]
    one = fvax.decompose(y[:, 0], x).compute()
    assert_allclose(one.global_alone_p, one.alone_p[0])


def test_a_vocabulary_is_found_and_its_neighbours_are_tested_as_beside_indicators():
    rng = np.random.default_rng(3)
    token, size = rng.integers(300, size=3000), rng.normal(size=(3000, 1))
    y = rng.normal(size=(300, 20))[token] + 0.05 * size + rng.normal(size=(3000, 20))
    coded = fvax.decompose(y, {"size": size[:, 0], "token": pd.Categorical(token)}).unique_p
    spelled = fvax.decompose(y, {"size": size, "token": np.eye(300)[token]}).unique_p
    assert (coded[:, 1] < 1e-3).all()
    # The two have other cells, so their flips agree only on average.
    apart = stats.norm.isf(coded[:, 0]) - stats.norm.isf(spelled[:, 0])
    assert abs(apart.mean()) < 0.2 and apart.std() < 0.4


def untestable(rng):
    y, x, subjects = oracles.repeated_measures(rng, [30] * 8, 7)
    yield "as many as the units", (y, x, [0] * 7), {"subjects": subjects}
    yield (
        "use up the levels",
        (y, {"traits": x, "who": pd.DataFrame({"who": subjects}).astype("category")}),
        {"cv": "shuffled"},
    )
    series = oracles.ar1(rng, 1000, 34)
    yield "drift so slowly", (series[:, :4], series[:, 4:], [0] * 30), {"cv": "blocked"}


def test_a_p_value_that_cannot_be_had_is_nan_with_the_reason():
    for reason, given, options in untestable(np.random.default_rng(0)):
        with pytest.warns(fvax.TooFewUnitsWarning, match=reason):
            assert fvax.decompose(*given, **options).alone_p[:, 0].isnull().all()
    y, x, labels = oracles.correlated(30, 2, [2, 40])
    with pytest.warns(fvax.SaturatedWarning, match="no p-value"):
        ds = fvax.decompose(y, x, labels).compute()
    assert (
        ds.r2_p.isnull().all() and ds.unique_p.isnull().all() and ds.alone_p[:, 0].notnull().all()
    )
    ordered = fvax.contributions(y, x, labels).contribution_p
    assert ordered.isnull().values.tolist() == [[False, True]] * 2


def test_a_constant_target_has_no_p_value_and_a_constant_group_has_one_of_1():
    y, x, labels = oracles.correlated(200, 2, [2, 1])
    y[:, 1], x[:, 2] = 3, 1
    ds = fvax.decompose(y, x, labels, directions="axes").compute()
    assert ds.alone_p[1].isnull().all() and ds.alone_p[0, 1] == 1 and ds.rho_p < 1e-4


def test_each_level_of_a_ladder_has_its_own():
    rng = np.random.default_rng(4)
    x = rng.uniform(-1, 1, 600)
    p = fvax.ladder(x**2 + rng.normal(size=600), {"x": x}, levels=(1, 2)).r2_p.values
    assert p[0] > 0.01 and p[1] < 1e-4


def test_fdr_is_benjamini_and_hochbergs_and_passes_over_nan():
    p = xr.DataArray(np.random.default_rng(0).random((40, 3)) ** 3, dims=("direction", "group"))
    p[5] = np.nan
    tested = p.drop_isel(direction=5)
    for given in (p, p.chunk(direction=7)):
        found = fvax.fdr(given)
        assert found.dims == p.dims and found[5].isnull().all()
        assert_allclose(found.drop_isel(direction=5), stats.false_discovery_control(tested))
    together = fvax.fdr(tested, ["direction", "group"]).values.ravel()
    assert_allclose(together, stats.false_discovery_control(tested.values.ravel()))
    with pytest.raises(ValueError, match="no dimension 'level'"):
        fvax.fdr(p, "level")
