"""Covariates, weights and folds in ordered contributions, and how users' models are treated."""

import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.metrics import mean_absolute_error, r2_score
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit
from sklearn.pipeline import Pipeline
from sklearn.tree import ExtraTreeRegressor

import fvax
from tests.oracles import correlated

every_method = pytest.mark.parametrize("method", ["concat", "permute_below", "permute_current"])
both_routes = pytest.mark.parametrize("model", [None, LinearRegression()], ids=["own", "given"])


def run(*args, **options):
    return fvax.contributions(*args, **options).compute()


@every_method
@both_routes
def test_covariates_keep_their_part(method, model):
    age, new, other, noise = np.random.default_rng(0).normal(size=(4, 6000))
    y = 5**0.5 * age + 3**0.5 * new + 2**0.5 * noise
    features = {"grey": age + new, "other": other}
    ds = run(y, features, covariates={"age": age}, method=method, model=model)
    assert_allclose(ds.covariate_score, 0.5, atol=0.03)
    assert_allclose(ds.contribution[0], [0.3, 0], atol=0.03)


@every_method
@both_routes
def test_rows_of_next_to_no_weight_do_not_count(method, model):
    first, second, noise = np.random.default_rng(1).normal(size=(3, 6000))
    counts = np.arange(6000) % 2 == 0
    y, weights = np.where(counts, first, 3 * second) + noise, np.where(counts, 1, 1e-6)
    ds = run(y, {"first": first, "second": second}, weights=weights, method=method, model=model)
    assert_allclose(ds.contribution[0], [0.5, 0], atol=0.04)


def test_weights_reach_a_model_and_a_metric_as_in_a_plain_loop():
    y, x, labels = correlated(200, 1, [2, 2])
    weights, folds = np.random.default_rng(2).random(200), list(KFold(4).split(x))
    ds = run(y, x, labels, model=Ridge(3), metric=r2_score, weights=weights, cv=folds, scale=False)
    for found, (train, test) in zip(ds.score_fold, folds, strict=True):
        fit = Ridge(3).fit(x[train], y[train], weights[train])
        assert_allclose(found, r2_score(y[test], fit.predict(x[test]), sample_weight=weights[test]))
    with pytest.raises(TypeError, match="sample_weight"):
        run(y, x, labels, metric=lambda a, b: 0.0, weights=weights)


def test_rows_sorted_by_a_condition_are_shuffled():
    rng = np.random.default_rng(3)
    x = pd.DataFrame({"kind": rng.choice(list("abc"), 1600), "treated": np.arange(1600) >= 800})
    ds = run(4 * x.treated + rng.normal(size=1600), x)
    assert_allclose(ds.contribution[0], [0, 0.8], atol=0.03)


def test_codes_can_be_read_as_labels():
    rng = np.random.default_rng(4)
    donor = rng.integers(20, size=1000)
    ds = run(rng.normal(size=20)[donor], {"donor_id": donor}, categorical=["donor_id"])
    assert_allclose(ds.score, 1, atol=1e-6)


@both_routes
def test_a_metric_of_ones_own_starts_from_a_constant_prediction(model):
    useless, useful, noise = np.random.default_rng(5).normal(size=(3, 4000))
    features = {"useless": useless, "useful": useful}

    def closeness(y, predicted):
        return -mean_absolute_error(y, predicted)

    ds = run(50 + 4 * useful + 3 * noise, features, metric=closeness, model=model)
    per_deviation = (2 / np.pi) ** 0.5
    assert_allclose(ds.covariate_score, -5 * per_deviation, atol=0.15)
    assert_allclose(ds.contribution[0], [0, 2 * per_deviation], atol=0.15)


def test_a_correlation_of_ones_own_scores_a_constant_prediction_as_zero():
    y, x = np.random.default_rng(7).normal(size=(2, 600, 12))
    own = run(y, x, [0] * 12, metric=lambda a, b: np.corrcoef(a, b)[0, 1]).score_fold
    built_in = run(y, x, [0] * 12, metric="r").score_fold
    assert (built_in == 0).any()
    assert_allclose(own, built_in, atol=1e-6)


class Configured(RegressorMixin, BaseEstimator):
    """Predicts its first column under scikit-learn's `assume_finite`, and otherwise NaN."""

    def fit(self, x, y):
        self.scale_ = 1 if sklearn.get_config()["assume_finite"] else np.nan
        return self

    def predict(self, x):
        return self.scale_ * x[:, 0]


def test_the_configuration_of_the_call_reaches_the_tasks():
    x = np.random.default_rng(6).normal(size=(300, 1))
    with sklearn.config_context(assume_finite=True):
        lazy = fvax.contributions(x, x, model=Configured(), scale=False)
    assert_allclose(lazy.score, 1)


def test_a_model_that_predicts_nan_is_named_as_the_cause():
    x = np.random.default_rng(6).normal(size=(300, 1))
    with pytest.warns(fvax.ConstantTargetWarning, match="model predicted NaN.* 1 target"):
        ds = run(x, x, model=Configured())
    assert ds.score.isnull().all() and len(fvax.diagnostics(ds)) == 1


def test_the_seed_reaches_splitters_and_candidates_in_a_search():
    data = correlated(120, 1, [2, 2])
    grid = {"fit": [ExtraTreeRegressor(max_depth=3), ExtraTreeRegressor(max_depth=4)]}
    search = GridSearchCV(Pipeline([("fit", Ridge())]), grid, cv=ShuffleSplit(2))
    first, again, other = (
        run(*data, model=search, cv="blocked", seed=seed).score.item() for seed in (0, 0, 1)
    )
    assert first == again != other
    assert search.cv.random_state is None and grid["fit"][0].random_state is None


def test_a_models_own_group_splitter_gets_the_subjects():
    y, x, labels = correlated(200, 1, [3])
    subjects, folds = np.arange(200) // 10, list(KFold(2).split(x))
    search = GridSearchCV(Ridge(), {"alpha": np.logspace(-1, 3, 9)}, cv=GroupKFold(3))
    ds = run(y, x, labels, model=search, metric=r2_score, subjects=subjects, cv=folds, scale=False)
    for found, (train, test) in zip(ds.score_fold, folds, strict=True):
        fit = search.fit(x[train], y[train], groups=subjects[train])
        assert_allclose(found, r2_score(y[test], fit.predict(x[test])))
