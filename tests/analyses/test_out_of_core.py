"""Lazy inputs are read once, apart from the search for a unit, and equal those in memory."""

import weakref
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

N = 6000
Y, X, LABELS = oracles.correlated(N, 4, [3, 2, 2])
EVERYTHING = {"cv_shares": True, "n_bootstrap": 20}


@pytest.fixture
def small_slabs(monkeypatch):
    """Makes these small tables go through the tree reduction, as large ones do."""
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 2**12)


def counted(values, rows, reads, name):
    def read(block, block_id=None):
        reads[name, block_id[0]] += 1
        return block

    lazy = da.from_array(values, (rows, *values.shape[1:]))
    return lazy.map_blocks(read, meta=values[:0], name=f"{name}-{id(reads)}")


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"cv": "blocked"},
        {"directions": "axes", "chunks": {"direction": 3}},
        {"subjects": np.arange(N) % 211},
    ],
)
def test_unlike_chunks_are_read_once_for_the_fit_and_equal_memory(options, small_slabs):
    reads, rng = Counter(), np.random.default_rng(0)
    extras = {"weights": rng.random(N), "covariates": rng.normal(size=(N, 2))}
    lazy = {name: counted(values, 1700, reads, name) for name, values in extras.items()}
    y, x = counted(Y, 900, reads, "y"), counted(X, 700, reads, "x")
    ds = fvax.decompose(y, x, LABELS, **lazy, **EVERYTHING, **options)
    assert not reads
    ds = ds.compute()
    # cv="auto" reads the chunks of its sample again.
    passes = 1 if options.keys() & {"cv", "subjects"} else 2
    assert set(reads.values()) == {passes} and len(reads) == 7 + 9 + 4 + 4
    oracles.assert_same(ds, fvax.decompose(Y, X, LABELS, **extras, **EVERYTHING, **options))


def test_inputs_that_fit_in_a_slab_are_read_once():
    reads = Counter()
    fvax.decompose(counted(Y, 900, reads, "y"), counted(X, 700, reads, "x"), LABELS).compute()
    assert set(reads.values()) == {1}


def long_table(has_subjects, n=120_000):
    rng = np.random.default_rng(0)
    who = rng.integers(300, size=n) if has_subjects else np.arange(n)
    y, x = rng.normal(size=(2, n, 2))[:, who]
    return y + rng.normal(size=y.shape), np.column_stack([x, rng.normal(size=n)])


@pytest.mark.parametrize("has_subjects", [False, True])
def test_the_unit_costs_a_bounded_sample_and_a_scan_only_for_subjects(has_subjects, small_slabs):
    (y, x), reads, alive, peaks = long_table(has_subjects), Counter(), [], []

    def watch(block):
        alive.append(weakref.ref(block := block.copy()))
        peaks.append(sum(own() is not None for own in alive))
        return block

    lazy = [
        counted(values, 600, reads, name).map_blocks(watch, meta=values[:0], name=f"held-{name}")
        for name, values in (("y", y), ("x", x))
    ]
    names = ["r2_fold", "n_units", "row_dependence"]
    ds = fvax.decompose(*lazy)[names].compute(scheduler="synchronous")
    for name, passes in (("y", 1), ("x", 1 + has_subjects)):
        assert 0 < sum(reads[name, block] for block in range(200)) - 200 * passes <= 80
    assert max(peaks) < 40
    assert ds.n_units == (300 if has_subjects else len(y))
    in_memory = fvax.decompose(y, x)[names].compute()
    oracles.assert_same(ds, in_memory)
    assert ds.unit_evidence == in_memory.unit_evidence


def test_subjects_are_found_in_arrays_that_a_cluster_holds(small_slabs):
    distributed = pytest.importorskip("distributed")
    y, x = long_table(True, 8000)
    options = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    with distributed.Client(processes=False, protocol="tcp://", **options):
        held = da.from_array(y, (1500, 1)).persist(), da.from_array(x, (1100, 2)).persist()
        ds = fvax.decompose(*held)[["r2_fold", "n_units"]].compute()
    assert ds.n_units == 300
    oracles.assert_same(ds, fvax.decompose(y, x)[["r2_fold", "n_units"]])


def test_held_rows_and_summed_cells_agree(monkeypatch):
    summed = fvax.decompose(Y, X, LABELS, **EVERYTHING)
    monkeypatch.setattr("fvax.graph.sample.Sample._rows_in_summary", lambda *_: N)
    oracles.assert_same(fvax.decompose(Y, X, LABELS, **EVERYTHING), summed)


