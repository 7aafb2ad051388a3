"""Every kind of result survives netCDF and zarr, and works as before when it is reopened."""

from dataclasses import asdict
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fvax
from fvax import views
from fvax.results.opening import open_result
from tests import oracles

# Zarr notes which of xarray's defaults are not yet in its standard.
pytestmark = pytest.mark.filterwarnings("ignore:.*Zarr (format 3|V3) specification")

# `schema_1()` as version 0.1.0 saved it. Never write it again: it stands for users' old files.
SCHEMA_1 = Path(__file__).parent / "data" / "schema-1.nc"
# Likewise, these of the `KINDS` in schema 2.
SCHEMA_2 = ("intervals", "aligned", "ladder", "ceilings", "contributions")

GROUPS = {"größe": "size / shape", "width": "size / shape", "hue": "色", "kind": "label"}
CURVES = {"levels": (1, 2), "interactions": [("width", "hue")]}


def data():
    """Two layers' codes, and features. RandomState's stream is the same in every NumPy."""
    rng = np.random.RandomState(0)
    x, kind = rng.normal(size=(300, 3)), rng.randint(3, size=300)
    features = pd.DataFrame(x, columns=list(GROUPS)[:3]).assign(kind=np.array([*"abé"])[kind])
    codes = np.column_stack([x, kind]) @ rng.normal(size=(2, 4, 3)) + rng.normal(size=(2, 300, 3))
    return xr.DataArray(codes, {"layer": ["early", "late"]}, ("layer", "sample", "code")), features


LAYERS, FEATURES = data()
CODES = LAYERS.values[0]
AGE = np.random.RandomState(1).normal(size=(300, 1))


def schema_1():
    return fvax.decompose(CODES, FEATURES, GROUPS, covariates=AGE, cv_shares=True, n_bootstrap=20)


KINDS = {
    "intervals": schema_1,
    "encoders": lambda: fvax.decompose(
        LAYERS, FEATURES, GROUPS, n_bootstrap=30, chunks={"bootstrap": 20, "direction": 2}
    ),
    "sampled": lambda: fvax.decompose(
        CODES,
        FEATURES[["width", "hue", "kind"]],
        directions="axes",
        covariates=FEATURES["größe"],
        subjects=np.arange(300) // 3,
        shapley="sampled",
    ),
    "aligned": lambda: fvax.decompose(CODES, FEATURES, GROUPS, directions="aligned"),
    "ladder": lambda: fvax.ladder(CODES, FEATURES, GROUPS, **CURVES),
    "ceilings": lambda: fvax.ceilings(CODES, FEATURES, GROUPS, bins=3),
    "contributions": lambda: fvax.contributions(CODES, FEATURES, GROUPS, method="permute_below"),
    "merged": lambda: fvax.regroup(schema_1(), {"rest": ["色", "label"], "one": ["size / shape"]}),
    "dropped": lambda: fvax.regroup(KINDS["ladder"](), ["色", "label"]),
}


@cache
def computed(kind):
    return KINDS[kind]().compute()


def saved(ds, folder, suffix):
    path = folder / f"result{suffix}"
    (ds.to_zarr if suffix == ".zarr" else ds.to_netcdf)(path)
    return path


def figures(ds):
    """The figures that suit a result, by name, with the options that each needs."""
    select = {"select": {"layer": "late"}} if "layer" in ds.dims else {}
    kind = ds.attrs["fvax_kind"]
    names = {
        "budget": ["budget", "global_budget", "scree", "johnson"],
        "ladder": ["budget", "global_budget", "scree", "johnson", "ladder"],
        "ceilings": ["ceilings", "scree"],
        "contributions": ["contributions"],
    }[kind]
    # A regroup that drops a group leaves out Johnson weights.
    return {name: select for name in names if name != "johnson" or "johnson" in ds}


def answers(ds):
    """What each function that takes a result makes of this one, as plain values."""
    found = {name: asdict(getattr(views, name)(ds, **kw)) for name, kw in figures(ds).items()}
    found["warnings"] = [repr(warning) for warning in fvax.diagnostics(ds)]
    if "share" in ds:
        found["names"] = fvax.names(ds).values.ravel().tolist()
        kept = fvax.regroup(ds, {"first": [ds.group.values[0]]})
        found["regrouped"] = kept.share.values.ravel()
    return found


def draw_and_explore(ds):
    for name, options in figures(ds).items():
        assert getattr(fvax.plot, name)(ds, **options).axes[0].has_data()
    if "layer" in ds.dims:
        assert fvax.plot.encoders(ds).axes[0].has_data()
    if ds.attrs["fvax_kind"] == "ceilings":
        explorer = fvax.explore(computed("intervals").sel(direction=ds.direction), ceilings=ds)
    else:
        explorer = fvax.explore(ds)
    directions = np.ravel(ds.direction).tolist()
    explorer.direction = directions[0]
    assert explorer.selection().direction.values.tolist() == directions
    assert explorer.figure().axes[0].has_data()
    explorer.close()


@pytest.mark.filterwarnings("error::xarray.SerializationWarning")
@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_lazy_result_saves_and_reopens_whole(kind, suffix, tmp_path):
    reopened = xr.load_dataset(saved(KINDS[kind](), tmp_path, suffix))
    oracles.assert_same(reopened, computed(kind), atol=1e-12)
    assert reopened.attrs == computed(kind).attrs


