"""Read one pandas column as numbers or as label codes."""

import datetime as dt
import numbers
from dataclasses import replace
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from fvax.inputs.containers import MISSING_CODE, Levels
from fvax.inputs.names import as_name, quoted
from fvax.inputs.text import check_twins, numbers_in

BOOLEAN = Levels(("False", "True"))


def is_quantity(dtype: Any) -> bool:
    """Whether the dtype alone says that a column holds numbers or times."""
    return dtype.kind in "fiumM"


def quantities(column: pd.Series) -> np.ndarray:
    """(sample,) float64, NaN where missing. Times become seconds, and dates seconds since 1970."""
    if column.dtype.kind == "M":
        column = pd.to_datetime(column, utc=True).dt.tz_localize(None) - np.datetime64(0, "s")
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def distinct(column: pd.Series, name: str, role: str) -> tuple[np.ndarray, list[Any]]:
    """(sample,) codes, -1 where missing, and the distinct values that they point to."""
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        column = pd.Series([_scalar(cell) for cell in column], dtype=object)
    try:
        codes, values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        raise TypeError(
            f"Column {quoted(name)} of {role} holds a list, dict or array in each cell. Give each "
            f"entry its own column, as with np.stack(df[{quoted(name)}]), or drop it."
        ) from None
    return codes, values.tolist()


def interpret(
    values: list[Any], dtype: Any, name: str, role: str, categorical: bool
) -> tuple[np.ndarray, Levels | None]:
    """What a column's distinct values mean; `categorical` says that the user named it as labels.

    Returns the number or code of each value, with one more entry at the end for "missing", and
    the levels (None for numbers). The caller knows whether any label is missing.
    """
    category = isinstance(dtype, pd.CategoricalDtype)
    if not (categorical or category) and values:
        amounts = _object_quantities(values, name, role)
        if amounts is not None:
            return np.append(amounts, np.nan), None
    texts = [_label(value) for value in values]
    if len(set(texts)) < len(texts) and all(isinstance(value, tuple) for value in values):
        texts = list(map(repr, values))  # ("a_b", "c") is not ("a", "b_c")
    if not categorical and any(isinstance(value, str | bytes) for value in values):
        amounts = numbers_in(texts, name, role, category)
        if amounts is not None:
            return np.append(amounts, np.nan), None
    # Subjects are always labels, so that says nothing about how carefully they are spelled.
    trimmed = not category and (not categorical or role == "subjects")
    if trimmed:
        check_twins(sorted(texts), name, role)
        texts = [text.strip() for text in texts]
    if category and dtype.ordered:
        rank = dtype.categories.get_indexer(values).tolist()
    else:
        rank = values if all(isinstance(value, numbers.Real) for value in values) else texts
    order = sorted(range(len(texts)), key=rank.__getitem__)
    names = tuple(dict.fromkeys(texts[i] for i in order if texts[i]))
    code = {label: i for i, label in enumerate(names)}
    lookup = [code.get(text, MISSING_CODE) for text in texts] + [MISSING_CODE]
    listed: tuple[str, ...] = ()
    if category and (places := dtype.categories.get_indexer(values)).min(initial=0) >= 0:
        listed = tuple(texts[i] for i in places.argsort())
    return np.array(lookup, dtype=np.float64), Levels(names, trimmed=trimmed, listed=listed)


def read_column(
    column: pd.Series, name: str, role: str, categorical: bool
) -> tuple[np.ndarray, Levels | None]:
    """(sample,) numbers or codes, and the levels if they are codes."""
    if column.dtype == bool:
        return column.to_numpy(), BOOLEAN
    if is_quantity(column.dtype) and not categorical:
        return quantities(column), None
    codes, values = distinct(column, name, role)
    lookup, levels = interpret(values, column.dtype, name, role, categorical)
    read = lookup[codes]
    return read, levels and replace(levels, has_missing=bool((read == MISSING_CODE).any()))


def _scalar(cell: Any) -> Any:
    """The value in a one-element array or tensor, which is how PyRadiomics returns numbers."""
    shape = getattr(cell, "shape", None)
    return cell.item() if shape in ((), (1,)) and not isinstance(cell, np.generic) else cell


def _label(value: Any) -> str:
    """A value's level. 2.0 is "2", since a missing value turns a column of codes into floats."""
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return as_name(value)


def _object_quantities(values: list[Any], name: str, role: str) -> np.ndarray | None:
    """The numbers in Python objects that are all numbers or all times, else None."""
    kinds = set(map(type, values))

    def all_are(kind: Any) -> bool:
        return all(issubclass(each, kind) for each in kinds)

    if all_are(bool | np.bool_):
        return None
    if all_are(dt.timedelta | np.timedelta64):
        return quantities(pd.Series(pd.to_timedelta(values)))
    if all_are(numbers.Real | Decimal):
        return np.array(values, dtype=np.float64)
    if all_are(numbers.Complex):
        raise TypeError(
            f"Column {quoted(name)} of {role} holds complex numbers. Pass their real and imaginary "
            "parts, or their magnitude, as columns."
        )
    if all_are(pd.Period):
        return quantities(pd.Series([period.start_time for period in values]))
    if all_are(dt.date | np.datetime64):
        return quantities(pd.Series(pd.to_datetime(values, utc=True)))
    if all_are(dt.time):
        return np.array(
            [3600 * t.hour + 60 * t.minute + t.second + t.microsecond / 1e6 for t in values]
        )
    return None
