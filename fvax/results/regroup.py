"""Merge or drop groups from a result's stored coalitions, with no refit."""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import numpy as np
import xarray as xr

from fvax.inputs.names import listing
from fvax.kernels.shapley.coalitions import Coalitions
from fvax.kernels.shapley.precedence import closure
from fvax.results.assembly import coalition_coords, group_coords, labels
from fvax.results.opening import each_fit, open_result, outer_dims, require, settings
from fvax.results.replay import Change
from fvax.results.variables import BUDGET


def regroup(ds: xr.Dataset, groups: Mapping[Any, Any] | Sequence[Any]) -> xr.Dataset:
    """Merge or drop groups. The figures are those of a refit, but cost no pass over the data.

    Parameters
    ----------
    ds : Dataset
        A result of `decompose` or `ladder`. A lazy one stays lazy.
    groups : dict
        Each new group's name -> the old groups in it. Groups not named are dropped. A plain list
        keeps those groups as they are.

    Returns
    -------
    xarray.Dataset
        Intervals and p-values for groups would need a refit, and are left out. If a group is
        dropped, so are held-out figures, all intervals and p-values, and Johnson weights.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> x = np.random.default_rng(0).normal(size=(5000, 3))
    >>> ds = fvax.decompose(x.sum(axis=1), x, ["a", "b", "c"])
    >>> fvax.regroup(ds, {"a and b": ["a", "b"]}).global_share.round(1).to_series().to_dict()
    {'a and b': 0.7}
    """
    ds = open_result(ds, "budget", "ladder")
    require(ds, ("group",), "regroup")
    tables = [name for name in ds if name in BUDGET and "coalition" in BUDGET[str(name)].dims]
    if not tables or "member" not in ds.coords or "group" not in ds.dims:
        raise ValueError(
            "regroup needs the stored coalitions. Pass the result with all its variables and "
            "groups, before any mean over fits whose groups differ."
        )
    names, made_of = _read_groups(groups, [str(name) for name in ds["group"].values])
    return _of_each_bank(ds, names, made_of)


def _of_each_bank(ds: xr.Dataset, names: list[str], made_of: np.ndarray) -> xr.Dataset:
    """Regroup joined results apart, as far as their groups or features differ."""
    layout = [ds.variables[name] for name in ("member", "feature_group") if name in ds.variables]
    dim = next((dim for dim in outer_dims(ds) if any(dim in own.dims for own in layout)), None)
    if dim is None:
        return _regrouped(ds, names, made_of)
    parts = []
    for _, fit in each_fit(ds, (dim,)):
        own = made_of[:, np.isin(ds["group"], fit["group"])]
        if not own.any():
            raise ValueError(
                f"The fit at {dim}={fit[dim].item()!r} has none of these groups. Keep one of its "
                "groups, or leave that fit out first."
            )
        present = np.flatnonzero(own.any(1))
        parts.append(_of_each_bank(fit, [names[i] for i in present], own[present]))
    joined = xr.concat(parts, dim, data_vars="all", coords="all", compat="equals", join="outer")
    return open_result(joined.sel(group=names))


def _regrouped(ds: xr.Dataset, names: list[str], made_of: np.ndarray) -> xr.Dataset:
    stored = Coalitions(len(names), whole=True)
    member = ds.variables["member"].transpose("coalition", "group").values
    change = Change(made_of, _positions(member, made_of, stored), stored, _order(ds, made_of))

    @cache
    def new(name: str) -> xr.Variable | None:
        """A variable under the rule that its row declares; None if it cannot be had."""
        rule = BUDGET[name].regroup
        step = rule.dropped if change.drops else rule.merged
        if step is None:
            return None
        old = step.old if step.old and ds.variables.keys() >= set(step.old) else (name,)
        values = list(map(new, step.sources)) or list(map(ds.variables.get, old))
        if any(value is None for value in values):
            return None
        made = step.function(change, *values).copy(deep=False)
        made.attrs = {"long_name": BUDGET[name].long_name}
        return made

    # What the user has added stays, as far as it cannot depend on the groups.
    held = {
        name: variable
        for name, variable in ds.variables.items()
        if name not in BUDGET
        and not {"group", "earlier_group", "coalition"} & set(variable.dims)
        and (name in ds.coords or not change.drops)
    }
    held |= {name: made for name in BUDGET if (made := new(name)) is not None}
    if "feature_group" in held:
        old = ds.variables["group"].values.astype(str)
        renamed = {old[j]: names[i] for i, j in np.argwhere(made_of)}
        owners = held["feature_group"].values.ravel()
        kept = np.flatnonzero([owner in renamed for owner in owners])
        if len(kept) < len(owners):
            held = {n: own.isel(feature=kept, missing_dims="ignore") for n, own in held.items()}
        held["feature_group"] = xr.Variable("feature", labels([renamed[o] for o in owners[kept]]))

    labelling = {*ds.coords, *(name for name, row in BUDGET.items() if row.coordinate)}
    variables = {name: own for name, own in held.items() if name not in labelling}
    unused = {"fold", "bootstrap", "ci_bound"} - {d for own in variables.values() for d in own.dims}
    coords = {n: own for n, own in held.items() if n in labelling and unused.isdisjoint(own.dims)}
    colors = ds.variables["group_color"].values[made_of.argmax(1)]
    earlier = {"earlier_group": labels(names)} if "enters_after" in held else {}
    recorded = json.dumps(settings(ds) | {"shapley": "exact"})
    return xr.Dataset(
        variables,
        coords | group_coords(names, colors) | coalition_coords(stored.member) | earlier,
        ds.attrs | {"fvax_settings": recorded},
    )


