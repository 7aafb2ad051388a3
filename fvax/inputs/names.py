"""Names as text, and lists of them in messages."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

_LONGEST = 60  # characters of a value that a message shows


def as_name(label: Any) -> str:
    """The text that stands for a label in results. A tuple's parts are joined with "_"."""
    if isinstance(label, tuple):
        return "_".join(str(part) for part in label if part != "")
    return str(label)


def as_names(labels: pd.Index) -> tuple[str, ...]:
    """`as_name` of each label, with no Python call per label for plain text and integers."""
    plain = labels.inferred_type in ("string", "integer")
    return tuple(map(str if plain else as_name, labels.tolist()))


def as_column_names(labels: Any) -> tuple[str, ...]:
    """The names in an option that lists columns: None, one label, or several."""
    if labels is None:
        return ()
    return tuple(map(as_name, labels if pd.api.types.is_list_like(labels) else [labels]))


def quoted(value: Any) -> str:
    """A value as a message shows it: cut short if long, and an array by its shape alone."""
    if getattr(value, "shape", ()):
        return f"an array of shape {tuple(value.shape)}"
    text = repr(str(value) if isinstance(value, str) else value)
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 13]}...{text[-10:]}"


def listing(items: Iterable[Any], limit: int = 5) -> str:
    """The first few items, quoted, and a count of the rest. Long ones leave room for fewer."""
    items = list(items)
    shown = [quoted(item) for item in items[:limit]]
    while len(shown) > 1 and sum(map(len, shown)) > min(_LONGEST * limit // 2, 4 * _LONGEST):
        shown.pop()
    rest = len(items) - len(shown)
    return ", ".join(shown) + (f" and {rest:,} more" if rest else "")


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
        hint = (
            f"Did you mean {quoted(close[0])}?" if close else f"The columns are {listing(columns)}."
        )
        raise ValueError(
            f"{option} names unknown columns: {listing(unknown)}. {hint} "
            f"Correct them, or take them out of {option}."
        )
    return [place[name] for name in names]
