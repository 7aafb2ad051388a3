from pathlib import Path

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy.linalg import sqrtm
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression, Ridge

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

KINDS = ["pca", "axes", "aligned", "unexplained", 2]


@pytest.fixture(scope="module")
def study():
    """Frames with row labels: the latent, features with every kind of label, and groups."""
    rng, (y, x, _) = np.random.default_rng(0), oracles.correlated(500, 9, [3])
    index = pd.Index([f"row {i}" for i in range(500)])
    features = pd.DataFrame(x * [1, 100, 0.01] + [0, 2000, 0], index, ["a", "b", "c"])
    features["site"] = rng.choice(np.array(["north", "east", "west", None]), 500)
    features["smoker"], features["arm"] = x[:, 0] > 1, rng.choice(["drug", "placebo"], 500)
    y[:, :3] += pd.get_dummies(features["site"]).to_numpy()
    latent = pd.DataFrame(y + np.arange(9), index, [f"z{i}" for i in range(9)])
    return latent, features, dict(zip(features, "xxysst", strict=True))


def dummies(features):
    return pd.get_dummies(features, dummy_na=True).to_numpy(float)


def closed_form(z, x, weights=None):
    """Belrose et al.'s Theorem 4.2: whiten, project out the cross-covariance, unwhiten."""
    joint, d = np.cov(np.hstack([z, x]).T, aweights=weights), z.shape[1]
    root = sqrtm(joint[:d, :d])
    cross = np.linalg.solve(root, joint[:d, d:])
    projection = root @ cross @ np.linalg.pinv(cross, 1e-10) @ np.linalg.inv(root)
    return z - (z - np.average(z, 0, weights)) @ projection.T


def test_scores_and_rebuilt_rows_are_scikit_learns(study):
    latent, features, groups = study
    ds = fvax.decompose(latent[:400], features[:400], groups, directions=3)
    reference, new = PCA(3).fit(latent[:400]), latent[400:]
    scores = fvax.transform(ds, new[new.columns[::-1]])
    assert scores.dims == ("sample", "direction") and list(scores["sample"]) == list(new.index)
    assert_allclose(scores, reference.transform(new), atol=1e-10)
    assert_allclose(ds.score_sd**2 * 400 / 399, reference.explained_variance_)
    assert_allclose(ds.pattern, ds.loading)
    rebuilt = fvax.inverse_transform(ds, scores)
    assert_allclose(rebuilt, reference.inverse_transform(scores.values))
    assert list(rebuilt["latent"]) == list(latent) and list(rebuilt["sample"]) == list(new.index)
    for same in (scores.values, scores.to_pandas().iloc[:, ::-1], scores.T):
        assert_allclose(fvax.inverse_transform(ds, same), rebuilt)
    for row in (new.iloc[0], new.values[0]):
        assert_allclose(fvax.transform(ds, row), scores[:1])
    assert_allclose(fvax.inverse_transform(ds, scores[0]), rebuilt[:1])


@pytest.mark.parametrize("directions", KINDS)
@pytest.mark.parametrize("standardize", [False, True])
def test_each_kind_of_direction_scores_rebuilds_and_predicts(study, directions, standardize):
    latent, features, _ = study
    weights = np.linspace(1, 3, 500)
    options = {"directions": directions, "standardize": standardize, "weights": weights}
    covariates, features = features[["site", "c"]], features.drop(columns=["site", "c"])
    ds = fvax.decompose(latent, features, covariates=covariates, **options).compute()
    ds = ds.isel(direction=slice(4))
    scores = fvax.transform(ds, latent)
    assert_allclose(
        scores, (latent - np.average(latent, 0, weights)) @ ds.loading.values.T, atol=1e-9
    )
    guess = LinearRegression().fit(scores, latent, weights).predict(scores)
    assert_allclose(fvax.inverse_transform(ds, scores), guess, atol=1e-8)
    one = fvax.inverse_transform(ds, scores[:, 1])
    assert_allclose(one, (scores[:, 1] * ds.pattern[1] + ds.latent_mean), atol=1e-9)
    design = dummies(study[1])
    design /= np.maximum(design.std(0), 1e-9)
    fitted = LinearRegression().fit(design, scores, weights).predict(design)
    assert_allclose(
        fvax.predict(ds, study[1], covariates[::-1].rename_axis("id")), fitted, atol=1e-8
    )


