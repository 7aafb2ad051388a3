"""Merge or drop groups from a result's stored coalitions, with no refit."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from fvax.inputs.names import listing
from fvax.kernels.inference.adjustment import noise_floor
from fvax.kernels.shapley.coalitions import Coalitions
from fvax.kernels.shapley.exact import shapley_values
from fvax.kernels.shapley.payoffs import alone, unique
from fvax.results.assembly import labels
from fvax.results.opening import check_result, settings
from fvax.results.variables import BUDGET, DIRECTIONS, FACTS

# Each table of coalitions, and what it gives: the shares, the full bank's value, the covariates'.
_TABLES = {
    f"coalition_{total}{kind}": (f"{share}{kind}", f"{total}{kind}")
    for total, share in (("r2", "share"), ("rho", "global_share"))
    for kind in ("", "_adj", "_cv")
}
_UNTOUCHED_BY_A_DROP = {
    *DIRECTIONS,
    *FACTS,
    *(f"covariate_{total}{kind}" for total in ("r2", "rho") for kind in ("", "_adj")),
    *("correlation", "partial_correlation", "n_covariates", "adjustment", "enough_units"),
}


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
        Intervals for shares would need a refit, and are left out. If a group is dropped, so are
        held-out figures, all intervals and Johnson weights.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> x = np.random.default_rng(0).normal(size=(5000, 3))
    >>> ds = fvax.decompose(x.sum(axis=1), x, ["a", "b", "c"])
    >>> fvax.regroup(ds, {"a and b": ["a", "b"]}).global_share.round(1).to_series().to_dict()
    {'a and b': 0.7}
    """
    ds = check_result(ds, "budget", "ladder")
    if (
        "member" not in ds.coords
        or ds["member"].ndim != 2
        or not _TABLES.keys() & ds.data_vars.keys()
    ):
        raise ValueError(
            "regroup needs the stored coalitions. Pass the result with all its variables."
        )
    old = [str(name) for name in ds["group"].values]
    names, made_of = _read_groups(groups, old)
    dropped = not made_of.any(0).all()
    stored = Coalitions(len(names), whole=True)
    positions = _positions(ds["member"].transpose("coalition", "group").values, made_of, stored)

    coords = {
        name: coord.variable
        for name, coord in ds.coords.items()
        if not {"group", "coalition"} & set(coord.dims)
    }
    coords |= {
        "group": xr.Variable("group", labels(names)),
        "member": xr.Variable(("coalition", "group"), stored.member),
        "group_color": ds["group_color"].variable[made_of.argmax(1)],
    }
    variables = {
        name: array.variable
        for name, array in ds.data_vars.items()
        if (
            name in _UNTOUCHED_BY_A_DROP
            if dropped
            else not {"group", "coalition"} & set(array.dims)
        )
        and name != "n_orderings"
    }
    for name, variable in _replay(ds, positions, stored, dropped).items():
        variable.attrs = {"long_name": BUDGET[name].long_name}
        variables[name] = variable
    if "feature_group" in coords:
        renamed = {old[j]: names[i] for i, j in np.argwhere(made_of)}
        before = coords["feature_group"].values.ravel()
        kept = np.flatnonzero([name in renamed for name in before])
        if dropped:
            coords, variables = (
                {name: v.isel(feature=kept, missing_dims="ignore") for name, v in own.items()}
                for own in (coords, variables)
            )
        coords["feature_group"] = xr.Variable(
            "feature", labels([renamed[name] for name in before[kept]])
        )
    used = {dim for variable in variables.values() for dim in variable.dims} | {"feature"}
    coords = {name: coord for name, coord in coords.items() if used.issuperset(coord.dims)}
    recorded = json.dumps(settings(ds) | {"shapley": "exact"})
    return xr.Dataset(variables, coords, ds.attrs | {"fvax_settings": recorded})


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


def _replay(
    ds: xr.Dataset, positions: np.ndarray, stored: Coalitions, dropped: bool
) -> dict[str, xr.Variable]:
    """All that follows from the coalitions at `positions`."""
    made: dict[str, xr.Variable] = {}

    def by_group(function: Any, table: xr.Variable) -> xr.Variable:
        return xr.apply_ufunc(
            function,
            table if table.chunks is None else table.chunk({"coalition": -1}),
            kwargs={"stored": stored},
            input_core_dims=[["coalition"]],
            output_core_dims=[["group"]],
            dask="parallelized",
            output_dtypes=[float],
            dask_gufunc_kwargs={"output_sizes": {"group": stored.n_groups}},
        )

    for name in (*_TABLES, "coalition_rank"):
        if name in ds.data_vars and not (dropped and name.endswith("_cv")):
            made[name] = table = ds.variables[name].isel(coalition=positions)
            if name in _TABLES:
                share, total = _TABLES[name]
                made[share] = by_group(shapley_values, table)
                if name in ("coalition_r2", "coalition_rho"):
                    made[share] = made[share].clip(0)
                if dropped:
                    made[total] = table.isel(coalition=-1)
    if "coalition_r2" in made:
        made["alone"], made["unique"] = (by_group(f, made["coalition_r2"]) for f in (alone, unique))
        made["noise"] = 1 - made["coalition_r2"].isel(coalition=-1)
    if dropped and {"rho", "rho_adj", "coalition_rank", "n_samples", "adjustment"} <= {*made, *ds}:
        rank = made["coalition_rank"].isel(coalition=-1)
        made["feature_rank"] = rank - made["coalition_rank"].isel(coalition=0)
        facts = rank, ds.variables["n_samples"], ds.variables["adjustment"] == "formula"
        made["null_r2"] = xr.apply_ufunc(
            noise_floor,
            made["rho"],
            made["rho_adj"],
            *facts,
            dask="parallelized",
            output_dtypes=[float],
        )
    return made
