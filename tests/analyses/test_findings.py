"""Rows and columns that decide a result unseen are named, and clean data stay silent."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(23)


def found(ds):
    """(size, share, columns, rows) by the label of each thing found."""
    fields = [f"finding_{name}" for name in ("size", "share", "columns", "rows")]
    table = ds.finding.compute().to_dataframe(name="label")[fields]
    return {label: tuple(row) for label, row in table[table.finding_size > 0].iterrows()}


def share_of(rows, values):
    squares = (values - values.mean(0)) ** 2
    return squares[rows].sum() / squares.sum()


@pytest.mark.parametrize(
    "analysis", [fvax.decompose, fvax.ladder, fvax.ceilings, fvax.contributions]
)
def test_a_row_of_totals_is_named_fresh_and_reopened(rng, analysis, tmp_path):
    table = pd.DataFrame(rng.uniform(size=(300, 3))).add_prefix("x").rename(index="s{}".format)
    table.loc["Total"] = table.sum()
    with pytest.warns(fvax.ConcentrationWarning, match=r"1 row \('Total'\) holds 100%") as caught:
        ds = fvax.compute(analysis(table, {"site": rng.choice(["a", "b"], 301)}))
    ds.to_netcdf(tmp_path / "result.nc")
    with xr.open_dataset(tmp_path / "result.nc") as reopened:
        assert str(caught.pop(fvax.ConcentrationWarning).message) in map(
            str, fvax.diagnostics(reopened)
        )


@pytest.mark.parametrize("length", [32, 128])
def test_first_tokens_are_counted_in_the_layer_that_has_them(rng, length):
    first = np.arange(4096) % length == 0
    y = rng.normal(size=(4096, 2, 16))
    y[first, 1, 7] += 200
    latent = xr.DataArray(y, dims=("sample", "layer", "latent"))
    (size, share, column, _), *others = found(fvax.decompose(latent, first * 1.0)).values()
    assert (size, column, others) == (first.sum(), "'7'", [])
    assert share == pytest.approx(share_of(first, y[:, 1]), abs=0.01)


@pytest.mark.parametrize("count", [1, 20])
@pytest.mark.parametrize("kind", ["measured", "binary", "rare"])
def test_a_code_for_missing_values_is_named(rng, kind, count):
    y, x, _ = oracles.correlated(600, 3, [2])
    column = {"measured": x[:, 0], "binary": x[:, 0] > 0, "rare": x[:, 0] > 3}[kind] * 1.0
    column[7 : 7 + count] = -999
    for ds in (
        fvax.decompose(y, {"a": x[:, 1], "dose": column}),
        fvax.decompose(y, x[:, 1], covariates={"dose": column}),
    ):
        size, share, columns, rows = found(ds)["feature rows"]
        assert (size, columns, rows[0]) == (count, "'dose'", "7")
        assert share == pytest.approx(share_of(column == -999, column))


def test_rows_keep_their_numbers_when_others_are_dropped_and_need_weight(rng):
    y, x = rng.normal(size=(2, 300, 2))
    y[:10], y[50] = np.nan, 500
    assert found(fvax.decompose(y, x, missing="drop"))["latent rows"][3] == "50"
    for weights in (np.arange(290) != 40, da.arange(290, chunks=100) != 40):
        assert not found(fvax.decompose(y[10:], x[10:], weights=weights * 1.0))


def test_a_few_columns_are_named(rng):
    y, x = rng.normal(size=(200, 300)), rng.normal(size=200)
    y[:, [4, 250]] *= 18, 19
    size, share, columns, _ = found(fvax.decompose(y, x))["latent columns"]
    assert (size, set(columns.split(", "))) == (2, {"'4'", "'250'"})
    assert share == pytest.approx(y.var(0)[[4, 250]].sum() / y.var(0).sum())
    assert not found(fvax.decompose(y[:, :50], x))


def test_a_constant_target_is_named(rng):
    x = rng.normal(size=200)
    targets = {"live": x, "flat": np.full(200, 0.1), "noise": rng.normal(size=200)}
    ds = fvax.decompose(targets, x, directions="axes", chunks={"direction": 2})
    for lazy in (ds.rho, fvax.contributions(targets, x)):
        with pytest.warns(fvax.ConstantTargetWarning, match="'flat'"):
            fvax.compute(lazy)
    assert fvax.names(ds).values[1:].tolist() == ["constant", "unexplained"]


@pytest.mark.parametrize("n_latent", [4, 500])
@pytest.mark.parametrize("n", [500, 10_000])
def test_codes_fitted_as_a_slope_are_named_with_their_gain(rng, n, n_latent):
    code, x = rng.integers(25, size=n), rng.normal(size=n)
    y = rng.normal(size=(25, n_latent))[code] + x[:, None] + rng.normal(size=(n, n_latent))
    slope, labels = (
        np.average(oracles.least_squares(y, np.column_stack([own, x]))[0], weights=y.var(0))
        for own in (code, np.eye(25)[code])
    )
    _, gain, columns, _ = found(fvax.decompose(y, {"x": x, "batch": code}))["nonlinear features"]
    assert columns == "'batch'" and gain == pytest.approx(labels - slope, abs=0.07)
    assert not found(fvax.decompose(y, {"x": x, "batch": code}, categorical="batch"))


def test_a_curve_is_named_until_it_is_fitted(rng):
    x = pd.DataFrame({"position": rng.uniform(-1, 1, 3000), "token": rng.integers(1200, size=3000)})
    y = np.cos(3 * x.position) + 0.3 * rng.normal(size=3000)
    with pytest.warns(fvax.NonlinearFeatureWarning, match="'position'"):
        fvax.decompose(y, x, categorical="token").variance_fraction.compute()
    frame, groups, _ = fvax.expand_features(x, spline_df=8, interactions=[("position", "token")])
    assert not found(fvax.decompose(y, frame, groups))
    assert not found(fvax.ladder(y, x))


def test_lazy_rows_give_the_findings_of_memory(rng, monkeypatch):
    x = rng.normal(size=(5000, 3))
    y = rng.normal(size=(5000, 2, 150)) + x[:, :1, None] ** 2
    y[::250, 1, 70], y[:, 0, 3], x[[5, 4000], 2] = 4000, 1, -999
    latent = xr.DataArray(y, dims=("sample", "layer", "latent"))
    want = fvax.decompose(latent, x, directions="axes").finding.compute()
    assert want.finding_size.values.tolist() == [20, 2, 1, 1, 1]
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 2**12)
    lazy = latent.chunk(sample=700), da.from_array(x, (1300, 2))
    got = fvax.decompose(*lazy, directions="axes", chunks={"direction": 40}).finding.compute()
    assert_allclose(got.finding_share, want.finding_share)
    for name in ("finding_size", "finding_columns", "finding_rows"):
        assert_array_equal(got[name], want[name])


def test_row_labels_are_part_of_the_keys(rng):
    y, x = pd.DataFrame(rng.normal(size=(50, 2))), rng.normal(size=50)
    keys = [fvax.decompose(own, x).rho.data.name for own in (y, y.copy(), y.rename(index=str))]
    assert keys[0] == keys[1] != keys[2]


@pytest.mark.parametrize("seed", range(100, 105))
def test_clean_data_are_silent(seed):
    rng = np.random.default_rng(seed)
    n = int(rng.choice([200, 1000, 4000]))
    x = np.column_stack(
        [
            *(rng.normal(size=n), rng.gamma(2, size=n), rng.integers(1, 8, n), rng.poisson(0.1, n)),
            *(rng.random(n) < 0.01, rng.integers(18, 90, n), np.arange(n)),
        ]
    )
    y = x / (x.std(0) + 0.01) @ rng.normal(size=(7, 1 + seed % 5)) + 3 * rng.normal(size=(n, 1))
    codes, traits, subjects = oracles.repeated_measures(rng, [n // 20] * 20, 3, d=2)
    for ds in (
        fvax.decompose(y, x, weights=rng.lognormal(size=n)),
        fvax.decompose(codes, traits, subjects=subjects),
        fvax.decompose(oracles.ar1(rng, n, 2), oracles.ar1(rng, n, 4)),
    ):
        assert not found(ds)
