"""Lazy inputs stay lazy, cost at most one scan, and equal their in-memory twins."""

import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

from fvax import encode_features
from tests.inputs.reading import read

N = 40
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(N, 3))
X = pd.DataFrame(RNG.normal(size=(N, 6))).add_prefix("x")
X["site"] = ["rare"] + ["b", "a", None] * 13


class Counter:
    calls = 0

    def __call__(self, graph, keys, **options):
        self.calls += 1
        return dask.get(graph, keys)


def test_arrays_are_not_computed_and_are_checked_inside_their_blocks():
    holed = Z.copy()
    holed[5, 2] = np.nan
    with dask.config.set(scheduler=(counter := Counter())):
        inputs = read(da.from_array(holed, chunks=(7, 2)), X, weights=-da.ones(N))
    assert counter.calls == 0
    with pytest.raises(ValueError, match=r"latent has missing .* column '2'"):
        inputs.latent.values.compute()
    with pytest.raises(ValueError, match="negative"):
        inputs.weights.compute()


@pytest.mark.parametrize("missing", ["raise", "drop"])
@pytest.mark.parametrize("form", ["frame", "parquet", "dataset"])
def test_a_lazy_table_costs_one_scan_and_equals_memory(form, missing, tmp_path):
    latent = Z.copy()
    latent[0, 0] = np.nan if missing == "drop" else 0
    features = dd.from_pandas(X, npartitions=5)
    if form == "parquet":
        features.to_parquet(tmp_path, write_index=False)
        features = dd.read_parquet(tmp_path)
    elif form == "dataset":
        features = xr.Dataset({name: ("sample", X[name].to_numpy()) for name in X}).chunk(9)
    subjects = np.arange(N) // 4
    with dask.config.set(scheduler=(counter := Counter())):
        lazy = read(
            da.from_array(latent, chunks=(7, 2)),
            features,
            subjects=da.from_array(subjects, chunks=11),
            missing=missing,
        )
    eager = read(latent, X, subjects=subjects, missing=missing)
    assert counter.calls == 1
    assert (lazy.bank.columns, lazy.n_dropped) == (eager.bank.columns, eager.n_dropped)
    assert_array_equal(lazy.bank.values.compute(), eager.bank.values)
    assert_array_equal(lazy.latent.values.compute(), eager.latent.values)
    assert_array_equal(lazy.subjects, eager.subjects)


def test_lazy_rows_are_matched_by_label():
    shuffled = dd.from_pandas(X.sort_values("x0"), npartitions=3, sort=False)
    bank = read(pd.DataFrame(Z).rename_axis("row"), shuffled).bank
    assert_array_equal(bank.values.compute(), read(Z, X).bank.values)


def test_sliced_and_encoded_dask_frames_can_be_read():
    frame = dd.from_pandas(X, npartitions=4)
    for features in (frame.loc[0:N], encode_features(frame)[0]):
        bank = read(Z, features).bank
        assert_array_equal(bank.values.compute(), read(Z, X).bank.values)


def test_a_zarr_array_stays_lazy():
    assert_array_equal(read(zarr.array(Z, chunks=(7, 3)), X).latent.values.compute(), Z)


@pytest.mark.parametrize("dtype", [int, float])
def test_a_lazy_identifier_is_judged_whole(dtype):
    frame = pd.DataFrame({"patient_id": np.arange(N, dtype=dtype) % 7})
    with pytest.raises(ValueError, match=r"7 values as labels.*categorical=\['patient_id'\]"):
        read(Z, dd.from_pandas(frame, chunksize=N - 2))
    measured = frame.astype(float).replace({6.0: 6.5})
    bank = read(Z, dd.from_pandas(measured, chunksize=5)).bank
    assert_array_equal(bank.values.compute(), measured)


def test_one_long_name_does_not_swell_the_graph():
    names = ["x" * 1000, *map(str, range(5000))]
    latent = xr.DataArray(da.zeros((N, len(names))), coords=[range(N), names])
    assert len(pickle.dumps(dict(read(latent, X).latent.values.dask))) < 100_000


def test_unknown_lengths_are_found():
    lazy = da.from_array(Z, chunks=(7, 3))
    inputs = read(lazy[lazy[:, 0] > 0], X[Z[:, 0] > 0])
    assert_array_equal(inputs.latent.values.compute(), Z[Z[:, 0] > 0])
