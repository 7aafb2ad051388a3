"""One pass over the raw columns, in bounded memory, that tells every basis what it needs.

The result does not depend on how the rows are chunked, so lazy and in-memory tables get the same
knots.
"""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da
import numpy as np

from fvax.graph.slabs import merge_delayed
from fvax.inputs import Matrix

MAX_DISTINCT = 8192
MAX_ROWS = 2**17


@dataclass(frozen=True)
class Survey:
    """`distinct[j]` is column j's sorted finite values, or a uniform sample and the extremes."""

    distinct: list[np.ndarray]
    paired: dict[int, np.ndarray]  # (row,) the same rows of each column that is in a pair
    weights: np.ndarray | None  # (row,) of those rows


def survey(values: Matrix, paired: list[int], weights: Matrix | None) -> Survey:
    """Survey (sample, column) `values`, and keep up to `MAX_ROWS` rows of the `paired` columns."""
    n = values.shape[0]
    rows: slice | np.ndarray = slice(None)
    if paired and n > MAX_ROWS:
        rows = np.sort(np.random.default_rng(0).choice(n, MAX_ROWS, replace=False, shuffle=False))
    kept: list[Any] = (
        [values[:, paired][rows], None if weights is None else weights[rows]] if paired else []
    )

    if isinstance(values, da.Array):
        # Unoptimised, so that these tasks and those of `kept` share each block's one read.
        blocks = values.rechunk({1: -1}).to_delayed(optimize_graph=False)[:, 0]
        parts = [dask.delayed(_distinct)(block) for block in blocks]
        distinct = merge_delayed(_merge, parts)
    else:
        distinct = _distinct(values)
    if any(dask.is_dask_collection(each) for each in (distinct, *kept)):
        distinct, *kept = dask.compute(distinct, *kept, optimize_graph=False, traverse=False)
    if not paired:
        return Survey(distinct, {}, None)
    return Survey(distinct, dict(zip(paired, kept[0].astype(np.float64).T, strict=True)), kept[1])


def spare_dimensions(distinct: np.ndarray) -> float:
    """How many centred columns a source can carry: one fewer than its distinct values."""
    return np.inf if len(distinct) >= MAX_DISTINCT - 1 else max(len(distinct) - 1, 0)


def _distinct(block: np.ndarray) -> list[np.ndarray]:
    # Adding zero turns -0.0, which has other bits, into 0.0.
    return [_thin(np.add(column, 0.0, dtype=np.float64)) for column in block.T]


def _merge(*parts: list[np.ndarray]) -> list[np.ndarray]:
    return [_thin(np.concatenate(column)) for column in zip(*parts, strict=True)]


def _thin(column: np.ndarray) -> np.ndarray:
    """The distinct values whose hashes are smallest, which is a sample that merges exactly.

    A hurdle needs to know of zero, and of the extremes without it. Zero's hash is 0, and two
    values are kept at each end.
    """
    values = np.unique(column)
    values = values[np.isfinite(values)]
    if len(values) <= MAX_DISTINCT:
        return values
    hashes = values.view(np.uint64).copy()
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    keep = hashes <= np.partition(hashes, MAX_DISTINCT - 1)[MAX_DISTINCT - 1]
    keep[:2] = keep[-2:] = True
    return values[keep]