def test_coefficients_are_per_unit_and_against_the_first_level(study):
    latent, features, _ = study
    features = features.dropna()
    ds = fvax.decompose(latent.loc[features.index], features, directions="axes").compute()
    design = pd.get_dummies(
        features, drop_first=True, prefix_sep="=", columns=["site", "smoker", "arm"]
    )
    reference = Ridge(1e-12).fit(design, latent.loc[features.index] - ds.latent_mean.values)
    assert_allclose(ds.coefficient.sel(feature=list(design)), reference.coef_, atol=1e-8)
    assert_allclose(ds.intercept, reference.intercept_, atol=1e-8)
    assert (ds.coefficient.sel(feature="site=east") == 0).all()


def test_a_vocabulary_and_dependent_columns_predict_and_erase_as_indicators_do():
    rng = np.random.default_rng(0)
    word = np.append(np.arange(300), rng.integers(300, size=2700))
    x = pd.DataFrame({"word": pd.Categorical(word), "a": rng.normal(size=3000), "length": word % 9})
    x["twice"], x["flat"] = 2 * x["a"], 3.0
    y = rng.normal(size=(300, 4))[word] + rng.normal(size=(3000, 4)) + x[["a"]].values
    fitted = LinearRegression().fit(dummies(x), y - y.mean(0)).predict(dummies(x))
    ds = fvax.decompose(y, x, directions="axes").compute()
    assert_allclose(fvax.predict(ds, x), fitted, atol=1e-9)
    assert_allclose(ds.coefficient.sel(feature="a"), 2 * ds.coefficient.sel(feature="twice"))
    held = fvax.decompose(y, x.iloc[:, 1:], covariates=x[["word"]], directions="axes")
    assert_allclose(fvax.predict(held, x, x), fitted, atol=1e-9)
    erased = fvax.erase(ds, y, ["a", "twice", "flat", "length"])
    assert_allclose(erased, closed_form(y, x[["a", "length"]].values), atol=1e-8)
    with pytest.warns(fvax.SaturatedWarning, match="only its mean"):
        assert_allclose(fvax.erase(ds, y, "word") - y.mean(0), 0, atol=1e-8)


@pytest.mark.parametrize("directions", KINDS)
@pytest.mark.parametrize("groups", ["x", ["s", "y"]])
def test_erasure_is_the_closed_form_and_leaves_nothing_to_read(study, directions, groups):
    latent, features, group_of = study
    weights, fixed = np.linspace(1, 3, 500), features["a"].rename("age") ** 2
    options = {"weights": weights, "covariates": fixed, "standardize": directions == 2}
    ds = fvax.decompose(*study, directions=directions, **options).isel(direction=0)
    erased = fvax.erase(ds, latent, groups)
    x = dummies(features[[name for name in features if group_of[name] in groups]])
    x = x[:, x.std(0) > 0] / x.std(0)[x.std(0) > 0]
    assert_allclose(erased, closed_form(latent.values, x, weights), atol=1e-7)
    assert oracles.least_squares(x, erased.values, weights)[0].max() < 1e-12


def test_no_smaller_edit_erases_a_feature(study):
    latent, features, _ = study
    z, rng = (latent - latent.mean()).values, np.random.default_rng(0)
    edit = ((fvax.erase(fvax.decompose(*study), latent, "y") - latent.values) ** 2).sum()
    link = z.T @ features["c"].values
    for read in (link, *(np.linalg.solve(z.T @ z, link) + 1e-4 * rng.normal(size=(20, 9)))):
        assert (np.outer(z @ read, link / (link @ read)) ** 2).sum() > edit


def test_erasure_follows_merged_renamed_and_selected_groups(study):
    latent, ds = study[0], fvax.decompose(*study).compute()
    expected = fvax.erase(ds, latent, ["x", "y"])
    assert_allclose(fvax.erase(fvax.regroup(ds, {"xy": ["x", "y"]}), latent, "xy"), expected)
    assert_allclose(fvax.erase(ds.assign_coords(group=list("ABCD")), latent, ["A", "B"]), expected)
    assert_allclose(fvax.erase(ds.sel(group="x"), latent, "x"), fvax.erase(ds, latent, "x"))


@pytest.mark.parametrize("directions", [*KINDS[:4], pytest.param(np.eye(5)[[0, 4, 1]], id="own")])
def test_dead_and_masked_directions_put_no_nan_into_the_others(directions):
    y, x, labels = oracles.correlated(300, 3, [3, 1])
    y = np.column_stack([y, y.sum(1), np.full(300, 7.0)]).astype(np.float32)
    ds = fvax.decompose(y, x, labels, directions=directions).compute()
    scores = fvax.transform(ds, y)
    for found in (scores, fvax.predict(ds, x), fvax.erase(ds, y, "1"), ds.pattern, ds.coefficient):
        assert np.isfinite(found).all()
    rebuilt = fvax.inverse_transform(ds, scores)
    assert_allclose(fvax.transform(ds, rebuilt), scores, atol=1e-5)
    assert_allclose(fvax.erase(ds, y, "1")[:, :3], closed_form(y[:, :3], x[:, 3:]), atol=1e-4)
    masked = ds.where(ds.direction != ds.direction[0])
    assert_array_equal(
        np.isnan(fvax.transform(masked, y)).any("sample"), np.arange(len(ds.r2)) == 0
    )
    blank = fvax.extremes(masked, y).isnull().all(["end", "rank"])
    assert_array_equal(blank, ~(masked.score_sd > 0))
    expected = fvax.inverse_transform(ds, scores[:, 1:])
    assert_allclose(fvax.inverse_transform(masked, fvax.transform(masked, y)), expected, atol=1e-5)


