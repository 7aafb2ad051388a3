"""Ceilings equal a group-by, bound every fit of the same labels, and use one resampling unit."""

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
from sklearn.model_selection import GroupKFold, KFold, TimeSeriesSplit
from sklearn.tree import DecisionTreeRegressor

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning", "error::RuntimeWarning")

GROUPS = {"place": ["site", "ward"], "tags": ["a", "b"], "grade": ["grade"], "size": ["volume"]}
LABELLED = ["place", "tags", "grade"]
# Few rows are held as they are; many are reduced to moments.
SIZES = pytest.mark.parametrize("n", [150, 3000])


def clinic(n=600, d=4, seed=0):
    rng = np.random.default_rng(seed)
    raw = pd.DataFrame(
        {
            "site": rng.choice(["x", "y", "z", None], n),
            "ward": rng.choice(["east", "west", None], n),
            "a": rng.integers(2, size=n),
            "b": rng.random(n) < 0.4,
            "grade": rng.integers(1, 5, n),
            "volume": rng.normal(size=n),
        }
    )
    signal = np.c_[raw.site == "x", raw.a != raw.b, raw.grade % 2, raw.volume**2].astype(float)
    return signal @ rng.normal(size=(4, d)) + rng.normal(size=(n, d)) + 100, raw


def fit(*args, **options):
    return fvax.ceilings(*args, **options).compute()


def cell_of(frame):
    return frame.groupby(list(frame), dropna=False, observed=True).ngroup().to_numpy()


def cell_means(y, cell, w):
    sums = pd.DataFrame(y * w[:, None]).groupby(cell).sum()
    return sums.div(pd.Series(w).groupby(cell).sum(), axis=0)


def spread(y, w):
    return w @ (y - np.average(y, 0, w)) ** 2


def eta_squared(y, cell, w=None):
    w = np.ones(len(y)) if w is None else w
    return 1 - w @ (y - cell_means(y, cell, w).loc[cell].to_numpy()) ** 2 / spread(y, w)


def raised(work):
    with warnings.catch_warnings(record=True) as seen:
        warnings.simplefilter("always")
        work()
    return [w.message for w in seen if issubclass(w.category, fvax.FvaxWarning)]


@SIZES
@pytest.mark.parametrize("directions", ["pca", "axes"])
@pytest.mark.parametrize("weighted", [False, True])
def test_the_ceiling_is_eta_squared_and_the_losses_make_up_the_rest(n, directions, weighted):
    y, raw = clinic(n)
    w = np.random.default_rng(1).lognormal(size=n) if weighted else np.ones(n)
    ds = fit(y, raw, GROUPS, directions=directions, weights=w if weighted else None)
    y = oracles.principal_scores(y, w) if directions == "pca" else y
    for name in LABELLED:
        frame, own = raw[GROUPS[name]], ds.sel(group=name)
        blank = frame.isna().all(axis=1).to_numpy()
        sizes = np.unique(cell_of(frame)[~blank], return_counts=True)[1]
        lost = spread(y[blank], w[blank]) / spread(y, w) if blank.any() else 0
        assert_allclose(own.ceiling, eta_squared(y, cell_of(frame), w), atol=1e-11)
        assert_allclose(own.unlabeled_loss, lost, atol=1e-11)
        assert_allclose(own.ceiling + own.unlabeled_loss + own.within_cell_loss, 1)
        assert_allclose(own.global_ceiling, own.ceiling @ ds.variance_fraction)
        assert_allclose(own.global_attainment, own.global_alone / own.global_ceiling)
        assert_allclose(own.coverage, w[~blank].sum() / w.sum())
        assert own.n_labeled == sizes.sum()
        assert (own.n_cells, own.min_cell_size) == (len(sizes), sizes.min())
        if not weighted:
            assert_allclose(own.null_ceiling, cell_of(frame).max() / (n - 1))


def test_no_function_of_the_labels_beats_the_ceiling():
    y, raw = clinic()
    ds = fit(y, raw, GROUPS, directions="axes").sel(group=LABELLED)
    assert (ds.alone <= ds.ceiling + 1e-12).all() and (ds.attainment <= 1).all()
    rng = np.random.default_rng(0)
    for name in LABELLED:
        cell, ceiling = cell_of(raw[GROUPS[name]]), ds.ceiling.sel(group=name).values
        for width in (1, 3, 40):
            functions = rng.normal(size=(cell.max() + 1, width))[cell]
            assert (oracles.least_squares(y, functions)[0] <= ceiling + 1e-12).all()
        x = pd.get_dummies(raw[GROUPS[name]], dummy_na=True)
        assert_allclose(DecisionTreeRegressor().fit(x, y[:, 0]).score(x, y[:, 0]), ceiling[0])


