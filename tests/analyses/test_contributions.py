"""Ordered contributions against known shares, `decompose`, and plain scikit-learn loops."""

import json
from itertools import pairwise

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.decomposition import PCA
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.feature_selection import SelectKBest, f_regression
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge, RidgeCV
from sklearn.metrics import r2_score
from sklearn.model_selection import GridSearchCV, KFold, LeaveOneOut, PredefinedSplit
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVR
from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

import fvax
from tests.oracles import ar1, assert_same, correlated, repeated_measures

METHODS = ("concat", "permute_below", "permute_current")

every_method = pytest.mark.parametrize("method", METHODS)
both_routes = pytest.mark.parametrize("model", [None, Ridge()], ids=["own", "given"])


def run(*args, **options):
    return fvax.contributions(*args, **options).compute()


def pearson(y, predicted):
    y, predicted = y - y.mean(0), predicted - predicted.mean(0)
    return (y * predicted).sum(0) / np.sqrt((y**2).sum(0) * (predicted**2).sum(0))


def plain_loop(y, x, labels, model, method="concat", scale=True, pca=0, n_repeats=0):
    """(fold, target, group) contributions to Pearson r, in three contiguous folds."""
    folds, rng = [], np.random.default_rng(1)
    for train, test in KFold(3).split(x):
        blocks = []
        for group in np.unique(labels):
            block = x[:, labels == group]
            if scale:
                block = StandardScaler().fit(block[train]).transform(block)
            if 0 < pca < block.shape[1]:
                block = PCA(pca, svd_solver="full").fit(block[train]).transform(block)
            if method == "permute_current" and blocks:
                earlier = np.hstack(blocks)
                block = block - LinearRegression().fit(earlier[train], block[train]).predict(
                    earlier
                )
            blocks.append(block)
        bank, ends = np.hstack(blocks), np.cumsum([0, *(block.shape[1] for block in blocks)])
        if method == "concat":
            fits = [clone(model).fit(bank[train, :end], y[train]) for end in ends[1:]]
            predicted = [f.predict(bank[test, :end]) for f, end in zip(fits, ends[1:], strict=True)]
            folds.append(np.diff([pearson(y[test], p) for p in predicted], axis=0, prepend=0).T)
            continue
        fit, drops = clone(model).fit(bank[train], y[train]), []
        for start, end in pairwise(ends):
            moved, scores = slice(start if method == "permute_current" else 0, end), []
            for _ in range(n_repeats):
                shuffled = bank[test]
                shuffled[:, moved] = rng.permutation(shuffled[:, moved])
                scores.append(pearson(y[test], fit.predict(shuffled)))
            drops.append(pearson(y[test], fit.predict(bank[test])) - np.mean(scores, axis=0))
        folds.append(
            (np.diff(drops, axis=0, prepend=0) if "below" in method else np.array(drops)).T
        )
    return np.array(folds)


@pytest.mark.parametrize("method", ["concat", "permute_current"])
def test_known_sequential_shares_are_recovered(method):
    a, b, c, noise = np.random.default_rng(0).normal(size=(4, 30_000))
    y = np.sqrt([0.4, 0.2, 0.1, 0.3]) @ [a, b, c, noise]
    features = {"A": a, "B": a + b, "C": a - b + c}
    ds = run(y, features, method=method)
    np.testing.assert_allclose(ds.contribution, [[0.4, 0.2, 0.1]], atol=0.01)
    back = run(y, features, method=method, order=["B", "A", "C"])
    assert list(back.group.values) == json.loads(back.fvax_settings)["order"] == ["B", "A", "C"]
    assert back.group_color.values.tolist() == [1, 0, 2]
    np.testing.assert_allclose(back.contribution, [[0.583, 0.017, 0.1]], atol=0.01)


