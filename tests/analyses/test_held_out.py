"""Held-out figures: equal to a plain ridge loop, and honest on dependent rows."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn import model_selection as splitters
from sklearn.linear_model import LinearRegression

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.mark.parametrize(
    "options", [{"cv": "shuffled"}, {"cv": "blocked"}, {"subjects": np.arange(150) // 3}]
)
def test_held_out_shares_sum_to_the_score_and_keep_their_sign(options):
    y, x, labels = oracles.correlated(150, 4, [2, 3])
    x = np.column_stack([x, np.random.default_rng(1).normal(size=(150, 30))])
    ds = fvax.decompose(y, x, [*labels, *[2] * 30], cv_shares=True, **options).compute()
    assert_allclose(ds.share_cv.sum("group"), ds.r2_cv, atol=1e-12)
    assert_allclose(ds.coalition_r2_cv[:, -1], ds.r2_cv, atol=1e-12)
    assert ds.global_share_cv[2] < 0.005 and ds.share_cv.min() < 0


@pytest.mark.parametrize("n", [60, 400])
def test_the_penalty_is_chosen_without_the_test_rows(n):
    """A fold's fit is unchanged by its test targets, so its error is quadratic in them."""
    y, x, labels = oracles.correlated(n, 1, [20])
    cv = splitters.KFold(5, shuffle=True, random_state=0)
    test = next(cv.split(x))[1]
    errors = []
    for step in range(4):
        moved = y.copy()
        moved[test, 0] += step * x[test, 0]
        r2 = fvax.decompose(moved, x, labels, cv=cv).r2_fold[0].values
        errors.append((1 - r2) * ((moved[test] - moved.mean()) ** 2).sum())
    assert_allclose(np.diff(np.ravel(errors), 3), 0, atol=1e-7)


def test_a_training_set_of_one_subject_still_fits():
    y, x, labels = oracles.correlated(400, 1, [3])
    ds = fvax.decompose(y, x, labels, subjects=np.arange(400) % 2, n_folds=2)
    assert_allclose(ds.r2_cv, ds.r2, atol=0.05)


def test_noise_scores_about_zero_even_when_features_near_samples():
    rng = np.random.default_rng(0)
    ds = fvax.decompose(rng.normal(size=(100, 32)), rng.normal(size=(100, 80)), [0] * 80)
    assert -0.1 < ds.rho_cv < 0.01


@pytest.mark.parametrize(
    ("sizes", "q"), [([10] * 100, 30), ([10] * 80, 20), ([40] * 20, 19), ([10] * 80, 60)]
)
def test_unrelated_repeated_measures_score_zero_by_default(sizes, q):
    y, x, _ = oracles.repeated_measures(np.random.default_rng(0), sizes, q, within=0.5)
    with pytest.warns(fvax.DependentRowsWarning, match="cv='shuffled'"):
        ds = fvax.compute(fvax.decompose(y, x, [0] * q)[["rho_cv", "resampling_unit"]])
    assert ds.rho_cv < 0.05 and ds.resampling_unit == "block"
    assert fvax.decompose(y, x, [0] * q, cv="shuffled").rho_cv > 0.1


def test_a_subject_number_among_the_features_hides_nothing():
    y, x, subjects = oracles.repeated_measures(np.random.default_rng(0), [40] * 20, 18)
    assert fvax.decompose(y, np.column_stack([subjects, x]), [0] * 19).rho_cv < 0.05


def test_unrelated_slow_series_score_zero_by_default():
    series = oracles.ar1(np.random.default_rng(0), 1000, 62)
    with pytest.warns(fvax.TooFewUnitsWarning, match="adjusted figures are NaN"):
        ds = fvax.compute(fvax.decompose(series[:, :32], series[:, 32:], [0] * 30))
    assert ds.rho_cv < 0.05 and ds.rho_adj.isnull()


@pytest.mark.parametrize("key", ["label", "code", "size"])
def test_independent_rows_that_were_sorted_stay_shuffled(key):
    rng = np.random.default_rng(0)
    code, size = rng.integers(10, size=800), rng.normal(size=800)
    x = pd.DataFrame(rng.normal(size=(800, 5)) + code[:, None]).add_prefix("x")
    x = x.assign(
        **{"code": {"code": code}, "label": {"label": code.astype(str) + "th"}}.get(key, {}),
        size=size,
    )
    effect = x[[key]].to_numpy() if key == "size" else rng.normal(size=(10, 8))[code]
    y = pd.DataFrame(effect + rng.normal(size=(800, 8)))
    order = x.sort_values(key).index
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ordered = fvax.decompose(y.loc[order], x.loc[order]).rho_cv.compute()
    assert abs(ordered - fvax.decompose(y, x).rho_cv) < 0.02


