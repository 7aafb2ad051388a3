"""Lay a result's variables out as pandas tables."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd
import xarray as xr

from fvax.results.opening import settings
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


def with_total(ds: xr.Dataset, name: str | None, total: str) -> np.ndarray:
    """A variable's rows, one for each direction (none without `name`), over those of its total."""
    last = ds[total].values[None]
    return last if name is None else np.concatenate([ds[name].values, last])


def wide(ds: xr.Dataset, name: str | None, total: str) -> pd.DataFrame:
    """A (direction, group or feature) variable over its total; without `name`, the total alone."""
    (dim,) = ds[total].dims
    rows = [] if name is None else ds.indexes["direction"]
    return frame(rows, dict(zip(ds.indexes[dim], with_total(ds, name, total).T, strict=True)))


def budget(ds: xr.Dataset, name: str | None, total: str, end: str = "") -> pd.DataFrame:
    """As `wide`, with covariates first and noise last, so that each row sums to 1."""
    table = wide(ds, name and name + end, total + end)
    if "covariates" in own_columns(ds):
        covariates = with_total(ds, name and "covariate_r2" + end, "covariate_rho" + end)
        table.insert(0, "covariates", covariates)
    table["noise"] = 1 - with_total(ds, name and "r2" + end, "rho" + end)
    return table
