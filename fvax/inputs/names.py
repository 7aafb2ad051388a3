"""Names as text, and lists of them in messages."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd


def as_name(label: Any) -> str:
    """The text that stands for a label in results. A tuple's parts are joined with "_"."""
    if isinstance(label, tuple):
        return "_".join(str(part) for part in label if part != "")
    return str(label)


def as_names(labels: pd.Index) -> tuple[str, ...]:
    """`as_name` of each label, with no Python call per label for plain text and integers."""
    plain = labels.inferred_type in ("string", "integer")
    return tuple(map(str if plain else as_name, labels.tolist()))


def listing(items: Iterable[Any], limit: int = 5) -> str:
    """The first few items, quoted, and a count of the rest."""
    items = list(items)
    shown = ", ".join(repr(str(item) if isinstance(item, str) else item) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit:,} more"


def repeated(names: Sequence[str]) -> list[str]:
    """The names that occur more than once."""
    if len(set(names)) == len(names):
        return []
    return [name for name, count in Counter(names).items() if count > 1]


def positions(labels: Iterable[Any], columns: Sequence[str], option: str) -> list[int]:
    """Where each label is among `columns`. `option` is the argument that named them."""
    place = dict(zip(columns, range(len(columns)), strict=True))
    names = [label if type(label) is str else as_name(label) for label in labels]
    if unknown := [name for name in names if name not in place]:
        close = difflib.get_close_matches(unknown[0], columns, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else f"The columns are {listing(columns)}."
        raise ValueError(
            f"{option} names unknown columns: {listing(unknown)}. {hint} "
            f"Correct them, or take them out of {option}."
        )
    return [place[name] for name in names]
