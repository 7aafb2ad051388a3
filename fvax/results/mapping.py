"""What the functions that map rows share: reading a result's vectors, and labelling the outcome."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.inputs import Matrix
from fvax.inputs.frames import sample_coords
from fvax.inputs.onehot import map_rows
from fvax.results.compute import compute
from fvax.results.opening import open_result, outer_dims, require

REFIT = (
    "A selection of variables leaves it out, and results of schema 1 never had it. Pass the whole "
    "result, or fit again."
)


def open_vectors(ds: Any, rows: Any = None) -> xr.Dataset:
    """The result, at the encoder that `rows` were selected from, if they say so."""
    ds = open_result(ds, "budget", "ladder")
    if isinstance(rows, xr.DataArray):
        single = (dim for dim in outer_dims(ds) if dim in rows.coords and not rows[dim].ndim)
        at = {dim: rows[dim].values for dim in single}
        ds = ds.sel({dim: own for dim, own in at.items() if own in ds[dim].values})
    return ds


def needed(ds: xr.Dataset, names: Sequence[str], reader: str, otherwise: str = REFIT) -> xr.Dataset:
    """These variables, in memory and without the coordinates that they do not need."""
    if missing := [name for name in names if name not in ds.variables]:
        raise ValueError(f"{reader} needs {missing[0]}, which this result lacks. {otherwise}")
    held = {name: ds.variables[name] for name in names}
    dims = {dim for own in held.values() for dim in own.dims}
    return compute(
        xr.Dataset(held, {dim: ds.variables[dim] for dim in dims if dim in ds.variables})
    )


def labels_of(ds: xr.Dataset, dim: str, reader: str) -> list[str]:
    require(ds, (dim,), reader)
    return np.atleast_1d(ds.variables[dim].values).astype(str).tolist()


def direction_coords(ds: xr.Dataset) -> dict[str, xr.Variable]:
    names = (name for name in ("direction", "direction_group") if name in ds.variables)
    return {name: own for name in names if (own := ds.variables[name]).dims == ("direction",)}


def row_coords(data: Any, index: pd.Index | None) -> xr.Coordinates:
    """The rows' labels, and whatever else a DataArray says of them."""
    coords = sample_coords(index)
    if not (isinstance(data, xr.DataArray) and data.ndim > 1):
        return coords
    dim = "sample" if "sample" in data.dims else data.dims[0]
    own = {
        n: v
        for n, v in data.coords.variables.items()
        if v.dims == (dim,) and n not in data.xindexes
    }
    return coords.assign({name: ("sample", values.data) for name, values in own.items()})


def mapped(
    function: Callable[[np.ndarray], np.ndarray],
    values: Matrix,
    rows: xr.Coordinates,
    encoders: Mapping[str, np.ndarray],
    columns: Mapping[str, xr.Variable],
    name: str,
) -> xr.DataArray:
    """(*encoders, sample, column), from a function that gives (sample, encoder * column) rows."""
    (dim,) = (own := next(iter(columns.values()))).dims
    shape = values.shape[0], *map(len, encoders.values()), own.size
    found = map_rows(function, values, int(np.prod(shape[1:])), np.float64).reshape(shape)
    coords = rows.assign({**encoders, **columns})
    return xr.DataArray(found, coords, ("sample", *encoders, dim), name).transpose(
        ..., "sample", dim
    )


def as_selected(found: xr.DataArray, ds: xr.Dataset) -> xr.DataArray:
    """Without `direction`, if a selection has taken that dimension from the result."""
    return found if "direction" in ds.dims else found.squeeze("direction")
