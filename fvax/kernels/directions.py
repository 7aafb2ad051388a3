"""The directions of a latent space that a result lists, and summaries restated along them."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fvax.kernels.linalg import squares
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.shards import KeptRows, Summary, by_encoder
from fvax.kernels.tolerances import NEGLIGIBLE, NO_VARIANCE, SINGLE_PRECISION

# Past this many latent dimensions, only as many directions as there are rows are fitted.
_FULL_SPECTRUM = 2048
# Entries of a vector that are this close, relatively, are equally large.
_TIE = 1e-6
_IN_CACHE = 2**15  # numbers


@dataclass(frozen=True)
class Directions:
    """The latent columns as they are. A `Rotation` mixes them.

    A result lists the first directions, one for each label, and these may be few or oblique.
    Totals are taken over those in `spanning`, which are orthonormal and hold all the variance.
    """

    labels: tuple[str, ...]
    spanning: range

    @classmethod
    def axes(cls, columns: Sequence[str]) -> "Directions":
        return cls(tuple(columns), range(len(columns)))


@dataclass(frozen=True)
class Rotation(Directions, ABC):
    """Directions that are fitted, from moments that include the products among latent columns."""

    @abstractmethod
    def fit(self, summary: Summary, n_encoders: int) -> np.ndarray:
        """(encoder, latent, direction) loadings of unit length, the listed ones first."""

    def separated(self, variance: np.ndarray, left_out: np.ndarray, n_rows: float) -> np.ndarray:
        """Whether another sample would keep each (..., direction) apart from the others.

        `left_out` holds the (part, ..., direction) variances without each part of the units.
        """
        return variance > 0


@dataclass(frozen=True)
class Principal(Rotation):
    """Eigenvectors of the covariance, by falling variance, with their largest entry positive."""

    @classmethod
    def leading(cls, count: int | None, n_rows: int, n_latent: int) -> "Principal":
        """At most `count` of them are listed; None lists all."""
        fitted = n_latent if n_latent <= _FULL_SPECTRUM else min(n_latent, n_rows)
        return cls(tuple(f"PC{i}" for i in range(fitted)[:count]), range(fitted))

    def fit(self, summary: Summary, n_encoders: int) -> np.ndarray:
        total = summary.total
        mean = by_encoder(total.y_mean[None], n_encoders)
        if isinstance(summary.shards, KeptRows):
            rows = by_encoder(summary.shards.y, n_encoders)
            if len(self.spanning) < rows.shape[2]:
                rows = rows - summary.shards.x[:, :1] * mean
                return with_fixed_signs(np.linalg.svd(rows, full_matrices=False).Vh.mT)
            products = np.stack([own.T @ own for own in rows])
        else:
            assert summary.target_blocks is not None
            products = summary.target_blocks.sum(0)
        products -= total.weight * mean.mT * mean
        return with_fixed_signs(np.linalg.eigh(products).eigenvectors[..., ::-1])

    def separated(self, variance: np.ndarray, left_out: np.ndarray, n_rows: float) -> np.ndarray:
        """Anderson's test at 5% that an eigenvalue differs from both its neighbours'.

        Its normal-theory standard error is raised to the jackknife's when heavy tails or
        dependent rows make that one larger.
        """
        gap = -np.diff(variance)
        normal = (variance[..., 1:] + variance[..., :-1]) / np.sqrt(n_rows)
        jackknife = np.diff(left_out).std(0) * np.sqrt(len(left_out) - 1)
        apart = gap > np.sqrt(-2 * np.log(0.05)) * np.fmax(normal, jackknife)
        apart = np.pad(apart, [(0, 0)] * (apart.ndim - 1) + [(1, 1)], constant_values=True)
        return apart[..., 1:] & apart[..., :-1] & (variance > 0)


def with_fixed_signs(vectors: np.ndarray) -> np.ndarray:
    """(stack, entry, vector) vectors, each turned so that its largest entry is positive."""
    size = np.abs(vectors)
    # The first of near-equal entries decides, so that rounding cannot flip a sign.
    leading = (size >= size.max(1, keepdims=True) * (1 - _TIE)).argmax(1, keepdims=True)
    return vectors * np.sign(np.take_along_axis(vectors, leading, 1))


def project(summary: Summary, loadings: np.ndarray, origin: Origin) -> Summary:
    """The summary along (encoder, latent, direction) loadings; dead directions become zero."""
    n_encoders = len(loadings)

    def along(targets: np.ndarray) -> np.ndarray:
        turned = (by_encoder(targets, n_encoders) @ loadings).swapaxes(-2, -3)
        return turned.reshape(*targets.shape[:-1], -1)

    total, shards, levels = summary.total, summary.shards, summary.levels
    fine, stored = (
        by_encoder(_rounding(total, own)[None], n_encoders) @ loadings**2
        for own in (_at_least_single(origin), origin)
    )
    in_all, about_origin = (
        own.reshape(n_encoders, 1, -1).sum(2, keepdims=True)
        for own in (variances(summary), total.yy)
    )
    # An eigenvalue is only known to within the rounding error of the largest.
    floor = np.maximum(fine, np.minimum(stored, NEGLIGIBLE * in_all)) + NO_VARIANCE * about_origin
    if isinstance(shards, KeptRows):
        shards = replace(shards, y=along(shards.y))
        yy, levels = squares(shards.y), levels and replace(levels, y=shards.y)
    else:
        assert summary.target_blocks is not None
        by_shard = np.einsum("celd,eld->ced", summary.target_blocks @ loadings, loadings)
        shards = replace(shards, xy=along(shards.xy), yy=by_shard.reshape(len(by_shard), -1))
        yy, levels = shards.yy.sum(0), levels and replace(levels, y=along(levels.y))
    total = replace(total, xy=along(total.xy), yy=yy)
    cells = summary.cells and replace(summary.cells, xy=along(summary.cells.xy))
    return _silence(
        Summary(total, shards, summary.conditioning, None, levels, cells), floor.ravel()
    )


def keep_axes(summary: Summary, origin: Origin) -> Summary:
    """The summary along the latent axes as they are; dead ones become zero."""
    total = summary.total
    return _silence(summary, _rounding(total, _at_least_single(origin)) + NO_VARIANCE * total.yy)


def _rounding(total: Moments, origin: Origin) -> np.ndarray:
    """(target,) sums of squares of the rounding errors."""
    return origin.noise(np.sqrt(total.yy), total.weight) ** 2


def _at_least_single(origin: Origin) -> Origin:
    return replace(origin, precision=np.minimum(origin.precision, SINGLE_PRECISION))


def _silence(summary: Summary, floor: np.ndarray) -> Summary:
    live = variances(summary) > floor
    if live.all():
        return summary

    def silenced(moments: Moments) -> Moments:
        return replace(moments, xy=moments.xy * live, yy=moments.yy * live)

    shards = summary.shards
    shards = (
        replace(shards, y=shards.y * live) if isinstance(shards, KeptRows) else silenced(shards)
    )
    levels = summary.levels and replace(summary.levels, y=summary.levels.y * live)
    cells = summary.cells and replace(summary.cells, xy=summary.cells.xy * live)
    return Summary(silenced(summary.total), shards, summary.conditioning, None, levels, cells)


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
