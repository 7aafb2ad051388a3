"""Wide and sparse latents give the figures of the plain route, and larger ones are refused."""

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
import xarray as xr
from sklearn.model_selection import LeaveOneOut

import fvax
from fvax.graph import slabs, wide
from fvax.inputs import arrays

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

N = 1500


@pytest.fixture(autouse=True)
def small_slabs(monkeypatch):
    monkeypatch.setattr(slabs, "_SLAB", 2**12)


def study():
    """Mostly zeros, but for a constant column and one with a huge mean."""
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(N, 3)), columns=[*"abc"])
    y = rng.poisson(np.exp(x.values @ rng.normal(size=(3, 12)) / 2 - 1.5)).astype(float)
    y[:, 3], y[:, 5], y[:, 7] = 0.1, 1e8 + x.a + rng.normal(size=N), 0
    return y, x, rng


def cases():
    _, x, rng = study()
    gaps = x.mask(rng.random(x.shape) < 0.02)
    weights = rng.integers(0, 4, N)
    return {
        "plain": (fvax.decompose, x, {}),
        "rows left out": (fvax.decompose, gaps, {"missing": "drop", "weights": weights}),
        "subjects": (fvax.decompose, x, {"subjects": np.arange(N) // 30, "n_bootstrap": 20}),
        "dependent": (fvax.decompose, x.assign(d=x.a + x.b), {"standardize": True}),
        "codes": (fvax.decompose, x.assign(d=pd.Categorical(rng.integers(0, 300, N))), {}),
        "ladder": (fvax.ladder, x, {"levels": (1, 2), "chunks": {"direction": 5}}),
        "ceilings": (fvax.ceilings, gaps, {"bins": 3}),
        "contributions": (fvax.contributions, x, {}),
    }


def assert_same(found, expected):
    xr.testing.assert_allclose(found.compute(), expected, rtol=1e-6, atol=1e-7)


@pytest.mark.parametrize(
    ("case", "directions"),
    [*((case, "axes") for case in cases()), ("plain", "pca"), ("rows left out", "aligned")],
)
def test_a_sparse_latent_gives_the_figures_of_a_dense_one(case, directions, monkeypatch):
    analyse, x, options = cases()[case]
    y = study()[0]
    if case != "contributions":
        options |= {"directions": directions}
    y = y if directions == "axes" else y[:, 8:]
    expected = analyse(y, x, **options).compute()
    monkeypatch.setattr(arrays, "_CHUNK_ENTRIES", 5000)
    assert_same(analyse(sp.csc_matrix(y), x, **options), expected)


def test_a_sparse_latent_is_a_snapshot_and_is_never_made_dense(monkeypatch):
    y, x, _ = study()
    expected = fvax.decompose(y, x, directions="axes").share_adj.compute()
    monkeypatch.setattr(arrays, "_CHUNK_ENTRIES", 5000)
    monkeypatch.setattr(arrays._DenseRows, "__getitem__", None)
    lazy = fvax.decompose(given := sp.csr_array(y), x, directions="axes")
    given.data[:] = 1
    assert_same(lazy.share_adj, expected)


def test_a_gap_in_a_sparse_latent_is_named(monkeypatch):
    y, x, _ = study()
    y[4, 2] = np.nan
    monkeypatch.setattr(arrays, "_CHUNK_ENTRIES", 5000)
    with pytest.raises(ValueError, match=r"missing \(NaN\) values in column '2'"):
        fvax.decompose(sp.csr_array(y), x, directions="axes").r2.compute()


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("case", [case for case in cases() if case != "contributions"])
def test_a_second_pass_gives_the_principal_directions_of_one(case, lazy, monkeypatch):
    analyse, x, options = cases()[case]
    y = xr.DataArray(study()[0].reshape(N, 2, 6), dims=("sample", "layer", "latent"))
    expected = analyse(y, x, **options, directions="pca").compute()
    monkeypatch.setattr(wide, "_MOST_HELD", 0)
    found = analyse(y.chunk(sample=400) if lazy else y, x, **options, directions="pca")
    assert any("slab_squares" in str(key) for key in found.__dask_graph__())
    assert_same(found, expected)


@pytest.mark.parametrize(
    ("shape", "remedy"),
    [((35_000, 1, 20_000), "directions='axes'"), ((50_000, 48, 4096), "at most 16 of the")],
)
def test_covariances_that_are_too_large_are_refused_at_the_call(shape, remedy):
    latent = xr.DataArray(da.zeros(shape, chunks=(5000, -1, -1)), dims=("sample", "layer", "x"))
    with pytest.raises(ValueError, match=remedy):
        fvax.decompose(latent, np.random.default_rng(0).normal(size=(shape[0], 2)))


def test_many_layers_store_only_the_margins():
    rng = np.random.default_rng(0)
    latent = xr.DataArray(rng.normal(size=(500, 48, 32)), dims=("sample", "layer", "latent"))
    x = rng.normal(size=(500, 18))
    assert fvax.decompose(latent, x).sizes["coalition"] == 2 * 18 + 2
    assert fvax.decompose(latent[:, 0], x).sizes["coalition"] == 2**18


def test_leave_one_out_is_refused_before_any_split_is_made():
    class Unsplit(LeaveOneOut):
        split = None

    rows = np.random.default_rng(0).normal(size=(400_000, 2))
    with pytest.raises(ValueError, match="between 1 and 1,000 folds"):
        fvax.decompose(rows[:, 0], rows[:, 1], cv=Unsplit())


def test_a_second_pass_in_single_precision_keeps_weak_and_dead_directions(monkeypatch):
    _, x, rng = study()
    y = (x.values + rng.normal(size=x.shape) / 2) * [1, 1e-2, 1e-4] @ rng.normal(size=(3, 5))
    y = y.astype(np.float32)
    expected = fvax.decompose(y, x).compute()
    monkeypatch.setattr(wide, "_MOST_HELD", 0)
    found = fvax.decompose(y, x).compute()
    assert np.isnan(found.r2).values.tolist() == [False] * 3 + [True] * 2
    xr.testing.assert_allclose(found[["r2", "r2_cv"]], expected[["r2", "r2_cv"]], atol=1e-6)
