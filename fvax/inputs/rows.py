"""Load several sources together, and keep the same rows of each in the same order."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from fvax.inputs.alignment import row_orders
from fvax.inputs.columns import BOOLEAN
from fvax.inputs.containers import MISSING_CODE, Levels, Table
from fvax.inputs.identifiers import check_leftovers, without_identifiers
from fvax.inputs.lazy import read_lazily
from fvax.inputs.memory import read_in_memory
from fvax.inputs.missing import all_finite, check_not_empty, check_weights, checked, unusable
from fvax.inputs.onehot import map_rows
from fvax.inputs.partitions import RowFacts
from fvax.inputs.sources import Source


def load_rows(
    sources: Mapping[str, Source],
    *,
    drop: bool = False,
    keep_nan: bool = False,
    categorical: Collection[int] = (),
) -> tuple[dict[str, Table], int]:
    """Clean tables by role, in the first one's row order, and the number of rows dropped.

    `keep_nan` and `categorical` (column positions) apply to the features.
    """
    for role, source in sources.items():
        if role not in ("weights", "subjects"):
            check_leftovers(source.columns, role)
    nan_allowed = ["features"] if keep_nan else []
    tables, facts = load_tables(
        sources, {"features": categorical, "subjects": (0,)}, drop, nan_allowed
    )
    for role, table in tables.items():
        _check_contents(table, role)
        if isinstance(table.values, np.ndarray):
            facts[role] = _facts_in_memory(table, role, role in nan_allowed)
    orders = row_orders(tables)
    keep, n_dropped = _rows_to_keep(tables, facts, orders, drop)

    for role, table in tables.items():
        rows = orders[role]
        if keep is not None:
            rows = np.flatnonzero(keep) if rows is None else rows[keep]
        if rows is not None:
            table = _take(table, rows, facts[role].codes if keep is not None else {})
        if not isinstance(table.values, np.ndarray) or facts[role].complete is not None:
            table = checked(table, role, role in nan_allowed)
        if role in ("latent", "features", "covariates"):
            table = without_identifiers(table, role)
        tables[role] = table
    return tables, n_dropped


def load_tables(
    sources: Mapping[str, Source],
    categorical: Mapping[str, Collection[int]],
    drop: bool = False,
    nan_allowed: Collection[str] = (),
) -> tuple[dict[str, Table], dict[str, RowFacts]]:
    """Unchecked tables by role, and what the one scan of the lazy ones found."""
    tables = {
        role: read_in_memory(source, categorical.get(role, ()))
        for role, source in sources.items()
        if not source.is_lazy
    }
    lazy = {role: source for role, source in sources.items() if role not in tables}
    if not lazy:
        return tables, {}
    zero_weights = "weights" in tables and not tables["weights"].values.all()
    scanned, facts = read_lazily(lazy, categorical, nan_allowed, drop, zero_weights)
    return {role: (tables | scanned)[role] for role in sources}, facts


def _check_contents(table: Table, role: str) -> None:
    """Refuse a table with no rows, and labels where only numbers make sense."""
    if table.values.shape[0] == 0:
        raise ValueError(f"{role} is empty: it has no rows. Check the filter or file that made it.")
    if not table.levels:
        return
    empty = np.zeros(table.values.shape[1], dtype=bool)
    empty[[j for j, levels in table.levels.items() if not levels.names]] = True
    check_not_empty(empty, table.columns, role)
    labels = [j for j, levels in table.levels.items() if levels != BOOLEAN]
    if labels and role in ("latent", "weights"):
        name = table.columns[labels[0] % len(table.columns)]
        example = table.levels[labels[0]].names[0]
        raise TypeError(
            f"Column {name!r} of {role} holds labels, such as {example!r}, "
            f"but {role} must be numbers. Convert it with pd.to_numeric, or take it out with "
            f"df.set_index({name!r}) or df.drop(columns=[{name!r}])."
        )


def _facts_in_memory(table: Table, role: str, keep_nan: bool) -> RowFacts:
    values = np.asarray(table.values)
    codes = {j: values[:, j] for j in table.levels}
    if role == "subjects" and table.levels[0].has_missing:
        # A missing subject is not a level: nothing says that those rows belong together.
        values[values == MISSING_CODE] = np.nan
    if role == "weights":
        check_weights(values)
    if all_finite(values):
        return RowFacts(None, codes)
    if not keep_nan:
        check_not_empty(np.isnan(values).all(axis=0), table.columns, role)
    return RowFacts(np.asarray(~unusable(values, keep_nan).any(axis=1)), codes)


def _rows_to_keep(
    tables: dict[str, Table],
    facts: dict[str, RowFacts],
    orders: dict[str, np.ndarray | None],
    drop: bool,
) -> tuple[np.ndarray | None, int]:
    """A (sample,) mask, or None for all rows, and how many rows went for missing values."""

    def aligned(role: str, values: np.ndarray) -> np.ndarray:
        return values if orders[role] is None else values[orders[role]]

    weights = tables["weights"].values if "weights" in tables else None
    masks = [
        aligned(role, each.complete)
        for role, each in facts.items()
        if drop and each.complete is not None
    ]
    counted = aligned("weights", weights[:, 0] != 0) if isinstance(weights, np.ndarray) else None
    if counted is not None:
        if not counted.any():
            raise ValueError("weights are all zero. Give some rows a positive weight.")
        masks.append(counted)
    if not masks or (keep := np.logical_and.reduce(masks)).all():
        return None, 0
    if not keep.any():
        raise ValueError(
            "Every row has a missing or infinite value, so missing='drop' leaves none. "
            "Fill in or drop the emptiest columns: see df.isna().mean()."
        )
    return keep, int((len(keep) if counted is None else counted.sum()) - keep.sum())


def _take(table: Table, rows: np.ndarray, codes: dict[int, np.ndarray]) -> Table:
    """Select rows, and forget the levels that only the other rows had."""
    levels, lookups = dict(table.levels), {}
    for j, column in codes.items():
        used = np.unique(column[rows])
        if levels[j] == BOOLEAN or np.isnan(used).any():
            continue
        present = used[used != MISSING_CODE].astype(np.intp)
        if len(present) < len(levels[j].names):
            lookups[j] = np.full(len(levels[j].names) + 1, MISSING_CODE)
            lookups[j][present] = np.arange(len(present))
        levels[j] = Levels(tuple(levels[j].names[i] for i in present), len(present) < len(used))
    values = table.values[rows]
    if lookups:
        values = map_rows(partial(_recode, lookups=lookups), values, values.shape[1], np.float64)
    index = None if table.index is None else table.index[rows]
    return replace(table, values=values, levels=levels, index=index)


def _recode(block: np.ndarray, lookups: dict[int, np.ndarray]) -> np.ndarray:
    block = block.copy()
    for j, lookup in lookups.items():
        block[:, j] = lookup[block[:, j].astype(np.intp)]
    return block