def test_many_rows_get_the_same_folds_whatever_the_chunks(small_slabs):
    y, x, labels = oracles.correlated(150_000, 1, [1, 1])
    scores = [
        fvax.decompose(y, da.from_array(x, (rows, 2)), labels).r2_fold.values
        for rows in (70_001, 9_999)
    ]
    assert_allclose(*scores, atol=1e-12)


def test_sorted_ill_conditioned_chunks_lose_nothing(small_slabs):
    rng = np.random.default_rng(0)
    t = np.sort(rng.random(N))
    y = np.column_stack([np.cos(20 * t), t > 0.5]) + 0.1 * rng.normal(size=(N, 2))
    classes = np.eye(4)[(4 * t).astype(int)]
    x = np.column_stack([np.vander(t, 11)[:, :10], classes])
    ds = fvax.decompose(
        y, da.from_array(x, (500, -1)), [0] * 10 + [1] * 4, directions="axes", cv="shuffled"
    )
    stable = np.column_stack([np.polynomial.legendre.legvander(2 * t - 1, 10)[:, 1:], classes])
    assert_allclose(ds.share, oracles.shares(y, stable, np.repeat([0, 1], [10, 4])), atol=1e-7)
    assert ds.feature_rank == 13


def test_zarr_and_parquet_equal_memory(tmp_path, small_slabs):
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(site=np.where(X[:, 3] > 0, "p", "q"))
    dd.from_pandas(frame, npartitions=5).to_parquet(tmp_path / "features")
    codes = xr.Dataset({"z": (("sample", "latent"), Y)}).chunk(sample=1100, latent=3)
    codes.to_zarr(tmp_path / "codes.zarr", consolidated=False)
    latent = xr.open_zarr(tmp_path / "codes.zarr", consolidated=False).z
    oracles.assert_same(
        fvax.decompose(latent, dd.read_parquet(tmp_path / "features")), fvax.decompose(Y, frame)
    )


def test_missing_values_on_the_way(small_slabs):
    x = X.copy()
    x[5000, 2] = np.nan
    lazy = da.from_array(x, (800, -1))
    ds = fvax.decompose(Y, lazy, LABELS)
    with pytest.raises(ValueError, match=r"column '2'.*missing='drop'"):
        ds.r2.compute()
    oracles.assert_same(*(fvax.decompose(Y, own, LABELS, missing="drop") for own in (lazy, x)))


@pytest.mark.parametrize("n", [150, N])
@pytest.mark.parametrize("directions", ["pca", "axes"])
def test_further_dimensions_equal_separate_calls(n, directions):
    rng = np.random.default_rng(0)
    codes = Y[:n, None, None] + rng.normal(size=(n, 2, 3, 4))
    latent = xr.DataArray(
        codes, {"model": ["a", "b"], "layer": [2, 4, 6]}, ("sample", "model", "layer", "latent")
    )
    options = EVERYTHING | {
        "directions": directions,
        "cv": "shuffled",
        "chunks": {"direction": 3, "fold": 2},
    }
    ds = fvax.decompose(latent, X[:n], LABELS, **options).compute()
    assert ds.share_boot.dims == ("model", "layer", "bootstrap", "direction", "group")
    one = {"model": "b", "layer": 4}
    oracles.assert_same(ds.sel(one), fvax.decompose(latent.sel(one), X[:n], LABELS, **options))
    assert_allclose(fvax.regroup(ds, ["0"]).sel(one).share, fvax.regroup(ds.sel(one), ["0"]).share)


def test_wide_targets_are_chunked_and_form_no_square_matrix():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(100, 4)), rng.normal(size=(100, 50_000)).astype("float32")
    ds = fvax.decompose(y, x, [0, 0, 1, 1], directions="axes", cv="blocked")
    assert len(ds.share.chunksizes["direction"]) > 10 and "loading" not in ds
    with dask.config.set(scheduler="synchronous"):
        ds = ds[["r2", "share", "rho", "r2_cv"]].compute()
    expected = oracles.least_squares(y.astype(float), x)[0]
    assert_allclose(ds.r2, expected, atol=1e-10)
    assert_allclose(ds.rho, np.average(expected, weights=y.astype(float).var(0)))
