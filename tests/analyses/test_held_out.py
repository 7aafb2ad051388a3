"""Held-out figures: equal to a plain ridge loop, and honest on dependent rows."""

import numpy as np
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
