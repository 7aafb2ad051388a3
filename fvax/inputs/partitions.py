"""Read a lazy table of mixed columns, one pandas partition at a time."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd

from fvax.graph.frames import delayed_partitions
from fvax.inputs.columns import BOOLEAN, distinct, interpret, is_quantity, quantities
from fvax.inputs.containers import MISSING_CODE, Table
from fvax.inputs.limits import MAX_LEVELS
from fvax.inputs.memory import precisions, working_dtype
from fvax.inputs.missing import check_not_empty, unusable
from fvax.inputs.names import quoted
from fvax.inputs.sources import Source


@dataclass(frozen=True)
class RowFacts:
    """What must be in memory to choose rows."""

    complete: np.ndarray | None = None  # (sample,) has no unusable number; None if not known
    codes: dict[int, np.ndarray] = field(default_factory=dict)  # (sample,) per label column
    most_gaps: int = 0  # the unusable numbers of the column that has most


@dataclass(frozen=True)
class _Seen:
    """What the scan saw in one partition. The dicts are keyed by column position."""

    index: pd.Index
    values: dict[int, list[Any]]
    has_missing: dict[int, bool]
    codes: dict[int, np.ndarray]
    complete: np.ndarray
    filled: set[int]  # the number columns that hold any value
    gaps: np.ndarray  # (column read,) counts of unusable numbers


class Partitions:
    """A dask frame, or dask arrays with text in them. `by_row` keeps each row's label codes."""

    def __init__(
        self, source: Source, categorical: Collection[int], drop: bool, keep_nan: bool, by_row: bool
    ) -> None:
        self.source, self.categorical = source, categorical
        self.drop, self.keep_nan, self.by_row = drop, keep_nan, by_row
        data: Any = source.data
        if isinstance(data, da.Array):
            data = [data[:, j] for j in range(data.shape[1])]
        self.is_frame = not isinstance(data, list)
        if not self.is_frame:
            data = da.core.unify_chunks(*(item for each in data for item in (each, "i")))[1]
        self.data = data
        self.dtypes = data.dtypes.tolist() if self.is_frame else [each.dtype for each in data]
        self.unknown = [
            j
            for j, dtype in enumerate(self.dtypes)
            if dtype != np.dtype(bool) and (j in categorical or not is_quantity(dtype))
        ]

    def frames(self, columns: list[int]) -> list[Any]:
        """Delayed pandas frames of these columns, cut at the same rows whichever they are."""
        if self.is_frame:
            chosen = self.data[[self.data.columns[j] for j in columns]]
            # Full optimisation merges Parquet files when few columns are read, which moves the
            # cuts. Simplifying still reads only these columns.
            return delayed_partitions(chosen.simplify())
        blocks = [self.data[j].to_delayed(optimize_graph=False) for j in columns]
        return [dask.delayed(_as_frame, pure=True)(*row) for row in zip(*blocks, strict=True)]

    def scan(self) -> list[Any]:
        needed = list(range(len(self.dtypes))) if self.drop else self.unknown or [0]
        if not (self.is_frame or self.drop or self.unknown):
            return []
        names = {j: self.source.columns[j] for j in self.unknown}
        settings = (needed, names, self.source.role, self.drop, self.keep_nan, self.by_row)
        shared = dask.delayed(settings, traverse=False)
        return [dask.delayed(_look)(frame, shared) for frame in self.frames(needed)]

    def finish(self, seen: list[_Seen]) -> tuple[Table, RowFacts]:
        source = self.source
        levels = {j: BOOLEAN for j, dtype in enumerate(self.dtypes) if dtype == np.dtype(bool)}
        lookups, codes = {}, {}
        complete = np.concatenate([part.complete for part in seen]) if self.drop else None
        for j in self.unknown:
            values = list(dict.fromkeys(value for part in seen for value in part.values[j]))
            _check_count(values, source.columns[j], source.role)
            read, found = interpret(
                values, self.dtypes[j], source.columns[j], source.role, j in self.categorical
            )
            lookups[j] = (dict(zip(values, read[:-1].tolist(), strict=True)), float(read[-1]))
            if found is not None:
                blank = MISSING_CODE in read[:-1] or any(part.has_missing[j] for part in seen)
                levels[j] = replace(found, has_missing=blank)
            if self.by_row:
                rows = [_look_up(part.codes[j], part.values[j], *lookups[j]) for part in seen]
                if found is not None:
                    codes[j] = np.concatenate(rows).astype(np.int32)
                elif complete is not None:
                    complete &= ~unusable(np.concatenate(rows), self.keep_nan)
        if complete is not None and len(complete) and not self.keep_nan:
            filled = set(self.unknown).union(*(part.filled for part in seen))
            empty = np.array([j not in filled for j in range(len(self.dtypes))])
            check_not_empty(empty, source.columns, source.role)

        dtype = np.float64 if lookups else working_dtype(self.dtypes)
        shared = dask.delayed(
            (lookups, source.columns, source.role, dtype), pure=True, traverse=False
        )
        frames = self.frames(list(range(len(self.dtypes))))
        lengths = [len(part.index) for part in seen] or self.data[0].chunks[0]
        blocks = [
            da.from_delayed(
                dask.delayed(_convert, pure=True)(frame, n, shared),
                (n, len(self.dtypes)),
                meta=np.empty((0, 0), dtype),
            )
            for frame, n in zip(frames, lengths, strict=True)
        ]
        values = da.concatenate([block for block in blocks if block.shape[0]] or blocks[:1])
        index = joined_index([part.index for part in seen]) if self.is_frame else source.index
        table = Table(values, source.columns, levels, precisions(self.dtypes), index)
        most_gaps = np.max(sum(part.gaps for part in seen))
        return table, RowFacts(complete, codes, int(most_gaps))


