"""One short name for each direction, from the figures that noise cannot inflate."""

import numpy as np
import xarray as xr

from fvax.kernels.linalg import reciprocal
from fvax.results.compute import compute
from fvax.results.evidence import Arrays, covariates_explain, significant
from fvax.results.leading import FOR_WEIGHTS, leading_features
from fvax.results.opening import each_fit, is_wide, open_result, outer_dims, require
from fvax.results.variables import BUDGET

UNEXPLAINED, CONSTANT = "unexplained", "constant"

_NEEDED = (
    *("r2", "r2_adj", "covariate_r2", "covariate_r2_adj", "share", "share_adj", "correlation"),
    *("alone", "unique", "global_share", "null_r2", "coalition_rank", "n_samples"),
    *("resampling_unit", "adjustment", "variance_fraction", "member"),
)
_NEEDED_IF_WIDE = ("r2_cv", "covariate_r2_cv", "rho_cv", "n_samples", "variance_fraction")
_IF_PRESENT = (
    "r2_cv",
    "covariate_r2_cv",
    "share_cv",
    "johnson",
    "partial_correlation",
    *("term_correlation", "added_correlation", "term_added_correlation", "enters_after"),
    *("r2_p", "alone_p", "unique_p", "parts_p", "judged_fraction"),
)
# Past the third, a group is listed only if it has at least this much of the leading share.
_MOST_GROUPS, _EVEN = 3, 0.5
# The least share for the leading group, and for the others and any held-out figure read alone.
_LEAST, _NOTABLE = 0.01, 0.05
_LARGE = 0.25


def names(ds: xr.Dataset) -> xr.DataArray:
    """Name each direction after its leading groups, and their leading features with signs.

    Percentages are adjusted shares, or held-out ones where no adjustment exists. A group is named
    only if its `alone_p` or `unique_p` is under 0.001. A direction that cannot be told from noise
    is "unexplained", unless the covariates explain it. One that does not vary is "constant". A lazy
    result is computed as far as names need.

    Parameters
    ----------
    ds : Dataset
        A result of `decompose` or `ladder`.

    Returns
    -------
    DataArray
        Text, along `direction` and any levels and encoders. A direction that `where` has masked
        has the name "".

    Examples
    --------
    >>> import numpy as np, fvax
    >>> area, depth, hue = np.random.default_rng(0).normal(size=(3, 20_000))
    >>> features = {"area": area, "depth": depth, "hue": hue}
    >>> ds = fvax.decompose(3 * area - 2 * depth, features, ["size", "size", "colour"])
    >>> fvax.names(ds).item()
    'size 100% (area +, depth -)'
    """
    scalar = isinstance(ds, xr.Dataset) and "direction" not in ds.dims
    ds = open_result(ds, "budget", "ladder")
    require(ds, ("direction", "group", "feature"), "names")
    needed = _NEEDED_IF_WIDE if is_wide(ds) else _NEEDED
    if missing := [name for name in needed if name not in ds.variables]:
        raise ValueError(
            f"names needs {', '.join(missing)}. Pass the result with all its variables, before "
            "any mean over fits that differ in these."
        )
    if not {"group", "feature"} <= set(ds.dims):
        raise ValueError(
            "names compares groups and features. Select only directions, levels or encoders."
        )
    wanted = (*needed, *_IF_PRESENT, *(() if "johnson" in ds else FOR_WEIGHTS))
    used = [name for name in dict.fromkeys(wanted) if name in ds.variables and name in BUDGET]
    if any(ds.variables[name].chunks is not None for name in used):
        ds = compute(ds[used])
    dims = (*outer_dims(ds), "direction")
    found = np.empty([ds.sizes[dim] for dim in dims], object)
    for at, fit in each_fit(ds, dims[:-1]):
        found[tuple(at.values())] = _names_of(fit, used)
    held = (name for name in ds.coords if set(ds.variables[name].dims) <= set(dims))
    coords = {name: ds.coords[name] for name in held if name not in BUDGET}
    attrs = {"long_name": "the direction's name"}
    named = xr.DataArray(found, coords, dims, "name", attrs)
    return named.squeeze("direction") if scalar else named


