"""Resolve every form of `groups` to one group for each source column."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fvax.inputs.names import as_name, as_names, listing, positions, quoted, repeated
from fvax.inputs.sources import Source
from fvax.kernels.shapley.precedence import closure


def resolve_groups(
    groups: Any, features: Source, partial: bool = False
) -> tuple[tuple[str, ...], np.ndarray]:
    """The group names in the user's order, and the (column,) index of each column's group.

    With `partial`, a column that `groups` leaves out is a group of its own.
    """
    columns = features.columns
    if groups is None:
        groups = features.groups
    if groups is None:
        return columns, np.arange(len(columns))

    members, labels = _pairs(groups, features)
    distinct = {label: as_name(label) for label in dict.fromkeys(labels) if not _is_blank(label)}
    names = list(distinct.values())
    if twice := repeated(names):
        raise ValueError(
            f"Different groups have the same name as text: {listing(twice)}. Rename one in groups."
        )
    number = dict(zip(distinct, range(len(names)), strict=True))
    assigned = np.array([number.get(label, -1) for label in labels], dtype=np.intp)
    group_of = np.full(len(columns), -1, dtype=np.intp)
    group_of[members] = assigned
    if (torn := np.flatnonzero(group_of[members] != assigned)).size:
        column = members[torn[0]]
        both = [label for member, label in zip(members, labels, strict=True) if member == column]
        raise ValueError(
            f"Feature {quoted(columns[column])} is in more than one group: {listing(both)}. "
            "Keep it in one of them."
        )

    left_out = np.flatnonzero(group_of < 0).tolist()
    if left_out and not partial:
        raise ValueError(
            f"These features are in no group: {listing(columns[j] for j in left_out)}. "
            "Add them to groups, or drop them with features.drop(columns=[...])."
        )
    for j in left_out:
        if columns[j] not in names:
            names.append(columns[j])
        group_of[j] = names.index(columns[j])
    return tuple(names), group_of


def read_after(after: Mapping[str, Sequence[str]], groups: Sequence[str]) -> np.ndarray:
    """(group, earlier group) whether one enters only after the other, directly or not."""
    matrix = np.zeros((len(groups),) * 2, bool)
    for later, earlier in after.items():
        if unknown := [name for name in (later, *earlier) if name not in groups]:
            raise ValueError(
                f"after names unknown groups: {listing(unknown)}. The groups are {listing(groups)}."
            )
        matrix[groups.index(later), list(map(groups.index, earlier))] = True
    matrix = closure(matrix) if after else matrix
    if circle := [groups[g] for g in np.flatnonzero(matrix.diagonal()).tolist()]:
        raise ValueError(
            f"after goes round in a circle, so that {listing(circle)} could never enter. Take one "
            "of its links out, or merge those groups."
        )
    return matrix


def _pairs(groups: Any, features: Source) -> tuple[list[int], list[Any]]:
    """Column positions, and the group label given to each."""
    columns = features.columns
    if isinstance(groups, pd.Series) and _is_keyed(groups, columns):
        return _keyed_pairs(list(groups.index), groups.tolist(), features)
    if isinstance(groups, Mapping):
        return _keyed_pairs(list(groups), list(groups.values()), features)
    if callable(groups):
        labels = [
            groups(name) for name in (columns if features.labels is None else features.labels)
        ]
    elif isinstance(groups, str | set | pd.DataFrame) or not isinstance(groups, Iterable):
        labels = None
    else:
        labels = np.asarray(groups).tolist() if hasattr(groups, "__array__") else list(groups)
    if labels is None or any(isinstance(label, list) for label in labels):
        raise TypeError(
            "groups must be a dict of feature -> group, a dict of group -> list of features, one "
            "label per column, or a function that gives the label for a column's name."
        )
    if len(labels) != len(columns):
        raise ValueError(
            f"groups has {len(labels):,} labels, but features has {len(columns):,} columns. Give "
            "one label per column. For one label per row, the option is subjects=."
        )
    return list(range(len(columns))), labels


def _keyed_pairs(
    keys: list[Any], values: list[Any], features: Source
) -> tuple[list[int], list[Any]]:
    columns, is_list = features.columns, pd.api.types.is_list_like
    if not any(map(is_list, values)):
        return positions(keys, columns, "groups"), values
    members, labels = [], []
    originals = set(() if features.labels is None else features.labels)
    for group, value in zip(keys, values, strict=True):
        one_name = not is_list(value) or (isinstance(value, tuple) and value in originals)
        names = [value] if one_name else list(value)
        if not names:
            raise ValueError(f"Group {quoted(group)} has no features. Take it out of groups.")
        members += names
        labels += [group] * len(names)
    return positions(members, columns, "groups"), labels


def _is_keyed(groups: pd.Series, columns: tuple[str, ...]) -> bool:
    """A Series is a mapping, unless it has the default index and that names no columns."""
    default = groups.index.equals(pd.RangeIndex(len(groups)))
    return not default or set(as_names(groups.index)) <= set(columns)


def _is_blank(label: Any) -> bool:
    return not isinstance(label, str | tuple) and bool(pd.isna(label))