@both_routes
@pytest.mark.parametrize("metric", ["r2", "r"])
def test_concat_and_permute_below_telescope(model, metric):
    data = correlated(300, 4, [3, 2, 4])
    nested = run(*data, model=model, metric=metric)
    np.testing.assert_allclose(nested.contribution.sum("group"), nested.score)
    np.testing.assert_allclose(nested.contribution_fold.sum("group"), nested.score_fold)
    below = run(*data, model=model, metric=metric, method="permute_below")
    drop = (below.score - below.score_shuffled) / (2 if metric == "r2" else 1)
    np.testing.assert_allclose(below.contribution.sum("group"), drop)
    np.testing.assert_allclose(below.score, nested.score)
    np.testing.assert_allclose(drop, below.score, atol=0.06 if metric == "r2" else 1e-12)


@every_method
@pytest.mark.parametrize("metric", ["r2", "r"])
def test_pooled_figures_are_weighted_means_of_the_folds(method, metric):
    ds = run(*correlated(103, 3, [2, 2]), method=method, metric=metric)
    for name in ("contribution", "score"):
        np.testing.assert_allclose((ds[f"{name}_fold"] * ds.fold_weight).sum("fold"), ds[name])
    assert np.allclose(ds.fold_weight, 0.2) == (metric == "r")


@pytest.mark.parametrize("model", [None, LinearRegression(), DecisionTreeRegressor(max_depth=4)])
def test_permute_current_gives_a_repeat_of_any_earlier_group_nothing(model):
    y, x, _ = correlated(400, 2, [3, 3])
    x = np.hstack([x, x[:, :3] @ x[:3, :3] + 5])
    options = {"method": "permute_current", "model": model, "n_repeats": 3, "cv": "blocked"}
    ds = run(y, x, np.repeat([0, 1, 2], 3), **options)
    np.testing.assert_allclose(ds.contribution[:, 2], 0, atol=1e-12)
    assert (ds.contribution[:, 0] > 0.05).all()


@pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")
@pytest.mark.parametrize("cv", ["blocked", "shuffled", KFold(4)])
@pytest.mark.parametrize(("n", "widths"), [(2000, [3, 4]), (200, [20, 30]), (40, [10, 50, 60])])
def test_the_score_is_the_held_out_r2_of_decompose(n, widths, cv):
    y, x, labels = correlated(n, 3, widths)
    x[:, 0], x[:, -1] = 7.0, 1e4 * x[:, 1] + 1e6
    ds = run(y, x, labels, cv=cv, order=range(len(widths))[::-1])
    budget = fvax.decompose(y, x, labels, directions="axes", cv=cv)[["r2_cv", "r2_fold"]].compute()
    np.testing.assert_allclose(ds.score, budget.r2_cv, atol=1e-8)
    np.testing.assert_allclose(ds.score_fold, budget.r2_fold, atol=1e-8)


@pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")
@every_method
@pytest.mark.parametrize(("n", "widths", "pca"), [(600, [3, 5, 2], 3), (60, [5, 90, 70], 0)])
def test_moments_and_rows_give_the_ridge_the_same_score(method, n, widths, pca):
    y, x, labels = correlated(n, 3, widths)
    options = {"method": method, "pca": pca, "n_repeats": 1, "scale": {1: False}}

    def explained(y, predicted):
        return -((y - predicted) ** 2).sum(0)

    from_moments = run(y, 3 * x + 10, labels, **options)
    from_rows = run(y, 3 * x + 10, labels, metric=explained, **options)
    total = ((y - y.mean(0)) ** 2).sum(0)
    np.testing.assert_allclose(1 + 5 * from_rows.score / total, from_moments.score, atol=1e-7)


