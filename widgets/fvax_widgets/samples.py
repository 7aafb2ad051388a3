"""The images or texts that the rows stand for, and their HTML."""

import io
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from PIL import Image

from fvax.inputs.alignment import Layout, row_orders
from fvax.inputs.arrays import as_array
from fvax.inputs.containers import GivenRows
from fvax_widgets.markup import notes, plain, png_address

_SIDE, _LETTERS = 128, 400
_CHANNELS = (1, 3, 4)


class Samples:
    """Only those that are shown are ever read, so they may be many, large or lazy."""

    def __init__(self, samples: Any, rows: GivenRows) -> None:
        if isinstance(samples, str | Mapping | pd.DataFrame) or not hasattr(samples, "__getitem__"):
            raise TypeError(
                f"samples is a {type(samples).__name__}. Pass one image or text for each row, as a "
                "list, a Series or an array."
            )
        index = None
        if isinstance(samples, xr.DataArray):
            samples = samples.transpose("sample", ..., missing_dims="ignore")
            index, samples = samples.indexes.get(samples.dims[0]), samples.data
        elif isinstance(samples, pd.Series):
            index, samples = samples.index, samples.to_numpy()
        own = Layout((len(rows.labels), 0), (), rows.labels if rows.labelled else None)
        order = row_orders({"latent": own, "samples": Layout((len(samples), 0), (), index)})[
            "samples"
        ]
        order = np.arange(len(samples)) if order is None else order
        self._samples, self._places = samples, order if rows.kept is None else order[rows.kept]
        self.labels = rows.kept_labels
        if not hasattr(samples, "dask"):
            self.drawn([0])  # a sample that cannot be shown is refused at the call

    def drawn(self, rows: Sequence[int]) -> list[str]:
        """The HTML of these rows of the study. Arrays of intensities share one scale."""
        items = [_read(self._samples[place]) for place in self._places[list(rows)].tolist()]
        arrays = [own for own in items if isinstance(own, np.ndarray)]
        low, high = (
            min((a.min() for a in arrays), default=0),
            max((a.max() for a in arrays), default=0),
        )
        if low >= 0 and high <= 1:
            low, high = 0, 1
        return [_html(own, low, high) for own in items]


def is_image(html: str) -> bool:
    return html.startswith("<img")


def _read(item: Any) -> str | Image.Image | np.ndarray:
    """A text, a picture, or (y, x) or (y, x, channel) intensities."""
    if isinstance(item, Image.Image):
        # The modes of over 8 bits, which converting would clip.
        if not item.mode.startswith(("I", "F")):
            return item.convert("RGBA")
        item = np.asarray(item)
    if hasattr(item, "shape") or isinstance(item, list):
        item = np.asarray(as_array(item))
        if item.ndim == 3 and item.shape[2] not in _CHANNELS:
            item = np.moveaxis(item, 0, 2)  # PyTorch's order
        if item.ndim == 2 or (item.ndim == 3 and item.shape[2] in _CHANNELS):
            item = item[..., 0] if item.shape[2:] == (1,) else item
            if item.dtype == np.uint8 and item.ndim == 3:  # colours, which a scale would change
                return Image.fromarray(item)
            return np.nan_to_num(item.astype(float), posinf=0, neginf=0)
        if item.ndim:
            raise ValueError(
                f"A sample has the shape {item.shape}, and an image must be (y, x), "
                "(y, x, channel) or (channel, y, x). Reshape flat ones, as in "
                "samples.reshape(-1, 28, 28)."
            )
    return str(item)


def _html(item: str | Image.Image | np.ndarray, low: float, high: float) -> str:
    if isinstance(item, str):
        cut = item if len(item) <= _LETTERS else item[:_LETTERS] + "…"
        return f'<span class="fvax-text">{plain(cut)}</span>'
    if isinstance(item, np.ndarray):
        item = Image.fromarray(np.uint8(np.round(255 * (item - low) / ((high - low) or 1))))
    item.thumbnail((_SIDE, _SIDE))
    item.save(packed := io.BytesIO(), "png")
    coarse = ' class="fvax-coarse"' * (max(item.size) < _SIDE // 2)
    return f'<img{coarse} alt="sample" src="{png_address(packed.getvalue())}">'


def strip(samples: Samples, scores: np.ndarray) -> str:
    """From low to high (row,) scores: the lowest few, some from between, and the highest few."""
    order = np.argsort(scores, kind="stable")[: np.count_nonzero(np.isfinite(scores))]
    if not len(order) or not np.ptp(scores[order]):
        return ""
    last = len(order) - 1
    ranks = np.unique(np.r_[:4, np.arange(1, 5) * last // 5, last - 3 : last + 1].clip(0, last))
    rows, sd = order[ranks], scores[order].std()
    drawn = samples.drawn(rows.tolist())
    cards = "".join(
        f'<figure title="Row {escape(str(label))}">{html}'
        f"<figcaption>{score / sd:+z.1f}</figcaption></figure>"
        for html, label, score in zip(drawn, samples.labels[rows], scores[rows], strict=True)
    )
    kind = "images" if is_image(drawn[0]) else "texts"
    return f'<div class="fvax-strip fvax-{kind}">{cards}</div>' + notes(
        "Samples from low to high: the four at each end, and four from between.",
        "Scores are in standard deviations.",
    )
