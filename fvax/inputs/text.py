"""Decide what a column of text holds: labels, numbers, or something too ambiguous to read."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from fvax.inputs.names import listing

# What spreadsheets and people put in a column of numbers for "no value".
_NO_VALUE = frozenset(
    ["", "-", "--", "\u2013", "\u2014", ".", "?", "na", "n/a", "n.a.", "#n/a", "<na>", "nan"]
) | {"nat", "null", "none", "missing", "#value!", "#div/0!", "#num!", "#ref!"}

_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)", re.I | re.A)
_INTEGER = re.compile(r"[+-]?\d+")
_DOTTED_THOUSANDS = re.compile(r"[+-]?(0|[1-9]\d{0,2}(\.\d{3})*)")
_DIGITS = r"[.,]?\d[\d.,'\u2019\s]*(e[+-]?\d+)?"
_FORMATTED = re.compile(rf"['(<>=~≤≥+\-\u2212$€£¥\s]*{_DIGITS}[%‰°$€£¥)\-\s]*", re.I)
_WITH_UNIT = re.compile(rf"([a-z]{{3}}\s)?[+\-\u2212]?{_DIGITS}[^\W\d][\w/^.]{{0,7}}", re.I)
# Stages, bands and versions: "2", "2a", "4+", "<50", "50-60", "1.0.2".
_GRADE = re.compile(r"\d+([a-d]\d?|\+*)|[<>≤≥]=?\s*\d+|\d+\s*[-\u2013]\s*\d+|\d+\.\d\d?\.\d+", re.I)
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_CLOCK = r"\d{1,2}:\d\d(:\d\d([.,]\d+)?)?\s*([ap]m|z|utc|[+-]\d\d:?\d\d)?"
_DATE = re.compile(
    rf"(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?(st|nd|rd|th)?[-\s]{_MONTH}[-,\s]+\d{{2,4}}"
    rf"|{_MONTH}\s\d\d?(st|nd|rd|th)?,?\s\d{{4}})([t,\s]+{_CLOCK})?|{_CLOCK}",
    re.I,
)

# Up to this many values, "5 mg" and "10 mg" are more likely arms of a study than measurements.
_FEW_LEVELS = 12
# Beside more plain numbers than this, "<5" is a censored measurement and not a band.
_FEW_STAGES = 5


def numbers_in(texts: Sequence[str], name: str, role: str, category: bool) -> np.ndarray | None:
    """The numbers that distinct, stripped `texts` spell, or None if they are labels.

    A `category` column counts as labels, unless it holds many fractions: AnnData and `read_csv`
    make categories from any text.
    """
    given = sorted({text for text in texts if text.lower() not in _NO_VALUE})
    if not given:
        return None
    if category and (len(given) <= _FEW_LEVELS or _most(_INTEGER, given)):
        return None
    where, column = f"Column {name!r} of {role}", f"df[{name!r}]"
    as_labels = f"If they are labels, use {column}.astype('category')."
    if category:
        as_labels = f"If they are labels, use fvax.encode_features(df, categorical=[{name!r}])."
    elif _most(_DATE, given):
        raise ValueError(
            f"{where} holds dates or times as text ({listing(given, 3)}). To use them as time, "
            f"convert with pd.to_datetime({column}, format=...). {as_labels}"
        )
    odd = [text for text in given if not _NUMBER.fullmatch(text)]
    if not odd:
        # Whole numbers may be codes, and "1.234" may be a thousand and more.
        unclear = all(_INTEGER.fullmatch(t) or _DOTTED_THOUSANDS.fullmatch(t) for t in given)
        # Two values fit alike either way, but "none" beside them may be a third level.
        n_levels = len(given) + any(text.lower() == "none" for text in texts)
        if category or (unclear and n_levels > 2):
            raise ValueError(
                f"{where} holds numbers as text ({listing(given, 3)}), which could be amounts or "
                f"codes. If they are amounts, use pd.to_numeric({column}, errors='coerce'). "
                + as_labels
            )
        return np.array([np.nan if text.lower() in _NO_VALUE else float(text) for text in texts])
    few = len(given) <= _FEW_LEVELS
    if few and len(given) - len(odd) <= _FEW_STAGES and all(map(_GRADE.fullmatch, given)):
        return None
    if _most(_FORMATTED, given) or (not few and _most(_WITH_UNIT, given)):
        mend = f"mend those values, or blank them with pd.to_numeric({column}, errors='coerce')"
        if any("," in text for text in odd):
            mend = "read the file with decimal=',' or thousands=',', whichever the comma means"
        raise ValueError(
            f"{where} holds numbers as text, and some are not plain numbers: {listing(odd, 3)}. "
            f"If they are amounts, {mend}. {as_labels}"
        )
    return None


def check_case(labels: Sequence[str], name: str, role: str) -> None:
    """Refuse labels that differ only in case or typing: "Aa" and "AA" may or may not be one."""
    first: dict[str, str] = {}
    for label in labels:
        folded = unicodedata.normalize("NFKC", label).casefold().removesuffix(".")
        if not folded.isprintable():
            folded = "".join(char for char in folded if char.isprintable() or char.isspace())
        twin = first.setdefault(" ".join(folded.split()), label)
        if twin != label:
            keep = f"fvax.encode_features(df, categorical=[{name!r}])"
            if role == "subjects":
                keep = "pd.factorize(subjects)[0]"
            raise ValueError(
                f"Column {name!r} of {role} has levels that differ only in case or typing: "
                f"{twin!r} and {label!r}. If they are one level, spell them alike, as with "
                f"df[{name!r}].str.lower(). If they are two, use {keep}."
            )


def _most(pattern: re.Pattern[str], texts: Sequence[str]) -> bool:
    """Whether half of `texts` match, and at least two, judged on an even sample of a long list.

    One value is no scale, so a constant such as PyRadiomics' "(1.0, 1.0)" is a label.
    """
    sample = texts[:: max(1, len(texts) // 500)]
    return sum(pattern.fullmatch(text) is not None for text in sample) >= max(len(sample) / 2, 2)
