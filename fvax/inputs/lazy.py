"""Read lazy sources into lazy tables, with at most one joint scan."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from fvax.inputs.arrays import as_array, precision_of
from fvax.inputs.columns import BOOLEAN
from fvax.inputs.containers import Table
from fvax.inputs.memory import read_in_memory, working_dtype
from fvax.inputs.missing import check_not_empty, unusable
from fvax.inputs.partitions import Partitions, RowFacts, joined_index
from fvax.inputs.sources import Source


def read_lazily(
    sources: Mapping[str, Source],
    categorical: Mapping[str, Collection[int]],
    nan_allowed: Collection[str],
    drop: bool,
    zero_weights: bool,
) -> tuple[dict[str, Table], dict[str, RowFacts]]:
    """Tables and row facts by role. Subjects come back in memory."""
    readers: dict[str, Any] = {}
    for role, source in sources.items():
        data, declared, keep_nan = source.data, categorical.get(role, ()), role in nan_allowed
        if isinstance(data, list):
            numeric = all(column.dtype.kind in "fiu" for column in data)
        else:
            numeric = isinstance(data, da.Array) and data.dtype.kind in "fiub"
        if role == "subjects":
            readers[role] = _Subjects(source)
        elif numeric and not declared:
            readers[role] = _Numbers(source, drop, keep_nan)
        else:
            readers[role] = Partitions(source, declared, drop, keep_nan, drop or zero_weights)
    scans = {role: reader.scan() for role, reader in readers.items()}
    if any(scans.values()):
        (scans,) = dask.compute(scans)
    tables, facts = {}, {}
    for role, reader in readers.items():
        tables[role], facts[role] = reader.finish(scans[role])
    return tables, facts


@dataclass
class _Subjects:
    """One label per row, which the folds need in memory."""

    source: Source

    def scan(self) -> list[Any]:
        return Partitions(self.source, (), False, False, False).frames([0])

    def finish(self, parts: list[pd.DataFrame]) -> tuple[Table, RowFacts]:
        index = self.source.index
        if not isinstance(self.source.data, list | da.Array):
            index = joined_index([part.index for part in parts])
        source = replace(self.source, data=pd.concat(parts), index=index)
        return read_in_memory(source, (0,)), RowFacts()


@dataclass
class _Numbers:
    """An array of numbers. It is scanned only for unknown lengths or for rows to drop."""

    source: Source
    drop: bool
    keep_nan: bool
    values: da.Array = field(init=False)

    def __post_init__(self) -> None:
        data = self.source.data
        dtype = working_dtype([each.dtype for each in (data if isinstance(data, list) else [data])])
        if isinstance(data, list):
            data = da.stack([column.astype(dtype) for column in data], axis=1).rechunk({1: -1})
        # Whatever the array declares, a block may be sparse or masked.
        self.values = data.map_blocks(_dense, dtype, meta=np.empty((0, 0), dtype))

    def scan(self) -> list[Any]:
        if not self.drop and not np.isnan(self.values.shape[0]):
            return []
        blocks = self.values.to_delayed(optimize_graph=False)
        if not self.drop:
            return [dask.delayed(len)(block) for block in blocks[:, 0]]
        return [[dask.delayed(_gaps)(block, self.keep_nan) for block in row] for row in blocks]

    def finish(self, scanned: list[Any]) -> tuple[Table, RowFacts]:
        source, values, lengths, facts = self.source, self.values, scanned, RowFacts()
        if self.drop:
            masks = [np.logical_and.reduce([rows for rows, *_ in row]) for row in scanned]
            lengths, complete = [len(mask) for mask in masks], np.concatenate(masks)
            empty = np.all([np.concatenate([own[1] for own in row]) for row in scanned], axis=0)
            gaps = np.sum([np.concatenate([own[2] for own in row]) for row in scanned], axis=0)
            facts = RowFacts(complete, most_gaps=int(gaps.max()))
            if len(complete) and not self.keep_nan:
                check_not_empty(empty, source.columns, source.role)
        if np.isnan(values.shape[0]):
            chunks = (tuple(lengths), values.chunks[1])
            values = da.Array(values.dask, values.name, chunks, dtype=values.dtype)
        if isinstance(source.data, list):
            precision = np.array([precision_of(column.dtype) for column in source.data])
            levels = {}
        else:
            precision = np.full(values.shape[1], precision_of(source.data.dtype))
            levels = dict.fromkeys(range(values.shape[1] * (source.data.dtype == bool)), BOOLEAN)
        return Table(values, source.columns, levels, precision, source.index), facts


def _dense(block: Any, dtype: type) -> np.ndarray:
    return as_array(block).astype(dtype, copy=False)


def _gaps(block: np.ndarray, keep_nan: bool) -> tuple[Any, Any, Any]:
    """(sample,) which rows are complete, and (column,) which are empty and their counts of gaps."""
    bad = unusable(block, keep_nan)
    return ~bad.any(axis=1), np.isnan(block).all(axis=0), bad.sum(axis=0)
