"""Bring every accepted container down to one of a few forms, without reading its values."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr
from dask.tokenize import tokenize
from scipy.sparse import csr_array

from fvax.inputs.alignment import Layout, row_orders
from fvax.inputs.arrays import (
    MAX_DENSE_ENTRIES,
    anndata_values,
    as_array,
    by_rows,
    dense_rows,
    is_large_sparse,
    is_sparse,
    is_tensor,
    n_entries,
    precision_of,
)
from fvax.inputs.arrow import read_arrow
from fvax.inputs.containers import Indicator
from fvax.inputs.limits import check_size, check_width
from fvax.inputs.names import as_name, as_names, listing, quoted, repeated

# In the `attrs` of a frame that fvax made from unlabelled rows: its default index means nothing.
UNLABELLED = "fvax_unlabelled"
# In the `attrs` of an encoded table: its indicators, as JSON, which pandas copies and saves.
INDICATORS = "fvax_indicators"
# There too: the names of the columns that a basis made, which are no measurements.
DERIVED = "fvax_derived"
# In the `attrs` of a DataArray: the precision of the dtype that its values were widened from.
PRECISION = "fvax_precision"
# The roles whose columns may come once for each encoder.
WITH_ENCODERS = ("latent", "directions", "scores")
_ENCODER_DIMS = ("layer", "epoch", "model", "encoder")


@dataclass(frozen=True)
class Source:
    """An input whose shape and names are known."""

    # A 2-D NumPy, sparse or dask array, a pandas or dask frame, or a list of 1-D dask arrays.
    data: Any
    role: str  # the argument's name, for messages
    labels: pd.Index | None  # column labels as the user gave them
    index: pd.Index | None = None
    groups: np.ndarray | None = None  # (column,) from a `group` coordinate, or feature spaces
    encoders: dict[str, np.ndarray] = field(default_factory=dict)
    indicators: dict[str, Indicator] = field(default_factory=dict)
    precision: np.ndarray | float = 0.0  # where `data` is finer than the dtype that it came in
    derived: frozenset[str] = frozenset()
    sparse: csr_array | None = None  # the values of lazy `data`, if they came so
    columns: tuple[str, ...] = field(init=False)

    def __post_init__(self) -> None:
        width = len(self.data) if isinstance(self.data, list) else self.data.shape[1]
        if self.role == "covariates":
            check_width(width)
        elif self.role == "features":
            check_size(width, self.n_rows)
        if self.labels is not None:
            columns = as_names(self.labels)
        elif self.role in ("weights", "subjects"):
            columns = (self.role,) * width
        elif self.role == "covariates":
            columns = tuple(f"covariate_{i}" for i in range(width))
        else:
            columns = tuple(map(str, range(width // self.n_encoders)))
        if self.labels is not None and (twice := repeated(columns)):
            raise ValueError(
                f"{self.role} has duplicate column names: {listing(twice)}. Rename them, or keep "
                "the first of each with df.loc[:, ~df.columns.duplicated()]."
            )
        object.__setattr__(self, "columns", columns)

    @property
    def n_encoders(self) -> int:
        return int(np.prod([len(labels) for labels in self.encoders.values()]))

    @property
    def n_rows(self) -> float:
        """NaN if only a pass over lazy rows could tell."""
        if is_dask_frame(self.data):
            return np.nan
        return (self.data[0] if isinstance(self.data, list) else self.data).shape[0]

    @property
    def is_lazy(self) -> bool:
        return isinstance(self.data, list | da.Array) or is_dask_frame(self.data)


def is_dask_frame(data: Any) -> bool:
    """Whether this is a dask frame or series, without the cost of importing them."""
    return type(data).__module__.startswith("dask.dataframe")


def open_source(data: Any, role: str) -> Source:
    """Recognise the container of the argument called `role`."""
    if isinstance(data, np.ndarray) or is_sparse(data):  # SciPy's dok arrays are dicts too
        return _from_array(data, role)
    if hasattr(type(data), "obs_names"):
        return _from_anndata(data, role)
    if role == "subjects" and isinstance(data, list | tuple):
        # A tuple such as (site, patient) is one label, not a row of two.
        data = pd.Index(data, tupleize_cols=False)
    if isinstance(data, pd.Index | pd.api.extensions.ExtensionArray):
        flat = data.to_flat_index() if isinstance(data, pd.MultiIndex) else data
        return Source(pd.Series(flat).to_frame(), role, None)
    if isinstance(data, Mapping) and not isinstance(data, xr.Dataset):
        return _from_dict(data, role)
    if isinstance(data, list | tuple) and data and _ndim(data[0]) > 1:
        return _from_spaces(dict(enumerate(data)), role)
    if isinstance(data, pd.Series):
        labels = None if data.name is None else pd.Index([data.name])
        return Source(data.to_frame(), role, labels, data.index)
    if isinstance(data, pd.DataFrame):
        unlabelled = data.attrs.get(UNLABELLED) and data.index.equals(pd.RangeIndex(len(data)))
        index = None if unlabelled else data.index
        return Source(data, role, data.columns, index, **_encoding(data))
    if isinstance(data, xr.DataArray):
        return _from_data_array(data, role)
    if isinstance(data, xr.Dataset):
        return _from_dataset(data, role)
    if is_dask_frame(data):
        frame = data.to_frame() if data.ndim == 1 else data
        labels = None if data.ndim == 1 and data.name is None else frame.columns
        from dask.dataframe.utils import make_meta

        return Source(frame, role, labels, **_encoding(make_meta(frame)))
    if table := read_arrow(data):
        return Source(table[0], role, table[1])
    return _from_array(data, role)


def _encoding(table: pd.DataFrame | xr.DataArray) -> dict[str, Any]:
    """What `encode_features` or `expand_features` recorded on a table."""
    marks = (Indicator(*each) for each in json.loads(table.attrs.get(INDICATORS, "[]")))
    derived = frozenset(json.loads(table.attrs.get(DERIVED, "[]")))
    return {"indicators": {each.name: each for each in marks}, "derived": derived}


def _ndim(data: Any) -> int:
    return len(getattr(data, "shape", ()))


def _from_anndata(data: Any, role: str) -> Source:
    if (values := anndata_values(data)) is None:
        raise ValueError(f"{role} is an AnnData without X. Pass one of its obsm or layers.")
    source = _from_array(values, role)
    return replace(source, labels=data.var_names, index=data.obs_names)


def _from_dict(data: Mapping[Any, Any], role: str) -> Source:
    if any(_ndim(value) > 1 for value in data.values()):
        return _from_spaces(data, role)
    indexes = [column.index for column in data.values() if isinstance(column, pd.Series)]
    if any(len(own) == len(indexes[0]) and not own.equals(indexes[0]) for own in indexes):
        return _from_spaces(data, role)  # pandas would match them, however unclear their order
    try:
        frame = pd.DataFrame({name: _untorched(column) for name, column in data.items()})
    except ValueError as error:
        raise ValueError(
            f"{role} is a dict, so each value must be one column, all of one length: {error}."
        ) from None
    precision = np.array([precision_of(getattr(own, "dtype", None)) for own in data.values()])
    return Source(frame, role, frame.columns, frame.index if indexes else None, precision=precision)


def _from_spaces(spaces: Mapping[Any, Any], role: str) -> Source:
    """Several tables side by side, each a group."""
    if role == "latent" and any(_ndim(space) > 1 for space in spaces.values()):
        raise ValueError(
            "latent holds several arrays. For a transformer's hidden states, use "
            "fvax.stack_tokens(hidden_states, attention_mask). For several encoders, pass a "
            "DataArray with the dimensions ('layer', 'sample', 'latent')."
        )
    opened = {key: open_source(space, f"{role}[{quoted(key)}]") for key, space in spaces.items()}
    parts = list(opened.values())
    if any(part.is_lazy and not isinstance(part.data, da.Array) for part in parts):
        raise TypeError(
            f"A lazy space in {role} must be a dask array or a DataArray. Join lazy tables into "
            "one, and say which columns belong together with groups=."
        )
    if role != "latent":
        check_size(sum(len(part.columns) for part in parts), parts[0].n_rows)
    orders = row_orders({p.role: Layout(p.data.shape, p.columns, p.index) for p in parts})
    blocks, names, groups = [], [], []
    for (key, part), order in zip(opened.items(), orders.values(), strict=True):
        block = part.data if isinstance(part.data, pd.DataFrame) else as_array(part.data)
        blocks.append(block if order is None else getattr(block, "iloc", block)[order])
        names += [as_name((key, name if _ndim(spaces[key]) > 1 else "")) for name in part.columns]
        groups += [as_name(key)] * len(part.columns)
    return Source(
        _side_by_side(blocks),
        role,
        pd.Index(names),
        next((part.index for part in parts if part.index is not None), None),
        np.array(groups, dtype=object),
        precision=np.concatenate([np.resize(p.precision, len(p.columns)) for p in parts]),
    )


def _side_by_side(blocks: list[Any]) -> Any:
    """Arrays and frames as one table, in a form that keeps numbers apart from labels."""
    if all(not isinstance(own, pd.DataFrame) and own.dtype.kind in "fiub" for own in blocks):
        return np.concatenate(blocks, axis=1)
    if not any(isinstance(own, da.Array) for own in blocks):
        frames = [pd.DataFrame(own).reset_index(drop=True) for own in blocks]
        return pd.concat(frames, axis=1, ignore_index=True)
    return [
        column if isinstance(own, da.Array) else da.from_array(column.to_numpy(copy=True), -1)
        for own in blocks
        for column in (own.T if isinstance(own, da.Array) else dict(pd.DataFrame(own)).values())
    ]


def _from_array(data: Any, role: str) -> Source:
    if is_large_sparse(data) and (role == "latent" or n_entries(data) > MAX_DENSE_ENTRIES):
        rows = by_rows(data)
        lazy = dense_rows(rows, tokenize(rows))
        return Source(lazy, role, None, precision=precision_of(data.dtype), sparse=rows)
    if isinstance(data, list | tuple):
        # NumPy would turn the numbers and the NaNs beside any text into text.
        frame = pd.DataFrame([_untorched(row) for row in data])
        labels = None if isinstance(frame.columns, pd.RangeIndex) else frame.columns
        dtype = getattr(data[0], "dtype", None) if data else None
        return Source(frame, role, labels, precision=precision_of(dtype))
    given, precision = type(data).__name__, precision_of(getattr(data, "dtype", None))
    if not (is_sparse(data) and data.ndim == 2):
        data = as_array(data)
    if data.ndim == 0:
        raise TypeError(
            f"{role} must be a table or an array with one row per sample, not {given!r}. "
            "Pass the values themselves, such as df['name']."
        )
    if data.dtype.names:
        frame = pd.DataFrame(data)
        return Source(frame, role, frame.columns)
    if data.ndim > 2:
        raise ValueError(
            f"{role} has shape {data.shape}, but must be (sample, column). For a transformer's "
            "tokens, use fvax.stack_tokens(hidden_states, attention_mask). For several encoders, "
            "pass the latent as a DataArray with the dimensions ('sample', 'layer', 'latent'). If "
            "each sample is an image or a map, flatten it with x.reshape(len(x), -1)."
        )
    return Source(data[:, None] if data.ndim == 1 else data, role, None, precision=precision)


def _untorched(data: Any) -> Any:
    """A tensor, or another array that pandas does not know, as NumPy's; all else as it is."""
    foreign = is_tensor(data) or hasattr(type(data), "__array_namespace__")
    return as_array(data)[()] if foreign else data


