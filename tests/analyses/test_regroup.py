"""Merging and dropping groups equals a refit, and keeps nothing stale."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

Y, X, _ = oracles.correlated(200, 3, [7])
FRAME = pd.DataFrame(np.column_stack([X, X[:, 0] + X[:, 6]]), columns=list("abcdefgh"))
GROUPS = {"p": ["a", "b"], "q": ["c"], "r": ["d", "e", "h"], "s": ["f", "g"]}
RNG = np.random.default_rng(0)
OPTIONS = pytest.mark.parametrize(
    "options",
    [
        {},
        {"covariates": RNG.normal(size=(200, 2))},
        {"subjects": np.arange(200) // 4},
        {"weights": RNG.random(200)},
    ],
    ids=["plain", "covariates", "subjects", "weights"],
)


def regrouped_and_refit(new, options, lazy):
    options = options | {"cv_shares": True, "n_bootstrap": 10}
    ds = fvax.decompose(Y, FRAME, GROUPS, **options)
    groups = {name: [f for old in olds for f in GROUPS[old]] for name, olds in new.items()}
    columns = [name for name in FRAME if any(name in own for own in groups.values())]
    found = fvax.regroup(ds if lazy else ds.compute(), new)
    assert (found.share.chunks is not None) == lazy
    return found, fvax.decompose(Y, FRAME[columns], groups, **options)


@OPTIONS
@pytest.mark.parametrize("lazy", [True, False])
def test_merging_equals_a_refit(options, lazy):
    found, refit = regrouped_and_refit({"sp": ["s", "p"], "r": ["r"], "q": ["q"]}, options, lazy)
    by_group = {"share_boot", "share_ci", "alone_p", "unique_p"}
    assert set(refit) - set(found) == {*by_group, *map("global_{}".format, by_group), "untested"}
    # Held-out figures keep the penalties that the groups had before.
    held_out = [name for name in found if name.endswith(("_cv", "_fold"))]
    oracles.assert_same(found, refit[list(found)], skip=held_out)
    oracles.assert_same(found[held_out], refit[held_out], skip=["r2_fold"], atol=5e-3)
    assert_allclose(found.share_cv.sum("group") + found.covariate_r2_cv, found.r2_cv, atol=1e-12)
    assert list(found.feature_group) == list(refit.feature_group)
    assert list(found.group_color) == [0, 2, 1]


@OPTIONS
@pytest.mark.parametrize("lazy", [True, False])
def test_dropping_equals_a_refit_and_leaves_out_what_needs_one(options, lazy):
    found, refit = regrouped_and_refit({"r": ["r"], "pq": ["p", "q"]}, options, lazy)
    oracles.assert_same(found, refit[list(found)], skip=["row_dependence"])
    assert {"share", "share_adj", "noise", "rho", "rho_adj", "null_r2", "alone", "unique"} <= set(
        found
    )
    assert not [
        name for name in found if name.endswith(("_cv", "_ci", "_boot", "_fold", "johnson"))
    ]
    assert list(found.feature) == list(refit.feature)
    assert all("long_name" in variable.attrs for variable in found.values())


def test_totals_describe_the_whole_space_after_a_selection():
    ds = fvax.decompose(Y, FRAME, GROUPS).compute()
    whole = fvax.regroup(ds, ["p", "s"])
    for chosen in (["PC1"], "PC1"):
        part = fvax.regroup(ds.sel(direction=chosen), ["p", "s"])
        assert_allclose(part.share.squeeze(), whole.share.sel(direction="PC1"))
        assert_allclose(part.global_share, whole.global_share)


def test_regrouping_twice_equals_regrouping_once():
    ds = fvax.decompose(Y, FRAME, GROUPS).compute()
    twice = fvax.regroup(fvax.regroup(ds, ["s", "q", "p"]), {"x": ["q", "s"]})
    oracles.assert_same(twice, fvax.regroup(ds, {"x": ["q", "s"]}))


@pytest.mark.parametrize(
    ("groups", "message"),
    [
        ({"x": ["z"]}, "no group 'z'"),
        ({"x": ["p"], "y": ["p"]}, "'p' is listed twice"),
        ({}, "at least one"),
        ({"x": []}, "'x' is empty"),
    ],
)
def test_bad_groups_are_refused(groups, message):
    with pytest.raises(ValueError, match=message):
        fvax.regroup(fvax.decompose(Y, FRAME, GROUPS), groups)


def test_coalitions_that_are_not_stored_are_refused():
    sampled = fvax.decompose(Y, FRAME, shapley="sampled")
    selected = fvax.decompose(Y, FRAME, GROUPS).sel(group=["p", "q"])
    for ds, kept in ((sampled, ["a", "b"]), (selected, ["p", "q"])):
        with pytest.raises(ValueError, match="does not store the coalitions"):
            fvax.regroup(ds, kept)