@SIZES
@pytest.mark.parametrize("collinear", [False, True])
@pytest.mark.parametrize("cv", ["shuffled", "blocked"])
def test_alone_is_what_decompose_finds_for_the_group_by_itself(n, collinear, cv):
    y, raw = clinic(n)
    groups = GROUPS
    if collinear:
        raw = raw.assign(twin=raw.site, not_a=1 - raw.a, flat=1.0)
        groups = GROUPS | {"twin": ["twin"], "tags": ["a", "b", "not_a"], "flat": ["flat"]}
    ds, budget = fit(y, raw, groups, cv=cv), fvax.decompose(y, raw, groups, cv=cv, after={})
    shared = ["alone", "loading", "variance_fraction", "well_separated"]
    oracles.assert_same(ds[shared], budget[shared])
    for name, columns in groups.items():
        single = fvax.decompose(y, raw[columns], {name: columns}, cv=cv)
        assert_allclose(ds.alone_cv.sel(group=name), single.r2_cv, atol=1e-8)


def test_a_bank_wider_than_the_sample_still_fits_each_group_alone():
    y, x, labels = oracles.correlated(40, 60, [30, 25, 2])
    ds, budget = fit(y, x > 0, labels), fvax.decompose(y, x > 0, labels)
    assert_allclose(ds.alone, budget.alone, atol=1e-8)
    assert np.isnan(ds.ceiling[39:]).all() and np.isfinite(ds.global_ceiling_cv).all()


@SIZES
@pytest.mark.parametrize(
    "cv", [KFold(4, shuffle=True, random_state=0), TimeSeriesSplit(3)], ids=repr
)
def test_held_out_cells_take_their_training_mean_and_unseen_ones_the_overall_mean(n, cv):
    y, _ = clinic(n)
    rng = np.random.default_rng(2)
    cell, w = rng.zipf(1.6, n), rng.lognormal(size=n)
    error = total = unseen = 0
    for train, test in cv.split(y):
        means = cell_means(y[train], cell[train], w[train]).reindex(cell[test]).to_numpy()
        unseen += np.isnan(means).any()
        means = np.where(np.isnan(means), np.average(y[train], 0, w[train]), means)
        error += w[test] @ (y[test] - means) ** 2
        total += w[test] @ (y[test] - np.average(y, 0, w)) ** 2
    ds = fit(y, {"c": cell}, categorical="c", directions="axes", cv=cv, weights=w)
    assert unseen
    assert_allclose(ds.ceiling_cv[:, 0], 1 - error / total, atol=1e-10)


def test_held_out_attainment_is_nan_where_there_is_nothing_to_attain():
    rng = np.random.default_rng(0)
    ds = fit(
        rng.normal(size=(400, 8)), {"c": rng.integers(30, size=400).astype(str)}, categorical="c"
    )
    assert (ds.ceiling_cv < 0).any()
    assert (np.isnan(ds.attainment_cv) == (ds.ceiling_cv <= 0)).all()


@pytest.mark.parametrize("unlabeled", [None, "z", ["z", "west"], {"tags": 0, "site": "y"}])
def test_raw_and_encoded_labels_give_the_same_answers(unlabeled):
    y, raw = clinic()
    encoded, feat_to_group = fvax.encode_features(raw, groups=GROUPS)
    again = unlabeled
    if isinstance(unlabeled, dict):
        again = {"tags": 0, "place": "y"}
    by_feature = ["read_as", "unlabeled_found"]
    oracles.assert_same(
        fit(y, encoded, feat_to_group, unlabeled=again).drop_vars(by_feature),
        fit(y, raw, GROUPS, unlabeled=unlabeled).drop_vars(by_feature),
    )


