"""The capacity ladder: the whole budget, at each of several widths of the feature bases."""

from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr

from fvax.analyses.budgets import budget_result
from fvax.bases.levels import LEVELS, profile_study, read_levels, with_ladder
from fvax.bases.options import Mode, read_kinds
from fvax.exceptions import warn_at_caller
from fvax.inputs import Options, read_study
from fvax.inputs.options import (
    After,
    Chunks,
    DirectionKind,
    Folds,
    Missing,
    Shapley,
    Splits,
    Vectors,
)


def ladder(
    latent: Any,
    raw_features: Any,
    groups: Any = None,
    *,
    levels: Iterable[int] = LEVELS,
    mode: Mode = "auto",
    interactions: Iterable[tuple[Any, Any]] | None = None,
    hurdle: Iterable[Any] | None = None,
    categorical: Iterable[Any] | None = None,
    circular: Mapping[Any, Any] | Iterable[Any] | None = None,
    directions: DirectionKind | int | Vectors = "pca",
    standardize: bool = False,
    after: After = "auto",
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    missing: Missing = "raise",
    cv: Folds | Splits = "auto",
    n_folds: int = 5,
    cv_shares: bool = False,
    n_bootstrap: int = 0,
    ci: float = 0.95,
    shapley: Shapley = "auto",
    tolerance: float = 1e-3,
    seed: int = 0,
    chunks: Chunks | None = None,
) -> xr.Dataset:
    """Decompose at rising capacity, to tell a stiff model from features that do not explain.

    Level L is `expand_features` with `spline_df = harmonics = L`. Level 1 is the unexpanded bank,
    without interactions. All levels share their directions and folds.

    Parameters
    ----------
    latent, raw_features, groups
        As in `decompose`, with the features not yet encoded.
    levels : iterable of int
        Distinct and positive.
    mode, interactions, hurdle, circular
        As in `expand_features`.
    directions
        As in `decompose`. Aligned and unexplained directions are found with the lowest level.
    standardize, categorical, after, covariates, weights, subjects, missing, cv, n_folds
        As in `decompose`.
    cv_shares, n_bootstrap, ci, shapley, tolerance, seed, chunks
        As in `decompose`.

    Returns
    -------
    xarray.Dataset
        Lazy, with the variables of `decompose` and a leading `level` dimension. `feature` holds
        the source columns and the interaction pairs.

    References
    ----------
    Rich, Kang, Perona and Pachter. *Naming the Directions of a Latent Space: Feature-Grounded
    Variance Decomposition with an Irreducible-Noise Budget.*

    Examples
    --------
    >>> import numpy as np, fvax
    >>> x = np.random.default_rng(0).uniform(-1, 1, 2000)
    >>> fvax.ladder(x**2, {"x": x}, levels=(1, 2)).rho.round(1).values
    array([0., 1.])
    """
    options = Options(
        directions=directions,
        standardize=standardize,
        categorical=categorical,
        after=after,
        missing=missing,
        cv=cv,
        n_folds=n_folds,
        cv_shares=cv_shares,
        n_bootstrap=n_bootstrap,
        ci=ci,
        shapley=shapley,
        tolerance=tolerance,
        seed=seed,
        chunks=chunks,
    )
    steps = read_levels(levels)
    kinds = read_kinds(options.categorical, circular, hurdle, interactions)
    study = read_study(
        latent,
        raw_features,
        groups,
        options,
        covariates=covariates,
        weights=weights,
        subjects=subjects,
        partial_groups=True,
    )
    study = with_ladder(study, profile_study(study, kinds), steps, mode)
    return budget_result(study, warn_at_caller)
