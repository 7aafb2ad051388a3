"""Which models count as linear."""

import numpy as np
import pytest
from sklearn import linear_model
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import PoissonRegressor
from sklearn.model_selection import GridSearchCV
from sklearn.multioutput import MultiOutputRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, Normalizer, PolynomialFeatures, StandardScaler
from sklearn.svm import SVR

from fvax.kernels.ordered.estimators import Estimator, fit_model
from tests.oracles import correlated


class Ridge(linear_model.Ridge):
    def predict(self, x):
        return np.maximum(super().predict(x), 3)


PLAIN = linear_model.Ridge()


@pytest.mark.parametrize(
    ("model", "linear"),
    [
        (linear_model.RidgeCV(), True),
        (linear_model.MultiTaskLasso(0.01), True),
        (linear_model.BayesianRidge(), True),
        (PLSRegression(), True),
        (make_pipeline(StandardScaler(), "passthrough", PCA(2, whiten=True), PLAIN), True),
        (MultiOutputRegressor(SVR(kernel="linear")), True),
        (GridSearchCV(PLAIN, {"alpha": [1, 2]}, cv=2), True),
        (Ridge(), False),
        (PoissonRegressor(), False),
        (KernelRidge(kernel="rbf"), False),
        (make_pipeline(PolynomialFeatures(), PLAIN), False),
        (make_pipeline(Normalizer(), PLAIN), False),
        (make_pipeline(MinMaxScaler(clip=True), PLAIN), False),
        (GridSearchCV(SVR(kernel="linear"), {"kernel": ["rbf"]}, cv=2), False),
        (TransformedTargetRegressor(PLAIN, func=np.log, inverse_func=np.exp), False),
    ],
)
@pytest.mark.parametrize("n_targets", [1, 2])
def test_a_model_counts_as_linear_only_if_it_is(model, linear, n_targets):
    y, x, _ = correlated(60, n_targets, [3])
    fit = fit_model(Estimator(model, {}), x, y - y.min() + 1)
    a, b = 5 * x[:30], 5 * x[30:]
    affine = np.allclose(fit.predict((a + b) / 2), (fit.predict(a) + fit.predict(b)) / 2)
    assert fit.linear == affine == linear
