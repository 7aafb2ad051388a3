"""Read an in-memory source into a table, with one copy of its values."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from fvax.inputs.arrays import as_array, precision_of
from fvax.inputs.columns import read_column
from fvax.inputs.containers import Table
from fvax.inputs.sources import Source


def working_dtype(dtypes: Collection[Any]) -> type:
    """float32 if every column is a float that fits in it, else float64."""
    single = all(isinstance(d, np.dtype) and d.kind == "f" and d.itemsize <= 4 for d in dtypes)
    return np.float32 if single and len(dtypes) else np.float64


def precisions(dtypes: list[Any]) -> np.ndarray:
    """(column,) relative rounding error of each dtype."""
    known = {dtype: precision_of(dtype) for dtype in set(dtypes)}
    return np.fromiter(map(known.__getitem__, dtypes), np.float64, len(dtypes))


def read_in_memory(source: Source, categorical: Collection[int]) -> Table:
    """`categorical` holds the positions of columns that are labels whatever they look like."""
    data = source.data
    if not isinstance(data, pd.DataFrame):
        dense = isinstance(data, np.ndarray)
        data = as_array(data)
        if data.dtype.kind in "fiu" and not categorical:
            values: np.ndarray = data.astype(working_dtype([data.dtype]), copy=dense)
            precision = np.full(values.shape[1], precision_of(data.dtype))
            return Table(values, source.columns, {}, precision, source.index)
        data = pd.DataFrame(data)

    dtypes = data.dtypes.tolist()
    kinds = set(dtypes)
    plain = {dtype for dtype in kinds if isinstance(dtype, np.dtype) and dtype.kind in "fiu"}
    if plain == kinds and not categorical:
        values = data.to_numpy(dtype=working_dtype(kinds), copy=True)
        return Table(values, source.columns, {}, precisions(dtypes), source.index)

    values = np.empty(data.shape, order="F")
    ready = np.array([dtype in plain for dtype in dtypes])
    ready[list(categorical)] = False
    values[:, ready] = data.iloc[:, ready].to_numpy(dtype=np.float64)
    levels = {}
    for j in np.flatnonzero(~ready).tolist():
        name = source.columns[j % len(source.columns)]
        values[:, j], found = read_column(data.iloc[:, j], name, source.role, j in categorical)
        if found is not None:
            levels[j] = found
    return Table(values, source.columns, levels, precisions(dtypes), source.index)
