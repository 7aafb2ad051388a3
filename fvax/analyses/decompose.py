"""The main analysis: what share of each direction's variance each group of features explains."""

from collections.abc import Iterable
from typing import Any

import xarray as xr

from fvax.analyses.budgets import budget_result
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


def decompose(
    latent: Any,
    features: Any,
    groups: Any = None,
    *,
    directions: DirectionKind | int | Vectors = "pca",
    standardize: bool = False,
    categorical: Iterable[Any] | None = None,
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
    """Split each latent direction's variance among groups of features, and noise.

    Nothing is computed here. Select the variables that you need, then call `fvax.compute`.

    Parameters
    ----------
    latent : table or array, (sample, latent)
        The codes, or an AnnData. Further dimensions of a DataArray, such as `layer`, carry through.
    features : table or array, (sample, feature)
        Text, category and boolean columns are labels, with an effect for each level. Labelled rows
        are matched by label, and unlabelled rows by position. In a dict or list of 2-D arrays, each
        is a group.
    groups : mapping, sequence or function, optional
        Feature -> group, group -> features, one label per column, or a function of a column's
        name. By default each column is a group.
    directions : {"pca", "axes", "aligned", "unexplained"}, int or matrix
        Principal directions, or with a number only the leading ones; the latent columns as they
        are; for each group, up to three in which its share is largest, chosen on half of the units
        and judged on the others; or the principal directions of what the features leave. A
        (direction, latent) matrix or a dict of vectors gives your own, such as another result's
        `loading`. Totals describe the whole space in each case.
    standardize : bool
        Give each latent column unit variance first. Loadings and patterns are still for the columns
        in their own units.
    categorical : iterable, optional
        Columns of the features or the covariates to read as labels, exactly as spelled.
    after : "auto" or dict
        Groups that enter only after others, as in `{"sample": ["condition"]}`. With "auto", a
        group enters after each group that one of its labels determines. `{}` is the plain game.
    covariates : table or array, optional
        Always in the model, ahead of every group.
    weights : array, (sample,), optional
        Non-negative. Rows of zero weight do not count.
    subjects : array, (sample,), optional
        Rows that share a label are dependent, and are resampled together. Adds `subject_r2`.
    missing : {"raise", "drop"}
        What to do with rows that hold NaN or infinity.
    cv : {"auto", "shuffled", "blocked"}, scikit-learn splitter, or list of (train, test) pairs
        "auto" uses `subjects` if given. Otherwise it shuffles the rows, unless tied or neighbouring
        ones are alike; then it takes subjects or contiguous blocks, and warns. Shuffled folds are
        repeated when rows are few.
    n_folds : int
        The number of folds, unless a splitter decides.
    cv_shares : bool
        Also play the Shapley game on held-out R².
    n_bootstrap : int
        The number of replicates behind intervals; 200 is usually plenty.
    ci : float
        The intervals' confidence level.
    shapley : {"auto", "exact", "sampled"}
        "auto" is exact while that is cheap. An exact game takes at most 30 groups.
    tolerance : float
        The largest standard error of a sampled share.
    seed : int
        Fixes folds, replicates and sampled shares, whatever the chunks or the scheduler.
    chunks : dict, optional
        Chunk sizes along "bootstrap", "fold" and "direction".

    Returns
    -------
    xarray.Dataset
        Lazy. For each direction, `share.sum("group") + covariate_r2 + noise` is 1. A bank of
        over 10,000 columns of numbers gets only the held-out variables, such as `r2_cv`.

    References
    ----------
    Rich, Kang, Perona and Pachter. *Naming the Directions of a Latent Space: Feature-Grounded
    Variance Decomposition with an Irreducible-Noise Budget.*

    Lindeman, Merenda and Gold (1980), for the Shapley value of R², and Johnson (2000), for relative
    weights. The manual's Methods page defines both.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> rng = np.random.default_rng(0)
    >>> features = {"size": rng.normal(size=5000), "hue": rng.normal(size=5000)}
    >>> code = 2 * features["size"] + rng.normal(size=5000)
    >>> ds = fvax.decompose(code, features)
    >>> ds.global_share.round(1).to_series().to_dict()
    {'size': 0.8, 'hue': 0.0}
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
    study = read_study(
        latent,
        features,
        groups,
        options,
        covariates=covariates,
        weights=weights,
        subjects=subjects,
        wide=True,
    )
    return budget_result(study.encoded(), warn_at_caller)
