"""Check what `contributions` is asked for: the order, the preparation, the model and the folds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from inspect import signature
from typing import Any

import numpy as np

from fvax.inputs.limits import MAX_COLUMNS
from fvax.inputs.names import as_name, listing, repeated
from fvax.inputs.options import whole_number
from fvax.inputs.study import Study
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.ordered.estimators import Estimator
from fvax.kernels.ordered.scores import Experiment
from fvax.kernels.ridge.preparation import Recipe

# Past this many rows, the limit on folds leaves each of them many.
_FEW_ROWS = 2**16


def read_order(order: Any, groups: Sequence[str]) -> list[int]:
    """The positions of the groups, in the order in which they enter."""
    if len(groups) > MAX_COLUMNS:
        raise ValueError(
            f"There are {len(groups):,} groups to order, and the limit is {MAX_COLUMNS:,}. By "
            "default each column is a group: pass groups=, or a dict of feature spaces."
        )
    if order is None:
        return list(range(len(groups)))
    if isinstance(order, str | set | frozenset | Mapping) or not isinstance(order, Iterable):
        raise TypeError(f"order must be a list of the groups ({listing(groups)}), not {order!r}.")
    labels = np.asarray(order).tolist() if hasattr(order, "__array__") else order
    names = [as_name(label) for label in labels]
    faults = {
        "has unknown groups": [name for name in names if name not in groups],
        "repeats": repeated(names),
        "omits": [name for name in groups if name not in names],
    }
    for fault, culprits in faults.items():
        if culprits:
            raise ValueError(
                f"order {fault}: {listing(culprits)}. List each of these once: {listing(groups)}."
            )
    return [groups.index(name) for name in names]


def read_recipe(
    study: Study, group_of: np.ndarray, order: list[int], method: str, scale: Any, pca: Any
) -> Recipe:
    names = [study.groups[group] for group in order]
    columns = tuple(np.flatnonzero(group_of == group) for group in order)
    scales = _for_each("scale", scale, names, True)
    if not all(isinstance(each, bool | np.bool_) for each in scales):
        raise TypeError(f"scale must be True, False or a dict of those by group, not {scale!r}.")
    limits = [
        0 if each is None else whole_number("pca, the number of components to keep,", each, 0)
        for each in _for_each("pca", pca, names, None)
    ]
    widths = (min(limit or len(own), len(own)) for own, limit in zip(columns, limits, strict=True))
    return Recipe(columns, tuple(map(bool, scales)), tuple(widths), method == "permute_current")


def own_model(model: Any, seed: int, weighted: bool) -> Estimator:
    """An unfitted copy of a regressor, seeded wherever its `random_state` was left open."""
    from sklearn import get_config
    from sklearn.base import clone, is_classifier

    if isinstance(model, type):
        raise TypeError(f"model is a class. Pass an instance: model={model.__name__}().")
    name = type(model).__name__
    if not (hasattr(model, "fit") and hasattr(model, "predict")):
        raise TypeError(
            f"model must be a scikit-learn regressor, with fit and predict, not a {name}. Pass "
            "one such as RidgeCV(), or None for fvax's own ridge."
        )
    if getattr(model, "_estimator_type", None) == "classifier" or (
        hasattr(model, "__sklearn_tags__") and is_classifier(model)
    ):
        raise TypeError(
            f"model is a classifier ({name}), but targets are numbers to predict. Pass a "
            "regressor, such as RidgeCV(), or None for fvax's own ridge."
        )
    model = clone(model, safe=False)
    _seed(model, seed % 2**32)
    return Estimator(model, get_config(), _weight_argument(model) if weighted else None)


def _seed(part: Any, seed: int) -> None:
    """Reach every estimator and splitter within, those among a search's candidates included."""
    if getattr(part, "random_state", 0) is None and not isinstance(part, type):
        part.random_state = seed
    if hasattr(part, "get_params") and not isinstance(part, type):
        part = part.get_params(deep=False)
    if isinstance(part, Mapping | list | tuple):
        for each in part.values() if isinstance(part, Mapping) else part:
            _seed(each, seed)


def _weight_argument(model: Any) -> str:
    """The keyword under which the model's `fit` takes the rows' weights."""
    from sklearn import get_config
    from sklearn.pipeline import Pipeline

    if isinstance(model, Pipeline) and not get_config()["enable_metadata_routing"]:
        name, last = model.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if takes_weights(model.fit):
        return "sample_weight"
    raise TypeError(
        f"weights were given, but {type(model).__name__}.fit takes no sample_weight. Pass a model "
        "that does, or None for fvax's own ridge."
    )


def takes_weights(function: Callable[..., Any]) -> bool:
    parameters = signature(function).parameters.values()
    return any(own.name == "sample_weight" or own.kind is own.VAR_KEYWORD for own in parameters)


def check_folds(plan: Plan, experiment: Experiment) -> None:
    """Refuse folds that are too small to fit, to shuffle or to correlate."""
    if plan.n_rows > _FEW_ROWS:
        return
    rows = np.bincount(plan.shards(), minlength=plan.n_shards)
    if (plan.train @ rows).min() < 2:
        raise ValueError(
            f"A fold trains on under 2 of the {plan.n_rows} rows. Pass more rows, or other folds."
        )
    if (plan.test @ rows).min() < 2 and (
        experiment.method != "concat" or experiment.metric != "r2"
    ):
        raise ValueError(
            "A fold has a single test row, which can be neither shuffled nor scored on its own. "
            "Lower n_folds, or use method='concat' with metric='r2'."
        )


def _for_each(option: str, value: Any, groups: list[str], default: Any) -> list[Any]:
    """One value for each group, from a single one or a mapping."""
    if not isinstance(value, Mapping):
        return [value] * len(groups)
    given = {as_name(label): each for label, each in value.items()}
    if unknown := [name for name in given if name not in groups]:
        raise ValueError(
            f"{option} has unknown groups: {listing(unknown)}. The groups are {listing(groups)}."
        )
    return [given.get(name, default) for name in groups]
