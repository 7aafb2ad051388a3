"""Ordered contributions as (n_groups, y_dim) arrays, for groups given by a hierarchy."""

from typing import Any, get_args

import numpy as np

from fvax.analyses.contributions import contributions
from fvax.inputs.options import check_choice
from fvax.inputs.sources import open_source
from fvax.kernels.ordered.scores import Method
from fvax.results.compute import compute


def run_experiments(
    exp: Method,
    X: Any,
    y: Any,
    hierarchy: Any,
    model: Any = None,
    scale: bool = True,
    n_repeats: int = 50,
    pca: int | None = 20,
    **options: Any,
) -> np.ndarray:
    """Compute each group's contribution to each target, in held-out Pearson r.

    Parameters
    ----------
    exp : {"concat", "permute_below", "permute_current"}
        The `method` of `fvax.contributions`.
    X : array, (n, x_dim)
    y : array, (n, y_dim)
    hierarchy : array of int, (x_dim,)
        Each column's group. Groups enter in ascending order; the values may have gaps.
    model : scikit-learn regressor, optional
        By default `RidgeCV(np.logspace(-2, 8, 20))`.
    scale : bool
        Standardise each column on the training rows.
    n_repeats : int
        The number of shuffles, for a model that is not linear.
    pca : int
        Keep this many principal components of each wider group; 0 keeps groups whole.
    **options
        Those of `fvax.contributions`, such as `metric`, `cv` and `seed`. Folds are contiguous
        by default.

    Returns
    -------
    ndarray, (n_groups, y_dim)

    Examples
    --------
    >>> import numpy as np, fvax
    >>> X = np.random.default_rng(0).normal(size=(200, 6))
    >>> fvax.run_experiments("concat", X, X[:, :2], [0, 0, 0, 1, 1, 2]).shape
    (3, 2)
    """
    from sklearn.linear_model import RidgeCV

    check_choice("exp, the method,", exp, get_args(Method))
    levels = _levels(hierarchy, len(open_source(X, "features").columns))
    options = {"metric": "r", "cv": "blocked"} | options
    ds = contributions(
        y,
        X,
        levels,
        method=exp,
        order=sorted(set(levels)),
        model=RidgeCV(np.logspace(-2, 8, 20)) if model is None else model,
        scale=scale,
        n_repeats=n_repeats,
        pca=pca,
        **options,
    )
    return compute(ds["contribution"]).transpose("group", ...).values


def contrib_concat(
    X: Any,
    y: Any,
    hierarchy: Any,
    model: Any = None,
    scale: bool = True,
    n_repeats: int = 50,
    pca: int | None = 20,
    **options: Any,
) -> np.ndarray:
    """Refit on A, A + B, ... and give the gains. See `fvax.run_experiments` for the arguments.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> fvax.contrib_concat(X, X.sum(1), [0, 1]).round(1).tolist()
    [[0.7], [0.3]]
    """
    return run_experiments("concat", X, y, hierarchy, model, scale, n_repeats, pca, **options)


def contrib_permute_below(
    X: Any,
    y: Any,
    hierarchy: Any,
    model: Any = None,
    scale: bool = True,
    n_repeats: int = 50,
    pca: int | None = 20,
    **options: Any,
) -> np.ndarray:
    """Shuffle A, A + B, ... and give the further losses. See `fvax.run_experiments`.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> X = np.random.default_rng(0).normal(size=(2000, 2))
    >>> fvax.contrib_permute_below(X, X.sum(1), [0, 1]).round(1).tolist()
    [[0.5], [0.5]]
    """
    arguments = X, y, hierarchy, model, scale, n_repeats, pca
    return run_experiments("permute_below", *arguments, **options)


def contrib_permute_current(
    X: Any,
    y: Any,
    hierarchy: Any,
    model: Any = None,
    scale: bool = True,
    n_repeats: int = 50,
    pca: int | None = 20,
    **options: Any,
) -> np.ndarray:
    """Free each group of the earlier ones, and shuffle each in turn. See `fvax.run_experiments`.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> a = np.random.default_rng(0).normal(size=2000)
    >>> fvax.contrib_permute_current(np.c_[a, a], a, [0, 1]).round(1).tolist()
    [[1.0], [0.0]]
    """
    arguments = X, y, hierarchy, model, scale, n_repeats, pca
    return run_experiments("permute_current", *arguments, **options)


def _levels(hierarchy: Any, n_columns: int) -> list:
    levels = np.asarray(hierarchy)
    if levels.shape != (n_columns,):
        raise ValueError(
            f"hierarchy has shape {levels.shape}, but X has {n_columns:,} columns. Its length must "
            "match: give each column's group, such as [0, 0, 0, 1, 1, 2]."
        )
    if not all(isinstance(level, int | float) and level == level for level in levels.tolist()):
        raise ValueError(
            "hierarchy must hold numbers, none missing, whose order is that of the groups. For "
            "named groups, use fvax.contributions(y, X, groups, order=[...])."
        )
    return levels.tolist()
