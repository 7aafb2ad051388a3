"""Small pieces of HTML. Every text of a user's passes through `plain`."""

import base64
import math
import re
from collections.abc import Iterable
from html import escape

import numpy as np

# A run of right-to-left letters would pull the numbers after it to its other side.
_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+(?: [\u0590-\u08ff]+)*")


def plain(text: object) -> str:
    return _RIGHT_TO_LEFT.sub(r"<bdi>\g<0></bdi>", escape(str(text)))


def share(value: float) -> str:
    """A share with one decimal."""
    return "n/a" if math.isnan(value) else f"{value:z,.1%}"


def swatch(color: str, kind: str = "group", hatch: str = "") -> str:
    """A small square of a segment's fill. A hatch is named by a character that looks like it."""
    style = "" if kind == "noise" else f' style="background:{color}"'
    return f'<i class="fvax-swatch"{style}>{hatch}</i>'


def png_address(picture: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(picture).decode()}"


def notes(*texts: str) -> str:
    """Small print, from HTML."""
    return f'<div class="fvax-notes">{" ".join(filter(None, texts))}</div>'


def alerts(**texts: Iterable[str]) -> str:
    """Messages by kind: `error`, `warning` or `notice`."""
    return "".join(
        f'<div class="fvax-alert fvax-{kind}" role="status">{plain(text)}</div>'
        for kind, own in texts.items()
        for text in own
    )


class Form:
    """HTML for many directions at once. What differs among them is a numbered slot, such as <3>.

    Escaped text cannot look like a slot, and the HTML of a single direction has none.
    """

    def __init__(self) -> None:
        self.columns: list[list[str]] = []

    def slot(self, texts: Iterable[str]) -> str:
        """`texts` are HTML, one for each direction."""
        texts = list(texts)
        if texts.count(texts[0]) == len(texts):
            return texts[0]
        self.columns.append(texts)
        return f"<{len(self.columns) - 1}>"

    def shares(self, values: np.ndarray) -> str:
        return self.slot(map(share, values.tolist()))

    def texts(self, choices: Iterable[str], at: np.ndarray) -> str:
        """For each direction, the one of these pieces of HTML that `at` points to."""
        return self.slot(np.array(list(choices), object)[at.astype(int)])
