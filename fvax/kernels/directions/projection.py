"""Summaries restated along the latent's axes, or along mixtures of them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import prod

import numpy as np

from fvax.kernels.linalg import reciprocal, squares
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.rows import Rows, by_encoder
from fvax.kernels.summary.shards import KeptRows, Summary
from fvax.kernels.tolerances import NEGLIGIBLE, NO_VARIANCE, SINGLE_PRECISION

_IN_CACHE = 2**15  # numbers


@dataclass(frozen=True)
class Axes:
    """What is known of each latent column by itself, as (encoder, latent)."""

    mean: np.ndarray
    sd: np.ndarray  # 0 for a dead one
    scale: np.ndarray  # what it is multiplied by: 1, unless it is standardised
    weight: float
    # Sums of squares: about the origin, and of rounding in single precision at most, and as stored.
    about_origin: np.ndarray
    fine: np.ndarray
    stored: np.ndarray

    @classmethod
    def of(cls, summary: Summary, origin: Origin, n_encoders: int, standardize: bool) -> "Axes":
        total, spread = summary.total, variances(summary)
        single = replace(origin, precision=np.minimum(origin.precision, SINGLE_PRECISION))
        fine, stored = (own.noise(np.sqrt(total.yy), total.weight) ** 2 for own in (single, origin))
        sd = np.sqrt(np.where(spread > fine + NO_VARIANCE * total.yy, spread, 0) / total.weight)
        scale = 1 / np.where((sd > 0) & standardize, sd, 1)
        every = origin.shift + total.y_mean, sd, scale, total.yy, fine, stored
        mean, sd, scale, *sums = (own.reshape(n_encoders, -1) for own in every)
        return cls(mean, sd, scale, float(total.weight), *sums)

    @property
    def live_scale(self) -> np.ndarray:
        return self.scale * (self.sd > 0)

    @property
    def total_variance(self) -> np.ndarray:
        """(encoder, 1) of the scaled columns."""
        return ((self.sd * self.scale) ** 2).sum(1, keepdims=True)

    def floor(self, loadings: np.ndarray) -> np.ndarray:
        """(encoder, direction) the sum of squares up to which a mixture of the columns is dead."""
        squared = loadings**2
        fine, stored, length = (
            (own[:, None] @ squared)[:, 0] for own in (self.fine, self.stored, self.scale**-2)
        )
        # An eigenvalue is only known to within the rounding error of the largest.
        about_origin = (self.about_origin * self.scale**2).sum(1, keepdims=True)
        coarse = np.minimum(stored, NEGLIGIBLE * self.weight * self.total_variance * length)
        return np.maximum(fine, coarse) + NO_VARIANCE * about_origin * length


def along(targets: np.ndarray, loadings: np.ndarray) -> np.ndarray:
    """(..., row, encoder * latent) -> (..., row, encoder * direction)."""
    stacked = targets.reshape(prod(targets.shape[:-1]), targets.shape[-1])
    turned = (by_encoder(stacked, len(loadings)) @ loadings).swapaxes(-2, -3)
    return turned.reshape(*targets.shape[:-1], len(loadings) * loadings.shape[2])


def score_squares(
    rows: Rows, origin: Origin, loadings: np.ndarray, shard: np.ndarray, n_shards: int
) -> np.ndarray:
    """(shard, encoder, direction) sums of squares about the origin, in the rows' own precision."""
    dtype = rows.targets.dtype if rows.targets.dtype == np.float32 else float
    y = rows.about(origin)[1].astype(dtype, copy=False)
    scores = by_encoder(y, len(loadings)) @ loadings.astype(dtype, copy=False)
    member = (np.arange(n_shards)[:, None] == shard).astype(float)
    return (member @ np.square(scores, dtype=float)).swapaxes(0, 1)


def with_exact_total(
    by_shard: np.ndarray, origin: Origin, axes: Axes, spectrum: tuple[np.ndarray, np.ndarray]
) -> np.ndarray:
    """All the rows' `score_squares`, scaled to the totals that the covariance gives."""
    (variance, loadings), found = spectrum, by_shard.sum(0)
    offset = ((axes.mean - origin.shift.reshape(axes.mean.shape))[:, None] @ loadings)[:, 0]
    return by_shard * (axes.weight * (variance + offset**2) * reciprocal(found, found > 0))


