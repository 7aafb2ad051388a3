"""Each level is the budget of its own bank, and the curve tells a stiff model from noise."""

import json
import warnings
from collections import Counter

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from dask.callbacks import Callback
from numpy.testing import assert_allclose
from sklearn.model_selection import GroupKFold

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning", "error::RuntimeWarning")

GROUPS = {"place": ["x", "y"], "pose": ["tilt_angle"], "kind": ["kind"], "count": ["count"]}
BY_FEATURE = ["johnson", "global_johnson", "correlation", "partial_correlation", "dependent"]


def scene(n=700, d=3, seed=0):
    rng = np.random.default_rng(seed)
    raw = pd.DataFrame(
        {
            "x": rng.uniform(-1, 1, n),
            "y": rng.lognormal(size=n),
            "tilt_angle": rng.uniform(0, 360, n),
            "kind": rng.choice(["a", "b", "c"], n),
            "count": rng.poisson(0.8, n),
        }
    )
    turn = np.radians(raw.tilt_angle)
    signal = np.c_[np.sin(3 * raw.x), np.log(raw.y), np.cos(2 * turn), raw.kind == "a"]
    return signal @ rng.normal(size=(4, d)) + rng.normal(size=(n, d)), raw


def climb(*args, **options):
    return fvax.ladder(*args, **options).compute()


def totals(*args, **options):
    names = ["rho", "rho_adj", "rho_cv", "null_r2", "resampling_unit"]
    return fvax.ladder(*args, **options)[names].compute()


def raised(work):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        work()
    return [w.message for w in seen if issubclass(w.category, fvax.FvaxWarning)]


def assert_level_is(ds, level, budget):
    skip = BY_FEATURE + ["row_dependence"] * (level > 1)  # rows are inspected once, at level 1
    own = ds.sel(level=level).drop_vars(
        [
            *ds.filter_by_attrs(long_name=lambda text: "ladder" in str(text)),
            "nested_columns",
            "n_nested",
        ]
    )
    fitted = budget.drop_vars(["coefficient", "covariate_coefficient", "intercept"])
    oracles.assert_same(own, fitted, skip=skip)


def assert_weights_are(ds, level, budget):
    by_source = budget.global_johnson.to_series().groupby(budget.feature_group.values).sum()
    ours = ds.global_johnson.sel(level=level).to_series().groupby(ds.feature_group.values).sum()
    assert_allclose(ours, by_source, atol=1e-9)


@pytest.mark.parametrize("n", [300, 6000])
@pytest.mark.parametrize("case", ["plain", "weighted", "subjects"])
def test_each_level_is_decompose_on_its_own_bank(n, case):
    y, raw = scene(n)
    rng = np.random.default_rng(1)
    options = {
        "plain": {"cv_shares": True, "n_bootstrap": 10},
        "weighted": {"weights": rng.lognormal(size=n), "covariates": rng.normal(size=n)},
        "subjects": {"subjects": rng.integers(60, size=n), "directions": "axes"},
    }[case]
    ds = climb(y, raw, GROUPS, levels=(1, 2, 4, 6), **options)
    assert_level_is(ds, 1, fvax.decompose(y, *fvax.encode_features(raw, groups=GROUPS), **options))
    for level in (2, 4, 6):
        bank, groups, _ = fvax.expand_features(raw, groups=GROUPS, spline_df=level, harmonics=level)
        assert_level_is(ds, level, fvax.decompose(y, bank, groups, **options))
    # Weights count the reference level too, which an encoded frame lacks.
    bank = bank.drop(columns=bank.filter(like="kind=").columns).assign(kind=raw["kind"])
    groups = {name: groups.get(name) or groups["kind=b"] for name in bank}
    assert_weights_are(ds, 6, fvax.decompose(y, bank, groups, **options))


