"""The screen: how much the whole bank explains, with no attribution."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from fvax.analyses.decompose import decompose
from fvax.exceptions import SlowGameWarning
from fvax.results.compute import compute
from fvax.tables.frames import check_tabular, frame, with_total


def direction_r2(
    df_latent: Any,
    df_feat: Any,
    groups: Any = None,
    *,
    progress: bool | None = None,
    **options: Any,
) -> pd.DataFrame:
    """Tabulate the R² of the whole bank on each direction. No Shapley game is played.

    Parameters
    ----------
    df_latent, df_feat, groups
        The `latent`, `features` and `groups` of `fvax.decompose`. Groups matter only to `r2_cv`,
        whose ridge has a penalty for each.
    progress : bool, optional
        Overrules `fvax.set_progress`.
    **options
        Those of `fvax.decompose`.

    Returns
    -------
    DataFrame
        `variance_fraction`, `r2`, `r2_cv` and `noise` for each direction. The last row,
        `weighted_sum`, holds the `rho` and `rho_cv` of a full decomposition with the same groups.
        Past 10,000 columns, `r2` and `noise` are NaN.

    Examples
    --------
    >>> import fvax
    >>> latent, features, _ = fvax.datasets.digits()
    >>> list(fvax.direction_r2(latent, features).index[[0, -1]])
    ['PC0', 'weighted_sum']
    """
    with warnings.catch_warnings(action="ignore", category=SlowGameWarning):
        lazy = check_tabular(decompose(df_latent, df_feat, groups, **options))
    wanted = "variance_fraction", "r2", "r2_cv", "rho", "rho_cv"
    ds = compute(lazy[[name for name in wanted if name in lazy]], progress)
    r2 = with_total(ds, "r2") if "r2" in ds else np.full(ds.sizes["direction"] + 1, np.nan)
    columns = {
        "variance_fraction": np.append(ds["variance_fraction"].values, 1.0),
        "r2": r2,
        "r2_cv": with_total(ds, "r2_cv"),
        "noise": 1 - r2,
    }
    return frame(ds.indexes["direction"], columns)
