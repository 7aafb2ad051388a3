"""Recognise a result, fresh, reopened or reshaped by xarray, and bring it to its declared form."""

import json
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.results.checks import Settings
from fvax.results.declaring import Kind, Variable
from fvax.results.migration import migrate
from fvax.results.variables import OWN_DIMS, SCHEMA, VARIABLES

_MAKERS = {
    "budget": "fvax.decompose",
    "ladder": "fvax.ladder",
    "ceilings": "fvax.ceilings",
    "contributions": "fvax.contributions",
}
_KEYS = {"group": "group_key", "feature": "feature_key"}


def open_result(ds: Any, *kinds: Kind) -> xr.Dataset:
    """`ds` in the current schema and with its declared dimensions, if it is of these kinds."""
    _check_kind(ds, kinds)
    # Zarr gives text back in NumPy's newer string type, which casts and compares differently.
    if text := {name: own for name, own in ds.coords.variables.items() if own.dtype.kind == "T"}:
        ds = ds.assign_coords({name: own.astype(object) for name, own in text.items()})
    ds = _without_broadcasts(migrate(ds))
    if "direction" in ds.coords and "direction" not in ds.dims:
        ds = _restore_direction(ds)
    return one_fit(_with_current_labels(_with_gaps(ds)), {})


def settings(ds: xr.Dataset) -> Settings:
    """The options that made a result."""
    return json.loads(ds.attrs["fvax_settings"])


def is_wide(ds: xr.Dataset) -> bool:
    """Whether the bank had so many columns that the result has held-out figures alone."""
    return bool(settings(ds).get("wide"))


def declared(ds: xr.Dataset) -> dict[str, Variable]:
    """The table of this kind of result."""
    return VARIABLES[ds.attrs["fvax_kind"]]


def outer_dims(ds: xr.Dataset) -> tuple[str, ...]:
    """The dimensions along which fits lie side by side: levels, encoders, and any from concat."""
    if ds.sizes.keys() <= OWN_DIMS:
        return ()
    held = (ds.variables[name] for name in declared(ds) if name in ds.variables)
    dims = dict.fromkeys(str(dim) for variable in held for dim in variable.dims)
    return tuple(dim for dim in dims if dim not in OWN_DIMS)


def require(ds: xr.Dataset, dims: tuple[str, ...], reader: str) -> None:
    """Refuse a result that has been reduced over one of the `dims` that a reader needs."""
    for dim in dims:
        if dim not in ds.variables and dim not in ds.dims:
            totals = " For the whole space, use the totals, such as rho and global_share."
            raise ValueError(
                f"{reader} needs the dimension {dim!r}, which a step such as .mean({dim!r}) has "
                f"taken away. Pass the result before that step, or select with .sel({dim}=[...])."
                + (totals if dim == "direction" else "")
            )


def one_fit(ds: xr.Dataset, at: Mapping[str, int]) -> xr.Dataset:
    """The result at these outer positions, less what an outer join filled in from the others."""
    ds = ds.isel(at, missing_dims="ignore") if at else ds
    for dim, key in _KEYS.items():
        own = ds.variables.get(key)
        if own is not None and own.dims == (dim,) and (absent := pd.isna(own.values)).any():
            ds = ds.isel({dim: ~absent})
    member = ds.variables.get("member")
    if member is not None and member.dtype != bool and set(member.dims) == {"coalition", "group"}:
        ds = ds.isel(coalition=member.notnull().all("group").values)
        ds = ds.assign_coords(member=ds.variables["member"].astype(bool))
    return ds


def each_fit(ds: xr.Dataset, dims: tuple[str, ...]) -> Iterator[tuple[dict[str, int], xr.Dataset]]:
    """Each position along these outer dimensions, and the result there."""
    for index in np.ndindex(*(ds.sizes[dim] for dim in dims)):
        at = dict(zip(dims, index, strict=True))
        yield at, one_fit(ds, at)


