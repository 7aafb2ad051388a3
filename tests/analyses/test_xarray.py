"""Results are ordinary xarray objects, and all that reads them copes with everyday steps."""

import warnings
from functools import cache

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

import fvax
from fvax import views

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(400, 4)), columns=["area", "depth", "hue", "grain"])
X["kind"] = RNG.choice(list("abc"), 400)
SIGNAL = np.c_[3 * X.area - 2 * X.depth + X.hue, X.grain + 2 * (X.kind == "b"), np.zeros(400)]
Y = SIGNAL + RNG.normal(size=(400, 3))
GROUPS = {"area": "size", "depth": "size", "hue": "colour", "grain": "pen", "kind": "label"}
MAKERS = {
    "budget": lambda y, x, g: fvax.decompose(y, x, g, cv_shares=True, n_bootstrap=20),
    "ladder": lambda y, x, g: fvax.ladder(y, x, g, levels=(1, 2)),
    "ceilings": lambda y, x, g: fvax.ceilings(y, x, g, bins=3),
    "contributions": fvax.contributions,
}
PLOTS = {
    "budget": ["budget", "global_budget", "scree", "johnson"],
    "ladder": ["budget", "global_budget", "scree", "johnson", "ladder"],
    "ceilings": ["ceilings", "scree"],
    "contributions": ["contributions"],
}
MODELS = pd.Index(["first", "second"], name="model")
EVERY_KIND = pytest.mark.parametrize("kind", MAKERS)


def lazy(kind, columns=tuple(GROUPS)):
    return MAKERS[kind](Y, X[list(columns)], {name: GROUPS[name] for name in columns})


@cache
def result(kind, columns=tuple(GROUPS)):
    return lazy(kind, columns).compute()


def joined(*results):
    return xr.concat(
        results, MODELS, data_vars="all", coords="different", compat="equals", join="outer"
    )


def use(ds, kind, select=None):
    """Everything that takes a result."""
    assert fvax.diagnostics(ds) == []
    for name in PLOTS[kind]:
        assert getattr(fvax.plot, name)(ds, select=select).axes[0].has_data()
    if kind != "ceilings":
        explorer = fvax.explore(ds, **({"encoder": select} if select else {}))
        explorer.direction = ds.direction.values[0]
        explorer.groups = explorer.groups[1:]
        assert explorer.figure().axes[0].has_data()
        explorer.close()


STEPS = {
    "where": lambda ds: ds.where(ds.variance_fraction > 0.1),
    "where, dropping": lambda ds: ds.where(ds.variance_fraction > 0.1, drop=True),
    "where, by group": lambda ds: ds.where(ds.group != "pen"),
    "round": lambda ds: ds.round(2),
    "rename": lambda ds: ds.assign_coords(
        {dim: [f"new {name}" for name in ds[dim].values] for dim in ("group", "direction")}
    ),
    "mean": lambda ds: joined(ds, ds).mean("model"),
}


@EVERY_KIND
@pytest.mark.parametrize("step", STEPS)
def test_every_reader_works_after_a_step(kind, step):
    use(STEPS[step](result(kind)), kind)


@EVERY_KIND
def test_steps_work_on_a_lazy_result(kind):
    ds = lazy(kind)
    assert_allclose(ds.round(3).mean("direction").compute().variance_fraction, 1 / 3, atol=1e-3)
    use(ds.where(ds.variance_fraction > 0.1), kind)


@pytest.mark.parametrize("kind", ["budget", "ladder"])
def test_a_mask_changes_no_name_and_no_regrouped_share(kind):
    ds = result(kind)
    masked = ds.where(ds.variance_fraction > 0.1)
    assert fvax.names(masked).values[..., :2].tolist() == fvax.names(ds).values[..., :2].tolist()
    assert (fvax.names(masked).values[..., 2] == "").all()
    found, whole = (fvax.regroup(own, ["size", "label"]) for own in (masked, ds))
    assert_allclose(found.share[..., :2, :], whole.share[..., :2, :])
    assert_allclose(found.global_share, whole.global_share)


