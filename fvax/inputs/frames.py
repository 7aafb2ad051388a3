"""Hand a bank back as a frame, and read new rows in the way that an earlier table was read."""

import json
from dataclasses import replace
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np
import pandas as pd
import xarray as xr

from fvax.inputs.containers import MISSING_CODE, Indicator, Levels, Matrix, Table
from fvax.inputs.names import listing, quoted
from fvax.inputs.onehot import map_rows
from fvax.inputs.rows import load_tables
from fvax.inputs.sources import DERIVED, INDICATORS, UNLABELLED, Source, is_dask_frame


def as_frame(
    values: Matrix,
    columns: tuple[str, ...],
    indicators: list[Indicator],
    derived: list[str],
    index: pd.Index | None,
    like: Any,
) -> Any:
    """A pandas frame; or, if lazy, a dask frame where `like` is one and a DataArray otherwise."""
    attrs = {INDICATORS: json.dumps(indicators)} if indicators else {}
    attrs |= {DERIVED: json.dumps(derived)} if derived else {}
    if not isinstance(values, da.Array):
        return _pandas(values, columns, attrs, index)
    if not is_dask_frame(like):
        bank = xr.DataArray(values, sample_coords(index), ("sample", "feature"), attrs=attrs)
        return bank.assign_coords(feature=list(columns))
    import dask.dataframe as dd  # slow to import, but whoever passed a dask frame has done so

    edges = np.cumsum([0, *values.chunks[0]])
    blocks = values.rechunk({1: -1}).to_delayed()[:, 0]
    parts = [
        dask.delayed(_pandas, pure=True)(
            block, columns, attrs, None if index is None else index[start:stop]
        )
        for block, start, stop in zip(blocks, edges, edges[1:], strict=False)
    ]
    meta = _pandas(
        np.empty((0, len(columns))), columns, attrs, None if index is None else index[:0]
    )
    # With verify_meta=False, the frame's own to_dask_array fails.
    return dd.from_delayed(parts, meta=meta)


def sample_coords(index: pd.Index | None) -> xr.Coordinates:
    if isinstance(index, pd.MultiIndex):
        return xr.Coordinates.from_pandas_multiindex(index, "sample")
    return xr.Coordinates({} if index is None else {"sample": index.rename("sample")})


def recorded_encoding(table: Table) -> str:
    """As JSON: its columns, and the levels of those that are labels."""
    levels = {j: [own.names, own.has_missing, own.trimmed] for j, own in table.levels.items()}
    return json.dumps([[name, levels.get(j)] for j, name in enumerate(table.columns)])


def read_encoding(recorded: str) -> tuple[tuple[str, ...], dict[int, Levels]]:
    columns = json.loads(recorded)
    levels = {j: Levels(tuple(own[0]), *own[1:]) for j, (_, own) in enumerate(columns) if own}
    return tuple(name for name, _ in columns), levels


def read_like(
    source: Source, columns: tuple[str, ...], levels: dict[int, Levels]
) -> tuple[Matrix, pd.Index | None]:
    """These columns of a table as (sample, column) numbers and codes, and its row labels."""
    role, place = source.role, {name: j for j, name in enumerate(source.columns)}
    if absent := [name for name in columns if name not in place]:
        raise ValueError(
            f"{role} lacks columns that the bank was built from: {listing(absent)}. Add them."
        )
    chosen, whole = [place[name] for name in columns], source.data
    if isinstance(whole, list):
        part = [whole[j] for j in chosen]
    elif hasattr(whole, "iloc"):
        part = whole.iloc[:, chosen]
    else:
        part = (whole.tocsc() if hasattr(whole, "tocsc") else whole)[:, chosen]
    source = replace(source, data=part, labels=pd.Index(columns), precision=0.0)
    table = load_tables({role: source}, {role: list(levels)})[0][role]
    values = table.values
    if table.levels:
        recode = partial(_recode, role=role, columns=columns, found=table.levels, known=levels)
        values = map_rows(recode, values, len(columns), np.float64)
    return values, table.index


def _pandas(
    values: np.ndarray, columns: tuple[str, ...], attrs: dict[str, str], index: pd.Index | None
) -> pd.DataFrame:
    frame = pd.DataFrame(values, index=index, columns=list(columns), copy=False)
    frame.attrs.update(attrs)
    if index is None:
        frame.attrs[UNLABELLED] = True
    return frame


def _recode(
    block: np.ndarray,
    role: str,
    columns: tuple[str, ...],
    found: dict[int, Levels],
    known: dict[int, Levels],
) -> np.ndarray:
    """Turn the codes of the `found` levels into those of the `known` ones."""
    block = block.astype(np.float64)
    for j, levels in found.items():
        code: dict[str | None, float] = {None: np.nan}
        if j in known:
            code = {name: i for i, name in enumerate(known[j].names)}
            code |= {None: MISSING_CODE} if known[j].has_missing else {}
        used, where = np.unique(block[:, j].astype(np.intp), return_inverse=True)
        names = levels.names
        if j in known and known[j].trimmed:
            names = tuple(name.strip() for name in names)
        labels = [None if i == MISSING_CODE else names[i] or None for i in used]
        if unseen := [label for label in labels if label not in code]:
            what = "missing labels" if unseen == [None] else f"the labels {listing(unseen)}"
            raise ValueError(
                f"Column {quoted(columns[j])} of {role} has {what}, which the bank was not built "
                "with. Leave those rows out, or build the bank from rows that include them and "
                "were not dropped."
            )
        block[:, j] = np.array([code[label] for label in labels])[where]
    return block