def test_dummies_codes_and_waves_are_labels_too():
    y, raw = clinic()
    angle = np.random.default_rng(0).integers(12, size=len(y)) * np.pi / 6
    expected = fit(y, raw[["site"]])
    for same in (
        pd.get_dummies(raw[["site"]], dummy_na=True),
        raw[["site"]].map({"x": 0, "y": 1, "z": 2}.get).astype(float),
    ):
        ds = fit(y, same, lambda _: "site")
        for name in ("ceiling", "ceiling_cv", "unlabeled_loss", "coverage", "n_cells"):
            assert_allclose(ds[name], expected[name], atol=1e-12)
    waves = fit(y, np.c_[np.sin(angle), np.cos(angle)], ["tilt"] * 2, directions="axes")
    assert_allclose(waves.ceiling[:, 0], eta_squared(y, angle))
    assert waves.n_cells == 12


def test_the_reference_level_is_a_label_unless_it_is_named():
    y, raw = clinic()
    encoded, groups = fvax.encode_features(raw[["site"]].fillna("z"))
    assert fit(y, encoded, groups).coverage == 1
    assert_allclose(fit(y, encoded, groups, unlabeled=0).coverage, (raw.site != "x").mean())


def test_named_values_and_missing_ones_are_one_unlabeled_cell():
    y, raw = clinic()
    codes = raw.site.map({"x": 1, "y": 2, "z": -1})
    expected = fit(y, raw[["site"]].replace("z", None))
    for ds in (fit(y, raw[["site"]], unlabeled="z"), fit(y, codes, unlabeled=-1)):
        for name in ("ceiling", "unlabeled_loss", "coverage", "n_cells"):
            assert_allclose(ds[name], expected[name])
        assert (ds.alone <= ds.ceiling + 1e-12).all()


def test_a_pattern_may_span_more_columns_than_one_integer_holds():
    rng = np.random.default_rng(0)
    kinds = np.tile(rng.integers(2, size=130), (9, 1))
    kinds[np.arange(8), np.linspace(0, 129, 8).astype(int)] ^= 1
    cell, y = rng.integers(9, size=500), rng.normal(size=(500, 2))
    ds = fit(y, np.c_[kinds[cell], np.tile(cell[:, None] % 2, 70)], [0] * 200, directions="axes")
    assert ds.n_cells == 9
    assert_allclose(ds.ceiling[:, 0], eta_squared(y, cell))


def test_measurements_are_told_from_labels():
    rng = np.random.default_rng(0)
    columns = {
        "likert": (rng.integers(1, 8, 200), "labels"),
        "dose": (rng.choice([0.1, 0.5, 2.5], 200), "labels"),
        "rare": (np.r_[np.zeros(196), 1, 2, 3, 4], "labels"),
        "age": (rng.integers(18, 90, 200), "continuous"),
        "mostly_zero": (rng.lognormal(size=200) * (rng.random(200) < 0.15), "continuous"),
    }
    ds = fit(rng.normal(size=200), {name: values for name, (values, _) in columns.items()})
    assert ds.read_as.values.tolist() == [kind for _, kind in columns.values()]


def test_a_continuous_group_is_nan_with_one_warning_that_names_it():
    y, raw = clinic()
    (warning,) = raised(lambda: fvax.compute(fvax.ceilings(y, raw, GROUPS)))
    assert isinstance(warning, fvax.ContinuousFamilyWarning)
    assert "'size'" in str(warning) and "bins=" in str(warning) and "place" not in str(warning)
    size = fit(y, raw, GROUPS).sel(group="size")
    assert np.isfinite(size.alone).all() and np.isfinite(size.alone_cv).all()
    for name in ("ceiling", "attainment_cv", "unlabeled_loss", "null_ceiling", "n_cells"):
        assert np.isnan(size[name]).all()


@pytest.mark.parametrize(
    ("bins", "cut"),
    [
        (6, lambda v: pd.qcut(v, 6)),
        ({"size": 3}, lambda v: pd.qcut(v, 3)),
        ({"volume": [-np.inf, -1, 0.5, np.inf]}, lambda v: pd.cut(v, [-9, -1, 0.5, 9])),
    ],
)
def test_bins_cut_as_pandas_does_and_leave_labels_and_gaps_alone(bins, cut):
    y, raw = clinic()
    raw.loc[:59, "volume"] = np.nan
    ds = fit(y, raw, GROUPS, bins=bins, directions="axes")
    assert_allclose(ds.ceiling.sel(group="size"), eta_squared(y, cut(raw.volume).cat.codes.values))
    assert_allclose(ds.coverage.sel(group="size"), 0.9)
    assert ds.n_cells.sel(group="grade") == 4
    assert not fvax.diagnostics(ds)