def test_rounding_invents_no_other_groups():
    kinds = [segment.kind for segment in views.budget(result("budget").round(2)).segments]
    assert "pooled" not in kinds


@EVERY_KIND
@pytest.mark.parametrize("columns", [tuple(GROUPS)[::-1], ("grain", "hue", "area")])
def test_joined_results_read_as_they_do_alone(kind, columns):
    both = joined(result(kind), other := result(kind, columns))
    use(both, kind, {"model": "second"})
    if kind == "contributions":
        found, alone = (
            views.contributions(both, select={"model": "second"}),
            views.contributions(other),
        )
        assert [s.label for s in found.segments] == [s.label for s in alone.segments]
    elif kind != "ceilings":
        assert (
            fvax.names(both).sel(model="second").values.tolist()
            == fvax.names(other).values.tolist()
        )
        assert fvax.plot.encoders(both).axes[0].has_data()
        merged = fvax.regroup(both, {"both": ["size", "pen"], "label": ["label"]})
        alone = fvax.regroup(
            other, {"both": ["size", "pen"]} | ({"label": ["label"]} if "kind" in columns else {})
        )
        assert_allclose(merged.share.sel(model="second", group=alone.group), alone.share)
        assert (
            fvax.names(merged).sel(model="second").values.tolist()
            == fvax.names(alone).values.tolist()
        )


def test_a_warning_says_which_of_the_joined_results_it_is_about():
    with pytest.warns(fvax.RankDeficientWarning):
        twins = fvax.decompose(Y, X.assign(copy=X.hue), GROUPS | {"copy": "colour"}).compute()
    (found,) = fvax.diagnostics(joined(fvax.decompose(Y, X, GROUPS).compute(), twins))
    assert str(found).startswith("Model second: ") and "'copy', 'hue'" in str(found)


def test_renamed_groups_and_features_keep_their_links():
    ds = result("budget")
    ds = ds.assign_coords(
        group=["colour", "size", "c", "d"], feature=np.char.upper([*ds.feature.values])
    )
    assert (
        fvax.names(ds).values[0].startswith("colour")
        and "(AREA +, DEPTH -)" in fvax.names(ds).values[0]
    )
    assert "(AREA +, DEPTH -)" in fvax.names(fvax.regroup(ds, ["colour"])).values[0]


@pytest.mark.parametrize("dim", ["direction", "group"])
@pytest.mark.parametrize("reader", [fvax.names, fvax.plot.budget, fvax.explore])
def test_a_mean_that_leaves_nothing_to_read_says_what_to_do(dim, reader):
    with pytest.raises(ValueError, match=rf"mean\('{dim}'\).*sel\({dim}="):
        reader(result("budget").mean(dim))


def test_a_mean_over_directions_keeps_the_totals():
    ds = result("budget")
    assert fvax.plot.global_budget(ds.mean("direction")).axes[0].has_data()
    assert fvax.diagnostics(ds.mean("direction")) == fvax.diagnostics(ds.mean()) == []
    found = fvax.regroup(ds.mean("direction"), ["size"])
    assert_allclose(found.share, fvax.regroup(ds, ["size"]).share.mean("direction"))


@pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")
@pytest.mark.parametrize("analysis", [fvax.decompose, lambda *a: fvax.ladder(*a, levels=[1])])
def test_a_drop_keeps_the_warnings_that_still_hold(analysis):
    y, x = RNG.normal(size=(100, 3)), RNG.normal(size=(100, 41))
    x[:, 0] = x[:, 1]
    ds = analysis(y, x, ["a"] * 39 + ["b"] * 2).compute()
    kinds = {name: set(map(type, fvax.diagnostics(fvax.regroup(ds, [name])))) for name in "ab"}
    assert kinds == {"a": {fvax.SampleSizeWarning, fvax.RankDeficientWarning}, "b": set()}


