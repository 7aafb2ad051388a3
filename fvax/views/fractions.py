"""The variance that exactly each set of groups shares, as plot data."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.compute import compute
from fvax.results.declaring import Measure
from fvax.results.fractions import fractions as split
from fvax.results.opening import one_fit, open_result
from fvax.views.colors import Fill, group_fill
from fvax.views.labels import percent, position
from fvax.views.pooling import leading
from fvax.views.reading import Select, choose_fit, coordinate

MAX_SETS = 20
VENN_GROUPS = 3


@dataclass(frozen=True)
class Fractions:
    """The sets in view, by falling value.

    Attributes
    ----------
    member : ndarray (set, group)
    values : ndarray (set,)
    total : float
        Over all the sets, those out of view included.
    """

    groups: tuple[str, ...]
    fills: tuple[Fill, ...]
    member: np.ndarray
    values: np.ndarray
    total: float
    caption: str
    label: str
    notes: tuple[str, ...]


def fractions(
    ds: xr.Dataset,
    *,
    direction: str | None = None,
    measure: Measure = "in-sample",
    max_sets: int | None = MAX_SETS,
    level: int | None = None,
    select: Select = None,
) -> Fractions:
    """The options are those of `fvax.plot.fractions`."""
    if measure not in ("in-sample", "adjusted"):
        raise ValueError(f"measure is {measure!r}. Fractions are 'in-sample' or 'adjusted'.")
    caption = ""
    if not (isinstance(ds, xr.Dataset) and "global_fraction" in ds):
        ds = open_result(ds, "budget", "ladder")
        at, caption = choose_fit(ds, level, select, None)
        ds = split(one_fit(ds, at))
    name = "fraction" + "_adj" * (measure == "adjusted")
    if direction is None:
        found = ds[f"global_{name}"]
    else:
        place = position(direction, coordinate(ds, "direction"), "direction")
        found = ds[name].isel(direction=place, missing_dims="ignore")
    if others := [dim for dim in found.dims if dim != "coalition"]:
        raise ValueError(f"This plot shows one fit. Select it first: .sel({others[0]}=...).")
    member, values = ds["member"].transpose("coalition", "group").values, compute(found).values
    member, values = member[member.any(1)], values[member.any(1)]
    if np.isnan(values).all():
        raise ValueError(
            f"There are no {measure} fractions. See fvax.diagnostics(ds) for the reason."
        )
    shown = leading(
        np.abs(values), None if member.shape[1] <= VENN_GROUPS else max_sets, "max_sets"
    )
    shown, notes = shown[np.argsort(-values[shown], kind="stable")], []
    if len(shown) < len(values):
        rest = percent(values.sum() - values[shown].sum())
        notes.append(
            f"Showing the {len(shown)} largest of {len(values):,} sets; the rest sum to {rest}."
        )
    if (values[shown] < -5e-4).any():
        notes.append("A negative part is chance, or one group cancelling part of another.")
    whole = "all latent variance" if direction is None else "the direction's variance"
    return Fractions(
        groups=tuple(coordinate(ds, "group")),
        fills=tuple(map(group_fill, coordinate(ds, "group_color"))),
        member=member[shown],
        values=values[shown],
        total=float(values.sum()),
        caption=", ".join(filter(None, ["" if direction is None else str(direction), caption])),
        label=f"Share of {whole} ({measure})",
        notes=tuple(notes),
    )