@pytest.mark.parametrize("suffix", [".nc", ".zarr"])
@pytest.mark.parametrize("kind", KINDS)
def test_a_reopened_result_gives_the_same_answers(kind, suffix, tmp_path):
    ds = computed(kind)
    path = saved(ds, tmp_path, suffix)
    in_memory = xr.load_dataset(path)
    xr.testing.assert_identical(in_memory, ds)
    np.testing.assert_equal(answers(in_memory), answers(ds))
    with xr.open_dataset(path, chunks={}) as lazy:
        np.testing.assert_equal(answers(lazy), answers(ds))
        xr.testing.assert_identical(fvax.compute(lazy), ds)


@pytest.mark.parametrize("kind", KINDS)
def test_a_selection_of_a_reopened_result_is_read_drawn_and_explored(kind, tmp_path):
    ds = computed(kind)
    first, *_, last = ds.direction.values
    with xr.open_dataset(saved(ds, tmp_path, ".nc"), chunks={}) as lazy:
        one, two = lazy.sel(direction=last), lazy.compute().sel(direction=[last, first])
        np.testing.assert_equal(answers(one), answers(ds.sel(direction=[last])))
        np.testing.assert_equal(answers(two), answers(ds.sel(direction=[last, first])))
        draw_and_explore(one)
        draw_and_explore(two)


@pytest.mark.parametrize(("first", "second"), [(".nc", ".zarr"), (".zarr", ".nc"), (".nc", ".nc")])
def test_a_reopened_result_can_be_regrouped_and_saved_again(first, second, tmp_path_factory):
    ds, longer = computed("intervals"), {"a much longer name than before": ["色", "label"]}
    with xr.open_dataset(saved(ds, tmp_path_factory.mktemp("a"), first), chunks={}) as lazy:
        again = saved(fvax.regroup(lazy, longer), tmp_path_factory.mktemp("b"), second)
    xr.testing.assert_identical(xr.load_dataset(again), fvax.regroup(ds, longer))


def test_a_reopened_result_keeps_its_warnings(tmp_path):
    with pytest.warns(fvax.RankDeficientWarning) as caught:
        path = saved(fvax.decompose(CODES, FEATURES.assign(copy=FEATURES.hue)), tmp_path, ".nc")
    raised = caught.pop(fvax.RankDeficientWarning).message
    assert list(map(str, fvax.diagnostics(xr.load_dataset(path)))) == [str(raised)]


def test_a_file_of_schema_1_opens_plots_and_explores(tmp_path):
    old = xr.load_dataset(SCHEMA_1)
    assert old.attrs["fvax_schema"] == 1
    labels = np.array([0, 0, 1, 2, 2])
    x = pd.get_dummies(FEATURES, drop_first=True).to_numpy(float)
    shares = oracles.shares(oracles.principal_scores(CODES), x, labels, AGE)
    np.testing.assert_allclose(old.share, shares, atol=1e-10)
    assert old.group.values.tolist() == ["size / shape", "色", "label"]
    assert answers(old)["names"][0].startswith(old.share[0].idxmax().item())
    draw_and_explore(old)
    for measure in ("adjusted", "held-out"):
        assert fvax.plot.budget(old, measure=measure).axes[0].has_data()
    explorer = fvax.explore(old)
    assert "size / shape" in explorer.to_html(tmp_path / "page.html").read_text(encoding="utf-8")
    explorer.close()


@pytest.mark.parametrize("kind", SCHEMA_2)
def test_a_file_of_schema_2_opens_whole_and_is_read_drawn_and_explored(kind):
    old = xr.load_dataset(SCHEMA_1.with_name(f"schema-2-{kind}.nc"))
    assert old.attrs["fvax_schema"] == 2
    opened = open_result(old)
    assert set(old.variables) <= set(opened.variables)
    name = {"ceilings": "ceiling", "contributions": "score"}.get(kind, "share")
    np.testing.assert_allclose(opened[name], computed(kind)[name], atol=1e-6)
    assert answers(old).keys() == answers(computed(kind)).keys()
    draw_and_explore(old)
    if "coefficient" in old:
        scores = fvax.transform(old, CODES)
        np.testing.assert_allclose(scores, fvax.transform(computed(kind), CODES), atol=1e-6)


READERS = {
    "names": fvax.names,
    "diagnostics": fvax.diagnostics,
    "explore": fvax.explore,
    "regroup": partial(fvax.regroup, groups=["label"]),
    **{f"plot.{name}": getattr(fvax.plot, name) for name in fvax.plot.__all__},
}


@pytest.mark.parametrize("reader", READERS)
def test_a_newer_schema_and_a_dataset_that_is_no_result_are_refused(reader):
    newer = xr.load_dataset(SCHEMA_1).assign_attrs(fvax_schema=99, fvax_version="7.0")
    with pytest.raises(ValueError, match=r"schema 99.*7\.0.*Upgrade fvax"):
        READERS[reader](newer)
    with pytest.raises(ValueError, match="not an fvax result"):
        READERS[reader](xr.Dataset({"share": ("direction", [0.5])}))
    with pytest.raises(TypeError, match="DataFrame"):
        READERS[reader](FEATURES)
