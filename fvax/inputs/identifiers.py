"""Refuse columns that number or name the rows instead of describing them."""

import re

import numpy as np

from fvax.inputs.containers import Table
from fvax.inputs.names import listing

_LEFTOVER = re.compile(r"Unnamed: \d+.*|__index_level_\d+__|")
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?(id|idx)|index|level_0|(row|sample)[ _.]?(index|n[ro]|num|number)?)"
    r"|.*[a-z]I[Dd]"
)
_MIN_ROWS = 10
_NEARLY_ALL = 0.8


def check_leftovers(columns: tuple[str, ...], role: str) -> None:
    """Refuse the names that readers give to a saved index or to a column with no header."""
    text = "\n".join(columns)
    if "Unnamed: " not in text and "__index_level_" not in text and "" not in columns:
        return
    if found := [name for name in columns if _LEFTOVER.fullmatch(name)]:
        raise ValueError(
            f"{role} has columns without a header: {listing(found)}. That is usually a saved row "
            "index, an empty column, or a title above the header. Read the file with index_col=0 "
            f"or skiprows=, or use df.drop(columns=[{found[0]!r}])."
        )


def check_identifiers(table: Table, role: str) -> None:
    """Refuse labels with a level for nearly every row, and whole numbers that count the rows."""
    n = table.values.shape[0]
    if n < _MIN_ROWS:
        return
    for j, levels in table.levels.items():
        if len(levels.names) > _NEARLY_ALL * n:
            raise _identifier(table.columns[j], role, f"{len(levels.names):,} levels in {n:,} rows")
    if not isinstance(table.values, np.ndarray):
        return
    head = table.values[:_MIN_ROWS]
    whole = (head == np.rint(head)).all(axis=0)
    # Among real-valued latent codes, distinct whole numbers need no telling name.
    stands_out = role == "latent" and whole.sum() == 1 < len(whole)
    for j in np.flatnonzero(whole).tolist():
        name = table.columns[j % len(table.columns)]
        if j in table.levels or not (stands_out or _ID_NAME.fullmatch(name)):
            continue
        values = np.unique(table.values[:, j])
        counts_rows = _ID_NAME.fullmatch(name) or values[-1] - values[0] == n - 1
        if len(values) == n and counts_rows and (values == np.rint(values)).all():
            raise _identifier(name, role, "a different whole number in every row")


def _identifier(name: str, role: str, evidence: str) -> ValueError:
    if separator := re.search(r"[;\t]", name):
        return ValueError(
            f"Column {name!r} of {role} looks like several columns read as one: it has "
            f"{evidence}. Read the file with sep={separator[0]!r}."
        )
    rename = (
        " If it is a measurement, rename it." if "whole" in evidence and role != "latent" else ""
    )
    return ValueError(
        f"Column {name!r} of {role} looks like an identifier: it has {evidence}. Make it the row "
        f"labels with df.set_index({name!r}), or use df.drop(columns=[{name!r}]).{rename}"
    )
