"""Read polars and Arrow tables, through narwhals."""

from typing import Any

import narwhals as nw
import pandas as pd


def read_arrow(data: Any) -> tuple[Any, pd.Index | None] | None:
    """Such a table's values and column labels, or None for any other container."""
    data = nw.from_native(data, pass_through=True, allow_series=True)
    if not isinstance(data, nw.DataFrame | nw.LazyFrame | nw.Series):
        return None
    named = not isinstance(data, nw.Series) or bool(data.name)
    if isinstance(data, nw.Series):
        data = data.to_frame()
    frame = data.collect() if isinstance(data, nw.LazyFrame) else data
    labels = pd.Index(frame.columns) if named else None
    kinds = set(frame.schema.dtypes())
    if kinds in ({nw.Float64()}, {nw.Float32()}):
        return frame.to_numpy(), labels
    columns = {i: _column(column) for i, column in enumerate(frame.iter_columns())}
    return pd.DataFrame(columns, copy=False), labels


def _column(column: Any) -> Any:
    """One column for pandas, by a route that needs no pyarrow."""
    dtype = column.dtype
    if dtype == nw.Enum:
        return pd.Categorical(column.to_list(), categories=dtype.categories, ordered=True)
    if dtype == nw.Categorical:
        return pd.Categorical(column.to_list())
    if dtype.is_float() or dtype.is_integer() or dtype in (nw.Datetime, nw.Duration):
        return column.to_numpy()
    if dtype == nw.Boolean and not column.null_count():
        return column.to_numpy()
    return pd.Series(column.to_list(), dtype=object)
