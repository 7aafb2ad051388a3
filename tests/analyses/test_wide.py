"""Banks of more columns than an in-sample fit takes."""

import tracemalloc

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fvax

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


def spaces(n, wide):
    """Targets that take half of their variance from 3 columns, from the wide space, or neither."""
    rng = np.random.default_rng(0)
    hidden, narrow = rng.normal(size=(n, 5)), rng.normal(size=(n, 3))
    embedding = hidden @ rng.normal(size=(5, wide)) + rng.normal(size=(n, wide))
    y = np.c_[narrow[:, 0], hidden[:, 0], np.zeros(n)] + rng.normal(size=(n, 3))
    return y, {"narrow": narrow, "embedding": embedding}


@pytest.fixture(scope="module")
def wide():
    with pytest.warns(fvax.SaturatedWarning, match="held-out figures alone"):
        ds = fvax.decompose(*spaces(400, 12_288), directions="axes", cv_shares=True)
    return ds.compute()


def test_a_wide_budget_has_held_out_figures_that_add_up(wide):
    assert_allclose(wide.share_cv, [[0.5, 0], [0, 0.5], [0, 0]], atol=0.08)
    assert_allclose(wide.share_cv.sum("group"), wide.r2_cv, atol=1e-9)
    assert not {"r2", "share", "johnson"} & set(wide)
    assert [name.split()[0] for name in fvax.names(wide).values] == [
        "narrow",
        "embedding",
        "unexplained",
    ]


def test_it_is_saved_merged_and_plotted(wide, tmp_path):
    wide.to_netcdf(tmp_path / "wide.nc")
    reopened = xr.load_dataset(tmp_path / "wide.nc")
    assert fvax.names(reopened).equals(fvax.names(wide))
    merged = fvax.regroup(reopened, {"all": ["narrow", "embedding"]})
    assert_allclose(merged.share_cv[:, 0], wide.r2_cv, atol=1e-9)
    assert fvax.plot.budget(reopened, measure="held-out").axes
    with pytest.raises(ValueError, match="held-out figures alone"):
        fvax.plot.johnson(reopened)


def test_contributions_and_lazy_rows_give_the_same_score(wide):
    y, x = spaces(400, 12_288)
    assert_allclose(fvax.contributions(y, x).score, wide.r2_cv, atol=1e-8)
    lazy = {name: da.from_array(own, (150, -1)) for name, own in x.items()}
    table = fvax.direction_r2(y, lazy, directions="axes")
    assert_allclose(table.r2_cv[:3], wide.r2_cv, atol=1e-8)
    assert table.r2.isna().all()
    assert_allclose(fvax.contributions(y, x, pca=50).score, wide.r2_cv, atol=0.05)


def test_a_hundred_thousand_columns_need_no_square_matrix():
    y, x = spaces(60, 100_000)
    tracemalloc.start()
    ds = fvax.decompose(y, x["embedding"], directions="axes", cv="blocked")
    r2 = ds.r2_cv.compute(scheduler="synchronous")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert r2[1] > 0.2 and peak < 10 * x["embedding"].nbytes


@pytest.mark.parametrize(
    ("shape", "call", "message"),
    [
        ((20_001, 10_001), fvax.decompose, "limit is 20,000 rows"),
        ((10_000, 500_000), fvax.contributions, "limit is 4,294 rows"),
        ((10, 1_000_001), fvax.contributions, "limit is 1,000,000"),
        ((20, 10_001), fvax.contributions, "10,001 groups"),
        ((20, 10_001), fvax.ladder, "limit is 10,000"),
        ((20, 10_001), fvax.ceilings, "limit is 10,000"),
        ((20, 10_001), lambda y, x: fvax.decompose(y, x, n_bootstrap=10), "Intervals"),
        ((20, 10_001), lambda y, x: fvax.decompose(y, x, cv_shares=True), "Merge groups"),
    ],
)
def test_what_is_past_a_limit_is_refused_before_any_copy(shape, call, message):
    with pytest.raises(ValueError, match=message):
        call(np.zeros(shape[0]), np.broadcast_to(0.0, shape))


def test_labels_that_must_become_indicators_keep_the_narrow_limit():
    labels = pd.DataFrame({"word": pd.Categorical(np.arange(20_000) % 10_002)})
    with pytest.raises(ValueError, match="10,000"):
        fvax.contributions(np.zeros(20_000), labels, method="permute_current")
