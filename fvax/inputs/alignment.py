"""Match the rows of several tables: by label where they have labels, else by position."""

import numpy as np
import pandas as pd

from fvax.inputs.containers import Table
from fvax.inputs.names import as_names, listing

_BY_POSITION = (
    "If the rows are already in the same order, match them by position: call "
    ".reset_index(drop=True) on both, or pass the latent as .to_numpy()."
)


def row_orders(tables: dict[str, Table]) -> dict[str, np.ndarray | None]:
    """For each table, the rows that put it in the first table's order; None if it already is.

    A default 0..n-1 index counts as labels: it is what a sorted or filtered copy refers to.
    """
    first = next(iter(tables))
    anchor = next((role for role, table in tables.items() if table.index is not None), None)
    orders: dict[str, np.ndarray | None] = {}
    for role, table in tables.items():
        orders[role] = None
        if anchor is not None and role != anchor and table.index is not None:
            orders[role] = _match(tables[anchor], table, anchor, role)
        elif table.values.shape[0] != tables[first].values.shape[0]:
            raise ValueError(
                f"{first} has {tables[first].values.shape[0]:,} rows and {role} has "
                f"{table.values.shape[0]:,}. "
                + (
                    _transposed(tables[first], table, first, role)
                    or "Without row labels on both, rows are matched by position. Filter both in "
                    "the same way, and look for empty rows or a header read as data."
                )
            )
    return orders


def _match(anchor: Table, table: Table, anchor_role: str, role: str) -> np.ndarray | None:
    wanted, given = anchor.index, table.index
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


def _transposed(one: Table, other: Table, one_role: str, other_role: str) -> str:
    """A hint, if either table has as many columns as the other has rows, or their labels."""
    for table, rest, role in ((one, other, one_role), (other, one, other_role)):
        n_rows, n_columns = table.values.shape
        if n_columns != rest.values.shape[0]:
            continue
        if n_rows != n_columns or (
            rest.index is not None and set(table.columns) == set(as_names(rest.index))
        ):
            return f"{role} looks transposed: samples must be rows, so pass {role}.T."
    return ""
