"""Lay a result's variables out as pandas tables."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from fvax.results.declaring import Measure, Variable, twin
from fvax.results.opening import declared, settings
from fvax.results.variables import BUDGET
from fvax.views import encoder_dims

TOTAL = "weighted_sum"


def check_tabular(ds: xr.Dataset) -> xr.Dataset:
    """`ds`, if it fits a table with a row for each direction and a last row of totals."""
    if dims := encoder_dims(ds):
        raise ValueError(
            f"A table holds one encoder, and the latent has the further dimension {dims[0]!r}. "
            f"Pass latent.isel({{{dims[0]!r}: 0}}), or use fvax.decompose or fvax.ladder."
        )
    if TOTAL in ds.indexes["direction"]:
        raise ValueError(
            f"A latent column is called {TOTAL!r}, as the tables' last row is. Rename it, or "
            "use fvax.decompose."
        )
    return ds


def own_columns(ds: xr.Dataset) -> list[str]:
    """The columns that a budget table has beside those of the groups or features."""
    return ["covariates", "noise"] if settings(ds)["covariates"] else ["noise"]


def check_columns(ds: xr.Dataset, dim: str) -> None:
    """Refuse a group or feature whose name a budget table needs for itself."""
    for name in own_columns(ds):
        if name in ds.indexes[dim]:
            raise ValueError(
                f"A {dim} is called {name!r}, as the table's own {name} column is. Rename the "
                f"{dim}, or use fvax.decompose, whose Dataset keeps the two apart."
            )


def frame(rows: Iterable[str], columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """A table with these rows of directions, then the row of totals."""
    return pd.DataFrame(columns, pd.Index([*rows, TOTAL], name="direction"))


def with_total(ds: xr.Dataset, name: str, total_only: bool = False) -> np.ndarray:
    """A variable's rows, one for each direction, over those of its total."""
    last = ds[declared(ds)[name].total].values[None]
    return last if total_only else np.concatenate([ds[name].values, last])


def and_totals(table: Mapping[str, Variable], names: Iterable[str], measure: Measure) -> list[str]:
    """These in-sample variables' twins in a measure, and the totals of those."""
    twins = [twin(table, name, measure) or name for name in names]
    return [*twins, *(table[name].total for name in twins)]


def wide(ds: xr.Dataset, name: str, total_only: bool = False) -> pd.DataFrame:
    """A (direction, group or feature) variable over its total."""
    rows = [] if total_only else ds.indexes["direction"]
    columns = ds.indexes[declared(ds)[name].dims[-1]]
    return frame(rows, dict(zip(columns, with_total(ds, name, total_only).T, strict=True)))


def budget(
    ds: xr.Dataset, name: str, measure: Measure = "in-sample", total_only: bool = False
) -> pd.DataFrame:
    """As `wide`, with covariates first and noise last, so that each row sums to 1."""
    name, covariates, r2, *_ = and_totals(BUDGET, (name, "covariate_r2", "r2"), measure)
    table = wide(ds, name, total_only)
    if "covariates" in own_columns(ds):
        table.insert(0, "covariates", with_total(ds, covariates, total_only))
    table["noise"] = 1 - with_total(ds, r2, total_only)
    return table