def _from_data_array(data: xr.DataArray, role: str) -> Source:
    if data.ndim == 0:
        return _from_array(data.data, role)
    sample = "sample" if "sample" in data.dims else data.dims[0]
    index = data.indexes.get(sample)
    others = [dim for dim in data.dims if dim != sample]
    groups = _group_coordinate(data, sample)
    precision = max(precision_of(data.dtype), data.attrs.get(PRECISION, 0.0))
    if not others:
        labels = None if data.name is None else pd.Index([data.name])
        return Source(_column(data)[:, None], role, labels, index, groups, precision=precision)
    if len(others) > 1 and role not in WITH_ENCODERS:
        raise ValueError(
            f"{role} has dimensions {data.dims}, but only the latent may have more than two. "
            f"Select one entry, or join them with .stack(column={tuple(others)})."
        )
    across = _column_dimension(others)
    encoders = {str(dim): _encoder_labels(data, dim) for dim in others if dim != across}
    values = as_array(data.transpose(sample, ..., across).data)
    if encoders:
        if isinstance(values, da.Array):
            values = values.rechunk(dict.fromkeys(range(2, values.ndim), -1))
        values = values.reshape(values.shape[0], int(np.prod(values.shape[1:])))
    labels = data.indexes.get(across)
    return Source(
        values, role, labels, index, groups, encoders, precision=precision, **_encoding(data)
    )


