"""Delayed features, against pandas' shift within groups."""

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fvax

RNG = np.random.default_rng(0)
RAW = pd.DataFrame(RNG.normal(size=(60, 2)), np.arange(60) + 100, ["pitch", "rate"])
RUNS = {
    "in turn": np.repeat(["b", "a", "c"], [30, 2, 28]),
    "interleaved": np.arange(60) % 4,
    "two labels": pd.DataFrame({"who": np.arange(60) // 30, "run": np.arange(60) // 15 % 2}),
}


@pytest.mark.parametrize("lazy", [False, True])
@pytest.mark.parametrize("kind", RUNS)
def test_copies_equal_a_shift_within_each_run(kind, lazy):
    runs, delays = pd.DataFrame(RUNS[kind]).set_axis(RAW.index), [0, 1, 3, -2]
    raw = dd.from_pandas(RAW, npartitions=4) if lazy else RAW
    frame, groups = fvax.delay_features(raw, delays, runs.iloc[::-1], {"rate": "speech"})
    assert isinstance(frame, type(raw))
    by_run = RAW.groupby([runs[name] for name in runs])
    shifted = [by_run.shift(d, fill_value=0).add_suffix(f"_delay{d}") for d in delays]
    pd.testing.assert_frame_equal(
        frame.compute() if lazy else frame, pd.concat(shifted, axis=1), check_column_type=False
    )
    assert groups == {name: "speech" if "rate" in name else "pitch" for name in frame.columns}


def test_a_lagged_response_is_found_in_its_space():
    spaces = {"sound": RNG.normal(size=(3000, 2)), "words": RNG.normal(size=(3000, 3))}
    voxel = np.roll(spaces["words"][:, 0], 2) + RNG.normal(size=3000)
    ds = fvax.contributions(voxel, *fvax.delay_features(spaces, range(1, 4)))
    assert list(ds.group) == ["sound", "words"]
    assert_allclose(ds.contribution[0], [0, 0.5], atol=0.04)


@pytest.mark.parametrize(
    ("delays", "runs", "message"),
    [
        ([], None, "distinct whole"),
        ([1, 1], None, "distinct whole"),
        ([0.5], None, "distinct whole"),
        ([30], RUNS["in turn"], "longest run"),
        ([1], [None] + [1] * 59, "missing labels"),
        ([1], [1] * 59, "runs has 59"),
    ],
)
def test_bad_delays_and_runs_are_refused(delays, runs, message):
    with pytest.raises(ValueError, match=message):
        fvax.delay_features(RAW, delays, runs)
