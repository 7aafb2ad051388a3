"""From a Dataset to the arrays of one level and one encoder, in at most one compute."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.compute import compute
from fvax.results.variables import BUDGET
from fvax.views.labels import position

Select = Mapping[str, Hashable] | None

_OWN_DIMS = {"level", *(dim for variable in BUDGET.values() for dim in variable.dims)}


@dataclass(frozen=True)
class Reading:
    """Arrays by name, and a caption such as "level 2, layer 5" for the part they came from."""

    arrays: dict[str, np.ndarray]
    caption: str


def encoder_dims(ds: xr.Dataset) -> tuple[str, ...]:
    """The dimensions that came from the latent array, such as `layer`."""
    dims = (dim for name in ds.data_vars if name in BUDGET for dim in ds.variables[name].dims)
    return tuple(str(dim) for dim in dict.fromkeys(dims) if dim not in _OWN_DIMS)


def coordinate(ds: xr.Dataset, name: str) -> list:
    """A coordinate as a list, also when a scalar selection has taken its dimension away."""
    if name not in ds.variables:
        return list(range(ds.sizes[name]))
    values = np.atleast_1d(ds.variables[name].values)
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, unit="auto")
    return values.astype(str).tolist() if values.dtype.kind == "m" else values.tolist()


def _choose(
    ds: xr.Dataset, level: int | None, select: Select, along: str | None
) -> tuple[dict[str, int], str]:
    """The position to take on each leading dimension but `along`, and its caption."""
    asked = dict(select or {}) | ({} if level is None else {"level": level})
    leading = [*(["level"] if "level" in ds.dims else []), *encoder_dims(ds)]
    for dim in asked:
        if dim not in leading or dim == along:
            choices = ", ".join(repr(each) for each in leading if each != along) or "none"
            raise ValueError(
                f"There is no {dim!r} to choose in this figure (dimensions to choose from: "
                f"{choices}). Leave it out, or narrow the result first with ds.sel(...)."
            )
    chosen, captions = {}, []
    for dim in leading:
        if dim == along:
            continue
        labels = coordinate(ds, dim)
        if dim in asked:
            chosen[dim] = position(asked[dim], labels, dim)
        elif dim == "level" or len(labels) == 1:
            chosen[dim] = 0
        else:
            compare = "" if along else ", or compare them with fvax.plot.encoders(ds)"
            raise ValueError(
                f"The result holds {len(labels)} encoders along {dim!r}, and this figure shows "
                f"one of them. Pass select={{{dim!r}: {labels[0]!r}}}{compare}."
            )
        captions.append(f"{dim} {labels[chosen[dim]]}")
    return chosen, ", ".join(captions)


def read(
    ds: xr.Dataset,
    wanted: Mapping[str, tuple[str, ...]],
    *,
    level: int | None = None,
    select: Select = None,
    along: str | None = None,
) -> Reading:
    """Read the `wanted` variables, each with the dimensions given for it, after `along`.

    The first level stands in for one that is not chosen; an encoder must be chosen.
    """
    if missing := [name for name in wanted if name not in ds.variables]:
        raise ValueError(
            f"This figure needs {', '.join(missing)}, which the result lacks. A selection of "
            "variables, or a regroup that drops a group, leaves them out: pass the whole "
            "result, or fit again with the groups that you want."
        )
    chosen, caption = _choose(ds, level, select, along)
    if any(ds.variables[name].chunks is not None for name in wanted):
        ds = compute(ds[list(wanted)].isel(chosen, missing_dims="ignore"))
    arrays = {}
    for name, own in wanted.items():
        variable = ds.variables[name]
        values = variable.values[tuple(chosen.get(str(d), slice(None)) for d in variable.dims)]
        held = [dim for dim in variable.dims if dim not in chosen]
        dims = own if along is None else (along, *own)
        if tuple(held) != dims:
            sizes = {dim: ds.sizes.get(dim, 1) for dim in dims}
            values = xr.Variable(held, values).set_dims(sizes).values
        # A copy, so that no view can reach back into the caller's result.
        arrays[name] = np.array(values)
    return Reading(arrays, caption)


def declared(*names: str) -> dict[str, tuple[str, ...]]:
    """The dimensions that the schema gives these variables of a budget."""
    return {name: BUDGET[name].dims for name in names}
