"""The array interface to ordered contributions."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import RidgeCV

import fvax
from tests.oracles import correlated

METHODS = ("concat", "permute_below", "permute_current")


@pytest.mark.parametrize("method", METHODS)
def test_defaults_are_pearson_r_ridge_cv_and_twenty_components(method):
    y, x, hierarchy = correlated(200, 4, [25, 2, 1])
    found = getattr(fvax, f"contrib_{method}")(x, y, hierarchy)
    model = RidgeCV(np.logspace(-2, 8, 20), gcv_mode="svd")
    ds = fvax.contributions(
        y, x, hierarchy, method=method, model=model, metric="r", pca=20, cv="blocked"
    )
    assert type(found) is np.ndarray and found.shape == (3, 4)
    np.testing.assert_allclose(found, ds.contribution.T, atol=1e-9)
    np.testing.assert_array_equal(fvax.run_experiments(method, x, y, hierarchy), found)


def test_groups_go_in_ascending_order_whatever_their_values():
    y, x, _ = correlated(200, 2, [4])
    found = fvax.contrib_concat(pd.DataFrame(x), y, [10, -1, 9, 10])
    np.testing.assert_allclose(found, fvax.contrib_concat(x[:, [1, 2, 0, 3]], y, [0, 1, 2, 2]))


@pytest.mark.parametrize(
    ("exp", "hierarchy", "message"),
    [
        ("concat", [0, 1], "hierarchy has shape .* 3 columns"),
        ("concat", [0, 1, np.nan], "hierarchy must hold numbers"),
        ("concat", ["a", "b", "b"], "hierarchy must hold numbers"),
        ("shuffle", [0, 1, 1], "must be one of 'concat'"),
    ],
)
def test_bad_input_gets_a_clear_error(exp, hierarchy, message):
    y, x, _ = correlated(50, 2, [3])
    with pytest.raises(ValueError, match=message):
        fvax.run_experiments(exp, x, y, hierarchy)
