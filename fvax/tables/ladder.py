"""The capacity ladder as a table and a figure."""

import warnings
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from fvax.analyses.ladder import ladder
from fvax.exceptions import SlowGameWarning
from fvax.plot import ladder as plot_ladder
from fvax.results.compute import compute
from fvax.tables.frames import check_tabular

_COLUMNS = ["n_features", "rho", "rho_cv", "null_r2"]


def capacity_ladder(
    df_latent: Any, df_raw: Any, groups: Any = None, *, progress: bool | None = None, **options: Any
) -> tuple[pd.DataFrame, Figure]:
    """Tabulate and draw what each wider basis buys. No Shapley game is played.

    Parameters
    ----------
    df_latent, df_raw, groups
        The `latent`, `raw_features` and `groups` of `fvax.ladder`.
    progress : bool, optional
        Overrules `fvax.set_progress`.
    **options
        Those of `fvax.ladder`, such as `levels` and `interactions`.

    Returns
    -------
    table : DataFrame
        `n_features`, `rho`, `rho_cv` and `null_r2` for each level; with `n_bootstrap`, also
        `rho_lower` and `rho_upper`.
    figure : Figure

    Examples
    --------
    >>> import fvax
    >>> latent, factors, _ = fvax.datasets.sprites()
    >>> table, figure = fvax.capacity_ladder(latent, factors, levels=(1, 2, 4))
    >>> table["rho_cv"].is_monotonic_increasing
    True
    """
    with warnings.catch_warnings(action="ignore", category=SlowGameWarning):
        lazy = check_tabular(ladder(df_latent, df_raw, groups, **options))
    ds = compute(lazy[[name for name in (*_COLUMNS, "rho_ci") if name in lazy]], progress)
    table = pd.DataFrame({name: ds[name].to_series() for name in _COLUMNS})
    if "rho_ci" in ds:
        table[["rho_lower", "rho_upper"]] = ds["rho_ci"].values
    return table, plot_ladder(ds)
