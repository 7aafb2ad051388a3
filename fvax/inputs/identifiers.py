"""Refuse columns that number or name the rows instead of describing them."""

import re
from dataclasses import replace
from functools import partial

import numpy as np

from fvax.inputs.containers import Matrix, Table
from fvax.inputs.names import listing
from fvax.inputs.onehot import map_rows

_LEFTOVER = re.compile(r"Unnamed: \d+.*|__index_level_\d+__|")
# A counter of trials, frames or time is a feature, so "trial_idx" is not here.
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|idx|index|level_0"
    r"|(row|sample|subject|patient|participant|case)[ _.]?(id|idx|index|n[ro]|num|number)?)"
    r"|.*[a-z]I[Dd]"
)
_MIN_ROWS = 10
# A shorter block of a longer table can have no repeats by chance.
_MIN_BLOCK_ROWS = 50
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


def without_identifiers(table: Table, role: str) -> Table:
    """Refuse a column with a level or a whole number for nearly every row.

    Lazy numbers are judged inside their blocks, so that the check costs no read.
    """
    values, n = table.values, table.values.shape[0]
    if n < _MIN_ROWS:
        return table
    for j, levels in table.levels.items():
        if len(levels.names) > _NEARLY_ALL * n:
            raise _identifier(table.columns[j], role, f"{len(levels.names):,} levels in {n:,} rows")
    in_memory = isinstance(values, np.ndarray)
    whole = np.flatnonzero(_whole(values[:_MIN_ROWS])) if in_memory else np.arange(values.shape[1])
    names = {j: table.columns[j % len(table.columns)] for j in whole.tolist()}
    named = {
        j: name for j, name in names.items() if j not in table.levels and _ID_NAME.fullmatch(name)
    }
    if isinstance(values, np.ndarray):
        _check_numbers(values, named, role, _MIN_ROWS)
        # Among real-valued codes, a row counter needs no telling name: it would be the first PC.
        if role == "latent" and len(names) == 1 < values.shape[1]:
            ((j, name),) = names.items()
            if (np.diff(np.sort(values[:, j])) == 1).all():
                mend = " If it is a target, standardise it."
                raise _identifier(name, role, "a count of the rows", mend)
    elif named:
        check = partial(_check_numbers, named=named, role=role, least=_MIN_BLOCK_ROWS)
        return replace(table, values=map_rows(check, values, values.shape[1], values.dtype.type))
    return table


def _check_numbers(block: np.ndarray, named: dict[int, str], role: str, least: int) -> np.ndarray:
    """Return `block` itself, unless a `named` column numbers its rows."""
    for j, name in named.items():
        values = np.unique(block[np.isfinite(block[:, j]), j])
        if len(block) >= least and len(values) > _NEARLY_ALL * len(block) and _whole(values):
            evidence = "a different whole number in nearly every row"
            raise _identifier(name, role, evidence, " If it is a measurement, rename it.")
    return block


def _whole(values: Matrix) -> np.ndarray:
    return np.all(values == np.rint(values), axis=0)


def _identifier(name: str, role: str, evidence: str, otherwise: str = "") -> ValueError:
    if separator := re.search(r"[;\t]", name):
        return ValueError(
            f"Column {name!r} of {role} looks like several columns read as one: it has "
            f"{evidence}. Read the file with sep={separator[0]!r}."
        )
    return ValueError(
        f"Column {name!r} of {role} looks like an identifier: it has {evidence}. Make it the row "
        f"labels with df.set_index({name!r}), or use df.drop(columns=[{name!r}]).{otherwise}"
    )