@pytest.mark.parametrize("keys", ["ab", "ba", "at", "abt", "t"])
def test_independent_rows_sorted_by_several_keys_or_along_a_curve_stay_shuffled(keys):
    rng = np.random.default_rng(0)
    a, b, t = rng.integers(10, size=1000), rng.integers(4, size=1000), rng.uniform(-2, 2, 1000)
    curve = t + t**2 * (keys == "t")
    y = (
        rng.normal(size=(10, 8))[a]
        + rng.normal(size=(4, 8))[b]
        + curve[:, None]
        + rng.normal(size=(1000, 8))
    )
    x = pd.DataFrame({"a": pd.Categorical(a), "b": pd.Categorical(b), "t": t}).sort_values(
        list(keys)
    )
    assert fvax.decompose(pd.DataFrame(y).loc[x.index], x).resampling_unit == "row"


def hidden_dependence(rng):
    long, features, _ = oracles.repeated_measures(rng, [900] * 6, 10, d=4)
    yield long, features
    y, x, _ = oracles.repeated_measures(rng, [40] * 20, 200, d=4)
    yield y, x + 2 * rng.normal(size=x.shape)
    one_slow = np.hstack([oracles.ar1(rng, 1000, 1), 30 * rng.normal(size=(1000, 31))])
    yield one_slow, oracles.ar1(rng, 1000, 30)


def test_dependence_is_seen_in_long_runs_behind_noisy_features_and_in_one_column():
    for y, x in hidden_dependence(np.random.default_rng(0)):
        assert fvax.decompose(y, x, [0] * x.shape[1]).resampling_unit == "block"


def test_sparse_codes_do_not_pass_for_dependence():
    rng = np.random.default_rng(0)
    codes = rng.random((1000, 1000)) < 0.003
    assert (
        fvax.decompose(1.0 * codes, rng.normal(size=1000), directions="axes").resampling_unit
        == "row"
    )


def test_subjects_and_weights_take_the_bias_out():
    totals = []
    for rng in map(np.random.default_rng, range(6)):
        y, x, subjects = oracles.repeated_measures(rng, rng.integers(4, 17, 80), 20, within=0.5)
        rows = rng.permutation(len(y))
        by_subject = fvax.decompose(y[rows], x[rows], [0] * 20, subjects=subjects[rows])
        weighted = fvax.decompose(
            *rng.normal(size=(2, 400, 20)), [0] * 20, weights=rng.lognormal(size=400)
        )
        for ds in (by_subject, weighted):
            ds = ds[["rho", "rho_cv", "rho_adj", "null_r2"]].compute()
            totals.append([ds.rho_cv, ds.rho_adj, ds.null_r2 - ds.rho])
    assert by_subject.resampling_unit == "subject" and by_subject.n_units == 80
    assert_allclose(np.reshape(totals, (6, 2, 3)).mean(0), 0, atol=0.05)


@pytest.mark.parametrize(
    ("cv", "subjects", "unit"),
    [
        (splitters.KFold(3), None, "block"),
        (splitters.TimeSeriesSplit(3), None, "block"),
        (splitters.TimeSeriesSplit(5), None, "block"),
        (splitters.ShuffleSplit(3, test_size=0.3, random_state=0), None, "row"),
        (splitters.RepeatedKFold(n_splits=3, n_repeats=2, random_state=0), None, "row"),
        (splitters.GroupKFold(3), np.arange(600) % 40, "subject"),
        (splitters.LeaveOneGroupOut(), np.arange(600) % 6, "subject"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_splitters_give_their_own_folds(cv, subjects, unit):
    y, x, labels = oracles.correlated(600, 2, [2, 1])
    ds = fvax.decompose(y, x, labels, directions="axes", cv=cv, subjects=subjects).compute()
    expected = [
        1
        - ((y[b] - LinearRegression().fit(x[a], y[a]).predict(x[b])) ** 2).sum(0)
        / ((y[b] - y.mean(0)) ** 2).sum(0)
        for a, b in cv.split(x, groups=subjects)
    ]
    assert_allclose(ds.r2_fold, expected, atol=0.03)
    assert ds.resampling_unit == unit


@pytest.mark.parametrize(
    ("cv", "subjects"),
    [
        (splitters.StratifiedKFold(), None),
        (splitters.GroupKFold(), None),
        (splitters.KFold(), np.arange(100) % 10),
    ],
)
def test_a_splitter_that_cannot_serve_is_refused_by_name(cv, subjects):
    with pytest.raises(ValueError, match=f"{type(cv).__name__} cannot serve"):
        fvax.decompose(*oracles.correlated(100, 2, [2]), cv=cv, subjects=subjects)
