"""`cv="auto"` finds subjects, copies and series, and leaves independent rows alone."""

import itertools
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest

import fvax
from fvax.results.unit_check import dependence
from tests import oracles
from tests.benchmarks.units import DESIGNS, alike, curved, frame, measured, series, unit_of

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(5)


def found(*args, **options):
    ds = fvax.decompose(*args, **options)[["n_units"]].compute()
    return ds.resampling_unit.item(), ds.n_units.item()


def factorial(*sizes):
    return np.array(list(itertools.product(*(np.linspace(0, 1, size) for size in sizes))))


@pytest.mark.parametrize(
    ("unit", "name"), [(unit, name) for unit, designs in DESIGNS.items() for name in designs]
)
def test_each_kind_of_design_gets_its_unit(rng, unit, name):
    assert unit_of(*DESIGNS[unit][name](rng)) == unit


@pytest.mark.parametrize(
    "who",
    [
        np.random.default_rng(0).permutation(np.repeat(np.arange(30), 40)),
        np.tile(np.arange(60), 2),
        np.repeat(np.arange(12), 3000),
        np.tile(np.arange(20_000), 2),
    ],
    ids=["scattered", "two visits", "12 donors", "two visits, far apart"],
)
def test_found_subjects_give_the_figures_of_named_ones(rng, who):
    y, x = measured(rng, who, 6)
    names = ["n_units", "r2_fold", "rho_adj", "rho_cv"]
    auto, named = (fvax.decompose(y, x, subjects=own)[names].compute() for own in (None, who))
    oracles.assert_same(auto, named)
    assert auto.n_units == who.max() + 1 and auto.rho_cv < 0.03


def test_subjects_are_seen_beside_one_real_feature(rng):
    y, x = measured(rng, np.repeat(np.arange(60), 20), 60)
    x["real"] = rng.normal(size=1200)
    assert found(y + 4 * x[["real"]].to_numpy(), x, [0] * 60 + [1]) == ("subject", 60)


def test_whole_numbers_tell_subjects_together_even_when_they_are_the_sort_keys(rng):
    people = np.unique(rng.normal([50, 170], [12, 9], (60, 2)).round(), axis=0)
    who = np.repeat(np.arange(len(people)), 10)
    assert found(alike(rng, who), people[who]) == ("subject", len(people))


def test_measurements_among_the_covariates_or_at_the_end_of_a_wide_bank_count(rng):
    y, x = measured(rng, np.arange(200) % 25, 3)
    assert found(y, rng.normal(size=200), covariates=x) == ("subject", 25)
    wide = np.hstack([rng.normal(size=(200, 3000)), x])
    assert found(y, wide, [0] * 3003) == ("subject", 25)


@pytest.mark.parametrize("features", [(200, 20), (200, 1), "binary"], ids=str)
def test_copies_of_a_row_are_one_subject(rng, features):
    x = rng.integers(2, size=(200, 30)) if features == "binary" else rng.normal(size=features)
    rows = rng.integers(200, size=1000)
    y = rng.normal(size=(200, 20))
    assert found(y[rows], x[rows], [0] * x.shape[1]) == ("subject", len(set(rows)))


def test_fewer_subjects_than_folds_are_held_out_in_turn(rng):
    y, x = measured(rng, np.arange(600) % 6, 4)
    ds = fvax.decompose(y, x, n_folds=8, n_bootstrap=20).compute()
    assert ds.n_units == 6 and ds.sizes["fold"] == 8 and ds.rho_cv < 0.03
    np.testing.assert_allclose(ds.r2_fold[6:], ds.r2_fold[:2])


def test_gaps_in_the_labels_of_ceilings_hide_no_subjects(rng):
    who = np.arange(600) % 30
    y, x = measured(rng, who, 3)
    ds = fvax.ceilings(y, x.assign(x0=x.x0.mask(who < 4)), bins=3)[["n_units"]].compute()
    assert ds.resampling_unit == "subject" and ds.n_units == 30


def test_rows_of_no_weight_neither_show_subjects_nor_add_any(rng):
    y, x = measured(rng, np.arange(600) % 30, 3)
    y, x = np.vstack([y, rng.normal(size=y.shape)]), np.vstack([x, rng.normal(size=x.shape)])
    repeats = np.arange(1200) < 600
    assert found(y, x, weights=da.from_array(1.0 * repeats, 500)) == ("subject", 30)
    assert found(y, x, weights=da.from_array(1.0 - repeats, 500))[0] == "row"


