"""One-hot encoding, with the first level dropped as the reference."""

from collections.abc import Callable, Sequence
from functools import partial

import dask.array as da
import numpy as np

from fvax.inputs.containers import DOUBLE_EPS, MISSING_CODE, Bank, Indicator, Levels, Matrix, Table
from fvax.inputs.limits import check_size, check_width
from fvax.inputs.names import listing, quoted, repeated


def indicators(name: str, levels: Levels) -> dict[int, Indicator]:
    """The indicator of each code but the reference's. A missing label is a level, and is last."""
    found = {code: Indicator(name, level, False) for code, level in enumerate(levels.names)}
    if levels.has_missing:
        label = "<missing value>" if "<missing>" in levels.names else "<missing>"
        found[MISSING_CODE] = Indicator(name, label, True)
    return dict(list(found.items())[1:])


def indicate(codes: np.ndarray, wanted: Sequence[int], out: np.ndarray) -> None:
    """Fill `out` (sample, indicator) from `codes` (sample,)."""
    np.equal(codes[:, None], np.asarray(wanted), out=out, casting="unsafe")


def check_distinct(columns: Sequence[str], sources: Sequence[str]) -> None:
    """Refuse encoded names that clash."""
    if twice := repeated(columns):
        owners = [source for name, source in zip(columns, sources, strict=True) if name == twice[0]]
        raise ValueError(
            f"Encoded names clash: {quoted(twice[0])} would come from each of "
            f"{listing(owners)}. Rename one of those columns."
        )


def map_rows(
    function: Callable[[np.ndarray], np.ndarray], values: Matrix, width: int, dtype: type
) -> Matrix:
    """Apply a row-wise function that gives `width` columns, lazily if `values` is lazy."""
    if not isinstance(values, da.Array):
        return function(values)
    return values.rechunk({1: -1}).map_blocks(
        function, chunks=(values.chunks[0], (width,)), meta=np.empty((0, 0), dtype)
    )


def one_hot(table: Table) -> Bank:
    """The encoded table. A constant label keeps one column, so that its group stays."""
    marks = {j: indicators(table.columns[j], levels) for j, levels in table.levels.items()}
    widths = [len(marks.get(j, ())) or 1 for j in range(len(table.columns))]
    check_width(sum(widths[j] for j in marks), table.columns, widths)
    check_size(sum(widths), table.values.shape[0])
    origin = np.repeat(np.arange(len(widths)), widths)
    columns, levels = [], []
    for j, name in enumerate(table.columns):
        if own := marks.get(j):
            columns += [mark.name for mark in own.values()]
            levels += [mark.level for mark in own.values()]
        else:
            columns.append(name)
            levels.append(table.indicators[name].level if name in table.indicators else "")
    values, precision = table.values, table.precision.copy()
    if marks:
        check_distinct(columns, [table.columns[j] for j in origin])
        precision[list(marks)] = DOUBLE_EPS
        codes = {j: list(own) or [0] for j, own in marks.items()}
        encode = partial(_encode, origin=origin, codes=codes)
        values = map_rows(encode, values, len(origin), np.float64)
    plain = ~np.isin(origin, list(marks))
    return Bank(values, tuple(columns), origin, np.array(levels, object), plain, precision[origin])


def _encode(block: np.ndarray, origin: np.ndarray, codes: dict[int, list[int]]) -> np.ndarray:
    """(sample, source) -> (sample, encoded column)."""
    out = np.empty((len(block), len(origin)), order="F")
    numeric = ~np.isin(origin, list(codes))
    out[:, numeric] = block[:, origin[numeric]]
    for j, wanted in codes.items():
        start = np.searchsorted(origin, j)
        indicate(block[:, j], wanted, out[:, start : start + len(wanted)])
    return out