def test_a_code_among_binned_numbers_is_a_gap():
    y, raw = clinic()
    gappy = raw.volume.mask(raw.a == 1)
    ds = fit(y, gappy.fillna(-999), bins=4, unlabeled=-999)
    oracles.assert_same(ds, fit(y, gappy, bins=4), skip=["unlabeled_found"])


def test_ties_at_either_end_get_a_bin_of_their_own():
    x = np.random.default_rng(0).normal(size=500)
    ds = fit(x, {"floor": np.maximum(x, 1), "cap": np.minimum(x, -1)}, bins=4)
    assert ds.n_cells.values.tolist() == [2, 2]


def test_missing_measurements_are_refused_or_dropped_but_missing_labels_stay():
    y, raw = clinic()
    raw = raw.assign(grade=raw.grade.mask(raw.a == 1), volume=raw.volume.mask(raw.index < 30))
    y[40] = np.nan
    subjects, kept = np.arange(600) // 10, (raw.index >= 30) & (raw.index != 40)
    with pytest.raises(ValueError, match=r"'volume'.*missing='drop'"):
        fvax.ceilings(np.nan_to_num(y), raw, GROUPS)
    ds = fit(y, raw, GROUPS, missing="drop", subjects=subjects)
    oracles.assert_same(
        ds, fit(y[kept], raw[kept], GROUPS, subjects=subjects[kept]), skip=["n_dropped"]
    )
    assert ds.n_dropped == 31 and ds.coverage.sel(group="grade") < 0.6


def test_whole_weights_act_as_repeated_rows():
    y, raw = clinic()
    w = np.random.default_rng(0).integers(4, size=600)
    rows = np.repeat(np.arange(600), w)
    names = ["ceiling", "alone", "unlabeled_loss", "coverage", "n_cells"]
    repeated = fit(y[rows], raw.iloc[rows].reset_index(drop=True), GROUPS)
    oracles.assert_same(fit(y, raw, GROUPS, weights=w)[names], repeated[names])


def test_a_direction_without_variance_is_nan_and_has_no_weight():
    y, raw = clinic()
    ds = fit(np.c_[y, np.full(600, 0.1)], raw, GROUPS, directions="axes")
    assert np.isnan(ds[["ceiling", "alone", "ceiling_cv"]].isel(direction=-1).to_array()).all()
    totals = ["global_ceiling", "global_ceiling_cv", "global_alone"]
    oracles.assert_same(ds[totals], fit(y, raw, GROUPS, directions="axes")[totals])


def unrelated(design, seed):
    """Codes, labels that have nothing to do with them, options, and the unit that they call for."""
    rng = np.random.default_rng(seed)
    if design == "weights":
        y, label = rng.normal(size=(800, 32)), rng.integers(30, size=800)
        return y, label, {"weights": rng.lognormal(size=800)}, "row"
    if design == "series":
        return oracles.ar1(rng, 1000, 32), np.repeat(rng.integers(8, size=20), 50), {}, "block"
    y, _, subjects = oracles.repeated_measures(rng, rng.integers(4, 17, 80), 1)
    label = subjects if design == "a cell each" else rng.integers(30, size=80)[subjects]
    if design == "stored in order":
        return y, label, {}, "block"
    order = rng.permutation(len(y))
    return y[order], label[order], {"subjects": subjects[order]}, "subject"


@pytest.mark.parametrize(
    "design", ["subjects", "a cell each", "stored in order", "series", "weights"]
)
def test_unrelated_labels_score_their_floor_in_sample_and_nothing_held_out(design):
    runs = []
    for seed in range(3):
        y, label, options, unit = unrelated(design, seed)
        ds = fit(y, {"label": label}, categorical="label", **options)
        assert ds.resampling_unit == unit
        runs.append(ds[["global_ceiling", "global_ceiling_cv", "global_alone_cv", "null_ceiling"]])
    mean = xr.concat(runs, "seed").mean()
    assert mean.global_ceiling > 0.07
    assert abs(mean.null_ceiling - mean.global_ceiling) < (0.08 if design == "series" else 0.03)
    assert mean.global_ceiling_cv < 0.02 and mean.global_alone_cv < 0.02


