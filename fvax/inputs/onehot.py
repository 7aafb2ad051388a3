"""Encode labels: as indicators without the first level or, if they have many levels, as codes."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial

import dask.array as da
import numpy as np

from fvax.inputs.containers import DOUBLE_EPS, MISSING_CODE, Bank, Indicator, Levels, Matrix, Table
from fvax.inputs.limits import MANY_LEVELS, check_levels, check_size, check_width
from fvax.inputs.names import listing, quoted, repeated

# Each label that is kept as codes doubles the number of games.
_MOST_CODED = 6


def indicators(name: str, levels: Levels) -> dict[int, Indicator]:
    """The indicator of each code but the reference's."""
    return dict(list(every_indicator(name, levels).items())[1:])


def every_indicator(name: str, levels: Levels) -> dict[int, Indicator]:
    """A missing label is a level, and is last."""
    found = {code: Indicator(name, level, False) for code, level in enumerate(levels.names)}
    if levels.has_missing:
        label = "<missing value>" if "<missing>" in levels.names else "<missing>"
        found[MISSING_CODE] = Indicator(name, label, True)
    return found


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


def choose_coded(table: Table, but: Collection[int] = ()) -> tuple[int, ...]:
    """The labels to keep as codes. For the others, a product of indicators is as fast."""
    sizes = {j: levels.count for j, levels in table.levels.items()}
    check_levels({table.columns[j]: size for j, size in sizes.items()})
    least = max(MANY_LEVELS, len(table.columns))
    wide = [j for j, size in sizes.items() if size > least and j not in but]
    return tuple(sorted(sorted(wide, key=lambda j: -sizes[j])[:_MOST_CODED]))


def with_levels(bank: Bank, table: Table, coded: tuple[int, ...]) -> Bank:
    """A bank of the table, with the levels that it has no columns for."""
    used = {*coded, *bank.origin.tolist()} if table.levels else ()
    labels = {
        j: tuple(every_indicator(table.columns[j], levels).values())
        for j, levels in table.levels.items()
        if levels.count > 2 and j in used
    }
    codes = table.values[:, list(coded)] if coded else None
    listed = {j: order for j in labels if (order := table.levels[j].listed)}
    return replace(bank, labels=labels, listed=listed, coded=coded, codes=codes)


def one_hot(table: Table, coded: tuple[int, ...] = ()) -> Bank:
    """The encoded table. A constant label keeps one column, so that its group stays."""
    marks = {
        j: indicators(table.columns[j], levels)
        for j, levels in table.levels.items()
        if j not in coded
    }
    widths = [0 if j in coded else len(marks.get(j, ())) or 1 for j in range(len(table.columns))]
    check_width(sum(widths[j] for j in marks), table.columns, widths)
    check_size(len(widths), table.values.shape[0])
    origin = np.repeat(np.arange(len(widths)), widths)
    columns, levels = [], []
    for j, name in enumerate(table.columns):
        if own := marks.get(j):
            columns += [mark.name for mark in own.values()]
            levels += [mark.level for mark in own.values()]
        elif j not in coded:
            columns.append(name)
            levels.append(table.indicators[name].level if name in table.indicators else "")
    values, precision = table.values, table.precision.copy()
    if table.levels:
        precision[list(marks)] = DOUBLE_EPS
        codes = {j: list(own) or [0] for j, own in marks.items()}
        encode = partial(_encode, origin=origin, codes=codes)
        values = map_rows(encode, values, len(origin), np.float64)
    plain = ~np.isin(origin, list(marks))
    bank = Bank(values, tuple(columns), origin, np.array(levels, object), plain, precision[origin])
    bank = with_levels(bank, table, coded)
    if table.levels:
        check_distinct(bank.features.names, [table.columns[j] for j in bank.features.origin])
    return bank


def _encode(block: np.ndarray, origin: np.ndarray, codes: dict[int, list[int]]) -> np.ndarray:
    """(sample, source) -> (sample, encoded column)."""
    out = np.empty((len(block), len(origin)), order="F")
    numeric = ~np.isin(origin, list(codes))
    out[:, numeric] = block[:, origin[numeric]]
    for j, wanted in codes.items():
        start = np.searchsorted(origin, j)
        indicate(block[:, j], wanted, out[:, start : start + len(wanted)])
    return out