def test_a_sorted_grid_keeps_its_adjusted_shares(rng):
    x = factorial(3, 6, 10, 12, 12)
    y = curved(rng, x, 0)
    auto, shuffled = (fvax.decompose(y, x, cv=cv).share_adj.values for cv in ("auto", "shuffled"))
    np.testing.assert_allclose(auto, shuffled, equal_nan=False)


def test_a_grid_stays_one_when_its_factors_are_encoded(rng):
    x = factorial(3, 6, 10, 12)
    y, angle = curved(rng, x, 0), 6 * x[:, 2]
    assert found(y, np.c_[x[:, [0, 1, 3]], np.cos(angle), np.sin(angle)])[0] == "row"
    assert found(y, *fvax.expand_features(frame(x), mode="spline")[:2])[0] == "row"
    assert found(y, np.c_[x, np.hypot(x[:, 2], x[:, 3])])[0] == "row"


def test_a_calendar_is_no_grid_and_held_values_are_no_subjects(rng):
    (y, x), hour = series(rng, 0.9, 1200), np.arange(1200)
    assert unit_of(y, np.c_[hour // 24, hour % 24, x]) == "block"
    assert unit_of(y, x[::4].repeat(4, axis=0)) == "block"


@pytest.mark.parametrize("form", ["feature", "covariate", "indicators", "encoded"])
def test_a_modelled_donor_is_left_to_the_nested_tests(rng, form):
    who = np.repeat(rng.permutation(20), 30)
    y, x = measured(rng, who, 3)
    x = x.assign(treated=who < 10, donor=pd.Categorical(who))
    args, options = {
        "feature": ([x], {}),
        "covariate": ([x.drop(columns="donor")], {"covariates": x.donor}),
        "indicators": ([pd.get_dummies(x, dtype=float)], {}),
        "encoded": (fvax.encode_features(x), {}),
    }[form]
    assert found(y, *args, **options) == ("row", 600)


@pytest.mark.parametrize("dataset", [fvax.datasets.digits, fvax.datasets.sprites])
def test_the_examples_have_independent_rows(dataset):
    ds = fvax.decompose(*dataset())[["row_dependence"]].compute()
    assert (ds.resampling_unit, ds.unit_evidence, ds.row_dependence) == ("row", "", 0)


def test_the_warning_says_what_was_seen_where_and_how_to_overrule_it(rng):
    y, x = measured(rng, np.arange(400) % 40, 8)
    x = x.add_suffix("_" * 200).assign(dose=rng.normal(size=400))
    slow = frame(rng.normal(size=(1000, 20))).assign(drift=oracles.ar1(rng, 1000, 1))
    for data, seen in (
        ((frame(y).add_suffix("_" * 200), x), "40 sets with equal values of 'x0_"),
        ((slow, rng.normal(size=1000)), "Neighbouring rows .* most in 'drift'"),
    ):
        with pytest.warns(fvax.DependentRowsWarning, match=seen) as caught:
            fvax.compute(fvax.decompose(*data)[["row_dependence"]])
        text = str(caught.pop(fvax.DependentRowsWarning).message)
        assert len(text) < 600 and "dose" not in text
        assert all(way in text for way in ("subjects=", "cv='shuffled'", "cv='blocked'"))


def test_a_result_without_evidence_still_warns_and_a_chosen_unit_does_not():
    assert "0.42" in str(dependence("block", 0.42))
    assert dependence("block", np.nan) is None and dependence("subject", np.nan) is None


@pytest.mark.parametrize(
    ("sizes", "q"), [([10] * 100, 30), ([10] * 80, 20), ([40] * 20, 19), ([10] * 80, 60)]
)
def test_unrelated_repeated_measures_score_zero_by_default(sizes, q):
    y, x, _ = oracles.repeated_measures(np.random.default_rng(0), sizes, q, within=0.5)
    with pytest.warns(fvax.DependentRowsWarning, match="cv='shuffled'"):
        ds = fvax.compute(fvax.decompose(y, x, [0] * q)[["rho_cv", "resampling_unit"]])
    assert ds.rho_cv < 0.05 and ds.resampling_unit == "subject"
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
    yield long, features + 0.1 * rng.normal(size=features.shape)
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
