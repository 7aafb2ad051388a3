"""Fit a user's scikit-learn regressor to many targets, and tell whether it is linear."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from fvax.kernels.ridge.leave_one_out import tuned_ridge

# Only these classes of scikit-learn's own count as linear: a subclass could predict anything,
# and having `coef_` proves nothing (PoissonRegressor has it).
_LINEAR = {
    *("LinearRegression", "Ridge", "RidgeCV", "BayesianRidge", "ARDRegression", "PLSRegression"),
    *("Lasso", "LassoCV", "LassoLars", "LassoLarsCV", "LassoLarsIC", "Lars", "LarsCV"),
    *("MultiTaskLasso", "MultiTaskLassoCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV"),
    *("ElasticNet", "ElasticNetCV", "OrthogonalMatchingPursuit", "OrthogonalMatchingPursuitCV"),
    *("HuberRegressor", "QuantileRegressor", "TheilSenRegressor", "SGDRegressor", "LinearSVR"),
    *("StandardScaler", "RobustScaler", "MinMaxScaler", "MaxAbsScaler", "PCA", "TruncatedSVD"),
    *("VarianceThreshold", "SelectKBest", "SelectPercentile"),
}


@dataclass(frozen=True)
class Predictor:
    """A fitted model."""

    predict: Callable[[np.ndarray], np.ndarray]  # (row, column) -> (row, target)
    n_targets: int
    linear: bool

    @classmethod
    def affine(cls, coefficients: np.ndarray, intercept: np.ndarray) -> "Predictor":
        return cls(lambda x: x @ coefficients + intercept, len(intercept), True)


@dataclass(frozen=True)
class Estimator:
    """A user's regressor, and what its tasks must know of the call."""

    model: Any
    config: dict[str, Any]  # scikit-learn's, which belongs to the thread that set it
    weight_argument: str | None = None


def fit_model(
    estimator: Estimator,
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    subjects: np.ndarray | None = None,
) -> Predictor:
    """Fit a clone to all (row, target) targets, or one clone to each if it takes only one.

    Tags do not tell which: searches, pipelines and users' classes often misreport it. So the
    model is asked, and a fault of its own is raised by the second attempt.
    """
    model = estimator.model
    if not x.shape[1]:
        return Predictor.affine(np.zeros((0, y.shape[1])), np.average(y, 0, weights))
    plain = weights is None and _is_plain_ridge_cv(model)
    if plain and (found := tuned_ridge(x, y, np.ravel(model.alphas))):
        return Predictor.affine(*found)
    together, apart = [y], list(y.T)
    first, second = (together, apart) if y.shape[1] > 1 else (apart, together)
    try:
        return _fit_clones(estimator, x, first, weights, subjects)
    except (IndexError, TypeError, ValueError):
        return _fit_clones(estimator, x, second, weights, subjects)


def is_linear(fitted: Any) -> bool:
    """Whether a fitted estimator is known to be an affine map of its input."""
    name = _own_name(fitted)
    if name == "Pipeline":
        return all(step in (None, "passthrough") or is_linear(step) for _, step in fitted.steps)
    if name == "MultiOutputRegressor":
        return all(map(is_linear, fitted.estimators_))
    if name in ("GridSearchCV", "RandomizedSearchCV"):
        return is_linear(fitted.best_estimator_)
    if name in ("SVR", "NuSVR", "KernelRidge"):
        return fitted.kernel == "linear"
    return name in _LINEAR and not getattr(fitted, "clip", False)


def _own_name(estimator: Any) -> str:
    """The name of the estimator's class if that is scikit-learn's own, and else ""."""
    kind = type(estimator)
    return kind.__name__ if kind.__module__.startswith("sklearn.") else ""


def _is_plain_ridge_cv(model: Any) -> bool:
    """Whether this is a RidgeCV that picks one positive penalty by leave-one-out squared error."""
    if _own_name(model) != "RidgeCV":
        return False
    settings, usual = model.get_params(), type(model)().get_params()
    alphas = np.asarray(settings.pop("alphas"))
    proper = alphas.dtype.kind in "iuf" and alphas.ndim == 1 and len(alphas) > 0
    unchanged = all(value is usual[name] for name, value in settings.items())
    return unchanged and proper and bool(((alphas > 0) & np.isfinite(alphas)).all())


def _with_subjects(model: Any, subjects: np.ndarray | None) -> Any:
    """A clone whose group splitters are replaced by their splits of these rows' subjects."""
    from sklearn.base import clone

    model = clone(model, safe=False)
    if subjects is not None and hasattr(model, "get_params"):
        for name, part in model.get_params().items():
            if "Group" in _own_name(part) and hasattr(part, "split"):
                model.set_params(**{name: list(part.split(subjects, groups=subjects))})
    return model


def _fit_clones(
    estimator: Estimator,
    x: np.ndarray,
    targets: list[np.ndarray],
    weights: np.ndarray | None,
    subjects: np.ndarray | None,
) -> Predictor:
    """One clone for each array of `targets`. All get copies, since a model may work in place."""
    from sklearn import config_context

    model, argument = estimator.model, estimator.weight_argument
    with config_context(**estimator.config):
        clones = [_with_subjects(model, subjects) for _ in targets]
        for own, y in zip(clones, targets, strict=True):
            own.fit(x.copy(), y.copy(), **({argument: np.array(weights)} if argument else {}))
    n_targets = sum(y.size for y in targets) // len(x)

    def predict(rows: np.ndarray) -> np.ndarray:
        with config_context(**estimator.config):
            found = np.column_stack([np.asarray(own.predict(rows.copy()), float) for own in clones])
        if found.shape != (len(rows), n_targets):
            raise ValueError(
                f"{type(model).__name__}.predict gave an array of shape {found.shape} for "
                f"{len(rows):,} rows and {n_targets:,} targets. It must give one value for each."
            )
        return found

    predict(x[:2])
    return Predictor(predict, n_targets, all(map(is_linear, clones)))
