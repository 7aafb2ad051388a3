"""Labels that are kept as codes give the figures of their indicator columns."""

import tracemalloc

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import Ridge

import fvax

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

N = 2400
# These count columns, or go by another rule once a label is kept as codes.
NOT_COMPARED = {"johnson", "global_johnson", "n_features", "n_columns", "n_covariates"}
# Spelled out, a label has no first level for the others to be measured from.
NOT_COMPARED |= {"coefficient", "covariate_coefficient", "intercept"}


def study(seed=0, n=N, unconnected=False):
    """Tokens of Zipf frequencies, of which many are seen once, in documents."""
    rng = np.random.default_rng(seed)
    token = np.append(np.arange(270), rng.zipf(1.3, n - 270) % 330)[rng.permutation(n)]
    document = rng.integers(280, size=n)
    if unconnected:
        document = document // 2 * 2 + token % 2
    table = pd.DataFrame(
        {
            "size": rng.normal(size=n) + token % 3,
            "token": pd.Categorical(token),
            "length": (token % 7 + 100.0) ** 2,
            "kind": rng.choice(list("abcde"), n),
            "document": pd.Categorical(document),
        }
    )
    parts = [rng.normal(size=330)[token], rng.normal(size=280)[document], table["size"]]
    mix = np.array([[1, 0, 0.3, 0], [0, 0.8, 0.3, 0], [0.2, 0, 1, 0]])
    return np.transpose(parts) @ mix + rng.normal(size=(n, 4)), table


def spelled_out(table, groups=None):
    """Every level as a column of numbers, and the columns' groups."""
    parts = {
        name: own.to_frame() if own.dtype == float else pd.get_dummies(own, name, "=", dtype=float)
        for name, own in table.items()
    }
    owners = {c: (groups or {}).get(name, name) for name, own in parts.items() for c in own}
    return pd.concat(parts.values(), axis=1), owners


def assert_same(got, want, atol=1e-8):
    for name in {name for name in want if not name.endswith("_p")} - NOT_COMPARED:
        np.testing.assert_allclose(got[name], want[name], rtol=0, atol=atol, err_msg=name)


ROWS = np.random.default_rng(9)
WEIGHTS, SUBJECTS = ROWS.lognormal(0, 0.5, N), ROWS.integers(120, size=N)
SHARED = {"size": "word", "token": "word", "length": "word"}


@pytest.mark.parametrize(
    ("columns", "groups", "options"),
    [
        (["token"], None, {}),
        (["size", "token", "length", "kind"], None, {"cv_shares": True, "n_bootstrap": 10}),
        (["size", "token", "length", "kind"], SHARED, {"cv_shares": True, "weights": WEIGHTS}),
        (["size", "token", "document"], None, {"cv_shares": True, "directions": "axes"}),
        (["size", "document"], None, {"subjects": SUBJECTS, "n_bootstrap": 10}),
        (["size", "kind", "document"], None, {"cv": "blocked", "weights": WEIGHTS}),
        (["token", "kind", "document"], {"token": "both", "document": "both"}, {}),
        (["size", "token", "length"], None, {"shapley": "sampled", "tolerance": 1}),
    ],
)
def test_every_figure_equals_that_of_indicator_columns(columns, groups, options):
    latent, table = study()
    table = table[columns]
    owners = {name: (groups or {}).get(name, name) for name in columns}
    got = fvax.compute(fvax.decompose(latent, table, owners, after={}, **options))
    want = fvax.compute(fvax.decompose(latent, *spelled_out(table, groups), **options))
    assert list(got.feature) == list(want.feature)
    assert_same(got, want)
    np.testing.assert_allclose(got.johnson.sum("feature"), got.r2, atol=1e-10)
    assert got.johnson.min() >= 0


