"""How numbers and names are written on a figure."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from fvax.kernels.tolerances import NO_SHARE

_MOST_NAMED = 5


def percent(value: float) -> str:
    """A share as a percentage, with one decimal under 10%."""
    if math.isnan(value):
        return "n/a"
    if abs(value) < 5e-4:
        return "<0.1%" if value > NO_SHARE else "0%"
    return f"{value:.1%}" if abs(value) < 0.0995 else f"{value:.0%}"


def count(n: int, noun: str) -> str:
    """A number and its noun: "1 group", "3 groups"."""
    return f"{n:,} {noun}{'' if n == 1 else 's'}"


def shorten(names: Iterable[str], width: int) -> list[str]:
    """Put names on one line and cut the middle of long ones, as far as they stay distinct."""
    whole = [" ".join(name.splitlines()) for name in names]
    head = 2 * (width - 1) // 5
    cut = [n if len(n) <= width else f"{n[:head]}…{n[head + 1 - width :]}" for n in whole]
    uses = Counter(cut)
    if any(uses[short] > 1 and short != name for short, name in zip(cut, whole, strict=True)):
        return shorten(whole, width + 4)
    return cut


def position(label: object, labels: list, what: str) -> int:
    """Where a label stands among the result's, or an error that offers the nearest."""
    if label in labels:
        return labels.index(label)
    texts = [str(each) for each in labels]
    if str(label) in texts:
        return texts.index(str(label))
    offered = texts if len(texts) <= 12 else get_close_matches(str(label), texts, 5, cutoff=0)
    some = "one of" if len(texts) <= 12 else "one of its labels, such as"
    raise ValueError(f"The result has no {what} {label!r}. Pass {some} {', '.join(offered)}.")


def some(texts: Sequence[object], separator: str = ", ") -> str:
    """The first few, and a count of the rest."""
    more = f"{separator}and {len(texts) - _MOST_NAMED:,} more" if len(texts) > _MOST_NAMED else ""
    return separator.join(map(str, texts[:_MOST_NAMED])) + more
