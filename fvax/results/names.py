"""One short name for each direction, from the figures that noise cannot inflate."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from fvax.kernels.inference.evidence import above_noise, share_threshold
from fvax.results.compute import compute
from fvax.results.opening import check_result
from fvax.results.variables import BUDGET

UNEXPLAINED = "unexplained"

_NEEDED = (
    *("r2", "r2_adj", "covariate_r2", "covariate_r2_adj", "share", "share_adj", "correlation"),
    *("global_share", "global_share_adj", "null_r2", "coalition_rank", "n_samples"),
    *("resampling_unit", "adjustment"),
)
_IF_PRESENT = ("r2_cv", "covariate_r2_cv", "share_cv", "r2_ci", "johnson", "partial_correlation")
_MOST_GROUPS = 3
# The least share for the leading group, and for the others and any held-out figure read alone.
_LEAST, _NOTABLE = 0.01, 0.05
_LARGE = 0.25

Arrays = Mapping[str, np.ndarray]


def names(ds: xr.Dataset) -> xr.DataArray:
    """Name each direction after its leading groups, and their leading features with signs.

    Percentages are adjusted shares, or held-out ones where no adjustment exists. A group is named
    only if a noise group of its width would seldom reach its share. A direction that cannot be
    told from noise is "unexplained". A lazy result is computed as far as names need.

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
    ds = check_result(ds, "budget", "ladder")
    if missing := [name for name in (*_NEEDED, "member") if name not in ds.variables]:
        raise ValueError(
            f"names needs {', '.join(missing)}. Pass the result with all its variables."
        )
    if not {"group", "feature"} <= set(ds.dims):
        raise ValueError(
            "names compares groups and features. Select only directions, levels or encoders."
        )
    used = [name for name in (*_NEEDED, *_IF_PRESENT) if name in ds.variables]
    if any(ds.variables[name].chunks is not None for name in used):
        ds = compute(ds[used])
    template = ds["r2"].transpose(..., "direction")
    found = np.empty(template.shape, object)
    member = ds["member"].transpose("coalition", "group").values
    single = (member & (member.sum(1) == 1)[:, None]).argmax(0)
    groups, features = (ds[dim].values.astype(str) for dim in ("group", "feature"))
    in_group = ds["feature_group"].values.astype(str) == groups[:, None]
    is_level = np.char.find(features, "=") > 0
    for index in np.ndindex(template.shape[:-1]):
        at = dict(zip(template.dims, index, strict=False))
        figures = {
            name: ds.variables[name]
            .isel(at, missing_dims="ignore")
            .transpose(*BUDGET[name].dims)
            .values
            for name in used
        }
        explained, shares = _supported_shares(figures, single)
        leading = _leading_features(figures, in_group, features, is_level)
        found[index] = [_name(*row, groups) for row in zip(explained, shares, leading, strict=True)]
    named = xr.DataArray(
        found, template.coords, template.dims, "name", {"long_name": "the direction's name"}
    )
    return named.squeeze("direction") if scalar else named