def joined_index(parts: list[pd.Index]) -> pd.Index | None:
    """A dask frame's row labels. Counting from 0 in each partition is no labelling at all."""
    parts = [part for part in parts if len(part)] or parts[:1]
    restarts = all(part.name is None and part.equals(pd.RangeIndex(len(part))) for part in parts)
    return None if restarts and len(parts) > 1 else parts[0].append(parts[1:])


def _as_frame(*columns: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame(dict(enumerate(columns)), copy=False)


def _look(frame: pd.DataFrame, settings: tuple[Any, ...]) -> _Seen:
    needed, names, role, drop, keep_nan, by_row = settings
    index = frame.index
    if len(index) and index.dtype.kind == "i":
        # A range takes no memory, however many rows there are.
        run = pd.RangeIndex(index[0], index[0] + len(index), name=index.name)
        index = run if index.equals(run) else index
    complete = np.ones(len(frame) * drop, dtype=bool)
    seen = _Seen(index, {}, {}, {}, complete, set(), np.zeros(len(needed), int))
    for place, j in enumerate(needed):
        if j in names:
            codes, seen.values[j] = distinct(frame.iloc[:, place], names[j], role)
            _check_count(seen.values[j], names[j], role)
            seen.has_missing[j] = bool((codes < 0).any())
            if by_row:
                seen.codes[j] = codes.astype(np.int32)
        elif drop:
            numbers = quantities(frame.iloc[:, place])
            bad = unusable(numbers, keep_nan)
            seen.complete[bad], seen.gaps[place] = False, bad.sum()
            if not np.isnan(numbers).all():
                seen.filled.add(j)
    return seen


def _check_count(values: list[Any], name: str, role: str) -> None:
    if len(values) > MAX_LEVELS:
        raise ValueError(
            f"Column {quoted(name)} of {role} has more than {MAX_LEVELS:,} distinct labels, which "
            "is past the limit on levels. If it is an identifier, drop it. If it holds "
            "numbers as text or objects, convert it with .astype(float)."
        )


def _look_up(codes: np.ndarray, values: list[Any], known: dict[Any, float], blank: float) -> Any:
    return np.array([known[value] for value in values] + [blank])[codes]


def _convert(frame: pd.DataFrame, n_rows: int, settings: tuple[Any, ...]) -> np.ndarray:
    """One partition as (sample, column) numbers and codes."""
    lookups, columns, role, dtype = settings
    if len(frame) != n_rows:
        raise ValueError(
            f"A partition of {role} had {n_rows:,} rows when it was first read, and now has "
            f"{len(frame):,}. Write the table to disk, or call .persist() on it, and run again."
        )
    if not lookups and all(isinstance(d, np.dtype) and d.kind in "fiub" for d in frame.dtypes):
        return frame.to_numpy(dtype=dtype)
    out = np.empty(frame.shape, dtype, order="F")
    for j, (_, column) in enumerate(frame.items()):
        if j in lookups:
            out[:, j] = _look_up(*distinct(column, columns[j], role), *lookups[j])
        else:
            out[:, j] = quantities(column)
    return out
