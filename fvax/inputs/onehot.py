"""One-hot encoding, with the first level dropped as the reference."""

from collections.abc import Callable, Sequence
from functools import partial

import dask.array as da
import numpy as np

from fvax.inputs.containers import DOUBLE_EPS, MISSING_CODE, Bank, Levels, Matrix, Table
from fvax.inputs.limits import check_width
from fvax.inputs.names import listing, repeated


def indicators(name: str, levels: Levels) -> dict[str, int]:
    """The name and code of each indicator column. A missing label is a level, and comes last."""
    codes = list(range(len(levels.names))) + [MISSING_CODE] * levels.has_missing
    labels = [*levels.names, "<missing>"]
    if levels.has_missing and "<missing>" in levels.names:
        labels[-1] = "<missing value>"
    return {f"{name}={labels[code]}": code for code in codes[1:]}


def indicate(codes: np.ndarray, wanted: Sequence[int], out: np.ndarray) -> None:
    """Fill `out` (sample, indicator) from `codes` (sample,)."""
    np.equal(codes[:, None], np.asarray(wanted), out=out, casting="unsafe")


def check_distinct(columns: Sequence[str], sources: Sequence[str]) -> None:
    """Refuse encoded names that clash."""
    if twice := repeated(columns):
        owners = [source for name, source in zip(columns, sources, strict=True) if name == twice[0]]
        raise ValueError(
            f"Encoded names clash: {twice[0]!r} would come from each of {listing(owners)}. "
            "Rename one of those columns."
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


def one_hot(table: Table) -> tuple[Bank, np.ndarray]:
    """The encoded table, and the (encoded column,) position of each column's source.

    A constant label keeps one constant column, so that its group stays in the result.
    """
    if not table.levels:
        bank = Bank(table.values, table.columns, table.columns, table.precision)
        return bank, np.arange(len(table.columns))
    plan = {
        j: indicators(table.columns[j], levels) or {table.columns[j]: 0}
        for j, levels in table.levels.items()
    }
    widths = [len(plan[j]) if j in plan else 1 for j in range(len(table.columns))]
    check_width(sum(widths), table.columns, widths)
    origin = np.repeat(np.arange(len(widths)), widths)
    columns = tuple(
        name for j, source in enumerate(table.columns) for name in plan.get(j, [source])
    )
    sources = tuple(table.columns[j] for j in origin)
    check_distinct(columns, sources)

    precision = table.precision.copy()
    precision[list(plan)] = DOUBLE_EPS
    encode = partial(_encode, origin=origin, codes={j: list(plan[j].values()) for j in plan})
    values = map_rows(encode, table.values, len(origin), np.float64)
    return Bank(values, columns, sources, precision[origin]), origin


def _encode(block: np.ndarray, origin: np.ndarray, codes: dict[int, list[int]]) -> np.ndarray:
    """(sample, source) -> (sample, encoded column)."""
    out = np.empty((len(block), len(origin)), order="F")
    numeric = ~np.isin(origin, list(codes))
    out[:, numeric] = block[:, origin[numeric]]
    for j, wanted in codes.items():
        start = np.searchsorted(origin, j)
        indicate(block[:, j], wanted, out[:, start : start + len(wanted)])
    return out