@pytest.mark.parametrize("cv", ["auto", "blocked", GroupKFold(4)], ids=repr)
def test_the_floor_is_that_of_decompose_when_the_fit_is_saturated(cv):
    y, raw = clinic()
    options = {"subjects": np.arange(600) // 6, "cv": cv}
    ds, budget = fit(y, raw[["site"]], **options), fvax.decompose(y, raw[["site"]], **options)
    assert_allclose(ds.null_ceiling, budget.null_r2)
    assert ds.n_units == 100


@pytest.mark.parametrize("names", [[0, 1, 2, 3], [7, 2, 9, 4], [0.1, 0.5, 2.5, 9.5], list("dacb")])
def test_rows_sorted_by_their_label_stay_shuffled(names):
    rng = np.random.default_rng(0)
    label = np.repeat(np.arange(4), 150)
    ds = fit(rng.normal(size=(4, 8))[label] + rng.normal(size=(600, 8)), np.array(names)[label])
    assert ds.resampling_unit == "row" and not fvax.diagnostics(ds)
    assert_allclose(ds.global_ceiling_cv, ds.global_ceiling, atol=0.02)


def test_measurements_that_recur_within_subjects_do_not_hide_them():
    y, x, _ = oracles.repeated_measures(np.random.default_rng(0), [40] * 20, 19)
    ds = fit(y, x, ["all"] * 19)
    assert ds.resampling_unit == "subject" and ds.global_ceiling > 0.4
    assert ds.global_ceiling_cv < 0.05 and ds.global_alone_cv < 0.05
    assert_allclose(ds.null_ceiling, ds.global_ceiling, atol=0.05)


@pytest.mark.parametrize(
    ("width", "category", "words"),
    [(5, fvax.SampleSizeWarning, "under 10"), (40, fvax.SaturatedWarning, "k >= n")],
)
def test_too_many_cells_warn_once_by_name(width, category, words):
    rng = np.random.default_rng(0)
    y, x = rng.normal(size=(100, 3)), rng.integers(2, size=(100, width + 1))
    ds = fvax.ceilings(y, x, ["many"] * width + ["few"])
    for work in (ds.compute, ds.ceiling.compute, lambda: fvax.compute(ds.ceiling_cv)):
        (warning,) = raised(work)
        assert type(warning) is category
        assert words in str(warning) and "'many'" in str(warning) and "'few'" not in str(warning)


def test_cells_of_few_subjects_and_an_unmatched_value_warn():
    y, label, options, _ = unrelated("subjects", 0)
    (few,) = raised(lambda: fit(y, {"label": label}, **options))
    assert "few independent subjects" in str(few)
    (typo,) = raised(lambda: fit(y, {"label": label % 2}, unlabeled="unknwon", **options))
    assert "'unknwon'" in str(typo)


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"bins": 1}, ValueError, "whole number from 2"),
        ({"bins": 2.5}, ValueError, "whole number from 2"),
        ({"bins": {"volume": [3, 1]}}, ValueError, "'volume'.*rising"),
        ({"bins": {"volum": 3}}, ValueError, "Did you mean 'volume'"),
        ({"bins": {"site": 3}}, ValueError, "'site' holds labels"),
        ({"unlabeled": {"sight": "x"}}, ValueError, "unlabeled names unknown"),
        ({"unlabeled": [["x"]]}, TypeError, "unlabeled must be"),
        ({"subjects": np.arange(600) % 3}, ValueError, "3 subjects for 5 folds"),
    ],
)
def test_bad_options_are_refused(options, error, words):
    with pytest.raises(error, match=words):
        fvax.ceilings(*clinic(), GROUPS, **options)


def test_too_many_patterns_are_refused(monkeypatch):
    monkeypatch.setattr("fvax.kernels.labels.tallies.MAX_CELLS", 10)
    with pytest.raises(ValueError, match=r"'place'.*limit"):
        fit(*clinic(), GROUPS)


@pytest.mark.parametrize("directions", ["pca", "axes"])
def test_the_ceiling_alone_runs_no_folds_and_no_regression(directions):
    def refuse(*_, **__):
        raise AssertionError("computed")

    with dask.config.set(scheduler=refuse):
        ds = fvax.ceilings(*clinic(3000), GROUPS, bins=3, directions=directions)
    assert all(v.chunks is not None and v.attrs["long_name"] for v in ds.data_vars.values())
    slow = ["held_out", "r2_alone", "adjusted", "in_lone_cells"]
    for selection, expected in ((ds.ceiling, []), (ds, slow)):
        seen = []
        with Callback(pretask=lambda key, *_, seen=seen: seen.append(str(key))):
            selection.compute(optimize_graph=False)
        assert [name for name in slow if name.strip("_") in " ".join(seen)] == expected


