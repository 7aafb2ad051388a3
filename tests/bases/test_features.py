"""Banks against SciPy, least squares and known truth."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.interpolate import BSpline

from fvax.bases import encode_features, expand_features
from fvax.exceptions import BasisWarning, SampleSizeWarning
from tests.inputs.reading import read

N = 1000
RNG = np.random.default_rng(0)
RAW = pd.DataFrame(RNG.uniform(-1, 1, size=(N, 2)), columns=["x", "y"]).assign(
    site=RNG.choice(["a", "b", "c"], N),
    turn=RNG.uniform(0, 360, N),
    gene=RNG.lognormal(size=N) * (RNG.random(N) > 0.7),
)
OPTIONS = {"circular": {"turn": "degrees"}, "hurdle": ["gene"], "interactions": [("x", "y")]}


def r2(bank, target):
    design = np.column_stack([np.ones(len(target)), bank])
    return 1 - np.var(target - design @ np.linalg.lstsq(design, target)[0]) / np.var(target)


@pytest.mark.parametrize("df", [2, 3, 4, 8, 20])
def test_splines_equal_scipys(df):
    degree, x = min(3, df), np.random.default_rng(0).random(2000)
    breaks = np.quantile(x, np.linspace(0, 1, df - degree + 2))
    expected = BSpline.design_matrix(x, np.pad(breaks, degree, mode="edge"), degree)
    frame, _, _ = expand_features({"x": x}, spline_df=df)
    assert_allclose(frame, expected.toarray()[:, 1:], atol=1e-12)


@pytest.mark.parametrize("name", ["lesion_angle", "Rotation (deg)", "tiltAngle"])
def test_angles_are_inferred_announced_and_wrap(name):
    with pytest.warns(BasisWarning, match="period 360"):
        frame, _ = encode_features({name: [359, 1, 90, 200]})
    assert np.linalg.norm(frame.iloc[0] - frame.iloc[1]) == pytest.approx(0.0349, abs=1e-4)


@pytest.mark.parametrize("name", ["triangle_count", "rectangle_area", "rotation_speed"])
def test_other_names_stay_numbers(name):
    assert list(encode_features({name: [359, 1, 90, 200]})[0]) == [name]


def test_awkward_columns_give_a_full_rank_bank():
    raw = RAW[["gene"]].assign(
        tied=np.arange(N) % 3, binary=np.arange(N) % 2, flat=1.0, quarter=RNG.integers(0, 4, N) * 90
    )
    with pytest.warns(BasisWarning) as caught:
        frame, _, spec = expand_features(
            raw, spline_df=6, harmonics=3, circular={"quarter": 360}, hurdle=["gene"]
        )
    said = " ".join(str(each.message) for each in caught)
    assert all(f"'{name}'" in said for name in ("tied", "binary", "flat", "quarter"))
    assert spec.to_frame().width_given.tolist() == [7, 2, 1, 0, 3]
    assert np.linalg.matrix_rank(frame - frame.mean()) == 13


def test_an_interaction_holds_only_the_joint_part():
    frame, groups, _ = expand_features(RAW[["x", "y"]], interactions=[("x", "y")])
    joint = frame[[name for name in frame if groups[name] == "x x y"]]
    assert r2(joint, RAW.x**2 + RAW.y) < 1e-12
    assert r2(joint, RAW.x * RAW.y) > 0.97
    assert r2(frame, RAW.x * RAW.y) == pytest.approx(1)


def test_transform_builds_the_same_bank():
    frame, _, spec = expand_features(RAW, **OPTIONS)
    rows = RAW[RAW.site == "c"].iloc[:5, ::-1].assign(extra="?")
    pd.testing.assert_frame_equal(spec.transform(rows), frame.loc[rows.index])
    assert_allclose(spec.transform(dd.from_pandas(rows, 2)).compute(), frame.loc[rows.index])
    with pytest.raises(ValueError, match=r"'site'.*'new'"):
        spec.transform(rows.assign(site="new"))


def test_a_bank_of_unlabelled_rows_is_matched_by_position():
    frame, groups = encode_features(pl.DataFrame({"x": RAW.x.to_numpy()}))
    inputs = read(RAW.x.set_axis(RAW.index[::-1]), frame, groups)
    assert_allclose(inputs.bank.values, inputs.latent.values)


@pytest.mark.parametrize("mode, name", [("spline", "turn"), ("circular", "x")])
def test_a_forced_mode_names_the_columns_it_mishandles(mode, name):
    with pytest.warns(BasisWarning, match=f"mode='{mode}'.*'{name}'"):
        expand_features(RAW, mode=mode, circular={"turn": 360})


def test_a_bank_that_outgrows_its_sample_says_so():
    with pytest.warns(SampleSizeWarning):
        expand_features(RAW[["x"]][:30])


@pytest.mark.parametrize(
    "message, options",
    [
        ("unknown columns: 'z'", {"hurdle": ["z"]}),
        ("'x' is named in both", {"hurdle": ["x"], "circular": ["x"]}),
        ("'x' with itself", {"interactions": [("x", "x")]}),
        ("period of 'x'", {"circular": {"x": 0}}),
        ("spline_df", {"spline_df": 0}),
        ("clash: 'x_bs1'", {}),
        ("10,000.*'x x y'", {"spline_df": 200, "interactions": [("x", "y")]}),
    ],
)
def test_bad_options_are_refused(message, options):
    with pytest.raises(ValueError, match=message):
        expand_features(RAW.assign(x_bs1=np.arange(N) % 2), **options)


def test_lazy_and_in_memory_banks_agree_past_the_surveys_bounds():
    raw = pd.DataFrame(np.random.default_rng(1).normal(size=(140_000, 2)), columns=["x", "y"])
    eager = expand_features(raw, interactions=[("x", "y")])[0]
    lazy = expand_features(dd.from_pandas(raw, npartitions=11), interactions=[("x", "y")])[0]
    assert_allclose(lazy.compute(), eager, atol=1e-9)
