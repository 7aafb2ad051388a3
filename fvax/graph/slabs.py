"""Cut row-aligned inputs, in memory or chunked each in its own way, into the same slabs of rows."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from operator import getitem
from typing import Any, TypeAlias

import dask
import dask.array as da
import numpy as np
from scipy.sparse import issparse

from fvax.graph.tasks import Graph, Lazy, step

Matrix: TypeAlias = np.ndarray | da.Array

# Numbers in a slab: about 0.1 s of work.
_SLAB = 2**23
_FAN_IN = 8


def slab_sizes(matrices: Sequence[Matrix], width: int, least: int) -> tuple[int, ...]:
    """Rows per slab, for rows of `width` numbers: whole chunks of the widest lazy input, if any."""
    n = matrices[0].shape[0]
    wanted = max(_SLAB // width, least)
    lazy = [
        matrix for matrix in matrices if isinstance(matrix, da.Array) and matrix.numblocks[0] > 1
    ]
    if not lazy:
        return even_chunks(n, wanted)
    sizes = [0]
    for rows in max(lazy, key=lambda matrix: matrix.size).chunks[0]:
        if sizes[-1] >= wanted // 2 and rows:
            sizes.append(0)
        sizes[-1] += rows
    return tuple(sizes)


def even_chunks(length: int, size: int) -> tuple[int, ...]:
    """Chunks of `size`, of which only the last may be shorter, as zarr requires."""
    return (size,) * (length // size) + (length % size,) * bool(length % size)


def spans(sizes: Sequence[int]) -> list[slice]:
    return [slice(*ends) for ends in pairwise(np.cumsum([0, *sizes]).tolist())]


def cut(graph: Graph, matrix: Matrix, sizes: tuple[int, ...]) -> list[Lazy]:
    """The matrix's leading rows, in slabs of these sizes. Sparse ones stay so."""
    if issparse(matrix):
        whole = graph.constant(matrix)
        return [step(getitem, whole, rows) for rows in spans(sizes)]
    if isinstance(matrix, np.ndarray):
        return [graph.constant(matrix[rows]) for rows in spans(sizes)]
    return graph.blocks(in_slabs(matrix, sizes))


def in_slabs(matrix: da.Array, sizes: tuple[int, ...]) -> da.Array:
    return matrix[: sum(sizes)].rechunk((sizes, *matrix.shape[1:]), method="tasks")


def in_lockstep(latent: Matrix, features: Matrix) -> tuple[Matrix, Matrix]:
    """The same values; if the latent is lazy, each block waits for the other input's rows.

    Dask finishes one reduction before it starts the next, unless the next one's tasks are ready as
    soon as a block is. A reduction of the latent alone would so leave every block of it in memory,
    waiting for features that nothing has asked for yet.
    """
    if not isinstance(latent, da.Array):
        return latent, features
    chunks = (latent.chunks[0], -1)
    if isinstance(features, da.Array):
        aligned = features.rechunk(chunks, method="tasks")
    else:
        aligned = da.from_array(features, chunks)
    return _after(latent, aligned), _after(aligned, latent.blocks[:, 0])


def _after(values: da.Array, other: da.Array) -> da.Array:
    return da.blockwise(_first, "ij", values, "ij", other, "ik", meta=values._meta)


def _first(block: np.ndarray, _: list[np.ndarray]) -> np.ndarray:
    return block


def merge_delayed(merge: Callable[..., Any], parts: list[Any]) -> Any:
    """Merge a scan's partial results, a few neighbours at a time, so that memory stays bounded."""
    while len(parts) > 1:
        starts = range(0, len(parts), _FAN_IN)
        parts = [dask.delayed(merge)(*parts[i : i + _FAN_IN]) for i in starts]
    return parts[0]


def as_lazy(values: Matrix, width: int) -> da.Array:
    """The rows as a dask array, in chunks that make a slab once they are `width` columns wide."""
    if isinstance(values, da.Array):
        return values
    return da.from_array(values, chunks=(max(_SLAB // width, 1), -1))
