"""Each warning fires once, at the call or on compute, and stays with the result."""

import warnings

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fvax
from tests import oracles


def raised(work):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        return work(), [each.category for each in caught]


def noise(n, q):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, 3)), rng.normal(size=(n, q)), np.arange(q) % 2


def with_a_sum():
    y, x, _ = oracles.correlated(200, 2, [3])
    return y, pd.DataFrame(x, columns=["low", "high", "hue"]).eval("range = high - low")


def with_gaps():
    y, x, labels = noise(200, 2)
    y[:3] = np.nan
    return y, x, labels


def smooth():
    series = oracles.ar1(np.random.default_rng(0), 2000, 4, phi=0.5)
    return series[:, :2], series[:, 2:]


CASES = {
    "clean": (noise(200, 4), {}, [], []),
    "few samples": (noise(300, 31), {}, [fvax.SampleSizeWarning], []),
    "overfit": (noise(100, 40), {}, [fvax.SampleSizeWarning], [fvax.OverfitWarning]),
    "saturated": (noise(40, 40), {}, [fvax.SaturatedWarning], [fvax.OverfitWarning]),
    "rank": (with_a_sum(), {}, [], [fvax.RankDeficientWarning]),
    "folds": (noise(100, 2), {"n_folds": 101}, [fvax.FoldWarning], []),
    "dropped": (with_gaps(), {"missing": "drop"}, [fvax.DroppedRowsWarning], []),
    "dependent": (smooth(), {}, [], [fvax.DependentRowsWarning]),
    "units": (
        noise(300, 2),
        {"subjects": np.arange(300) % 4, "n_folds": 2},
        [],
        [fvax.TooFewUnitsWarning],
    ),
}


@pytest.mark.parametrize(("data", "options", "at_call", "on_compute"), CASES.values(), ids=CASES)
def test_each_warning_fires_once_and_is_stored(data, options, at_call, on_compute, tmp_path):
    ds, found = raised(lambda: fvax.decompose(*data, **options))
    assert found == at_call
    assert raised(ds.compute)[1] == on_compute
    computed, found = raised(lambda: fvax.compute(ds))
    assert found == on_compute
    computed.to_netcdf(tmp_path / "result.nc")
    with xr.open_dataset(tmp_path / "result.nc") as reopened:
        assert [type(each) for each in fvax.diagnostics(reopened)] == at_call + on_compute


def test_a_warning_names_the_dependent_columns_and_can_stop_a_pipeline():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ds = fvax.decompose(*with_a_sum())
        with pytest.raises(UserWarning, match=r"'low', 'high', 'range'\."):
            ds.share.compute()


def test_dropped_rows_are_counted():
    with pytest.warns(fvax.DroppedRowsWarning, match="3 rows"):
        assert fvax.decompose(*with_gaps(), missing="drop").n_samples == 197
