"""Decide what a column of text holds: labels, numbers, or something too ambiguous to read."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from fvax.exceptions import BasisWarning
from fvax.inputs.containers import Table
from fvax.inputs.names import listing, quoted
from fvax.kernels.labels.census import FEW_CODES, MAX_LEVELS

# What spreadsheets and people put in a column of numbers for "no value".
_NO_VALUE = frozenset(
    ["", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan"]
) | {"nat", "null", "none", "missing", "#value!", "#div/0!", "#num!", "#ref!"}

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
# Whole numbers may be codes, and "1.234" may be a thousand and more.
_WHOLE = re.compile(r"[+-]?(\d+|[1-9]\d{0,2}(\.\d{3})+)")
_WITH_COMMAS = re.compile(r"[+-]?[\d.,]+")
_BOUNDED = re.compile(r"[<>≤≥]?=?\s*[+-]?[\d.,]+")
_DECIMAL = re.compile(r"\W*\d*[.,]\d+(e[+-]?\d+)?[^\d_;\t]*", re.I)
# Digits and signs around at most one word, such as a unit or a month.
_NUMERIC = re.compile(r"\W*\d[\W\d]*([^\W\d_]+[\W\d]*)?Z?")


def numbers_in(texts: Sequence[str], name: str, role: str, category: bool) -> np.ndarray | None:
    """The numbers that distinct `texts` spell, or None if they are labels.

    A `category` is labels unless it is full of decimals: AnnData makes categories from any text.
    """
    texts = [text.strip() for text in texts]
    given = sorted({text for text in texts if text.lower() not in _NO_VALUE})
    decimals = len(given) > FEW_CODES and _most(_DECIMAL, given)
    if not given or (category and not decimals):
        return None
    odd = [text for text in given if not _NUMBER.fullmatch(text)]
    if odd:
        if not (decimals or _are_measurements(given, odd)):
            return None
        mend = "mend them, or convert the column with pd.to_numeric or pd.to_datetime"
        if any("," in text for text in odd):
            mend = "read the file with decimal=',' or thousands=',', whichever the comma means"
        raise _unclear(name, role, f"and some are not plain numbers: {listing(odd, 3)}", mend)

    mend = "convert the column with pd.to_numeric(..., errors='coerce')"
    # Two values fit alike either way, but "none" beside them may be a third level.
    n_levels = len(given) + any(text.lower() == "none" for text in texts)
    if category or (n_levels > 2 and all(map(_WHOLE.fullmatch, given))):
        raise _unclear(name, role, f"which could be amounts or codes: {listing(given, 3)}", mend)
    numbers = np.array([np.nan if text.lower() in _NO_VALUE else float(text) for text in texts])
    if pair := _first_pair(given, list(map(float, given))):
        raise _unclear(name, role, f"and {listing(pair)} would become one number", mend)
    return numbers


def check_twins(labels: Sequence[str], name: str, role: str) -> None:
    """Refuse labels that differ only in case or typing: "Aa" and "AA" may or may not be one."""
    if found := _twins(labels, name, role):
        raise ValueError(
            f"{found} If they are one level, spell them alike, as with .str.strip().str.lower(). "
            f"If they are two, {_as_spelled(name, role)}."
        )


def twin_warnings(table: Table, role: str, declared: Sequence[int]) -> list[Warning]:
    """A warning for each category column that keeps such labels apart, unless it is `declared`."""
    return [
        BasisWarning(
            f"{found} It is a category, so they are kept apart. If they are one level, spell them "
            f"alike. To confirm that they are two, {_as_spelled(table.columns[j], role)}."
        )
        for j, levels in table.levels.items()
        if j not in declared and (found := _twins(levels.names, table.columns[j], role))
    ]


def _are_measurements(given: Sequence[str], odd: Sequence[str]) -> bool:
    """Whether texts are amounts, though the `odd` ones are no plain numbers."""
    if len(given) > MAX_LEVELS:
        return _most(_NUMERIC, given)
    if len(given) > FEW_CODES:
        # Codes for a few dozen levels count up from 0 or 1, as chromosomes do, and ages do not.
        numbers = [float(text) for text in given if text not in odd]
        amounts = len(numbers) > len(odd) and (
            min(numbers) not in (0, 1) or max(numbers) > MAX_LEVELS
        )
        return amounts or all(map(_BOUNDED.fullmatch, odd))
    return len(given) > 1 and all("," in text and _WITH_COMMAS.fullmatch(text) for text in odd)


def _unclear(name: str, role: str, fault: str, mend: str) -> ValueError:
    labels = f" If they are labels, {_as_spelled(name, role)}."
    return ValueError(
        f"Column {quoted(name)} of {role} holds numbers as text, {fault}. If they are amounts, "
        f"{mend}.{'' if role in ('latent', 'weights') else labels}"
    )


def _as_spelled(name: str, role: str) -> str:
    if role == "subjects":
        return "pass pd.factorize(subjects)[0]"
    return f"pass categorical=[{quoted(name)}]"


def _twins(labels: Sequence[str], name: str, role: str) -> str:
    """A sentence on the first two labels that a reader could take for one; empty if none are."""
    if not (pair := _first_pair(labels, list(map(_folded, labels)))):
        return ""
    shown = " and ".join(map(quoted, pair))
    if len({unicodedata.normalize("NFC", label) for label in pair}) == 1:
        shown += ", whose accents are stored differently (see .str.normalize('NFC'))"
    return (
        f"Column {quoted(name)} of {role} has levels that differ only in case or typing: {shown}."
    )


def _folded(label: str) -> str:
    folded = unicodedata.normalize("NFKC", label).casefold()
    if not folded.isprintable():
        folded = "".join(char for char in folded if char.isprintable() or char.isspace())
    folded = " ".join(folded.split())
    return folded.removesuffix(".") or folded


def _first_pair(texts: Sequence[str], keys: Sequence[object]) -> tuple[str, str] | None:
    """The first two different texts that share a key."""
    first: dict[object, str] = {}
    for text, key in zip(texts, keys, strict=True):
        if first.setdefault(key, text) != text:
            return first[key], text
    return None


def _most(pattern: re.Pattern[str], texts: Sequence[str]) -> bool:
    """Whether half of `texts` match, judged on an even sample of a long list."""
    sample = texts[:: max(1, len(texts) // 500)]
    return 2 * sum(pattern.fullmatch(text) is not None for text in sample) >= len(sample)
