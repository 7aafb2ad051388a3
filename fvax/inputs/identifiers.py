"""Refuse columns that number or name the rows instead of describing them."""

import re

import numpy as np

from fvax.inputs.containers import Table
from fvax.inputs.names import listing, quoted
from fvax.inputs.sources import Source

_LEFTOVER = re.compile(r"Unnamed: \d+.*|__index_level_\d+__|")
# A counter of trials, frames or time is a feature, so "trial_idx" is not here.
_ID_NAME = re.compile(
    r"(?i:(.*[ _.-])?id|idx|index|level_0"
    r"|(sample|subject|patient|participant|donor|case)[ _.]?(id|idx|index|n[ro]|num|number)?)"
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
            f"or skiprows=, or use df.drop(columns=[{quoted(found[0])}])."
        )


def check_identifiers(table: Table, source: Source) -> None:
    """Refuse a column with a level for nearly every row, and codes that would be fitted as a slope.

    A suspect column of numbers is read whole, even if lazy, so that chunks decide nothing.
    """
    role, n = source.role, table.values.shape[0]
    if n < _MIN_ROWS:
        return
    for j, levels in table.levels.items():
        if len(levels.names) > _NEARLY_ALL * n:
            raise _identifier(table.columns[j], role, f"{len(levels.names):,} levels in {n:,} rows")
    if source.labels is None:
        return
    named = [j for j, name in enumerate(table.columns) if _ID_NAME.fullmatch(name)]
    suspects = [j for j in named + _lone_integers(source) if j not in table.levels]
    if not suspects:
        return
    for j, column in zip(suspects, np.asarray(table.values[:, suspects]).T, strict=True):
        values, name = np.unique(column[np.isfinite(column)]), table.columns[j]
        # A line through two codes is their two means.
        if len(values) <= 2 or (values % 1).any():
            continue
        if j in named and len(values) > _NEARLY_ALL * n:
            evidence = "a different whole number in nearly every row"
            raise _identifier(name, role, evidence, " If it is a measurement, rename it.")
        if role != "latent":
            raise ValueError(
                f"Column {quoted(name)} of {role} looks like an identifier: it holds whole "
                f"numbers, which would be fitted as a slope. To read its {len(values):,} values as "
                f"labels, pass categorical=[{quoted(name)}]. If it is a measurement, rename it."
            )
        if len(values) == n == values[-1] - values[0] + 1:
            mend = " If it is a target, use .astype(float)."
            raise _identifier(name, role, "a count of the rows", mend)


def _lone_integers(source: Source) -> list[int]:
    """The latent's only integer column, if it has one. A row counter would be the first PC."""
    if source.role != "latent" or not hasattr(source.data, "dtypes"):
        return []
    found = [j for j, dtype in enumerate(source.data.dtypes) if dtype.kind in "iu"]
    return found if len(found) == 1 < len(source.columns) else []


def _identifier(name: str, role: str, evidence: str, otherwise: str = "") -> ValueError:
    where = f"Column {quoted(name)} of {role}"
    if separator := re.search(r"[;\t]", name):
        return ValueError(
            f"{where} looks like several columns read as one: it has {evidence}. Read the file "
            f"with sep={separator[0]!r}."
        )
    return ValueError(
        f"{where} looks like an identifier: it has {evidence}. Make it the row labels with "
        f"df.set_index({quoted(name)}), or drop it.{otherwise}"
    )