@pytest.mark.parametrize("levels", [(1, 3), (5, 2)])
def test_features_are_sources_with_the_raw_correlation(levels):
    y, raw = scene()
    ds = climb(y, raw, GROUPS, levels=levels, interactions=[("x", "y")], directions="axes")
    assert ds.level.values.tolist() == list(levels)
    assert ds.feature.values.tolist() == [*raw, "x x y"]
    assert ds.share.dims == ("level", "direction", "group") and ds.n_features.dims == ("level",)
    assert_allclose(ds.johnson.sum("feature"), ds.r2, atol=1e-9)
    for name in ("x", "y", "count"):
        expected = np.corrcoef(raw[name], y.T)[0, 1:]
        assert_allclose(ds.correlation.sel(feature=name), [expected] * 2, atol=1e-11)
    assert np.isnan(ds.correlation.sel(feature=["tilt_angle", "kind", "x x y"])).all()


def test_on_a_smooth_effect_the_held_out_total_climbs_to_the_truth_and_flattens():
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 4000)
    signal = np.cos(1.5 * np.pi * x)
    ds = totals(signal + 0.5 * rng.normal(size=4000), {"x": x}, levels=(1, 2, 6, 8, 12))
    assert ds.rho_cv[0] < 0.01 < ds.rho_cv[1] < ds.rho_cv[2]
    assert_allclose(ds.rho_cv[2:], signal.var() / (signal.var() + 0.25), atol=0.02)


def test_on_noise_the_total_follows_the_floor_and_the_held_out_one_stays_at_zero():
    rng = np.random.default_rng(0)
    ds = totals(rng.normal(size=(600, 32)), rng.normal(size=(600, 10)))
    assert_allclose(ds.null_r2, 10 * ds.level / 599)
    assert_allclose(ds.rho, ds.null_r2, atol=0.01)
    assert_allclose(ds.rho_cv, 0, atol=0.01)


def test_an_interaction_takes_only_what_is_joint_and_nothing_at_level_one():
    rng = np.random.default_rng(0)
    a, b = rng.uniform(-1, 1, (2, 3000))
    y = np.c_[np.sin(2 * a) + b**2, a * b] + 0.1 * rng.normal(size=(3000, 2))
    options = {"interactions": [("a", "b")], "directions": "axes", "cv_shares": True}
    ds = climb(y, {"a": a, "b": b}, levels=(1, 2, 4), n_bootstrap=10, **options)
    pair = ds.sel(group="a x b", feature="a x b")
    for name in ("share", "share_adj", "share_cv", "johnson", "alone"):
        assert (pair[name].sel(level=1) == 0).all()
    assert_allclose(pair.share_ci.sel(level=1), 0, atol=1e-15)
    assert (abs(pair.share_adj[1:, 0]) < 0.01).all()
    assert (pair.share_adj[1:, 1] > 0.98 * ds.r2_adj[1:, 1]).all()
    assert ds.n_features.values.tolist() == [2, 8, 24]


def test_the_sprites_need_curves_and_their_two_positions_jointly():
    data = fvax.datasets.sprites()
    apart = totals(*data, levels=(1, 4)).rho_cv
    joint = totals(*data, levels=(1, 4), interactions=[("posX", "posY")]).rho_cv
    assert_allclose(joint[0], apart[0])
    assert apart[0] + 0.05 < apart[1] < joint[1] - 0.05


