"""The ridge's penalty path against one solve per penalty, and RidgeCV against scikit-learn's."""

import numpy as np
import pytest
from sklearn.linear_model import RidgeCV

from fvax.kernels.ridge.leave_one_out import tuned_ridge
from fvax.kernels.ridge.path import PENALTIES, Path
from fvax.kernels.ridge.splits import Components
from tests.oracles import correlated

ALPHAS = np.logspace(-2, 8, 20)


@pytest.mark.parametrize("step", [0, 1e-12, 1e-8, 3e-6, 1.1e-5, 1e-3, 1])
@pytest.mark.parametrize("level", [0, 1e-6, 1])
def test_path_errors_hold_however_close_the_eigenvalues(step, level):
    rng = np.random.default_rng(0)
    spectrum = np.append(level * (1 + step * np.arange(8)), [0.3, 2, 5])
    left, right = (np.linalg.qr(rng.normal(size=(n, 11)))[0] for n in (40, 11))
    x, y = left * np.sqrt(spectrum) @ right, rng.normal(size=(40, 3))
    x_test, y_test = rng.normal(size=(20, 11)), rng.normal(size=(20, 3))
    fits = [np.linalg.solve(x.T @ x + p * np.eye(11), x.T @ y) for p in PENALTIES[:-1]]
    expected = [((y_test - x_test @ fit) ** 2).sum(0) for fit in [*fits, 0 * fits[0]]]
    whole = Components.of(x)
    scores = whole.scores(x_test)
    found = Path(whole.spectrum, PENALTIES, scores.T @ scores)(whole.products(y), scores.T @ y_test)
    np.testing.assert_allclose(found + (y_test**2).sum(0), expected, rtol=1e-7)


@pytest.mark.parametrize("seed", range(30))
def test_the_leave_one_out_fit_is_that_of_ridge_cv(seed):
    rng = np.random.default_rng(seed)
    y, x, _ = correlated(
        rng.integers(40, 200), rng.integers(2, 30) if seed else 2100, [rng.integers(2, 25)], seed
    )
    y = y + 10 ** rng.uniform(-1, 1.5) * rng.standard_t(3, size=y.shape) + 4
    x[:, 0] = x[:, 0] * 10 if seed % 2 else x[:, 1]
    coefficients, intercept = tuned_ridge(x, y, ALPHAS)
    expected = RidgeCV(ALPHAS).fit(x, y)
    np.testing.assert_allclose(coefficients.T, expected.coef_, atol=1e-8)
    np.testing.assert_allclose(intercept, expected.intercept_, atol=1e-8)


def test_the_leave_one_out_fit_declines_where_rounding_could_matter():
    y, x, _ = correlated(60, 2, [50])
    assert tuned_ridge(x, y, ALPHAS) is None
    assert tuned_ridge(x[:, :3], x[:, :2], ALPHAS) is None
    assert tuned_ridge(1e8 * x[:, [0, 0, 1]], y, ALPHAS) is None