@both_routes
@pytest.mark.parametrize("method", METHODS[1:])
def test_the_closed_form_agrees_with_many_real_shuffles(method, model):
    y, x, labels = correlated(450, 3, [3, 2, 4])
    options = {"method": method, "model": model, "cv": KFold(3), "n_repeats": 600}
    real = run(y, x, labels, metric=pearson, **options)
    closed = run(y, x, labels, metric="r", **options)
    np.testing.assert_allclose(closed.contribution, real.contribution, atol=0.005)

    def minus_error(y, predicted):
        return -((y - predicted) ** 2).mean(0)

    real = run(y, x, labels, metric=minus_error, **options).contribution / y.var(0)[:, None] / 2
    np.testing.assert_allclose(run(y, x, labels, **options).contribution, real, atol=0.005)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (RidgeCV(np.logspace(-2, 8, 20)), {"pca": 3}),
        (RidgeCV(np.logspace(-2, 4, 7), alpha_per_target=True), {}),
        (LinearRegression(fit_intercept=False), {"scale": False}),
        (KNeighborsRegressor(), {"pca": 2, "scale": False}),
        (DecisionTreeRegressor(max_depth=3, random_state=0), {}),
        (GridSearchCV(Ridge(), {"alpha": [1, 100]}, cv=2), {}),
    ],
)
def test_a_given_model_equals_a_plain_loop(model, options):
    y, x, _ = correlated(150, 3, [5, 2, 4])
    x, labels = x * np.arange(1, 12) + 3, np.array([0, 1, 2, 0, 0, 2, 2, 1, 0, 2, 0])
    ds = run(y, x, labels, model=model, metric="r", cv=KFold(3), chunks={"direction": 1}, **options)
    expected = plain_loop(y, x, labels, model, **options)
    np.testing.assert_allclose(ds.contribution_fold, expected, atol=1e-9)
    np.testing.assert_allclose(ds.contribution, expected.mean(0), atol=1e-9)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("model", [Ridge(30), DecisionTreeRegressor(max_depth=3, random_state=0)])
def test_permutation_methods_match_a_plain_loop(method, model):
    data, options = correlated(450, 2, [5, 2, 4]), {"pca": 3, "n_repeats": 150}
    ds = run(*data, method=method, model=model, metric="r", cv=KFold(3), **options)
    expected = plain_loop(*data, model, method, **options).mean(0)
    np.testing.assert_allclose(ds.contribution, expected, atol=0.012)


@pytest.mark.parametrize("model", [SVR(), make_pipeline(SelectKBest(f_regression, k=2), Ridge())])
def test_a_single_output_model_is_fitted_to_each_target(model):
    data = correlated(120, 3, [3, 2])
    ds = run(*data, model=model, metric="r", cv=KFold(3))
    expected = plain_loop(*data, MultiOutputRegressor(model))
    np.testing.assert_allclose(ds.contribution_fold, expected, atol=1e-6)


@every_method
def test_trees_find_a_nonlinear_effect_that_ridge_misses(method):
    a, b, noise = np.random.default_rng(0).normal(size=(3, 900))
    data = a + b**2 + 0.3 * noise, {"a": a, "b": b}
    trees = HistGradientBoostingRegressor(max_iter=8, learning_rate=0.5)
    options = {"method": method, "n_folds": 2, "n_repeats": 3}
    assert run(*data, model=trees, **options).contribution.sel(group="b").item() > 0.45
    assert abs(run(*data, **options).contribution.sel(group="b").item()) < 0.03


@every_method
@pytest.mark.parametrize("model", [None, RidgeCV(), KNeighborsRegressor()])
def test_nothing_is_learned_from_test_rows(method, model):
    y, x, labels = correlated(200, 2, [5, 4])
    cv = PredefinedSplit(np.where(np.arange(200) < 150, -1, 0))

    def predictions(y, x):
        seen = []

        def record(y, predicted):
            seen.append(predicted[:25].copy())
            return np.zeros(y.shape[1])

        ds = run(y, x, labels, method=method, model=model, cv=cv, pca=2, metric=record, n_repeats=1)
        return seen[:3], ds.pca_variance  # the constant from either side, then the first fit

    before = predictions(y, x)
    y[150:], x[175:] = 9 - 5 * y[150:], 20 * x[175:, ::-1] + 3
    for changed, same in zip(predictions(y, x), before, strict=True):
        np.testing.assert_allclose(changed, same, atol=1e-9)


