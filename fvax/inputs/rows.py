"""Load several sources together, and keep the same rows of each in the same order."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from fvax.exceptions import DroppedRowsWarning
from fvax.inputs.alignment import Layout, row_orders
from fvax.inputs.columns import BOOLEAN
from fvax.inputs.containers import MISSING_CODE, GivenRows, Table
from fvax.inputs.distances import without_distances
from fvax.inputs.identifiers import check_identifiers, check_leftovers
from fvax.inputs.lazy import read_lazily
from fvax.inputs.memory import read_in_memory
from fvax.inputs.missing import (
    all_finite,
    check_not_empty,
    check_weights,
    checked,
    scattered_gaps,
    unusable,
)
from fvax.inputs.names import quoted
from fvax.inputs.onehot import map_rows
from fvax.inputs.partitions import RowFacts
from fvax.inputs.sources import WITH_ENCODERS, Source
from fvax.inputs.text import twin_warnings


@dataclass(frozen=True)
class Loaded:
    """Clean tables by role, in the first one's row order."""

    tables: dict[str, Table]
    given_rows: GivenRows
    n_dropped: int
    warnings: tuple[Warning, ...]


def load_rows(
    sources: Mapping[str, Source],
    categorical: Mapping[str, list[int]],
    *,
    drop: bool = False,
    keep_nan: bool = False,
) -> Loaded:
    """`categorical` holds column positions by role, and `keep_nan` applies to the features."""
    for role, source in sources.items():
        if role not in ("weights", "subjects"):
            check_leftovers(source.columns, role)
    nan_allowed = ["features"] if keep_nan else []
    tables, facts = load_tables(sources, {**categorical, "subjects": (0,)}, drop, nan_allowed)
    warnings = []
    for role, table in tables.items():
        check_contents(table, role)
        warnings += twin_warnings(table, role, categorical.get(role, ()))
        if isinstance(table.values, np.ndarray):
            facts[role] = _facts_in_memory(table, role, role in nan_allowed)
        tables[role] = without_distances(table, role)
    orders = row_orders({role: Layout.of(table) for role, table in tables.items()})
    scattered = _scattered(facts["latent"]) if drop and "latent" in facts else ""
    keep, n_dropped = _rows_to_keep(tables, facts, orders, drop, scattered)
    if scattered:
        warnings.append(DroppedRowsWarning(scattered))
    indexes = [table.index for table in tables.values() if table.index is not None]
    labels = indexes[0] if indexes else pd.RangeIndex(next(iter(tables.values())).values.shape[0])

    for role, table in tables.items():
        rows = orders[role]
        if keep is not None:
            rows = np.flatnonzero(keep) if rows is None else rows[keep]
        if rows is not None:
            table = _take(table, rows, facts[role].codes if keep is not None else {})
        if not isinstance(table.values, np.ndarray) or facts[role].complete is not None:
            table = checked(table, role, role in nan_allowed)
        if role in ("latent", "features", "covariates"):
            check_identifiers(table, sources[role])
        tables[role] = table
    return Loaded(tables, GivenRows(labels, bool(indexes), keep), n_dropped, tuple(warnings))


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
    facts: dict[str, RowFacts] = {}
    if lazy:
        zero_weights = "weights" in tables and not tables["weights"].values.all()
        scanned, facts = read_lazily(lazy, categorical, nan_allowed, drop, zero_weights)
        tables |= scanned
    return {
        role: replace(tables[role], precision=np.maximum(tables[role].precision, source.precision))
        for role, source in sources.items()
    }, facts


def check_contents(table: Table, role: str) -> None:
    """Refuse a table with no rows, and labels where only numbers make sense."""
    if table.values.shape[0] == 0:
        raise ValueError(f"{role} is empty: it has no rows. Check the filter or file that made it.")
    if not table.levels:
        return
    empty = np.zeros(table.values.shape[1], dtype=bool)
    empty[[j for j, levels in table.levels.items() if not levels.names]] = True
    check_not_empty(empty, table.columns, role)
    labels = [j for j, levels in table.levels.items() if levels != BOOLEAN]
    if labels and role in (*WITH_ENCODERS, "weights"):
        name = table.columns[labels[0] % len(table.columns)]
        example = table.levels[labels[0]].names[0]
        raise TypeError(
            f"Column {quoted(name)} of {role} holds labels, such as {quoted(example)}, "
            f"but {role} must be numbers. Convert it with pd.to_numeric, or take it out with "
            f"df.set_index({quoted(name)}) or df.drop."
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
    bad = unusable(values, keep_nan)
    return RowFacts(np.asarray(~bad.any(axis=1)), codes, int(bad.sum(axis=0).max()))


def _scattered(latent: RowFacts) -> str:
    if latent.complete is None:
        return ""
    return scattered_gaps(len(latent.complete), int((~latent.complete).sum()), latent.most_gaps)


def _rows_to_keep(
    tables: dict[str, Table],
    facts: dict[str, RowFacts],
    orders: dict[str, np.ndarray | None],
    drop: bool,
    scattered: str,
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
    if scattered and keep.sum() < 2:
        raise ValueError(scattered)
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
        names = tuple(levels[j].names[i] for i in present)
        levels[j] = replace(levels[j], names=names, has_missing=len(present) < len(used))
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
