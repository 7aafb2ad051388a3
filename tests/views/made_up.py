"""Results with chosen numbers, so that tests of presentation need no fit."""

import json

import numpy as np
import xarray as xr

from fvax.results.variables import BUDGET, SCHEMA


def attributes(kind):
    return {"fvax_schema": SCHEMA, "fvax_kind": kind, "fvax_settings": json.dumps({"ci": 0.9})}


def budget(d=4, groups=("shape", "texture", "site"), *, covariates=0.0, floor=0.02, seed=0):
    """Two features a group. Adjusted shares are 0.02 lower than in sample, held-out ones 0.04."""
    rng = np.random.default_rng(seed)
    groups = [f"g{i}" for i in range(groups)] if isinstance(groups, int) else list(groups)
    g = len(groups)
    variance = 1 / np.arange(1, d + 1)
    variance /= variance.sum()
    share = 0.8 * (1 - covariates) * rng.dirichlet(np.full(g + 1, 0.6), d)[:, :g]
    values = {"variance_fraction": variance, "well_separated": np.arange(d) != 2, "null_r2": floor}
    for end, drop in {"": 0, "_adj": 0.02, "_cv": 0.04}.items():
        values["share" + end] = share - drop
        values["covariate_r2" + end] = np.full(d, covariates)
        values["r2" + end] = covariates + (share - drop).sum(axis=1)
        totals = {"global_share": "share", "rho": "r2", "covariate_rho": "covariate_r2"}
        values |= {total + end: variance @ values[part + end] for total, part in totals.items()}
    values["johnson"] = (share[:, :, None] * [0.25, 0.75]).reshape(d, -1)
    for name in ("r2", "share", "rho", "global_share"):
        values[name + "_ci"] = np.clip(np.add.outer(values[name + "_adj"], [-0.03, 0.03]), 0, 1)
    return xr.Dataset(
        {name: (BUDGET[name].dims, value) for name, value in values.items()},
        {
            "direction": [f"PC{i}" for i in range(d)],
            "group": groups,
            "group_color": ("group", np.arange(g)),
            "feature": [f"{group}_{end}" for group in groups for end in "ab"],
            "feature_group": ("feature", np.repeat(groups, 2)),
            "ci_bound": ["lower", "upper"],
        },
        attributes("budget"),
    )


def along(dim, labels, **options):
    """Budgets with seeds 0, 1, ... along `level` or an encoder dimension."""
    parts = [budget(seed=i, floor=0.03 * (i + 1), **options) for i in range(len(labels))]
    ds = xr.concat(parts, xr.DataArray(list(labels), dims=dim, name=dim), data_vars="all")
    if dim == "level":
        ds = ds.assign(n_features=6 * ds.level).assign_attrs(attributes("ladder"))
    return ds


def ceilings(d=3, groups=("grade", "site", "volume")):
    """The last group is continuous."""
    base = budget(d, groups)
    alone = base.share.where(base.group != base.group[-1].item())
    ceiling = alone + 0.1
    ds = xr.Dataset(
        {
            "alone": alone,
            "ceiling": ceiling,
            "alone_cv": alone - 0.03,
            "ceiling_cv": ceiling - 0.05,
            "within_cell_loss": 0.75 * (1 - ceiling),
            "unlabeled_loss": 0.25 * (1 - ceiling),
        }
    )
    ds = ds.assign({f"global_{name}": ds[name].dot(base.variance_fraction) for name in ds})
    for form in ("{}", "{}_cv", "global_{}", "global_{}_cv"):
        ds[form.format("attainment")] = ds[form.format("alone")] / ds[form.format("ceiling")]
    ds["null_ceiling"] = 0 * ds.global_ceiling + 0.06
    return ds.assign(variance_fraction=base.variance_fraction).assign_attrs(attributes("ceilings"))