def test_dependent_rows_do_not_flatter():
    rng = np.random.default_rng(0)
    assert run(ar1(rng, 1000, 20), ar1(rng, 1000, 6), [0, 0, 1, 1, 2, 2]).score.mean() < 0.02
    y, x, subjects = repeated_measures(rng, [10] * 60, 20)
    rows = rng.permutation(600)
    ds = run(y[rows], x[rows], np.arange(20) // 10, subjects=subjects[rows])
    assert ds.score.mean() < 0.01 and ds.resampling_unit == "subject"


@both_routes
def test_pca_reports_what_it_kept_and_keeps_a_narrow_group_whole(model):
    y, x, labels = correlated(240, 2, [6, 2])
    ds = run(y, x, labels, pca=3, model=model, cv=KFold(3))
    scaled = [StandardScaler().fit_transform(x[train, :6]) for train, _ in KFold(3).split(x)]
    kept = np.mean([PCA(3).fit(rows).explained_variance_ratio_.sum() for rows in scaled])
    np.testing.assert_allclose(ds.pca_variance, [kept, 1])
    assert ds.n_columns.values.tolist() == [3, 2]
    assert_same(run(y, x, labels, pca={0: 3}, model=model, cv=KFold(3)), ds)
    for none in (0, 6):
        assert_same(run(y, x, labels, pca=none, model=model), run(y, x, labels, model=model))


@every_method
@pytest.mark.parametrize("scale", [True, False])
def test_units_and_offsets_do_not_matter_to_the_ridge(method, scale):
    y, x, labels = correlated(200, 2, [4, 3])
    unit = np.geomspace(1e-6, 1e6, 7) if scale else 1e-7
    moved = run(1e5 * (y + 1e3), unit * (x + 1e3), labels, method=method, scale=scale)
    assert_same(moved, run(y, x, labels, method=method, scale=scale), atol=1e-8)


@every_method
@both_routes
@pytest.mark.parametrize("metric", ["r2", "r", r2_score])
def test_a_constant_target_is_nan_alone_and_a_constant_group_adds_nothing(method, model, metric):
    y, x, labels = correlated(100, 2, [2, 1, 2])
    x[:, 2] = 0.1
    options = {"method": method, "model": model, "metric": metric, "n_repeats": 1, "n_folds": 2}
    ds = run(np.insert(y, 1, 0.1, axis=1), x, labels, **options)
    assert ds.contribution[1].isnull().all() and ds.score[1].isnull()
    np.testing.assert_allclose(ds.contribution[[0, 2]], run(y, x, labels, **options).contribution)
    np.testing.assert_allclose(ds.contribution[[0, 2], 1], 0, atol=1e-9)


@every_method
@both_routes
def test_a_bank_that_starts_with_nothing_to_learn_from(method, model):
    y, x, _ = correlated(100, 2, [1])
    features = {"site": ["a"] * 100, "flat": np.ones(100), "x": x[:, 0]}
    ds = run(y, features, method=method, model=model, metric="r")
    np.testing.assert_allclose(ds.contribution[:, :2], 0, atol=1e-9)
    np.testing.assert_allclose(ds.contribution[:, 2], ds.score)


@pytest.mark.parametrize("options", [{}, {"metric": pearson}, {"model": ExtraTreeRegressor()}])
def test_chunks_lazy_inputs_and_schedulers_change_nothing(options):
    y, x, labels = correlated(400, 5, [2, 3])
    options |= {"method": "permute_current", "n_repeats": 2, "cv": "shuffled"}
    lazy = da.from_array(y, (70, 2)), da.from_array(x, (150, 5))
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed at the call")):
        ds = fvax.contributions(*lazy, labels, chunks={"direction": 2, "fold": 2}, **options)
    assert ds.contribution_fold.chunks == ((2, 2, 1), (2, 2, 1), (2,))
    whole = run(y, x, labels, **options)
    assert_same(ds.compute(scheduler="synchronous"), whole)
    assert not np.allclose(run(y, x, labels, seed=1, **options).contribution, whole.contribution)


@pytest.mark.parametrize("options", [{}, {"metric": pearson}, {"model": RidgeCV()}])
def test_each_encoder_gets_the_result_of_its_own_run(options):
    y, x, labels = correlated(120, 6, [2, 3])
    stacked = xr.DataArray(y.reshape(120, 2, 3), dims=("sample", "layer", "latent"))
    ds = run(stacked, x, labels, chunks={"direction": 2}, **options)
    own = run(y[:, 3:], x, labels, **options)
    np.testing.assert_allclose(ds.contribution_fold.isel(layer=1), own.contribution_fold, atol=1e-9)


def test_the_model_and_the_data_are_left_as_they_were():
    y, x, labels = correlated(80, 2, [2, 2])
    before = y.copy(), x.copy()
    model = make_pipeline(StandardScaler(copy=False), Ridge(copy_X=False))
    ds = fvax.contributions(y, x, labels, model=model, scale=False)
    model.set_params(ridge__alpha=1e9)
    np.testing.assert_allclose(ds.contribution, run(y, x, labels, model=Ridge()).contribution)
    assert not hasattr(model[-1], "coef_") and model[-1].random_state is None
    assert (y == before[0]).all() and (x == before[1]).all()


def test_a_nonlinear_pipeline_gets_real_shuffles():
    data = correlated(120, 2, [2, 2])
    options = {"model": make_pipeline(FunctionTransformer(np.tanh), Ridge()), "n_repeats": 2}
    options |= {"method": "permute_below"}
    assert_same(run(*data, metric="r", **options), run(*data, metric=pearson, **options))


def test_a_metric_may_take_one_target_at_a_time():
    data = correlated(120, 3, [2, 2])
    each = run(*data, metric=lambda y, predicted: np.corrcoef(y, predicted)[0, 1], model=Ridge())
    assert_same(each, run(*data, metric="r", model=Ridge()))


def test_missing_rows_are_dropped_on_request_and_the_result_can_be_saved(tmp_path):
    y, x, labels = correlated(100, 2, [2, 2])
    y[3, 0] = np.nan
    with pytest.raises(ValueError, match="drop"):
        fvax.contributions(y, x, labels)
    with pytest.warns(fvax.DroppedRowsWarning):
        ds = run(pd.DataFrame(y), x, labels, missing="drop", model=Ridge(), metric=pearson)
    ds.to_netcdf(tmp_path / "saved.nc")
    with xr.open_dataset(tmp_path / "saved.nc") as reopened:
        assert_same(reopened, ds)
        assert [type(found) for found in fvax.diagnostics(reopened)] == [fvax.DroppedRowsWarning]


def test_earlier_groups_that_nearly_fill_the_rows_warn_permute_current():
    data = correlated(100, 2, [60, 2])
    with pytest.warns(fvax.SampleSizeWarning, match="pca="):
        fvax.contributions(*data, method="permute_current")
    assert not fvax.diagnostics(fvax.contributions(*data, method="permute_current", pca=5))


class Failing(RegressorMixin, BaseEstimator):
    def fit(self, x, y):
        raise ValueError("the solver is on strike")

    def predict(self, x):
        return x


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"order": [0]}, "order omits: '1'"),
        ({"order": [0, 1, 1]}, "order repeats: '1'"),
        ({"order": [0, 1, 5]}, "unknown groups: '5'"),
        ({"order": "01"}, "must be a list"),
        ({"method": "permute"}, "method must be one of"),
        ({"metric": "mse"}, "metric"),
        ({"metric": lambda y, predicted: (1, 2, 3)}, "one number for each target"),
        ({"model": LogisticRegression()}, "classifier"),
        ({"model": make_pipeline(StandardScaler(), LogisticRegression())}, "classifier"),
        ({"model": Ridge}, "instance"),
        ({"model": "ridge"}, "regressor"),
        ({"model": Failing()}, "the solver is on strike"),
        ({"model": RidgeCV([-1.0, 1.0])}, "alphas"),
        ({"pca": 0.9}, "pca"),
        ({"pca": {"z": 2}}, "pca has unknown groups"),
        ({"scale": "yes"}, "scale"),
        ({"n_repeats": 0}, "n_repeats"),
        ({"cv": LeaveOneOut(), "method": "permute_below"}, "single test row"),
    ],
)
def test_bad_input_gets_a_clear_error(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        run(*correlated(50, 2, [2, 2]), **options)
