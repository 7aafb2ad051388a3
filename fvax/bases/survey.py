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
# So many rows are enough to rest a basis function on, and fewer are a handful.
ENOUGH_ROWS = 5

Counted = tuple[np.ndarray, np.ndarray]  # ascending values, and how often each occurs


@dataclass(frozen=True)
class Survey:
    """`distinct[j]` is column j's sorted finite values, or a uniform sample and the extremes."""

    distinct: list[np.ndarray]
    counts: list[np.ndarray]  # the rows that have each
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
    values_seen, counts = map(list, zip(*distinct, strict=True))
    if not paired:
        return Survey(values_seen, counts, {}, None)
    return Survey(
        values_seen, counts, dict(zip(paired, kept[0].astype(np.float64).T, strict=True)), kept[1]
    )


def spare_dimensions(distinct: np.ndarray) -> float:
    """How many centred columns a source can carry: one fewer than its distinct values."""
    return np.inf if len(distinct) >= MAX_DISTINCT - 1 else max(len(distinct) - 1, 0)


def _distinct(block: np.ndarray) -> list[Counted]:
    # Adding zero turns -0.0, which has other bits, into 0.0.
    columns = (np.add(column, 0.0, dtype=np.float64) for column in block.T)
    return [_thin(*np.unique(column, return_counts=True)) for column in columns]


def _merge(*parts: list[Counted]) -> list[Counted]:
    merged = []
    for column in zip(*parts, strict=True):
        values, counts = map(np.concatenate, zip(*column, strict=True))
        values, index = np.unique(values, return_inverse=True)
        merged.append(_thin(values, np.bincount(index, counts, len(values)).astype(int)))
    return merged


def _thin(values: np.ndarray, counts: np.ndarray) -> Counted:
    """The distinct values whose hashes are smallest, which is a sample that merges exactly.

    A hurdle needs to know of zero, whose hash is 0. A spline needs the last few rows at each end,
    with zero or without it.
    """
    finite = np.isfinite(values)
    values, counts = values[finite], counts[finite]
    if len(values) <= MAX_DISTINCT:
        return values, counts
    hashes = values.view(np.uint64).copy()
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):  # SplitMix64
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    keep = hashes <= np.partition(hashes, MAX_DISTINCT - 1)[MAX_DISTINCT - 1]
    keep[: ENOUGH_ROWS + 1] = keep[-ENOUGH_ROWS - 1 :] = True
    return values[keep], counts[keep]