@pytest.mark.parametrize("seed", range(4))
def test_heavy_tails_neither_sink_the_curve_nor_lose_a_line(seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.lognormal(0, 2, (500, 4)) * [1, -1, 1, -1], rng.normal(size=(500, 8))
    mix = rng.normal(size=(4, 8))
    assert (totals(np.arcsinh(x) @ mix + noise, x).rho_cv[1:] > 0.6).all()
    assert_allclose(totals(x @ mix, x).rho, 1, atol=1e-9)


def test_awkward_columns_keep_full_rank_at_every_level():
    rng = np.random.default_rng(0)
    raw = {
        "tied": rng.integers(4, size=900),
        "zeros": rng.lognormal(size=900) * (rng.random(900) < 0.3),
        "gene": rng.poisson(5, 900) * (rng.random(900) < 0.3),
        "binary": rng.integers(2, size=900),
        "flat": np.ones(900),
        "unused": pd.Categorical(rng.choice(["a", "b"], 900), ["a", "b", "c"]),
    }
    ds = climb(rng.normal(size=(900, 2)), raw, hurdle=["gene"], interactions=[("tied", "binary")])
    assert (ds.feature_rank == ds.n_features).all() and np.isfinite(ds.share_adj).all()
    assert (ds.share.sel(group="flat") == 0).all()


def unrelated(design, seed):
    """Codes, features that have nothing to do with them, options, and the unit they call for."""
    rng = np.random.default_rng(seed)
    if design == "series":
        return oracles.ar1(rng, 1000, 32), oracles.ar1(rng, 1000, 8), {}, "block"
    if design == "weights":
        y, x = rng.normal(size=(800, 32)), rng.normal(size=(800, 5))
        return y, x, {"weights": rng.lognormal(size=800)}, "row"
    y, x, subjects = oracles.repeated_measures(rng, rng.integers(4, 17, 80), 5)
    if design == "stored in order":
        return y, x, {}, "subject"
    order = rng.permutation(len(y))
    options = {"subjects": subjects[order], "cv": GroupKFold(5) if design == "splitter" else "auto"}
    return y[order], x[order], options, "subject"


@pytest.mark.parametrize("design", ["series", "stored in order", "subjects", "splitter", "weights"])
def test_dependent_rows_without_signal_do_not_climb(design):
    runs = []
    for seed in range(3):
        y, x, options, unit = unrelated(design, seed)
        ds = totals(y, x, levels=(1, 2, 4), **options)
        assert ds.resampling_unit == unit
        runs.append(ds.drop_vars("resampling_unit"))
    mean = xr.concat(runs, "seed").mean("seed", skipna=False)
    assert (mean.rho_cv < 0.05).all() and mean.rho[-1] > 0.05
    if unit != "block":
        assert_allclose(mean.rho_adj, 0, atol=0.05)
        assert_allclose(mean.null_r2, mean.rho, atol=0.05)


@pytest.mark.parametrize("key", ["kind", "count"])
def test_independent_rows_sorted_by_a_class_or_its_code_stay_shuffled(key):
    y, raw = scene(1500)
    y += 3 * (raw[["count"]].to_numpy() % 2)
    order = np.argsort(raw[key].to_numpy(), kind="stable")
    ds = totals(y[order], raw.iloc[order].reset_index(drop=True), levels=(1, 6))
    assert ds.resampling_unit == "row"
    assert_allclose(ds.rho_cv, totals(y, raw, levels=(1, 6)).rho_cv, atol=0.02)


def test_warnings_come_once_and_with_their_level():
    rng = np.random.default_rng(0)
    y, x = oracles.ar1(rng, 300, 4, 0.7), rng.normal(size=(300, 6))
    found = raised(lambda: fvax.compute(fvax.ladder(y, np.c_[x, x[:, 0]], levels=(1, 8))))
    seen = Counter((type(w), str(w).split(":")[0] * str(w).startswith("Level")) for w in found)
    assert set(seen.values()) == {1}
    assert {
        (fvax.SampleSizeWarning, "Level 8"),
        (fvax.RankDeficientWarning, "Level 1"),
        (fvax.RankDeficientWarning, "Level 8"),
        (fvax.DependentRowsWarning, ""),
    } <= set(seen)
    assert (fvax.SampleSizeWarning, "Level 1") not in seen


def test_the_totals_play_no_game_and_a_level_fits_no_other():
    def refuse(*_, **__):
        raise AssertionError("computed")

    def tasks_run(selection):
        seen = []
        with Callback(pretask=lambda key, *_: seen.append(str(key))):
            selection.compute(optimize_graph=False)
        return " ".join(seen)

    with dask.config.set(scheduler=refuse):
        ds = fvax.ladder(*scene(), levels=(1, 2, 3))
    assert "play_" in tasks_run(ds.share) and "play_" not in tasks_run(ds[["rho", "rho_cv"]])
    assert 3 * tasks_run(ds.r2_cv.sel(level=2)).count("score_fold") == tasks_run(ds.r2_cv).count(
        "score_fold"
    )


def test_encoders_and_direction_chunks_equal_separate_calls():
    y, raw = scene(d=6)
    latent = xr.DataArray(y.reshape(-1, 2, 3), {"layer": [3, 7]}, ["sample", "layer", "latent"])
    ds = fvax.ladder(latent, raw, GROUPS, levels=(1, 3), chunks={"direction": 2})
    assert ds.johnson.dims == ("level", "layer", "direction", "feature")
    alone = fvax.ladder(y[:, 3:], raw, GROUPS, levels=(1, 3))
    oracles.assert_same(ds.sel(layer=7), alone, skip=["row_dependence"])


def test_dropped_rows_are_left_out_of_every_level():
    y, raw = scene()
    raw.loc[:19, "x"] = np.nan
    with pytest.raises(ValueError, match=r"'x'.*missing='drop'"):
        fvax.ladder(y, raw)
    ds = climb(y, raw, GROUPS, levels=(1, 4), missing="drop")
    oracles.assert_same(ds, climb(y[20:], raw[20:], GROUPS, levels=(1, 4)), skip=["n_dropped"])


@pytest.mark.parametrize("levels", [(1, 2, 4), (3, 5)])
def test_lazy_inputs_equal_those_in_memory_after_one_more_pass_over_the_features(
    levels, monkeypatch
):
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 2**14)
    y, raw = scene(9000)
    x, reads = raw[["x", "y", "count"]].to_numpy(), Counter()

    def counted(values, name, rows):
        def read(block, block_id=None):
            reads[name, block_id] += 1
            return block

        return da.from_array(values, (rows, -1)).map_blocks(read, meta=values[:0], name=name)

    options = {"levels": levels, "interactions": [(0, 1)], "cv": "shuffled", "n_bootstrap": 10}
    lazy = climb(counted(y, "y", 2100), counted(x, "x", 1300), **options)
    assert {(name, count) for (name, _), count in reads.items()} == {("y", 1), ("x", 2)}
    oracles.assert_same(lazy, climb(y, x, **options))


