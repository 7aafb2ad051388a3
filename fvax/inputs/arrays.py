"""Turn the arrays of other libraries into NumPy or dask arrays, without importing them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from dask.tokenize import tokenize
from scipy.sparse import csr_array

from fvax.inputs.containers import DOUBLE_EPS, Matrix

MAX_DENSE_ENTRIES = 2**29
_CHUNK_ENTRIES = 2**23
# Half-precision numbers are computed more finely and rounded once, so they are off by at most
# half of their machine epsilon.
_HALF_PRECISION = {"float16": 2.0**-11, "bfloat16": 2.0**-8}


def precision_of(dtype: Any) -> float:
    """The relative rounding error of a float dtype of any library; for others, that of float64."""
    plain = getattr(dtype, "numpy_dtype", getattr(dtype, "subtype", dtype))
    if half := _HALF_PRECISION.get(str(plain).removeprefix("torch.")):
        return half
    is_float = getattr(plain, "kind", "") == "f"
    return max(float(np.finfo(plain).eps), DOUBLE_EPS) if is_float else DOUBLE_EPS


def is_sparse(data: Any) -> bool:
    """Whether this is an array of SciPy's or of pydata/sparse."""
    return hasattr(type(data), "todense")


def is_tensor(data: Any) -> bool:
    return hasattr(type(data), "detach")


def as_array(data: Any) -> Matrix:
    """A NumPy array, or a dask array if `data` is lazy. bfloat16 becomes float32."""
    is_bfloat = str(getattr(data, "dtype", "")).endswith("bfloat16")
    if is_tensor(data):
        return np.asarray((data.float() if is_bfloat else data).detach())
    if is_sparse(data):
        data = data.todense()
    elif isinstance(data, np.ma.MaskedArray):
        data = np.ma.filled(data.astype(float if data.dtype.kind in "fiu" else object), np.nan)
    elif type(data).__module__.startswith("zarr"):
        data = da.from_zarr(data)
    array = data if isinstance(data, da.Array) else np.asarray(data)
    return array.astype(np.float32) if is_bfloat else array


def n_entries(data: Any) -> float:
    return float(np.prod(data.shape, dtype=float))


def is_large_sparse(data: Any) -> bool:
    """Whether this is a sparse table that is worth keeping so."""
    return is_sparse(data) and data.ndim == 2 and n_entries(data) > _CHUNK_ENTRIES


def by_rows(sparse: Any) -> csr_array:
    """A copy of any library's sparse matrix, with each entry stored once."""
    rows = csr_array(sparse.tocsr(), copy=True)
    rows.sum_duplicates()
    return rows


def anndata_values(data: Any) -> Any:
    """An AnnData's X; in lazy chunks of rows if it is on disk."""
    values = data.X
    if values is None or isinstance(values, np.ndarray | da.Array) or is_sparse(values):
        return values
    path = data.filename and Path(data.filename).resolve()
    return dense_rows(values, path and tokenize(str(path), path.stat().st_mtime_ns, values.shape))


def dense_rows(matrix: Any, token: object) -> da.Array:
    """A sparse or stored matrix, in lazy chunks of rows. `token` stands for its values."""
    rows = _DenseRows(matrix, matrix.shape, matrix.dtype)
    chunks = max(_CHUNK_ENTRIES // max(matrix.shape[1], 1), 1), -1
    name = f"rows-{token}" if token else False
    return da.from_array(rows, chunks, name, fancy=False, meta=np.empty((0, 0), matrix.dtype))


@dataclass(frozen=True)
class _DenseRows:
    """A matrix that gives a run of its rows at a time, as a NumPy array."""

    matrix: Any
    shape: tuple[int, int]
    dtype: np.dtype
    ndim = 2

    def __getitem__(self, at: tuple[Any, Any]) -> Matrix:
        return as_array(self.matrix[at[0]])[..., at[1]]