@SIZES
@pytest.mark.parametrize("directions", ["pca", "axes"])
def test_encoders_and_direction_chunks_equal_separate_calls(n, directions):
    y, raw = clinic(n, d=10)
    latent = xr.DataArray(y.reshape(n, 2, 5), {"layer": [3, 7]}, ["sample", "layer", "latent"])
    options = {"directions": directions, "subjects": np.arange(n) // 3}
    ds = fvax.ceilings(latent, raw, GROUPS, chunks={"direction": 2}, **options)
    assert ds.ceiling.dims == ("layer", "direction", "group") and ds.ceiling.chunks[1] == (2, 2, 1)
    oracles.assert_same(ds.sel(layer=7), fit(y[:, 5:], raw, GROUPS, **options))


@pytest.fixture
def small_slabs(monkeypatch):
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 2**12)
    monkeypatch.setattr("fvax.inputs.labels._QUANTILE_ROWS", 1000)


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("directions", ["pca", "axes"])
def test_lazy_inputs_equal_those_in_memory_after_one_more_pass_over_the_features(directions):
    y, raw = clinic(6000, d=6)
    x = np.c_[raw.site.map({"x": 0, "y": 1, "z": 2}), raw[["a", "b", "grade", "volume"]]].astype(
        float
    )
    w = np.random.default_rng(0).integers(3, size=6000).astype(float)
    reads = Counter()

    def counted(values, name, rows):
        def read(block, block_id=None):
            reads[name, block_id] += 1
            return block

        return da.from_array(values, (rows, *values.shape[1:])).map_blocks(
            read, meta=values[:0], name=name
        )

    def run(latent, features, weights):
        latent = xr.DataArray(latent.reshape(-1, 2, 3), dims=["sample", "layer", "latent"])
        options = {"bins": {4: [-1, 0, 1]}, "directions": directions, "chunks": {"direction": 2}}
        return fit(latent, features, [0, 1, 1, 2, 3], weights=weights, cv="shuffled", **options)

    lazy = run(counted(y, "y", 700), counted(x, "x", 450), counted(w, "w", 2500))
    assert {(name, count) for (name, _), count in reads.items()} == {("y", 1), ("x", 2), ("w", 1)}
    # Rows of zero weight are taken out in memory, which deals the others to other folds.
    folded = [name for name in lazy if name.endswith(("_cv", "_adj"))] + ["null_ceiling", "n_units"]
    oracles.assert_same(lazy, run(y, x, w), skip=folded)
    oracles.assert_same(run(da.from_array(y, 700), da.from_array(x, 450), w + 1), run(y, x, w + 1))


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("options", [{"bins": 5}, {"missing": "drop"}], ids=str)
def test_a_dask_frame_equals_its_pandas_frame(options):
    y, raw = clinic(5000)
    raw.loc[::50, "volume"] = np.nan
    lazy = fit(da.from_array(y, (900, 2)), dd.from_pandas(raw, 7), GROUPS, **options)
    oracles.assert_same(lazy, fit(y, raw, GROUPS, **options))


@pytest.mark.usefixtures("small_slabs")
@pytest.mark.parametrize("lazy_labels", [False, True])
def test_lazy_rows_are_never_all_in_memory(lazy_labels):
    rng = da.random.default_rng(0)
    y, x = rng.random((40_000, 5), chunks=(1000, 5)), rng.integers(3, size=(40_000, 2), chunks=700)
    ds, held = fvax.ceilings(y, x if lazy_labels else x.compute(), unlabeled=0), []

    def count(key, result, graph, state, worker):
        blocks = {id(v): v for v in state["cache"].values() if getattr(v, "shape", ())[1:] == (5,)}
        held.append(sum(map(len, blocks.values())))

    with Callback(posttask=count):
        ds.compute(scheduler="synchronous")
    assert 1000 <= max(held) <= 10_000


def test_a_result_survives_saving(tmp_path):
    ds = fit(*clinic(100), GROUPS, unlabeled={"site": "z"}, bins={"grade": [0, 2, np.inf]})
    ds.to_netcdf(tmp_path / "ceilings.nc")
    reopened = xr.load_dataset(tmp_path / "ceilings.nc")
    oracles.assert_same(reopened, ds)
    found = list(map(str, fvax.diagnostics(reopened.sel(direction="PC1"))))
    assert found and found == list(map(str, fvax.diagnostics(ds)))