def test_sampled_held_out_shares_agree_with_exact_ones():
    latent, table = study()
    exact, drawn = (
        fvax.compute(fvax.decompose(latent, table, cv_shares=True, shapley=shapley, tolerance=0.01))
        for shapley in ("exact", "sampled")
    )
    np.testing.assert_allclose(drawn.share_cv, exact.share_cv, atol=0.01)
    np.testing.assert_allclose(drawn.share_cv.sum("group"), exact.r2_cv, atol=1e-10)
    np.testing.assert_allclose(drawn.unique, exact.unique, atol=1e-8)


def test_two_labels_whose_levels_split_into_unconnected_sets():
    latent, table = study(1, unconnected=True)
    table = table[["token", "document", "size"]]
    got = fvax.compute(fvax.decompose(latent, table))
    x = spelled_out(table)[0].to_numpy()
    assert got.feature_rank == np.linalg.matrix_rank(x - x.mean(0)) < got.n_features
    assert_same(got, fvax.compute(fvax.decompose(latent, *spelled_out(table))))


@pytest.mark.parametrize(
    ("features", "covariates"),
    [
        (["token", "length"], ["size", "kind"]),
        (["size", "kind"], ["token", "length"]),
        (["document", "size"], ["token"]),
    ],
)
def test_covariates_equal_their_indicator_columns_too(features, covariates):
    latent, table = study(2)
    options = {"cv_shares": True, "weights": WEIGHTS, "after": {}, "cv": "shuffled"}
    got = fvax.compute(
        fvax.decompose(latent, table[features], covariates=table[covariates], **options)
    )
    fixed = spelled_out(table[covariates])[0]
    want = fvax.decompose(latent, *spelled_out(table[features]), covariates=fixed, **options)
    assert_same(got, fvax.compute(want))
    np.testing.assert_allclose(got.johnson.sum("feature"), got.r2 - got.covariate_r2, atol=1e-9)


def test_the_fit_is_that_of_least_squares():
    latent, table = study(3)
    ds = fvax.decompose(latent, table, directions="axes")
    x, y = spelled_out(table)[0].to_numpy(), latent - latent.mean(0)
    x = (x - x.mean(0)) / x.std(0)
    left = y - x @ np.linalg.lstsq(x, y, rcond=1e-9)[0]
    np.testing.assert_allclose(ds.r2, 1 - left.var(0) / y.var(0), atol=1e-10)


def test_lazy_rows_chunks_and_encoders_change_nothing(monkeypatch):
    latent, table = study(4)
    table["copy"] = 2 * table["size"]
    layers = xr.DataArray([latent, latent**2], dims=("layer", "sample", "latent"))
    options = {"directions": "axes", "n_bootstrap": 10, "weights": WEIGHTS}
    table = table.drop(columns="token")
    want = fvax.compute(fvax.decompose(layers, table, **options))
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 4000)
    lazy = layers.chunk(sample=500), dd.from_pandas(table, npartitions=7)
    got = fvax.compute(fvax.decompose(*lazy, chunks={"direction": 3}, **options))
    assert_same(got, want)
    np.testing.assert_allclose(got.johnson, want.johnson, atol=1e-8)


def test_a_latent_wider_than_the_sample_keeps_its_rows():
    latent, table = study(5, n=700)
    latent = np.hstack([latent, np.random.default_rng(0).normal(size=(700, 800))])
    table = table[["token", "size"]]
    got, want = (
        fvax.compute(fvax.decompose(latent, *given, directions=3)[["share", "r2_adj", "r2_cv"]])
        for given in ([table], spelled_out(table))
    )
    assert_same(got, want)


