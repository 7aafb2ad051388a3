"""Recognise a result, fresh or reopened, and read its settings."""

import json
from typing import Any

import xarray as xr

from fvax.results.variables import SCHEMA, VARIABLES

Settings = dict[str, Any]

_MAKERS = {
    "budget": "fvax.decompose",
    "ladder": "fvax.ladder",
    "ceilings": "fvax.ceilings",
    "contributions": "fvax.contributions",
}


def check_result(ds: Any, *kinds: str) -> xr.Dataset:
    """`ds`, with a scalar `direction` made a dimension again, if it is a result of these kinds."""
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
    # Zarr gives text back in NumPy's newer string type, which casts and compares differently.
    if text := {name: own for name, own in ds.coords.variables.items() if own.dtype.kind == "T"}:
        ds = ds.assign_coords(
            {name: (own.dims, own.values.astype(object)) for name, own in text.items()}
        )
    if "direction" in ds.coords and "direction" not in ds.dims:
        ds = _restore_direction(ds)
    return ds


def settings(ds: xr.Dataset) -> Settings:
    """The options that made a result."""
    return json.loads(ds.attrs["fvax_settings"])


def _restore_direction(ds: xr.Dataset) -> xr.Dataset:
    declared = VARIABLES[ds.attrs["fvax_kind"]]
    variables = {name: array.variable for name, array in ds.data_vars.items()}
    for name, variable in variables.items():
        if name in declared and "direction" in (dims := declared[name].dims):
            variable = variable.set_dims(["direction", *variable.dims])
            variables[name] = variable.transpose(..., *dims, missing_dims="ignore")
    coords = {name: coord.variable for name, coord in ds.coords.items()}
    coords["direction"] = coords["direction"].set_dims("direction")
    return xr.Dataset(variables, coords, ds.attrs)