def project(
    summary: Summary, loadings: np.ndarray, axes: Axes, by_shard: np.ndarray | None = None
) -> Summary:
    """The summary along (encoder, latent, direction) loadings; dead directions become zero.

    One that holds neither rows nor products among the targets needs `score_squares`, `by_shard`.
    """
    total, shards, levels = summary.total, summary.shards, summary.levels
    if isinstance(shards, KeptRows):
        shards = replace(shards, y=along(shards.y, loadings))
        yy, levels = squares(shards.y), levels and replace(levels, y=shards.y)
    else:
        if by_shard is None:
            assert summary.target_blocks is not None
            by_shard = np.einsum("celd,eld->ced", summary.target_blocks @ loadings, loadings)
        xy = along(shards.xy, loadings)
        shards = replace(shards, xy=xy, yy=by_shard.reshape(len(by_shard), -1))
        yy, levels = shards.yy.sum(0), levels and replace(levels, y=along(levels.y, loadings))
    total = replace(total, xy=along(total.xy, loadings), yy=yy)
    cells = summary.cells and replace(summary.cells, xy=along(summary.cells.xy, loadings))
    turned = Summary(total, shards, summary.conditioning, None, levels, cells)
    return _scaled(turned, variances(turned) > axes.floor(loadings).ravel())


def keep_axes(summary: Summary, axes: Axes) -> Summary:
    """The summary along the latent axes, each at its scale; dead ones become zero."""
    return _scaled(summary, axes.live_scale.ravel())


def _scaled(summary: Summary, factor: np.ndarray) -> Summary:
    if (factor == 1).all():
        return summary

    def scaled(moments: Moments) -> Moments:
        return replace(moments, xy=moments.xy * factor, yy=moments.yy * factor * factor)

    shards = summary.shards
    shards = (
        replace(shards, y=shards.y * factor) if isinstance(shards, KeptRows) else scaled(shards)
    )
    levels = summary.levels and replace(summary.levels, y=summary.levels.y * factor)
    cells = summary.cells and replace(summary.cells, xy=summary.cells.xy * factor)
    return Summary(scaled(summary.total), shards, summary.conditioning, None, levels, cells)


def variances(summary: Summary) -> np.ndarray:
    """(direction,) sums of squares about the mean."""
    return summary.total.y_squares(summary.total.y_mean)


def part_variances(summary: Summary, parts: np.ndarray) -> np.ndarray:
    """(part, direction) variances with each of the (part, shard) parts left out in turn."""
    total, shards = summary.total, summary.shards
    if isinstance(shards, KeptRows):
        member, mean = parts[:, shards.shard].astype(float), total.y_mean
        inside, weight = np.zeros((len(parts), len(mean))), member @ shards.x[:, :1] ** 2
        step = max(_IN_CACHE // len(mean), 1)
        for at in (slice(start, start + step) for start in range(0, len(shards.y), step)):
            inside += member[:, at] @ (shards.y[at] - shards.x[at, :1] * mean) ** 2
    else:
        inside, weight = parts @ shards.y_squares(total.y_mean), parts @ shards.weight[:, None]
    return (variances(summary) - inside) / (total.weight - weight)


def weighted_total(
    weights: Sequence[np.ndarray], values: Sequence[np.ndarray], n_encoders: int
) -> np.ndarray:
    """Each encoder's weighted mean over chunks of directions, passing over those of no weight.

    Chunks of (*lead, encoder * direction) weights and (*lead, encoder * direction, *rest) values
    give (*lead, encoder, *rest).
    """
    lead, rest = weights[0].shape[:-1], values[0].shape[weights[0].ndim :]
    total, mass = 0.0, 0.0
    for weight, value in zip(weights, values, strict=True):
        weight = weight.reshape(*lead, n_encoders, 1, -1)
        value = value.reshape(*lead, n_encoders, weight.shape[-1], -1)
        total = total + weight @ (value if weight.all() else np.where(weight.mT > 0, value, 0))
        mass = mass + weight.sum(-1, keepdims=True)
    return np.reshape(total / mass, (*lead, n_encoders, *rest))