def _names_of(fit: xr.Dataset, used: list[str]) -> list[str]:
    figures = {name: fit.variables[name].transpose(*BUDGET[name].dims).values for name in used}
    if np.isnan(figures["n_samples"]):
        return [""] * fit.sizes["direction"]
    groups = fit.variables["group"].values.astype(str)
    if is_wide(fit):
        explained, shares = _held_out_shares(figures, len(groups))
        features, total = np.broadcast_to("", (*shares.shape, 2)), figures["rho_cv"]
    else:
        member = fit.variables["member"].transpose("coalition", "group").values
        single = (member & (member.sum(1) == 1)[:, None]).argmax(0)
        explained, shares = _supported_shares(figures, single)
        features, total = leading_features(fit, figures, groups), figures["global_share"]
    rows = zip(explained, shares, features, strict=True)
    masked = np.isnan(figures["variance_fraction"]) & np.isfinite(total).any()
    found = np.array([_name(*row, groups) for row in rows], object)
    if not is_wide(fit) and figures["coalition_rank"][0]:
        share = figures["covariate_r2_adj"]
        for i in np.flatnonzero(covariates_explain(figures) & (share >= _NOTABLE)):
            if found[i] == UNEXPLAINED:
                found[i] = f"{share[i]:.0%} explained by the covariates"
    found[~(figures["variance_fraction"] > 0)] = CONSTANT
    found[masked] = ""
    return found.tolist()


def _held_out_shares(figures: Arrays, n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """As `_supported_shares`, where no adjusted figures exist."""
    gain = np.zeros_like(figures["variance_fraction"])
    if "r2_cv" in figures:
        gain = figures["r2_cv"] - figures["covariate_r2_cv"]
    gain = np.where(gain > 2 * _NOTABLE, gain, 0)
    if "share_cv" in figures:
        return gain, np.where(figures["share_cv"] < _NOTABLE, 0, figures["share_cv"])
    return gain, np.broadcast_to(gain[:, None] if n_groups == 1 else np.nan, (len(gain), n_groups))


def _supported_shares(figures: Arrays, single: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features' (direction,) gain and (direction, group) shares; 0 where noise could give them.

    The gain is negated where it is large but fails out of sample. Shares are NaN where only the
    total is known.
    """
    ranks, covariates = figures["coalition_rank"], figures["covariate_r2_adj"]
    real, passed = significant(figures, ranks[single] - ranks[0])
    if not np.isfinite(gain := figures["r2_adj"] - covariates).any():
        gain, shares = _held_out_shares(figures, len(single))
        if "r2_p" in figures and np.isfinite(figures["r2_p"]).any():
            return gain * real, shares * passed
        return gain, shares

    unconfirmed = np.zeros_like(real)
    if "r2_cv" in figures:
        held_out = figures["r2_cv"] - figures["covariate_r2_cv"]
        # A few blocks of a slow series can pass a test, and so can noise without a robust one.
        if str(figures["resampling_unit"]) == "block" or "r2_p" not in figures:
            real &= held_out > 0
        # One outlier can make a fit or sink its held-out score, and the figures cannot say which.
        unconfirmed = passed.any(1) & (held_out < 0) & (gain > _LARGE)
        unconfirmed &= str(figures["adjustment"]) == "formula"
    shares = np.maximum(figures["share_adj"], 0) * passed
    # Where other shares are negative, these can sum to more than there is.
    total, room = shares.sum(1), 1 - np.maximum(covariates, 0)
    shares *= np.minimum(room * reciprocal(total, total > 0), 1)[:, None]
    explained = np.minimum(np.maximum(gain, total), room) * real
    return np.where(
        unconfirmed, -gain, np.where(passed.any(1), explained, gain.clip(0) * real)
    ), shares


def _name(explained: float, shares: np.ndarray, features: np.ndarray, groups: np.ndarray) -> str:
    if explained < 0:
        return f"{-explained:.0%} in sample, but not held out"
    if not explained >= _LEAST:
        return UNEXPLAINED
    if np.isnan(shares).all():
        return f"{explained:.0%} explained (pass cv_shares=True to see by what)"
    parts: list[str] = []
    for group in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _LEAST)]:
        notable = shares[group] >= _NOTABLE and len(parts) < _MOST_GROUPS
        if notable or shares[group] >= _EVEN * shares.max():
            listed = [
                text
                for text in features[group, : 1 if parts else 2]
                if text not in ("", groups[group])
            ]
            parts.append(
                f"{groups[group]} {shares[group]:.0%}" + f" ({', '.join(listed)})" * bool(listed)
            )
    return ", ".join(parts) or f"{explained:.0%} explained, by no group clearly"