def test_extremes_are_the_labels_of_the_farthest_rows(study):
    latent, ds = study[0].copy(), fvax.decompose(*study, directions="aligned").compute()
    latent.iloc[3, 0] = np.nan
    scores, found = fvax.transform(ds, latent).to_pandas(), fvax.extremes(ds, latent, n=5)
    assert found.dims == ("direction", "end", "rank") and scores.iloc[3].isna().all()
    for name, own in scores.items():
        assert list(found.sel(direction=name, end="low")) == list(own.nsmallest(5).index)
        assert list(found.sel(direction=name, end="high")) == list(own.nlargest(5).index)
    assert_array_equal(
        latent.index[fvax.extremes(ds, latent.values, 5).values.ravel()], found.values.ravel()
    )
    assert fvax.extremes(ds.isel(direction=0), latent[:2]).shape == (2, 2)


def test_lazy_rows_give_lazy_results_for_each_encoder():
    y, x, labels = oracles.correlated(900, 12, [2, 1])
    coords = {
        "layer": [3, 7],
        "sample": np.arange(900) + 50,
        "position": ("sample", np.arange(900) % 9),
    }
    layers = xr.DataArray(y.reshape(900, 2, 6), coords, ("sample", "layer", "latent"))
    ds = fvax.decompose(layers, x, labels, directions="aligned").compute()

    def every(result, rows, features):
        scores = fvax.transform(result, rows)
        others = (
            fvax.erase(result, rows, "0"),
            fvax.extremes(result, rows),
            fvax.predict(result, features),
        )
        return scores, fvax.inverse_transform(result, scores), *others

    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("rows were read")):
        lazy = every(ds, layers.chunk(sample=200, latent=2), da.from_array(x, 250))
    assert lazy[0].dims == ("layer", "sample", "direction") and "position" in lazy[2].coords
    alone = every(ds.sel(layer=7), layers.sel(layer=7, drop=True), x)
    for found, expected in zip(lazy, alone, strict=True):
        assert found.chunks and not expected.chunks
        assert_allclose(found.sel(layer=7), expected, atol=1e-10)
    assert_allclose(fvax.transform(ds, layers.sel(layer=7)), alone[0])
    assert_allclose(fvax.transform(ds.sel(layer=7), layers).sel(layer=7), alone[0])
    shared = fvax.decompose(layers.isel(layer=[1, 0]), x, labels, directions=ds.loading)
    assert_allclose(shared.loading.sel(layer=[3, 7]), ds.loading)
    with pytest.raises(ValueError, match="dimension 'layer'"):
        fvax.transform(ds, y[:, :6])


@pytest.mark.parametrize("standardize", [False, True])
def test_very_many_axes_need_no_loading(standardize):
    y, x, _ = oracles.correlated(60, 3000, [2])
    ds = fvax.decompose(y, x, directions="axes", standardize=standardize)
    expected = (y - y.mean(0)) / (y.std(0) if standardize else 1)
    assert "loading" not in ds and "pattern" not in ds
    assert_allclose(fvax.transform(ds.isel(direction=[2500, 4]), y), expected[:, [2500, 4]])
    assert_allclose(fvax.inverse_transform(ds, expected), y)
    assert_allclose(fvax.predict(ds, x), LinearRegression().fit(x, expected).predict(x), atol=1e-10)
    with pytest.raises(ValueError, match="directions=50"):
        fvax.erase(ds, y, "0")


@pytest.mark.parametrize("kind", ["nc", "zarr"])
def test_a_saved_result_holds_all_that_is_needed(study, kind, tmp_path):
    latent, features, _ = study
    fixed, path = features[["site"]], tmp_path / f"result.{kind}"
    ds = fvax.decompose(
        latent, features.drop(columns="site"), covariates=fixed, directions="aligned"
    )
    ds.to_netcdf(path) if kind == "nc" else ds.to_zarr(path, consolidated=False)
    opened = xr.open_dataset(path) if kind == "nc" else xr.open_zarr(path, consolidated=False)
    for function, *data in (
        (fvax.transform, latent),
        (fvax.inverse_transform, fvax.transform(ds, latent)),
        (fvax.predict, features[-3:], fixed[-3:]),
        (fvax.erase, latent, "arm"),
    ):
        xr.testing.assert_allclose(function(opened, *data), function(ds, *data))
    assert_array_equal(fvax.names(opened), fvax.names(ds))


