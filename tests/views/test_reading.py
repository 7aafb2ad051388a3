import dask
import dask.array as da
import numpy as np
import pytest
import xarray as xr
from numpy.testing import assert_allclose

from fvax import views
from tests.views import made_up


def test_a_lazy_result_is_computed_once_and_only_where_it_is_shown():
    def fail(block):
        raise AssertionError("computed a variable that is not shown")

    whole = made_up.budget()
    ds = whole.chunk().assign_coords(whole.coords)
    for name in set(ds) - {"share", "r2", "covariate_r2", "variance_fraction", "well_separated"}:
        ds[name] = ds[name].copy(data=da.asarray(ds[name].data).map_blocks(fail, meta=np.empty(0)))
    runs = []

    def scheduler(graph, keys, **options):
        runs.append(keys)
        return dask.get(graph, keys, **options)

    with dask.config.set(scheduler=scheduler):
        bars = views.budget(ds, null_line=False, intervals=False)
    assert len(runs) == 1
    assert_allclose(bars.total, whole.r2)


@pytest.mark.parametrize("lazy", [False, True])
def test_the_first_level_is_shown_unless_another_is_chosen(lazy):
    whole = made_up.along("level", [1, 2, 4])
    ds = whole.chunk() if lazy else whole
    assert views.budget(ds).caption == "level 1"
    bars = views.budget(ds, level=4)
    assert bars.caption == "level 4"
    assert_allclose(bars.total, whole.r2.sel(level=4))
    with pytest.raises(ValueError, match=r"no level 3.*1, 2, 4"):
        views.budget(ds, level=3)


def test_an_encoder_has_to_be_chosen():
    ds = made_up.along("layer", ["early", "late"])
    assert views.encoder_dims(ds) == ("layer",)
    with pytest.raises(ValueError, match=r"select=\{'layer': 'early'\}"):
        views.budget(ds)
    assert_allclose(views.budget(ds, select={"layer": "late"}).total, ds.r2[1])


def test_the_order_of_dimensions_does_not_matter():
    ds = made_up.budget(3)
    assert_allclose(views.budget(ds.transpose()).segments[0].value, ds.share[:, 0])


def test_a_view_shares_no_memory_with_the_result():
    ds = made_up.budget()
    views.global_budget(ds).total[:] = 0
    xr.testing.assert_identical(ds, made_up.budget())


def test_what_is_missing_is_named():
    with pytest.raises(ValueError, match="needs johnson"):
        views.johnson(made_up.budget().drop_vars("johnson"))
    with pytest.raises((ValueError, TypeError)):
        views.budget(xr.Dataset({"share": 1.0}))
