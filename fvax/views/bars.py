"""Stacked bars as plot data: the form that budgets of every kind share."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Self

import numpy as np

from fvax.kernels.tolerances import AGREEMENT
from fvax.views.colors import COVARIATES, NOISE, POOLED, Fill
from fvax.views.labels import count, some

Kind = Literal["covariates", "group", "feature", "pooled", "noise"]

# Unrounded shares miss their total by less than this, even sampled ones of dependent groups.
_SLACK = 1e-4
# A negative share gets a note once it is long enough to see.
_VISIBLE = 0.005
HANGING = "Negative shares hang below zero, and their bar passes 100% by as much."
# In whole bars: how long a wild one is, and how much of it is sure to be shown.
_WILD, STUB = 2, 0.1


@dataclass(frozen=True)
class Segment:
    """One layer of the stack, across all bars.

    Attributes
    ----------
    label : str
        A user's name is plain text, and may be "noise" too: tell segments apart by `kind`.
    kind : {"covariates", "group", "feature", "pooled", "noise"}
    color, hatch : str
    value : ndarray (bar,)
        The signed share. NaN where there is none.
    bottom, top : ndarray (bar,)
        Finite edges, with `bottom <= top`. A negative share lies below zero.
    interval : ndarray (bar, 2) or None
        For the population share.
    """

    label: str
    kind: Kind
    color: str
    hatch: str
    value: np.ndarray
    bottom: np.ndarray
    top: np.ndarray
    interval: np.ndarray | None


@dataclass(frozen=True)
class Bars:
    """Stacked bars, ready to draw.

    Attributes
    ----------
    labels : tuple of str
        One for each bar.
    index : ndarray (bar,)
        Each bar's position in the result; -1 for the bar of pooled directions.
    variance : ndarray (bar,) or None
        The share of all latent variance in each bar; None if bars are not directions.
    marked : ndarray (bar,)
        True for a direction that is not well separated. Its label takes `MARK`.
    segments : tuple of Segment
        From the bottom up; noise is last.
    total : ndarray (bar,)
        The explained share: R² or rho.
    interval : ndarray (bar, 2) or None
        For the population total.
    interval_label : str
    floor : ndarray (bar,) or None
        The noise floor, if it is to be drawn. It is the same for all directions.
    scree : ndarray (bar,) or None
        The scree line, if it is to be drawn; NaN at the pooled bar.
    caption : str
        The level and encoder in view, or "".
    x_label, y_label : str
    notes : tuple of str
        What a reader must be told: what is pooled, marked or missing.
    names : tuple of str, or None
        Each direction's name, if they were asked for.
    """

    labels: tuple[str, ...]
    index: np.ndarray
    variance: np.ndarray | None
    marked: np.ndarray
    segments: tuple[Segment, ...]
    total: np.ndarray
    interval: np.ndarray | None
    interval_label: str
    floor: np.ndarray | None
    scree: np.ndarray | None
    caption: str
    x_label: str
    y_label: str
    notes: tuple[str, ...]
    names: tuple[str, ...] | None = field(default=None, kw_only=True)

    @property
    def unit(self) -> float:
        """The height of a whole bar."""
        return 1.0

    @cached_property
    def ends(self) -> np.ndarray:
        """(2, bar) the lowest and the highest point of each, with 0 between them."""
        points = [end for own in self.segments for end in (own.bottom, own.top)]
        points += [np.nan_to_num(self.total), np.zeros(len(self.total))]
        return np.array([np.min(points, axis=0), np.max(points, axis=0)])

    @property
    def wild_from(self) -> float:
        return _WILD * self.unit

    @property
    def wild(self) -> np.ndarray:
        """(bar,) True for one so long that it would flatten the others, and is cut off."""
        return np.abs(self.ends).max(0) > self.wild_from

    @property
    def least_top(self) -> float:
        return 1.0

    @property
    def limits(self) -> tuple[float, float]:
        """A range that holds every bar that is not wild, and the start of the others."""
        wild = self.wild
        stubs = self.ends[:, wild].clip(-STUB * self.unit, STUB * self.unit)
        low, high = np.hstack([self.ends[:, ~wild], stubs])
        start, end = float(low.min()), max(float(high.max()), self.least_top)
        return start, end if end > start else 1.0

    def noting_the_wild(self) -> Self:
        """With a note on the bars that are cut off."""
        if not len(at := np.flatnonzero(self.wild)):
            return self
        form = "{:,.0%}" if self.least_top else "{:,.3g}"
        told = [f"{self.labels[i]} ({form.format(self.total[i])} in all)" for i in at]
        return replace(self, notes=(*self.notes, f"Cut off, being far out of scale: {some(told)}."))


def edges(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Bottom and top of (segment, bar) values: positive ones rise from zero, negative ones hang."""
    up, down = np.fmax(values, 0), np.fmin(values, 0)
    below = values < 0
    bottom = np.where(below, down.cumsum(axis=0), up.cumsum(axis=0) - up)
    return bottom, bottom + up - down


def stack(
    kind: Kind,
    names: Sequence[str],
    shares: np.ndarray,
    shown: np.ndarray,
    fills: Sequence[Fill],
    *,
    covariates: np.ndarray | None = None,
    total: np.ndarray | None = None,
    intervals: np.ndarray | None = None,
) -> tuple[tuple[Segment, ...], list[str]]:
    """Stack any covariates, the `shown` columns of (bar, name) shares, and the rest.

    Shares of a `total` get noise on top. `fills` goes with `shown`, and `intervals` is
    (bar, name, 2). Also returns the notes.
    """
    layers: list[tuple[str, Kind, Fill, np.ndarray, np.ndarray | None]] = []
    notes = []
    covariates = np.zeros(len(shares)) if covariates is None else covariates
    if (np.abs(covariates) > AGREEMENT).any():
        layers.append(("covariates", "covariates", COVARIATES, covariates, None))
    for i, fill in zip(shown.tolist(), fills, strict=True):
        interval = None if intervals is None else intervals[:, i]
        layers.append((names[i], kind, fill, shares[:, i], interval))

    held = np.where(np.isnan(shares).all(axis=1), np.nan, np.nansum(shares, axis=1))
    whole = held if total is None else total - covariates
    rest = whole - np.nansum(shares[:, shown], axis=1)
    if (np.abs(whole - np.nan_to_num(held)) > _slack(shares)).any():
        layers.append((f"other {kind}s", "pooled", POOLED, rest, None))
        notes.append(f"{kind.capitalize()}s that are not named are pooled.")
    elif hidden := len(names) - len(shown):
        layers.append((count(hidden, f"other {kind}"), "pooled", POOLED, rest, None))
        notes.append(
            f"Showing the leading {len(shown)} of {len(names):,} {kind}s; the rest are pooled."
        )
    if total is not None:
        layers.append(("noise", "noise", NOISE, 1 - total, None))

    values = np.array([layer[3] for layer in layers])
    bottom, top = edges(values)
    if total is not None and bottom.min() < -_VISIBLE:
        notes.append(HANGING)
    segments = tuple(
        Segment(label, role, fill.color, fill.hatch, values[i], bottom[i], top[i], interval)
        for i, (label, role, fill, _, interval) in enumerate(layers)
    )
    return segments, notes


def _slack(shares: np.ndarray) -> float:
    """How far (bar, name) shares may miss their total with none left out: more if rounded."""
    first = np.nan_to_num(shares[0])
    for decimals in range(1, 7) if first.any() else ():
        if (first.round(decimals) == first).all():
            return max((shares.shape[1] + 2) * 10.0**-decimals / 2, _SLACK)
    return _SLACK