def _column_dimension(dims: list[Any]) -> Any:
    """The dimension named `latent`, or else the only one that does not count encoders."""
    if "latent" in dims:
        return "latent"
    left = [dim for dim in dims if dim not in _ENCODER_DIMS] or dims
    if len(left) > 1:
        raise ValueError(
            f"Any of the dimensions {listing(left)} could hold the latent's columns. Name that "
            f"one 'latent', as in latent.rename({{{quoted(left[0])}: 'latent'}}). The others then "
            "count as encoders."
        )
    return left[0]


def _encoder_labels(data: xr.DataArray, dim: Any) -> np.ndarray:
    """Numbers stay numbers, so that epochs can be plotted; all else becomes text."""
    labels = data.get_index(dim)
    if not labels.is_unique:
        raise ValueError(
            f"The latent's dimension {dim!r} has duplicate labels. Give it distinct ones with "
            ".assign_coords."
        )
    if labels.dtype.kind in "fiu":
        return labels.to_numpy(copy=True)
    return np.array(as_names(labels), dtype=object)


def _group_coordinate(data: xr.DataArray, sample: Any) -> np.ndarray | None:
    """The group of each column. A `group` along the samples is something else."""
    if "group" not in data.coords or sample in data.coords["group"].dims:
        return None
    width = int(np.prod([size for dim, size in data.sizes.items() if dim != sample]))
    return np.resize(data.coords["group"].to_numpy(), width)


def _column(data: xr.DataArray) -> Any:
    return as_array(data.data if isinstance(data.data, da.Array) else data.to_numpy())


def _from_dataset(data: xr.Dataset, role: str) -> Source:
    variables = list(data.data_vars.values())
    if len(variables) == 1 and variables[0].ndim > 1:
        return _from_data_array(variables[0], role)
    if len({variable.dims for variable in variables}) != 1 or variables[0].ndim != 1:
        shapes = listing(f"{variable.name}{variable.dims}" for variable in variables)
        raise ValueError(
            f"{role} is a Dataset, so each variable must be one column along the samples, but it "
            f"has {shapes or 'none'}. Select some with ds[[...]], or pass one DataArray."
        )
    labels, index = pd.Index(list(data.data_vars)), data.indexes.get(variables[0].dims[0])
    if any(variable.chunks for variable in variables):
        return Source([da.asarray(_column(each)) for each in variables], role, labels, index)
    frame = pd.DataFrame({i: _untorched(own.data) for i, own in enumerate(variables)}, copy=False)
    return Source(frame, role, labels, index)
