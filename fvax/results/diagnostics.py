"""The warnings of a result, from the variables that they rest on."""

from collections.abc import Container
from functools import cache
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.results.checks import Settings
from fvax.results.declaring import Check, Kind, Variable
from fvax.results.opening import declared, each_fit, open_result, outer_dims, settings
from fvax.results.variables import AT_THE_CALL, VARIABLES


def diagnostics(ds: xr.Dataset) -> list[Warning]:
    """List a result's warnings, without raising them.

    They are read from the result's own variables, so a reopened file gives them too. On a lazy
    result this computes the variables that they rest on.

    Parameters
    ----------
    ds : Dataset
        A result of any analysis. If it joins several, each warning says which one it is about.

    Returns
    -------
    list of FvaxWarning

    Examples
    --------
    >>> import fvax
    >>> ds = fvax.decompose(*fvax.datasets.digits())
    >>> fvax.diagnostics(ds)
    []
    """
    ds = open_result(ds)
    table, options = declared(ds), settings(ds)
    needs = applicable(ds.attrs["fvax_kind"], ds.variables)
    facts = ds[list({name: None for names in needs.values() for name in names})].compute()
    found = []
    for check, names in needs.items():
        # A check takes the worst of the encoders itself; other fits have facts of their own.
        own = [facts.variables[n] for n in names if n not in table or not table[n].per_encoder]
        dims = tuple(
            dim
            for dim in outer_dims(facts)
            if any(dim in v.dims for v in own) or (dim == "level" and _by_level(facts, names))
        )
        by_fit = [
            (_place(facts, at), _read(check, options, {n: fit.variables[n] for n in names}, table))
            for at, fit in each_fit(facts, dims)
        ]
        if "level" not in dims and len({repr(warning) for _, warning in by_fit}) == 1:
            by_fit = [("", by_fit[0][1])]
        found += [located(warning, place) for place, warning in by_fit if warning is not None]
    return found


def applicable(kind: Kind, held: Container[Any]) -> dict[Check, list[str]]:
    """The checks that these variables allow, each with the ones that it reads."""
    on_compute = (check for row in VARIABLES[kind].values() for check in row.warnings)
    return {
        check: [name for name in _needs(check) if name in held]
        for check in (*AT_THE_CALL, *on_compute)
        if all(name in held for name, required in _needs(check).items() if required)
    }


def run(check: Check, options: Settings, values: dict[str, Any]) -> Warning | None:
    wants_settings = "settings" in signature(check).parameters
    return check(**values, **({"settings": options} if wants_settings else {}))


def located(warning: Warning, place: str) -> Warning:
    """The warning, led by the level or the fit that it is about."""
    return type(warning)(f"{place}: {warning}") if place else warning


@cache
def _needs(check: Check) -> dict[str, bool]:
    """The variables that a check reads, and whether it requires each."""
    parameters = signature(check).parameters.values()
    return {each.name: each.default is each.empty for each in parameters if each.name != "settings"}


def _by_level(ds: xr.Dataset, names: list[str]) -> bool:
    return any("level" in ds.variables[name].dims for name in names)


def _place(ds: xr.Dataset, at: dict[str, int]) -> str:
    labels = (f"{dim} {ds[dim].values[i]}" for dim, i in at.items())
    text = ", ".join(labels)
    return text[:1].upper() + text[1:]


def _read(
    check: Check, options: Settings, held: dict[str, xr.Variable], table: dict[str, Variable]
) -> Warning | None:
    """Run a check on values in their declared types, unless a mask has taken a count away."""
    values = {}
    for name, variable in held.items():
        own = variable.values
        if name in table and np.dtype(dtype := table[name].dtype).kind in "ib":
            if (masked := np.asarray(pd.isna(own))).all():
                return None
            own = np.where(masked, 0, own).astype(dtype)
        values[name] = own[()]
    return run(check, options, values)