@pytest.mark.parametrize("linked", ["at random", "in a chain", "by nesting"])
def test_iteration_on_two_labels_gives_the_fit_of_a_factorisation(linked, monkeypatch):
    rng = np.random.default_rng(6)
    step = rng.integers(1400, size=5000)
    other = {"at random": rng.permutation(step), "in a chain": step + 1, "by nesting": step // 2}
    table = pd.DataFrame({"a": step // 2, "b": other[linked] // 2})
    signal = rng.normal(size=(2, 701))[[0, 1], table].sum(1)
    y = signal[:, None] + rng.normal(size=(5000, 4)) * [1e-3, 0.1, 1, 10]
    found = []
    for fewest in (0, np.inf):
        monkeypatch.setattr("fvax.kernels.absorption._FEWEST_ITERATIONS", fewest)
        ds = fvax.decompose(y, table.astype("category"), directions="axes", cv="shuffled")
        found.append(ds.r2_cv.values)
    np.testing.assert_allclose(*found, rtol=0, atol=1e-8)


@pytest.mark.parametrize("method", ["concat", "permute_below"])
@pytest.mark.parametrize("metric", ["r2", "r"])
def test_contributions_equal_those_of_indicator_columns(method, metric):
    latent, table = study(7)
    options = {"method": method, "metric": metric, "covariates": table[["kind"]]}
    table = table[["size", "token", "length"]]
    got, want = (
        fvax.compute(fvax.contributions(latent, *given, **options))
        for given in ([table], spelled_out(table))
    )
    assert_same(got, want)


def test_a_model_of_ones_own_is_shown_the_indicators():
    latent, table = study(7)
    table, fixed = table[["size", "token"]], table[["document"]]
    got = fvax.contributions(latent, table, covariates=fixed, model=Ridge())
    want = fvax.contributions(
        latent, *spelled_out(table), covariates=spelled_out(fixed)[0], model=Ridge()
    )
    np.testing.assert_allclose(got.contribution, want.contribution, atol=1e-8)


def test_ceilings_and_ladders_take_a_vocabulary():
    latent, table = study(8)
    table = table[["token", "size", "kind"]]
    budget, bounds, rungs = (
        fvax.compute(analysis(latent, table))
        for analysis in (fvax.decompose, fvax.ceilings, fvax.ladder)
    )
    np.testing.assert_allclose(bounds.alone, budget.alone, atol=1e-10)
    for group in ("token", "kind"):
        alone = fvax.decompose(latent, table[[group]]).r2_cv
        np.testing.assert_allclose(bounds.alone_cv.sel(group=group), alone, atol=1e-8)
    np.testing.assert_allclose(rungs.share.sel(level=1), budget.share, atol=1e-10)
    np.testing.assert_allclose(rungs.r2_cv.sel(level=1), budget.r2_cv, atol=1e-8)
    np.testing.assert_allclose(rungs.johnson.sum("feature"), rungs.r2, atol=1e-9)


def test_a_unit_is_named_after_its_token_also_once_a_group_is_dropped():
    latent, table = study(9)
    y = 5.0 * (table.token == 2) + latent[:, 3]
    for analysis in (fvax.decompose, fvax.ladder):
        ds = fvax.compute(analysis(y, table[["token", "kind"]]))
        for own in (ds, fvax.regroup(ds, ["token"])):
            assert "(token=2 +)" in fvax.names(own).values.ravel()[0]


def test_a_whole_vocabulary_takes_memory_by_its_levels():
    rng = np.random.default_rng(5)
    token = rng.integers(40_000, size=200_000)
    y = rng.normal(size=(40_000, 4))[token] + rng.normal(size=(200_000, 4))
    lazy = da.from_array(y, chunks=(50_000, -1)), da.from_array(token[:, None], chunks=70_000)
    tracemalloc.start()
    ds = fvax.compute(fvax.decompose(*lazy, categorical=[0]))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert ds.rho_adj == pytest.approx(0.5, abs=0.01)
    assert 0.3 < ds.rho_cv < 0.5
    assert peak < 5e8


@pytest.mark.parametrize(
    ("sizes", "words"), [([100_001], "100,001 levels"), ([20_000, 5_000, 5_001], "10,001 levels")]
)
def test_too_many_levels_are_refused_at_the_call(sizes, words):
    rows = np.arange(130_000)
    table = {f"label {i}": rows % size for i, size in enumerate(sizes)}
    with pytest.raises(ValueError, match=words):
        fvax.decompose(rows * 1.0, table, categorical=list(table))