@pytest.mark.parametrize("level", [1, 4])
@pytest.mark.parametrize("kept", [("ink", "size", "slant"), ("position", "label", "strokes")])
def test_a_drop_names_the_features_of_a_refit(level, kept):
    latent, raw, groups = fvax.datasets.digits()
    columns = [name for name in raw if groups[name] in kept]
    with warnings.catch_warnings(action="ignore", category=fvax.BasisWarning):
        whole = fvax.ladder(latent, raw, groups, levels=[level]).compute()
        refit = fvax.ladder(latent, raw[columns], {c: groups[c] for c in columns}, levels=[level])
    assert (
        fvax.names(fvax.regroup(whole, kept)).values.tolist() == fvax.names(refit).values.tolist()
    )


def test_without_stored_correlations_a_drop_names_only_sole_features(monkeypatch):
    monkeypatch.setattr("fvax.analyses.listing.MAX_CORRELATIONS", 0)
    name = fvax.names(fvax.regroup(lazy("budget"), ["size", "colour"])).values[0]
    assert "area" not in name and "(hue +)" in name


FORMS = {
    "memory": lambda: (Y.copy(), X.copy()),
    "dask": lambda: (da.from_array(Y, 150), dd.from_pandas(X, npartitions=3)),
}


@EVERY_KIND
@pytest.mark.parametrize("form", FORMS)
def test_equal_calls_have_equal_keys(kind, form):
    first, second = (MAKERS[kind](*FORMS[form](), GROUPS) for _ in range(2))
    assert set(first.__dask_graph__()) == set(second.__dask_graph__())


def test_calls_that_differ_share_no_result():
    changed = Y.copy()
    changed[7, 1] += 1
    calls = [
        fvax.decompose(Y, X).r2,
        fvax.decompose(changed, X).r2,
        fvax.decompose(Y, X, GROUPS).r2,
        fvax.decompose(Y, X, seed=1).r2,
        fvax.decompose(Y, X, weights=1 + X.hue**2).r2,
        *(fvax.decompose(Y, X, cv=KFold(5, shuffle=True)).r2 for _ in range(2)),
        *(fvax.contributions(Y, X, model=Ridge(alpha)).score for alpha in (1, 2)),
        *(fvax.ladder(Y, X, levels=[level]).r2 for level in (2, 3)),
        *(fvax.ceilings(Y, X, bins=bins).ceiling for bins in (2, 3)),
    ]
    assert len({call.data.name for call in calls}) == len(calls)


def test_warnings_point_at_the_users_line_and_no_filter_is_left():
    twins = X.assign(copy=X.hue)[:50]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        fvax.decompose(Y[:50], twins).share.compute()
        fvax.FeatureGroundedDecomposition(Y[:50], twins).shap()
        filters = list(warnings.filters)
        explorer = fvax.explore(Y[:50], twins)
        explorer.groups = ["hue", "copy"]
        explorer.wait().close()
        assert [
            own for own in warnings.filters if own not in filters and own[2] is fvax.FvaxWarning
        ] == []
    ours = [each for each in caught if issubclass(each.category, fvax.FvaxWarning)]
    assert len(ours) >= 4 and {each.filename for each in ours} == {__file__}


@pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")
def test_joined_banks_can_be_saved_and_taken_apart_again(tmp_path):
    rng = np.random.default_rng(0)
    token, x = rng.integers(300, size=2000), rng.normal(size=2000)
    y = np.transpose([x, token % 2]) + rng.normal(size=(2000, 2))
    banks = {"x": x, "odd": token % 2 == 1}, {"x": x, "token": pd.Categorical(token)}
    alone = [fvax.decompose(y, bank, directions="axes").compute() for bank in banks]
    joined(*alone).to_netcdf(tmp_path / "both.nc")
    both = xr.load_dataset(tmp_path / "both.nc")
    for i, own in enumerate(alone):
        assert fvax.names(both)[i].values.tolist() == fvax.names(own).values.tolist()
        one = both.isel(model=i)
        assert_allclose(fvax.regroup(one, {"all": own.group.values}).share[:, 0], own.r2)
        assert fvax.plot.budget(one).axes[0].has_data()
        fvax.explore(one).wait().close()
    assert_allclose(fvax.fractions(both).fraction.sum("coalition"), both.r2)
