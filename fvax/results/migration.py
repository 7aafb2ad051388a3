"""Bring a result that an earlier version saved to the current schema. Its numbers stay."""

import json

import numpy as np
import xarray as xr

from fvax.results.variables import VARIABLES


def migrate(ds: xr.Dataset) -> xr.Dataset:
    return _from_schema_1(ds) if ds.attrs["fvax_schema"] == 1 else ds


def _from_schema_1(ds: xr.Dataset) -> xr.Dataset:
    kind, held = ds.attrs["fvax_kind"], ds.variables
    table = VARIABLES[kind]
    ds = ds.set_coords([name for name in table if table[name].coordinate and name in held])
    coords, added = {}, {}
    for dim in {"group", "feature"} & held.keys():
        coords[f"{dim}_key"] = xr.Variable(held[dim].dims, held[dim].values.astype(object))
    if "feature_source" in held:
        # Only the name of an indicator recorded its level.
        _, _, level = np.char.partition(held["feature"].values.astype(str), "=").T
        coords["feature_level"] = xr.Variable(held["feature"].dims, np.asarray(level, object))
    if "enough_units" in held:
        added["enough_units"] = held["enough_units"].astype("int8")
    if kind == "contributions" and "group" in held:
        order = json.loads(ds.attrs["fvax_settings"])["order"]
        place = [order.index(g) if g in order else i for i, g in enumerate(np.ravel(ds["group"]))]
        added["entry_order"] = xr.Variable(held["group"].dims, np.reshape(place, ds["group"].shape))
    elif kind == "budget" and {"group", "feature"} <= ds.sizes.keys():
        added["n_columns"] = (held["group"] == held["feature_group"]).sum("feature")
    elif kind == "ladder" and {"member", "coalition_rank"} <= held.keys() and "group" in ds.dims:
        # A level's widths were not stored by group. The ranks are the same, or a little less.
        member, ranks = held["member"], held["coalition_rank"]
        single = member & (member.sum("group") == 1)
        added["n_columns"] = ((ranks - ranks.isel(coalition=0)) * single).max("coalition")
    return ds.assign_coords(coords).assign(added).assign_attrs(fvax_schema=2)