def _supported_shares(figures: Arrays, single: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The features' (direction,) gain and (direction, group) shares; 0 where noise could give them.

    The gain is negated where it is large but fails out of sample. Shares are NaN where only the
    total is known.
    """
    ranks = figures["coalition_rank"] - figures["coalition_rank"][0]
    covariates, gain_adj = figures["covariate_r2"], figures["r2_adj"] - figures["covariate_r2_adj"]
    held_out = figures["r2_cv"] - figures["covariate_r2_cv"] if "r2_cv" in figures else None
    if not np.isfinite(gain_adj).any():
        gain = (
            0 * covariates if held_out is None else np.where(held_out > 2 * _NOTABLE, held_out, 0)
        )
        shares = figures.get("share_cv", np.nan * figures["share"])
        return gain, np.where(shares < _NOTABLE, 0, shares)

    # The floor counts the covariates' columns too.
    per_column = float(figures["null_r2"]) / max(figures["coalition_rank"][-1], 1)
    per_column = max(per_column, 1 / (int(figures["n_samples"]) - 1))
    per_column /= max(1 - per_column * figures["coalition_rank"][0], 1e-12)
    floor = per_column * ranks[-1]
    real = above_noise(
        (figures["r2"] - covariates) / np.maximum(1 - covariates, 1e-12),
        gain_adj / np.maximum(1 - figures["covariate_r2_adj"], 1e-12),
        ranks[-1],
        floor,
    )
    by_formula, unconfirmed = str(figures["adjustment"]) == "formula", np.zeros_like(real)
    if held_out is not None:
        # A few blocks of a slow series are the weakest evidence.
        predicts = held_out > (_NOTABLE if str(figures["resampling_unit"]) == "block" else 0)
        # One outlier can make a fit or sink its held-out score, and the figures cannot say which.
        unconfirmed = real & ~predicts & by_formula & (gain_adj > _LARGE)
        real &= predicts
    if "r2_ci" in figures:
        real &= ~(figures["r2_ci"][:, 0] <= 0)

    shares = figures["share_adj"]
    # On average, half of what the other groups explain is gone before a group enters.
    left = 1 - figures["covariate_r2_adj"][:, None] - np.maximum(gain_adj[:, None] - shares, 0) / 2
    nominal = ranks[single] * per_column * left / max(1 - floor, 1e-12)
    seen = np.fmax(figures["share"] - shares, figures["global_share"] - figures["global_share_adj"])
    # With few or unequal units, the jackknife sees only part of the bias.
    threshold = share_threshold(
        ranks[single],
        np.fmax(nominal, seen * (1 if by_formula else 1.5)),
    )
    return np.maximum(gain_adj, 0) * (1.0 * real - unconfirmed), np.where(
        shares > threshold, shares, 0
    )


def _leading_features(
    figures: Arrays, in_group: np.ndarray, features: np.ndarray, is_level: np.ndarray
) -> np.ndarray:
    """(direction, group, 2) texts such as "area +"; empty where there is no such feature."""
    correlation = figures.get("partial_correlation", figures["correlation"])
    weight = np.nan_to_num(figures.get("johnson", correlation**2))
    # A weight with next to no correlation comes from a curve or a contrast, which has no sign.
    signed = correlation**2 > np.maximum(0.2 * weight, 9 / figures["n_samples"])
    signs = np.array(["", " +", " -"], object)[signed * (1 + (correlation < 0))]
    texts = np.full((len(weight), len(in_group), 2), "", object)
    rows = np.arange(len(weight))[:, None]
    for group, columns in enumerate(map(np.flatnonzero, in_group)):
        top = columns[np.argsort(-weight[:, columns], axis=1, kind="stable")[:, :2]]
        strong = weight[rows, top] > 0.25 * weight[rows, top[:, :1]]
        # A level with no sign only helps to mark out the reference level, so it would mislead.
        strong &= signed[rows, top] | ~is_level[top]
        texts[:, group, : top.shape[1]] = np.where(
            strong, features.astype(object)[top] + signs[rows, top], ""
        )
    return texts


def _name(explained: float, shares: np.ndarray, features: np.ndarray, groups: np.ndarray) -> str:
    if explained < 0:
        return f"{-explained:.0%} in sample, but not held out"
    if not explained >= _LEAST:
        return UNEXPLAINED
    if np.isnan(shares).all():
        return f"{explained:.0%} explained (pass cv_shares=True to see by what)"
    parts: list[str] = []
    for group in np.argsort(-shares, kind="stable")[:_MOST_GROUPS]:
        if shares[group] >= (_NOTABLE if parts else _LEAST):
            listed = [
                text
                for text in features[group, : 1 if parts else 2]
                if text not in ("", groups[group])
            ]
            parts.append(
                f"{groups[group]} {shares[group]:.0%}" + f" ({', '.join(listed)})" * bool(listed)
            )
    return ", ".join(parts) or f"{explained:.0%} explained, by no group clearly"