def test_a_dask_frame_equals_its_pandas_frame():
    y, raw = scene(5000)
    lazy = climb(da.from_array(y, (900, 2)), dd.from_pandas(raw, 7), GROUPS, levels=(1, 4))
    oracles.assert_same(lazy, climb(y, raw, GROUPS, levels=(1, 4)))


def test_a_result_survives_saving_and_a_level_serves_as_a_budget(tmp_path):
    y, raw = scene()
    ds = climb(y, raw, GROUPS, levels=(1, 4), interactions=[("x", "y")])
    ds.to_netcdf(tmp_path / "ladder.nc")
    reopened = xr.load_dataset(tmp_path / "ladder.nc")
    oracles.assert_same(reopened, ds)
    recorded = json.loads(reopened.attrs["fvax_settings"])
    assert recorded["periods"] == {"tilt_angle": 360} and recorded["bases"]["x"] == "spline"
    assert "place" in " ".join(fvax.names(reopened.sel(level=4)).values)
    merged = fvax.regroup(reopened, {"all": ds.group.values.tolist()})
    assert_allclose(merged.global_share.squeeze("group"), ds.rho)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"levels": (0, 2)}, ValueError, "positive integer"),
        ({"levels": (2, 2)}, ValueError, "none twice"),
        ({"levels": ()}, ValueError, "at least one"),
        ({"levels": (1, 600), "interactions": [("x", "y")]}, ValueError, "limit is 10,000"),
        ({"interactions": [("x", "x")]}, ValueError, "with itself"),
        ({"hurdle": ["cuont"]}, ValueError, "Did you mean 'count'"),
        ({"spline_df": 3}, TypeError, "spline_df"),
        ({"ci": 95}, ValueError, "between 0 and 1"),
        ({"subjects": np.arange(700) % 3}, ValueError, "3 subjects for 5 folds"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        fvax.ladder(*scene(), **options)
