"""From a Dataset to the arrays of one level and one encoder, in at most one compute."""

from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from fvax.results.compute import compute
from fvax.results.declaring import Measure, twin
from fvax.results.opening import declared, is_wide, one_fit, outer_dims, require, settings
from fvax.views.labels import position

Select = Mapping[str, Hashable] | None


@dataclass(frozen=True)
class Reading:
    """One fit, its arrays by name, and a caption such as "level 2, layer 5" for where it lay."""

    fit: xr.Dataset
    arrays: dict[str, np.ndarray]
    caption: str
    at: dict[str, int]  # the positions of the fit in the result

    def labels(self, name: str) -> list:
        return coordinate(self.fit, name)


def encoder_dims(ds: xr.Dataset) -> tuple[str, ...]:
    """The dimensions that came from the latent array, such as `layer`, or from joining results."""
    return tuple(dim for dim in outer_dims(ds) if dim != "level")


def coordinate(ds: xr.Dataset, name: str) -> list:
    """A coordinate as a list, also when a scalar selection has taken its dimension away."""
    if name not in ds.variables:
        return list(range(ds.sizes[name]))
    values = np.atleast_1d(ds.variables[name].values)
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, unit="auto")
    return values.astype(str).tolist() if values.dtype.kind == "m" else values.tolist()


def choose_fit(
    ds: xr.Dataset, level: int | None, select: Select, along: str | None
) -> tuple[dict[str, int], str]:
    """The position to take on each leading dimension but `along`, and its caption."""
    asked = dict(select or {}) | ({} if level is None else {"level": level})
    leading = [*(["level"] if "level" in ds.dims else []), *encoder_dims(ds)]
    for dim in asked:
        if dim not in leading or dim == along:
            choices = ", ".join(repr(each) for each in leading if each != along) or "none"
            raise ValueError(
                f"There is no {dim!r} to choose in this plot (dimensions to choose from: "
                f"{choices}). Leave it out, or narrow the result first with ds.sel(...)."
            )
    chosen, captions = {}, selected(ds)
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
                f"The result holds {len(labels)} encoders along {dim!r}, and this plot shows "
                f"one of them. Pass select={{{dim!r}: {labels[0]!r}}}{compare}."
            )
        captions[dim] = labels[chosen[dim]]
    order = sorted(captions, key=lambda dim: dim != "level")
    return chosen, ", ".join(f"{dim} {captions[dim]}" for dim in order)


def selected(ds: xr.Dataset) -> dict[str, object]:
    """The level and the encoders that a selection has left as single labels."""
    dims = "level", *settings(ds).get("encoders", ())
    single = (dim for dim in dims if dim in ds.variables and not ds.variables[dim].ndim)
    return {dim: coordinate(ds, dim)[0] for dim in single}


def read(
    ds: xr.Dataset,
    names: Iterable[str],
    optional: Mapping[str, bool] | None = None,
    *,
    measure: Measure = "in-sample",
    level: int | None = None,
    select: Select = None,
    along: str | None = None,
) -> Reading:
    """Read variables, with their declared dimensions after `along`, in the `measure`.

    Arrays go by their in-sample names. Those that `optional` marks True are read if they are held.
    The first level stands in for one that is not chosen; an encoder must be chosen.
    """
    table = declared(ds)
    wanted = {name: twin(table, name, measure) or name for name in names}
    require(ds, tuple(dim for name in wanted.values() for dim in table[name].dims), "This plot")
    if missing := [name for name in wanted.values() if name not in ds.variables]:
        if is_wide(ds):
            raise ValueError(
                f"This plot needs {', '.join(missing)}, but so wide a bank has held-out figures "
                "alone. Fit it with cv_shares=True, and plot its budget with measure='held-out'."
            )
        raise ValueError(
            f"This plot needs {', '.join(missing)}, which the result lacks. A selection of "
            "variables, or a regroup that drops a group, leaves them out: pass the whole "
            "result, or fit again with the groups that you want."
        )
    wanted |= {name: name for name, use in (optional or {}).items() if use and name in ds.variables}
    chosen, caption = choose_fit(ds, level, select, along)
    lazy = any(ds.variables[name].chunks is not None for name in wanted.values())
    fit = one_fit(ds[list(wanted.values())] if lazy else ds, chosen)
    fit = compute(fit) if lazy else fit
    arrays = {}
    for name, source in wanted.items():
        variable, own = fit.variables[source], table[source].dims
        dims = own if along is None else (along, *own)
        if variable.dims != dims:
            sizes = {dim: fit.sizes.get(dim, 1) for dim in dims}
            variable = variable.set_dims(sizes)
        # A copy, so that no view can reach back into the caller's result.
        arrays[name] = np.array(variable.values)
    if "variance_fraction" in arrays:  # a direction that a mask has blanked has no weight
        arrays["variance_fraction"] = np.nan_to_num(arrays["variance_fraction"])
    return Reading(fit, arrays, caption, chosen)