def _order(ds: xr.Dataset, made_of: np.ndarray) -> xr.Variable:
    """Which of the new groups enter only after which."""
    dims = ["group", "earlier_group"]
    after = ds.variables.get("enters_after", xr.Variable(dims, [[False]]))
    if after.chunks is None and not (after.values == 1).any():
        outer = {dim: size for dim, size in after.sizes.items() if dim not in dims}
        return xr.Variable([*outer, *dims], np.zeros((*outer.values(), *[len(made_of)] * 2), bool))
    widths = ds.variables.get("n_columns", xr.Variable("group", np.ones(made_of.shape[1])))
    same = ds["earlier_group"].values.astype(str)[:, None] == ds["group"].values.astype(str)
    if after.chunks is None:  # a lazy `n_columns` must not make a known order lazy
        widths = widths.compute()
    made = xr.apply_ufunc(
        _merged_order,
        after == 1,
        widths > 0,
        kwargs={"same": same, "made_of": made_of, "stated": settings(ds).get("after") != "auto"},
        input_core_dims=[dims, ["group"]],
        output_core_dims=[["new", "earlier"]],
        vectorize=True,
        dask="parallelized",
        output_dtypes=[bool],
        dask_gufunc_kwargs={"output_sizes": dict.fromkeys(["new", "earlier"], len(made_of))},
    )
    return xr.Variable([*made.dims[:-2], *dims], made.data)


def _merged_order(
    after: np.ndarray, present: np.ndarray, same: np.ndarray, made_of: np.ndarray, stated: bool
) -> np.ndarray:
    """A `stated` order holds for any part of a group. Nesting needs a label to determine it all."""
    after, others = after @ same, ~np.eye(len(made_of), dtype=bool)
    if not stated:
        parts = made_of & present
        return made_of @ (~(~after @ parts.T) & parts.any(1)) & others
    merged = closure(made_of @ after @ made_of.T & others)
    if merged.diagonal().any():
        raise ValueError(
            "Under this result's after=, these new groups would each have to enter after the "
            "other. Merge in the groups that come between their parts."
        )
    return merged


def _read_groups(groups: Any, old: list[str]) -> tuple[list[str], np.ndarray]:
    """The new names, and (new, old) booleans for what each is made of."""
    if isinstance(groups, list | tuple):
        groups = {name: name for name in groups}
    if not isinstance(groups, Mapping) or not groups:
        raise ValueError("groups must name at least one new group, as in {'new': ['old', ...]}.")
    made_of = np.zeros((len(groups), len(old)), int)
    for row, (new, parts) in zip(made_of, groups.items(), strict=True):
        for part in map(str, [parts] if np.isscalar(parts) else parts):
            if part not in old:
                raise ValueError(f"There is no group {part!r}. The groups are {listing(old, 30)}.")
            row[old.index(part)] += 1
        if not row.any():
            raise ValueError(f"The new group {new!r} is empty. List the old groups in it.")
    if (twice := np.flatnonzero(made_of.sum(0) > 1)).size:
        raise ValueError(f"The group {old[twice[0]]!r} is listed twice. Put it in one new group.")
    names = [str(name) for name in groups]
    if len(set(names)) < len(names):
        raise ValueError(f"Two new groups have the same name: {listing(names)}.")
    return names, made_of > 0


def _positions(member: np.ndarray, made_of: np.ndarray, new: Coalitions) -> np.ndarray:
    """Where each new coalition stands among the old ones."""
    if 2**new.n_groups <= len(member):
        as_keys = np.dtype((np.void, -(-member.shape[1] // 8)))
        have, want = (
            np.ascontiguousarray(np.packbits(sets, axis=1)).view(as_keys).ravel()
            for sets in (member, new.member @ made_of)
        )
        order = np.argsort(have)
        positions = order[np.minimum(have.searchsorted(want, sorter=order), len(have) - 1)]
        # A selection of groups leaves coalitions that look alike but differ in the others.
        if (have[positions] == want).all() and (have[order[1:]] != have[order[:-1]]).all():
            return positions
    raise ValueError(
        "This result does not store the coalitions that these groups need: its game was sampled, "
        "too large to store, or cut by a selection. Call fvax.decompose with the new groups."
    )
