"""A result as the explorer holds it: what it offers, how much has arrived, and views of it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np
import xarray as xr
from dask.base import is_dask_collection

from fvax import views
from fvax.results.declaring import Measure
from fvax.results.names import names
from fvax.results.opening import declared, each_fit, one_fit, open_result, require
from fvax.results.regroup import regroup
from fvax.results.variables import BUDGET
from fvax.views.reading import coordinate

_NEEDED = (
    "variance_fraction",
    "share",
    "r2",
    "covariate_r2",
    "global_share",
    "rho",
    "covariate_rho",
)
# All that a curve of totals against level could rest on.
_OF_THE_WHOLE = [
    name for name, row in BUDGET.items() if set(row.dims) <= {"group", "earlier_group", "coalition"}
]


@dataclass(eq=False)
class View:
    """One level and encoder, with the groups that are on.

    `source` says where the figures come from: the "fit" of all groups, a "replay" of its stored
    coalitions, a "refit", or the fit of all groups with some "hidden".
    """

    ds: xr.Dataset
    source: str
    names: list[str] | None = None  # of all its directions, once `name` has been called

    def name(self) -> None:
        self.names = self.names or self.names_of(slice(None))

    def names_of(self, at: slice | np.ndarray) -> list[str]:
        """Empty texts, if the view cannot name them."""
        if self.names is not None:
            return np.array(self.names, object)[at].tolist()
        held = self.ds.variables
        tables = [name for name in self.ds if {"direction", "coalition"} <= {*held[name].dims}]
        ds = self.ds.drop_vars(tables)
        ds = ds if isinstance(at, slice) else ds.isel(direction=at)
        if self.source != "hidden":
            # Contributions have no names, and a selection of variables may lack what they rest on.
            with suppress(ValueError):
                return names(ds).values.tolist()
        return [""] * ds.sizes["direction"]


class Result:
    """`whole` may be lazy. `loaded` is the part of it that is in memory, if any."""

    def __init__(self, ds: xr.Dataset) -> None:
        if isinstance(ds, xr.Dataset) and ds.attrs.get("fvax_kind") == "ceilings":
            raise ValueError(
                "Ceilings do not add up to a budget, so they have no explorer of their own. Draw "
                "them with fvax.plot.ceilings(ds), or show them in each direction's details with "
                "fvax.explore(fvax.decompose(...), ceilings=ds)."
            )
        self.whole = ds = open_result(ds, "budget", "ladder", "contributions")
        require(ds, ("direction", "group"), "The explorer")
        self.is_budget = ds.attrs["fvax_kind"] != "contributions"
        needed = _NEEDED if self.is_budget else ("contribution", "score")
        if missing := [name for name in needed if name not in ds.variables]:
            raise ValueError(
                f"The explorer needs {', '.join(missing)}. Pass the result with all its variables."
            )
        if not (ds.sizes.get("group") and ds.sizes.get("direction")):
            raise ValueError(
                "The explorer needs at least one group and one direction. Select them with a "
                "list that is not empty, as in ds.sel(group=['size'])."
            )
        self.groups: tuple[str, ...] = tuple(coordinate(ds, "group"))
        self.colors: list[int] = coordinate(ds, "group_color")
        self.directions: list[str] = coordinate(ds, "direction")
        self.levels: list[int] = coordinate(ds, "level") if "level" in ds.dims else []
        self.encoders = {dim: coordinate(ds, dim) for dim in views.encoder_dims(ds)}
        self.measures = views.measures(ds) or ("held-out",)
        self.replays = {"member", "coalition_r2", "coalition_rho"} <= set(ds.variables) and all(
            fit.sizes.get("coalition") == 2 ** fit.sizes["group"]
            for _, fit in each_fit(
                ds[["member"]], tuple(d for d in self.encoders if d in ds["member"].dims)
            )
        )
        self.loaded = None if is_dask_collection(ds) else ds.compute()
        self.complete, self._arrived = self.loaded is not None, 0
        self._cuts: dict[tuple, xr.Dataset] = {}

    def pieces(self, level: int | None) -> Iterator[tuple[str, xr.Dataset]]:
        """What is still to come, in order of need. Each reads the rows again: keep them few."""
        if not self.complete:
            yield from islice(self._pieces(level), self._arrived, None)
            self.complete = True

    def _pieces(self, level: int | None) -> Iterator[tuple[str, xr.Dataset]]:
        rows = [row for name, row in declared(self.whole).items() if name in self.whole.variables]
        intervals = [row.name for row in rows if row.measure == "population"]
        others = [row.name for row in rows if row.measure != "population"]
        first = [row.name for row in rows if row.measure not in ("population", "held-out")]
        if not self.is_budget:
            yield "Computing contributions", self.whole
        elif len(self.levels) > 1:
            yield "Computing shares", self.whole[first].sel(level=[level])
            yield "Computing all levels and held-out figures", self.whole[others]
        else:
            yield "Computing shares", self.whole[first]
            if held_out := [name for name in others if name not in first]:
                yield "Computing held-out figures", self.whole[held_out]
        if intervals:
            yield "Computing intervals", self.whole[intervals]

    def add(self, piece: xr.Dataset) -> None:
        """Take in a computed piece."""
        if self.loaded is not None and self.loaded.sizes.get("level") == piece.sizes.get("level"):
            piece = self.loaded.assign(piece.data_vars)
        self.loaded, self._cuts, self._arrived = piece, {}, self._arrived + 1

    def places(self, encoder: Mapping[str, Any]) -> dict[str, int]:
        """The position of an encoder along each of its dimensions."""
        return {dim: own.index(encoder[dim]) for dim, own in self.encoders.items()}

    def cut(self, level: int | None, encoder: Mapping[str, Any] | None) -> xr.Dataset | None:
        """The fit of all groups at one level and encoder (or all), if it has arrived."""
        if self.loaded is None:
            return None
        at = {} if encoder is None else self.places(encoder)
        if self.levels:
            if level not in (arrived := coordinate(self.loaded, "level")):
                return None
            at["level"] = arrived.index(level)
        if (key := tuple(at.items())) not in self._cuts:
            self._cuts[key] = one_fit(self.loaded, at)
        return self._cuts[key]

    def view(self, cut: xr.Dataset, groups: tuple[str, ...]) -> View:
        """What the fit of all groups says about these, with no refit."""
        held = tuple(coordinate(cut, "group"))  # a joined result may lack some of the groups
        groups = tuple(group for group in groups if group in held) or held
        if groups == held:
            return View(cut, "fit")
        if self.replays:
            return View(regroup(cut, groups), "replay")
        return View(cut.sel(group=list(groups)), "hidden")

    def curve(self, groups: tuple[str, ...], encoder: Mapping[str, Any]) -> views.Ladder | None:
        """Rho against level for these groups, if all levels have arrived and can tell."""
        ds = self.loaded
        if ds is None or len(self.levels) < 2 or ds.sizes["level"] < len(self.levels):
            return None
        if groups != self.groups:
            if not self.replays:
                return None
            ds = regroup(ds[[name for name in _OF_THE_WHOLE if name in ds.variables]], groups)
        return views.ladder(ds, intervals=False, select=encoder)


def measure_shown(view: View, measure: Measure) -> Measure:
    """The measure asked for, or else the nearest that the view holds."""
    if view.ds.attrs["fvax_kind"] == "contributions":
        return measure
    adjusted = "r2_adj" in view.ds.variables and np.isfinite(view.ds["r2_adj"].values).any()
    choices: tuple[Measure, ...] = (measure, "adjusted" if adjusted else measure, "in-sample")
    return next(name for name in choices if name in views.measures(view.ds))