def test_one_row_may_be_a_series_or_a_dict(study):
    _, features, _ = study
    ds = fvax.decompose(*study).compute()
    for row in (features.iloc[0], features.iloc[0].to_dict()):
        assert_allclose(fvax.predict(ds, row), fvax.predict(ds, features[:1]))
    for scores in ({"PC1": 2}, pd.Series({"PC3": 0, "PC1": 2})):
        assert_allclose(fvax.inverse_transform(ds, scores)[0], ds.latent_mean + 2 * ds.loading[1])


@pytest.mark.filterwarnings("ignore::FutureWarning")
def test_joined_results_each_keep_their_own_encoding(study):
    latent, features, _ = study
    inputs = [(features[["a", "arm"]], features[["b"]]), (features[["a", "site"]], None)] * 2
    fits = [fvax.decompose(latent, x, covariates=fixed).compute() for x, fixed in inputs]
    joined = xr.concat(fits, "model")
    for i, (fit, given) in enumerate(zip(fits, inputs, strict=True)):
        assert_allclose(fvax.predict(joined.isel(model=i), *given), fvax.predict(fit, *given))
    aligned = fvax.decompose(latent, features, directions="aligned")
    assert xr.concat([aligned, fits[1]], "model").sizes["model"] == 2


def test_what_does_not_match_or_is_lacking_is_named(study):
    latent, features, _ = study
    ds = fvax.decompose(*study).compute()
    old = xr.open_dataset(Path(__file__).parents[1] / "data" / "schema-1.nc")
    for message, function, *data in (
        ("lacks 'z0'.*unknown 'x'", fvax.transform, ds, latent.rename(columns={"z0": "x"})),
        ("8 columns, and must have 9", fvax.erase, ds, latent.values[:, 1:], "x"),
        ("unknown 'PC9'", fvax.inverse_transform, ds, pd.DataFrame({"PC9": [1.0]})),
        ("'site'.*the labels 'south'", fvax.predict, ds, features.assign(site="south")),
        ("'arm'.*the labels 'sham'", fvax.predict, ds, features.assign(arm="sham")),
        ("lacks 'b'", fvax.predict, ds, features.drop(columns="b")),
        ("without covariates", fvax.predict, ds, features, features),
        (
            "needs them too",
            fvax.predict,
            fvax.decompose(latent, features[["a"]], covariates=features.b),
            features,
        ),
        ("left out 'a'", fvax.predict, ds.isel(feature=slice(1, None)), features),
        ("drops a group", fvax.predict, fvax.regroup(ds, ["x"]), features),
        ("expand_features", fvax.predict, fvax.ladder(*study, levels=[1]), features),
        ("no group 'q'", fvax.erase, ds, latent, ["x", "q"]),
        ("a mask has blanked", fvax.erase, ds.where(ds.r2 > 2), latent, "x"),
        ("lacks 'a', and it has 'a '", fvax.predict, ds, features.rename(columns={"a": "a "})),
        ("needs latent_mean", fvax.transform, ds[["loading"]], latent),
        ("schema 1", fvax.transform, old, latent),
        ("schema 1", fvax.erase, old, latent, "x"),
        ("fvax.decompose", fvax.transform, fvax.contributions(*study), latent),
    ):
        with pytest.raises(ValueError, match=message):
            function(*data)


def test_a_step_along_a_pattern_moves_one_factor_of_the_sprites():
    latent, factors, groups = fvax.datasets.sprites()
    ds = fvax.decompose(latent, factors, groups, directions="aligned").compute()
    numbers = factors.drop(columns="shape")
    probes = LinearRegression().fit(latent, numbers / numbers.std()).coef_
    zero = xr.zeros_like(ds.score_sd).expand_dims("sample")

    def leak(step, direction):
        """The largest move of another group's factor, over that of the group's own."""
        own = np.array([groups[name] == direction.split()[0] for name in numbers])
        moves = np.abs(probes @ np.ravel(step))
        return moves[~own].max() / moves[own].max()

    for direction in ("position 0", "position 1", "scale 0"):
        assert leak(ds.pattern.sel(direction=direction), direction) < 0.15
    # A turn shifts a sprite's centre, so the other scores must be held still for this one.
    turned = fvax.inverse_transform(ds, zero + (ds.direction == "orientation 0"))
    assert leak(turned - ds.latent_mean, "orientation 0") < 0.15