def _check_kind(ds: Any, kinds: tuple[Kind, ...]) -> None:
    makers = " or ".join(_MAKERS[kind] for kind in kinds or _MAKERS)
    if not isinstance(ds, xr.Dataset):
        raise TypeError(f"Expected the Dataset that {makers} returns, not a {type(ds).__name__}.")
    if "fvax_schema" not in ds.attrs:
        raise ValueError(
            f"This Dataset is not an fvax result: it has no 'fvax_schema' attribute. Pass what "
            f"{makers} returns, and use keep_attrs=True in xarray steps that drop attributes."
        )
    if ds.attrs["fvax_schema"] > SCHEMA:
        raise ValueError(
            f"This result has schema {ds.attrs['fvax_schema']}, from a newer fvax "
            f"({ds.attrs.get('fvax_version')}); this one reads up to schema {SCHEMA}. Upgrade fvax."
        )
    if kinds and (kind := ds.attrs.get("fvax_kind")) not in kinds:
        raise ValueError(
            f"This needs a result of {makers}, not one of {_MAKERS.get(str(kind), kind)}."
        )


def _with_gaps(ds: xr.Dataset) -> xr.Dataset:
    """What an outer join filled in is NaN, which files give back as text."""
    changed = {}
    for dim, key in _KEYS.items():
        if (own := ds.variables.get(key)) is not None and dim in ds.variables:
            texts = own.values
            if (saved := (texts == "") | (texts == "nan")).any():
                saved = own.copy(data=saved) & (own != ds.variables[dim])
                changed[key] = own.astype(object).where(~saved)
    return ds.assign_coords(changed) if changed else ds


def _without_broadcasts(ds: xr.Dataset) -> xr.Dataset:
    """Take back the copies that `where` and `concat` spread along dimensions that a variable lacks.

    Values that differ along such a dimension are of different fits, and have no single value.
    """
    table, single = declared(ds), {}
    for name in table.keys() & ds.data_vars.keys():
        variable = ds.variables[name]
        if extra := [dim for dim in variable.dims if dim in OWN_DIMS - {*table[name].dims}]:
            if not variable.size:
                raise ValueError(f"The selection is empty: it leaves no {extra[0]}.")
            high, low = variable.max(extra, keep_attrs=True), variable.min(extra)
            single[name] = high.where(high == low)
    return ds.assign(single) if single else ds


def _restore_direction(ds: xr.Dataset) -> xr.Dataset:
    table = declared(ds)

    def restored(name: Hashable) -> xr.Variable:
        variable = ds.variables[name]
        dims = table[str(name)].dims if name in table else (name,)
        if "direction" not in dims:
            return variable
        variable = variable.set_dims(["direction", *variable.dims])
        return variable.transpose(..., *dims, missing_dims="ignore")

    variables, coords = ({name: restored(name) for name in own} for own in (ds, ds.coords))
    return xr.Dataset(variables, coords, ds.attrs)


def _with_current_labels(ds: xr.Dataset) -> xr.Dataset:
    """Follow renamed groups in the coordinates, and give each group one colour in all the fits."""
    variables, changed = ds.variables, {}
    if {"group", "group_key", "feature_group"} <= variables.keys():
        label, key, owner = (variables[name] for name in ("group", "group_key", "feature_group"))
        if (key.values != label.set_dims(key.sizes).values)[pd.notna(key.values)].any():
            changed["feature_group"] = owner.astype(object)
            for i in range(label.size):
                new, old = (own.isel(group=i, missing_dims="ignore") for own in (label, key))
                changed["feature_group"] = changed["feature_group"].where(
                    owner != old, str(new.values)
                )
            changed["group_key"] = key.where(key.isnull(), label.astype(str).astype(object))
    if {"group", "group_key", "earlier_group"} <= variables.keys():
        key = variables["group_key"]
        pairs = key.values.ravel(), variables["group"].set_dims(key.sizes).values.ravel()
        renamed = {old: str(new) for old, new in zip(*pairs, strict=True) if old != new}
        if renamed.keys() & set(earlier := variables["earlier_group"].values.ravel()):
            now = np.array([renamed.get(old, old) for old in earlier], object)
            held = variables["earlier_group"]
            changed["earlier_group"] = xr.Variable(held.dims, now.reshape(held.shape))
    color = variables.get("group_color")
    if color is not None and set(color.dims) - {"group"}:
        changed["group_color"] = xr.Variable("group", np.arange(ds.sizes.get("group", 1)))
        if "group" not in ds.dims:
            changed["group_color"] = changed["group_color"][0]
    return ds.assign_coords(changed) if changed else ds
