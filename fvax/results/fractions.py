"""The variance that exactly each set of groups shares, from a result's stored coalitions."""

import numpy as np
import xarray as xr

from fvax.results.opening import each_fit, open_result, outer_dims, require
from fvax.results.regroup import regroup

_SHARED = "variance that these groups share, and no others"
_FRACTIONS = {
    "fraction": ("coalition_r2", f"in-sample {_SHARED}"),
    "fraction_adj": ("coalition_r2_adj", f"adjusted {_SHARED}"),
    "global_fraction": ("coalition_rho", f"in-sample {_SHARED}, over all latent variance"),
    "global_fraction_adj": ("coalition_rho_adj", f"adjusted {_SHARED}, over all latent variance"),
}


def fractions(ds: xr.Dataset) -> xr.Dataset:
    """Split the explained variance into the regions of the groups' Venn diagram.

    A single group's fraction is what only it explains. That of two groups is what either would
    explain and no other could. A shared fraction is a difference of R² values, and is negative
    where one group helps by cancelling part of another.

    Parameters
    ----------
    ds : Dataset
        A result of `decompose` or `ladder` that stores all its coalitions. A lazy one stays lazy.

    Returns
    -------
    xarray.Dataset
        `fraction` and `fraction_adj` along `direction` and `coalition`, and their `global_` twins.
        `member` says which groups each set has. They sum to R² less the covariates' part, and the
        empty set's is 0.

    References
    ----------
    This is commonality analysis, or variation partitioning as in `varpart` of the R package vegan.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> both, first, second = np.random.default_rng(0).normal(size=(3, 20_000))
    >>> ds = fvax.decompose(both, {"a": both + first, "b": both + second})
    >>> fvax.fractions(ds).global_fraction.values.round(1)
    array([0. , 0.2, 0.2, 0.3])
    """
    ds = open_result(ds, "budget", "ladder")
    require(ds, ("group",), "fractions")
    member = ds.variables.get("member")
    if member is not None and (dims := [dim for dim in outer_dims(ds) if dim in member.dims]):
        parts = [fractions(fit) for _, fit in each_fit(ds, (dims[0],))]
        return xr.concat(parts, dims[0], "all", "all", "equals", join="outer")
    if ds.sizes.get("coalition") != 2 ** ds.sizes.get("group", -1):
        raise ValueError(
            "fractions needs the R² of every set of groups. Pass the result with all its variables "
            "and groups. If its game was sampled or too large to store, fit it with fewer groups."
        )
    ds = regroup(ds, [str(name) for name in ds["group"].values])  # numbers the sets by bit mask
    found = {
        name: xr.apply_ufunc(
            _regions,
            ds[table] if ds[table].chunks is None else ds[table].chunk(coalition=-1),
            input_core_dims=[["coalition"]],
            output_core_dims=[["coalition"]],
            dask="parallelized",
            output_dtypes=[float],
        ).assign_attrs(long_name=long_name)
        for name, (table, long_name) in _FRACTIONS.items()
        if table in ds
    }
    return xr.Dataset(found).assign_coords(member=ds["member"])


def _regions(values: np.ndarray) -> np.ndarray:
    """What is lost without a set is the sum of the regions within it. This undoes that sum."""
    regions = values[..., -1:] - values[..., ::-1]
    for bit in range(values.shape[-1].bit_length() - 1):
        halves = regions.reshape(*values.shape[:-1], -1, 2, 2**bit)
        halves[..., 1, :] -= halves[..., 0, :]
        regions = halves.reshape(values.shape)
    return regions
