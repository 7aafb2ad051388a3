"""Read rows of numbers whose columns must be those of a known latent, or its directions."""

import difflib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.inputs.arrays import as_array
from fvax.inputs.containers import Given, Latent, Matrix
from fvax.inputs.names import as_names, listing, quoted, repeated
from fvax.inputs.rows import check_contents, load_tables
from fvax.inputs.sources import Source, open_source


@dataclass(frozen=True)
class Vectors:
    values: Matrix  # (row, encoder * column), with the columns in the order that was asked for
    encoders: dict[str, np.ndarray]
    row_labels: pd.Index | None


def read_vectors(data: Any, role: str, columns: Sequence[str]) -> Vectors:
    """NaN stays."""
    source = open_source(as_rows(data, columns), role)
    order, values, index = column_order(source, columns), source.data, source.index
    if not (type(values) is np.ndarray and values.dtype.kind in "fiu"):
        table = load_tables({role: source}, {})[0][role]
        check_contents(table, role)
        values, index = table.values, table.index
    if order is not None:
        values = values[:, (np.arange(source.n_encoders)[:, None] * len(order) + order).ravel()]
    return Vectors(values, source.encoders, index)


def column_order(source: Source, wanted: Sequence[str], extra: bool = False) -> np.ndarray | None:
    """Where each wanted column is: by name or, if either side has none, by position.

    None if they are in order. `extra` lets a table with names have other columns too.
    """
    given, role = source.columns, source.role
    named = source.labels is not None
    if named and set(wanted) <= set(given) and (extra or len(given) == len(wanted)):
        return None if given == tuple(wanted) else pd.Index(given).get_indexer(wanted)
    if not named or _are_numbered(given) or _are_numbered(wanted):
        if len(given) == len(wanted):
            return None
        rows = f" If its rows are the columns, pass {role}.T." * (source.n_rows == len(wanted))
        raise ValueError(
            f"{role} has {len(given):,} columns, and must have {len(wanted):,}: "
            f"{listing(wanted, 3)}.{rows}"
        )
    have, need = set(given), set(wanted)
    absent, others = [n for n in wanted if n not in have], [n for n in given if n not in need]
    faults = [f"it lacks {listing(absent)}"] if absent else []
    if extra and (close := difflib.get_close_matches(absent[0], others, 1)):
        faults.append(f"it has {quoted(close[0])}")
    faults += [f"it has the unknown {listing(others)}"] if others and not extra else []
    raise ValueError(
        f"The columns of {role} do not match: {', and '.join(faults)}. Columns are matched by "
        "name. To match them by position, pass an array."
    )


def per_encoder(
    data: xr.DataArray, own: Sequence[str], encoders: Mapping[str, Any], what: str
) -> np.ndarray:
    """(encoder, *own) values for these encoders. Where `data` has only one, all share it."""
    for dim in (str(dim) for dim in data.dims if dim not in own):
        if dim not in encoders:
            raise ValueError(
                f"{what} has the dimension {dim!r}, which the rows lack. Select one entry with "
                f".sel({dim}=...), or pass a DataArray that has this dimension."
            )
        at = data.get_index(dim).get_indexer(encoders[dim])
        if (at < 0).any():
            raise ValueError(
                f"{what} has no {dim} {listing(encoders[dim][at < 0].tolist())}. Select the "
                f"entries that both have, with .sel({dim}=[...])."
            )
        data = data.isel({dim: at})
    sizes = {dim: len(labels) for dim, labels in encoders.items()}
    shape = {dim: data.sizes[dim] for dim in own}
    return data.variable.set_dims(sizes | shape).values.reshape(-1, *shape.values())


def read_given(matrix: Any, latent: Latent) -> Given:
    """The user's own directions, one in each row."""
    role, labels = "directions", None
    if isinstance(matrix, list | tuple) and any(isinstance(own, str) for own in matrix):
        raise TypeError(
            "directions takes vectors, not labels. To keep some of a result's directions, select "
            "them afterwards: ds.sel(direction=[...])."
        )
    if isinstance(matrix, Mapping):
        vectors = () if isinstance(matrix, xr.Dataset) or _are_scalars(matrix.values()) else matrix
        each = [read_vectors(matrix[name], role, latent.columns).values for name in vectors]
        if {len(own) for own in each} != {1}:
            raise TypeError(
                "directions must give one vector for each name, or be a matrix such as ds.loading."
            )
        matrix, labels = np.vstack(each), pd.Index(list(matrix))
    elif isinstance(matrix, xr.DataArray):
        matrix = along_rows(matrix.compute(), "direction")
    read = read_vectors(as_rows(matrix, latent.columns, always=True), role, latent.columns)
    values = np.array(read.values, float)
    labels = next(
        own for own in (labels, read.row_labels, pd.RangeIndex(len(values))) if own is not None
    )
    if twice := repeated(names := as_names(labels)):
        raise ValueError(f"directions has duplicate labels: {listing(twice)}. Give each its own.")
    if not len(values) or (bad := ~np.isfinite(values).all(1)).any():
        which = (
            f"missing or infinite values in {quoted(names[bad.argmax()])}"
            if len(values)
            else "no rows"
        )
        raise ValueError(f"directions has {which}. Pass a finite vector in each row.")
    shape = len(values), *map(len, read.encoders.values()), -1
    dims = "direction", *read.encoders, "latent"
    labelled = xr.DataArray(values.reshape(shape), read.encoders, dims)
    encoders = latent.encoders if read.encoders else {}
    return Given(names, per_encoder(labelled, ("latent", "direction"), encoders, role))


def along_rows(data: xr.DataArray, dim: str) -> xr.DataArray:
    """With `dim` as its samples, also if a selection has left a single label of it."""
    if dim in data.coords and dim not in data.dims:
        data = data.expand_dims(dim)
    return data.rename({dim: "sample"}) if dim in data.dims else data


def as_rows(data: Any, columns: Sequence[str], always: bool = False) -> Any:
    """One vector of these columns becomes a table of one row.

    Any other vector is one column, unless it is `always` a row.
    """
    if isinstance(data, dict) and data and _are_scalars(data.values()):
        return pd.DataFrame([data])
    labelled = isinstance(data, pd.Series) and not isinstance(data.index, pd.RangeIndex)
    if labelled and data.name not in columns and set(columns) & set(as_names(data.index)):
        return data.to_frame().T.infer_objects()
    flat = _are_scalars(data) if isinstance(data, list | tuple) else getattr(data, "ndim", 0) == 1
    if not (flat and (always or 1 < len(columns) == len(data))):
        return data
    if isinstance(data, xr.DataArray):
        return data if "sample" in data.dims else data.expand_dims("sample")
    if isinstance(data, pd.Series):
        return data.to_frame().T
    return [data] if isinstance(data, list | tuple) else as_array(data)[None]


def _are_scalars(values: Iterable[Any]) -> bool:
    return all(np.isscalar(value) or value is None for value in values)


def _are_numbered(names: Sequence[str]) -> bool:
    return all(name == str(i) for i, name in enumerate(names))
