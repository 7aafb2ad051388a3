"""The horizontal axis of a figure with one column for each direction or encoder."""

import math
from collections.abc import Sequence

import numpy as np

from fvax.plot.canvas import PLAIN, SMALL, Canvas, inches
from fvax.views import MARK, percent, shorten


class Columns:
    """Column labels, each with its mark and its variance, turned upright where they would touch."""

    def __init__(
        self, labels: Sequence[str], marked: np.ndarray, variance: np.ndarray | None
    ) -> None:
        names = shorten(labels, 28)
        self.names = [name + MARK * bool(mark) for name, mark in zip(names, marked, strict=True)]
        self.shares = [] if variance is None else [percent(share) for share in variance]
        n = len(self.names)
        self.width = min(max(0.42 * n, 1.2 + 0.3 * n), 9.0)

    def _flat(self, width: float) -> list[str] | None:
        """The names, whole or on two lines, if they fit side by side on axes of this width."""
        for names in (self.names, [name.replace(" ", "\n", 1) for name in self.names]):
            lines = [line for name in names for line in name.splitlines()]
            if inches([*lines, *self.shares]) + 0.02 <= width / len(names):
                return names
        return None

    @property
    def height(self) -> float:
        """The inches that the labels take on axes of the usual width."""
        return 0.3 if self._flat(self.width) else inches(self.names) + inches(self.shares) + 0.1

    def draw(self, canvas: Canvas) -> None:
        """Label the columns, which stand at 0, 1, 2, ..."""
        n, flat = len(self.names), self._flat(canvas.width)
        texts = flat or self.names
        if self.shares:
            gap = "\n" if flat else "  "
            texts = [text + gap + share for text, share in zip(texts, self.shares, strict=True)]
        step = 1 if flat else math.ceil(0.115 * n / canvas.width)
        ticks = [*range(0, n - step, step), n - 1]
        rotation = 0 if flat else 90
        canvas.ax.set_xticks(
            ticks, [texts[i] for i in ticks], rotation=rotation, fontsize=SMALL - 0.5, **PLAIN
        )
        canvas.ax.tick_params(axis="x", length=0 if step == 1 else 2)
        canvas.ax.set_xlim(-0.6, n - 0.4)
