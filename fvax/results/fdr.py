"""Control the false discovery rate over many p-values."""

from collections.abc import Sequence

import numpy as np
import xarray as xr


def fdr(p: xr.DataArray, dim: str | Sequence[str] = "direction") -> xr.DataArray:
    """Adjust p-values for their number, by Benjamini and Hochberg's procedure.

    Of the findings whose adjusted value is under 0.05, at most 5% are expected to be false.

    Parameters
    ----------
    p : DataArray
        Such as `ds.unique_p`. NaN stays NaN, and does not count as a test. A lazy one stays lazy.
    dim : str, or several
        The dimensions along which tests are one family.

    Returns
    -------
    DataArray
        With the same dimensions and labels.

    References
    ----------
    Benjamini and Hochberg (1995). Controlling the false discovery rate.

    Examples
    --------
    >>> import fvax, xarray as xr
    >>> fvax.fdr(xr.DataArray([0.01, 0.04, 0.5, 0.002], dims="direction")).values.round(3)
    array([0.02 , 0.053, 0.5  , 0.008])
    """
    if not isinstance(p, xr.DataArray):
        raise TypeError(f"fdr takes a DataArray, such as ds.r2_p, not a {type(p).__name__}.")
    dims = [dim] if isinstance(dim, str) else list(dim)
    if missing := [own for own in dims if own not in p.dims]:
        raise ValueError(
            f"These p-values have no dimension {missing[0]!r}. Pass dim= one of {list(p.dims)}."
        )
    adjusted = xr.apply_ufunc(
        _step_up,
        p if p.chunks is None else p.chunk(dict.fromkeys(dims, -1)),
        kwargs={"n_dims": len(dims)},
        input_core_dims=[dims],
        output_core_dims=[dims],
        dask="parallelized",
        output_dtypes=[float],
    ).transpose(*p.dims)
    adjusted.attrs = {"long_name": "p-value adjusted for the false discovery rate"}
    return adjusted


def _step_up(p: np.ndarray, n_dims: int) -> np.ndarray:
    """SciPy's `false_discovery_control` refuses NaN."""
    if ((p < 0) | (p > 1)).any():
        raise ValueError("fdr takes p-values, but these are not all between 0 and 1.")
    flat = p.reshape(*p.shape[:-n_dims], -1)
    order, count = flat.argsort(-1), np.isfinite(flat).sum(-1, keepdims=True)
    scaled = np.take_along_axis(flat, order, -1) * count / np.arange(1, flat.shape[-1] + 1)
    adjusted = np.empty(flat.shape)
    np.put_along_axis(adjusted, order, np.fmin.accumulate(scaled[..., ::-1], -1)[..., ::-1], -1)
    return adjusted.reshape(p.shape)
