"""Match the rows of several tables: by label where they have labels, else by position."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fvax.inputs.containers import Table
from fvax.inputs.names import as_names, listing

_BY_POSITION = (
    "If the rows are already in the same order, match them by position: call "
    ".reset_index(drop=True) on both, or pass the latent as .to_numpy()."
)


class Layout(NamedTuple):
    """All that matching needs to know of a table."""

    shape: tuple[int, ...]
    columns: tuple[str, ...]
    row_labels: pd.Index | None

    @classmethod
    def of(cls, table: Table) -> "Layout":
        return cls(table.values.shape, table.columns, table.index)


def row_orders(tables: dict[str, Layout]) -> dict[str, np.ndarray | None]:
    """For each table, the rows that put it in the first table's order; None if it already is."""
    first = next(iter(tables))
    anchor = next((role for role, table in tables.items() if table.row_labels is not None), None)
    orders: dict[str, np.ndarray | None] = {}
    for role, table in tables.items():
        orders[role] = None
        if anchor is not None and role != anchor and table.row_labels is not None:
            orders[role] = _match(tables[anchor], table, anchor, role)
        elif table.shape[0] != tables[first].shape[0]:
            raise ValueError(
                f"{first} has {tables[first].shape[0]:,} rows and {role} has "
                f"{table.shape[0]:,}. "
                + (
                    _transposed(tables[first], table, first, role)
                    or "Without row labels on both, rows are matched by position. Filter both in "
                    "the same way, and look for empty rows or a header read as data."
                )
            )
    moved = next((role for role, order in orders.items() if order is not None), None)
    if anchor and moved:
        _check_all_labelled(tables, orders, anchor, moved)
    return orders


def _check_all_labelled(
    tables: dict[str, Layout], orders: dict[str, np.ndarray | None], anchor: str, moved: str
) -> None:
    """Once two tables differ in order, one without labels of its own could follow either."""
    for role, table in tables.items():
        if table.row_labels is not None and _is_default(table.row_labels):
            other = moved if orders[role] is None else anchor
            raise ValueError(
                f"{role} has a default index, 0, 1, 2, ..., and {other} has those labels in "
                f"another order, so it is unclear which rows belong together. If {role} was made "
                f"from the rows as {other} has them now, match by position: "
                f"{other}.reset_index(drop=True). If {other} was sorted or shuffled afterwards, "
                f"match by label: {other}.sort_index(), or name the default index, as in "
                f"{role}.rename_axis('row')."
            )
    for role, table in tables.items():
        if table.row_labels is None:
            raise ValueError(
                f"{role} has no row labels, and {anchor} and {moved} have their rows in different "
                f"orders, so it could follow either. Give it the index of the one that it follows, "
                f"as in pd.DataFrame({role}, index={moved}.index), or put all the inputs in one "
                "order."
            )


def _is_default(index: pd.Index) -> bool:
    """Whether these are the labels that pandas or AnnData give to rows that have none."""
    if index.name is not None or index.nlevels > 1 or str(index[0]) != "0":
        return False
    counted = pd.RangeIndex(len(index))
    return index.equals(counted if index.dtype.kind in "iu" else counted.astype(str))


def _match(anchor: Layout, table: Layout, anchor_role: str, role: str) -> np.ndarray | None:
    wanted, given = anchor.row_labels, table.row_labels
    assert wanted is not None and given is not None
    # First, because `equals` ignores the levels' names: a grid equals its own sorted transpose.
    names = set(wanted.names) - {None}
    if 1 < len(names) == wanted.nlevels == given.nlevels and names == set(given.names):
        given = given.reorder_levels(wanted.names)
    if wanted.equals(given):
        return None
    order = _indexer(wanted, given)
    if order is None:
        # One reader may have kept as text the labels that another took for numbers.
        wanted, given = _as_text(wanted), _as_text(given)
        if wanted.equals(given):
            return None
        order = _indexer(wanted, given)
    if order is not None:
        return None if (np.diff(order) > 0).all() else order

    for index, name in ((wanted, anchor_role), (given, role)):
        if not index.is_unique:
            raise ValueError(
                f"{name} has duplicate row labels ({listing(index[index.duplicated()].unique())}), "
                f"so the rows of {anchor_role} and {role} cannot be matched by label. Give each "
                f"row its own label. {_BY_POSITION}"
            )
    strays = [
        f"{len(extra):,} only in {name} ({listing(extra, 3)})"
        for name, extra in (
            (anchor_role, wanted.difference(given, sort=False)),
            (role, given.difference(wanted, sort=False)),
        )
        if len(extra)
    ]
    mend = _transposed(anchor, table, anchor_role, role) or (
        f"To keep the rows that they share, use {anchor_role}.align({role}, join='inner', axis=0)."
        + (f" {_BY_POSITION}" if len(wanted) == len(given) else "")
    )
    raise ValueError(
        f"The row labels of {anchor_role} and {role} do not match: {'; '.join(strays)}. {mend}"
    )


def _indexer(wanted: pd.Index, given: pd.Index) -> np.ndarray | None:
    """Where each wanted label is in `given`, if the two match one to one."""
    alike = len(wanted) == len(given) and wanted.nlevels == given.nlevels
    if not (alike and wanted.is_unique and given.is_unique):
        return None
    order = given.get_indexer(wanted)
    return order if (order >= 0).all() else None


def _as_text(index: pd.Index) -> pd.Index:
    if index.dtype.kind == "f" and (index % 1 == 0).all():
        index = index.astype(np.int64)
    return pd.Index([name.strip() for name in as_names(index)], dtype=object)


def _transposed(one: Layout, other: Layout, one_role: str, other_role: str) -> str:
    """A hint, if either table has as many columns as the other has rows, or their labels."""
    for table, rest, role in ((one, other, one_role), (other, one, other_role)):
        n_rows, n_columns = table.shape
        if n_columns != rest.shape[0]:
            continue
        if n_rows != n_columns or (
            rest.row_labels is not None and set(table.columns) == set(as_names(rest.row_labels))
        ):
            return f"{role} looks transposed: samples must be rows, so pass {role}.T."
    return ""
