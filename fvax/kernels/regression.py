"""Least squares from moments, restated on as few pseudo-rows as the design has dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fvax.kernels.absorption import Levels
from fvax.kernels.linalg import (
    diagonal,
    factor_and_solve,
    pivoted_root,
    reciprocal,
    solve_lower,
    span,
    squares,
)
from fvax.kernels.summary.levels import LevelSums
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT, DEPENDENT, FAINT, NO_VARIANCE, REGULAR


@dataclass(frozen=True)
class Regression:
    """What the covariates leave: features and explained targets, in orthonormal coordinates.

    Columns are in units of their own norm before the covariates were taken out.
    """

    x: np.ndarray  # (rank, feature), of full row rank
    y: np.ndarray  # (rank, direction)
    noise: np.ndarray  # (feature,) a column of x smaller than this is rounding error
    regular: bool  # the features are well conditioned, and so is any subset of them
    r2: np.ndarray  # (direction,)
    covariate_r2: np.ndarray  # (direction,)
    covariate_rank: int
    variance: np.ndarray  # (direction,) total sums of squares
    n_rows: int
    # If features are kept as codes: by bit mask, the fit with each set of those among the
    # covariates. This fit's own x and y are then those of the last.
    given: tuple["Regression", ...] = ()
    # If asked for: (coordinate, direction) as `y`, of all that counts as a covariate here.
    fixed: np.ndarray | None = None

    @property
    def rank(self) -> int:
        """The rank that the features add to the covariates."""
        by_codes = self.given[-1].covariate_rank - self.covariate_rank if self.given else 0
        return len(self.x) + by_codes


def regress(
    summary: Summary, n_covariates: int, chosen: np.ndarray | None = None, with_fixed: bool = False
) -> Regression:
    """Fit on the `chosen` shards, or on all rows. Covariates are the design's first columns."""
    moments = summary.total if chosen is None else summary.subset(chosen)
    if summary.levels is None:
        return _regress(summary, moments, n_covariates, with_fixed)
    coding, sums = summary.levels.coding, _LevelProducts(summary.levels, moments, chosen)
    norms, fits = centred_norms(summary, moments), []
    for mask in range(2 ** (len(coding.sizes) - coding.n_covariates)):
        left, by_labels, rank = sums.absorb((mask + 1 << coding.n_covariates) - 1)
        fit = _regress(summary, left, n_covariates, with_fixed, norms)
        unit = _per_variance(summary, fit.variance)
        if fit.fixed is not None:
            fit = replace(fit, fixed=np.vstack([fit.fixed, by_labels * np.sqrt(unit)]))
        share = squares(by_labels) * unit
        r2, before = (np.minimum(own + share, 1) for own in (fit.r2, fit.covariate_r2))
        fits.append(
            replace(fit, r2=r2, covariate_r2=before, covariate_rank=fit.covariate_rank + rank)
        )
    whole = net_of_covariates(fits[-1], fits[0])
    return replace(whole, given=tuple(fits)) if len(fits) > 1 else whole


def net_of_covariates(fit: Regression, other: Regression) -> Regression:
    """A fit, with only the covariates of the other counted as such."""
    return replace(fit, covariate_r2=other.covariate_r2, covariate_rank=other.covariate_rank)


class _LevelProducts:
    """One set of rows' moments, and its sums by level."""

    def __init__(self, levels: LevelSums, moments: Moments, chosen: np.ndarray | None) -> None:
        self.moments, self.label = moments, levels.coding.label
        self.zz, zx = levels.design_products(chosen)
        # About the means, so that the labels do not take the intercept's part.
        self.products = np.hstack([zx[:, 1:], levels.target_products(chosen)])
        self.products -= zx[:, :1] * (np.append(moments.xx[0, 1:], moments.xy[0]) / moments.weight)

    def absorb(self, mask: int) -> tuple[Moments, np.ndarray, int]:
        """The moments less these labels' fit, the targets' coordinates in it, and its rank.

        The targets keep their whole variance, of which shares are taken.
        """
        moments = self.moments
        if not mask:
            return moments, moments.xy[:0], 0
        at = np.flatnonzero(mask >> self.label & 1)
        fitted = Levels(self.zz[at][:, at], self.label[at]).whiten(self.products[at])
        (x, y), (xx, xy, yy) = np.hsplit(fitted, [len(moments.xx) - 1]), moments.centred()
        xx, xy = np.pad(xx - x.T @ x, (1, 0)), np.pad(xy - x.T @ y, [(1, 0), (0, 0)])
        xx[0, 0] = moments.weight
        return replace(moments, xx=xx, xy=xy, yy=yy), y, len(fitted) - 1


def _regress(
    summary: Summary,
    moments: Moments,
    n_covariates: int,
    with_fixed: bool,
    norms: np.ndarray | None = None,
) -> Regression:
    root, y, variance, regular = _solve(summary, moments)
    x, noise = _unit_columns(summary, root, norms)
    r2 = _r2(summary, y)
    covariate_r2, covariate_rank, fixed = np.where(np.isnan(r2), np.nan, 0), 0, y[:0]
    if n_covariates:
        taken = span(x[:, :n_covariates], noise[:n_covariates])
        fixed = taken.T @ y
        covariate_r2, covariate_rank = np.minimum(squares(fixed), r2), taken.shape[1]
        rest = np.linalg.qr(taken, mode="complete").Q[:, covariate_rank:]
        # A feature that the covariates reproduce is left with their rounding error too.
        noise = noise[n_covariates:] + noise[:n_covariates][x[:, :n_covariates].any(0)].max(
            initial=0
        )
        x, y = rest.T @ x[:, n_covariates:], rest.T @ y
    regular = regular and summary.conditioning.mix is None
    count = round(float(moments.count))
    fit = Regression(x, y, noise, regular, r2, covariate_r2, covariate_rank, variance, count)
    return replace(fit, fixed=fixed) if with_fixed else fit


def side_by_side(fits: Sequence[Regression]) -> Regression:
    """One fit for the directions of several, which were made on the same design and rows."""
    first = fits[0]
    if len(fits) == 1:
        return first

    def in_first_coordinates(fit: Regression) -> np.ndarray:
        if np.array_equal(fit.x, first.x):
            return fit.y
        return np.linalg.lstsq(fit.x.T, first.x.T, rcond=0)[0].T @ fit.y

    return replace(
        first,
        y=np.hstack([in_first_coordinates(fit) for fit in fits]),
        r2=np.concatenate([fit.r2 for fit in fits]),
        covariate_r2=np.concatenate([fit.covariate_r2 for fit in fits]),
        variance=np.concatenate([fit.variance for fit in fits]),
    )


def explained(summary: Summary, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(direction,) R² and total sums of squares on the `chosen` shards, and no more."""
    moments = summary.subset(chosen)
    by_labels = moments.xy[:0]
    if levels := summary.levels:
        every = 2 ** len(levels.coding.sizes) - 1
        moments, by_labels, _ = _LevelProducts(levels, moments, chosen).absorb(every)
    _, y, variance, _ = _solve(summary, moments)
    share = squares(by_labels) * _per_variance(summary, variance)
    return np.minimum(_r2(summary, y) + share, 1), variance


def prediction_error(summary: Summary, part: np.ndarray) -> np.ndarray:
    """(direction,) squared errors on the shards of `part`, of least squares fitted on the rest.

    What the rest cannot decide, such as a level that they lack, is predicted as their mean.
    """
    test, train = summary.gram(part), summary.gram(~part)
    (wanted, yy), (products, _) = summary.products(part), summary.products(~part)
    mean, both = products[:1] / train.xx[0, 0], train.plus(test, FAINT)
    fitted = both.solve(products + FAINT * test.dense_columns([0]) * mean)
    fitted += both.solve(products - train @ fitted)  # takes the test rows' pull out again
    return np.maximum(yy + np.einsum("km,km->m", fitted, test @ fitted - 2 * wanted), 0)


def correlations(summary: Summary, n_covariates: int) -> np.ndarray:
    """(direction, feature) Pearson correlations; NaN for a constant column."""
    root, y, _, _ = _solve(summary, summary.total)
    x = _unit_columns(summary, root)[0][:, n_covariates:]
    return np.where(x.any(0), np.clip(y.T @ x, -1, 1), np.nan)


def partial_correlations(fit: Regression) -> np.ndarray:
    """(direction, feature) correlations net of the covariates; NaN if they leave nothing."""
    x = unit_features(fit)
    left = np.sqrt(1 - fit.covariate_r2)[:, None] * x.any(0)
    return np.clip(fit.y.T @ x / np.where(left > 0, left, np.nan), -1, 1)


def dependent_features(fit: Regression, excused: np.ndarray) -> np.ndarray:
    """(column,) whether each takes part in a linear dependence among those not `excused`."""
    found = np.zeros(len(excused), bool)
    if len(fit.x) < np.count_nonzero(~excused):
        found[~excused] = squares(np.linalg.qr(fit.x[:, ~excused].T).Q.T) < 1 - AGREEMENT
    return found


def _r2(summary: Summary, y: np.ndarray) -> np.ndarray:
    return np.where(summary.total.yy > 0, np.minimum(squares(y), 1), np.nan)


def _solve(summary: Summary, moments: Moments) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """A (rank, k) root of the centred moments, and the unit-variance targets in its coordinates."""
    yy = moments.y_squares(moments.y_mean)
    # The full sample's scale tells a column that is constant in this subset from a small one.
    norms = diagonal(summary.total.xx)[1:]
    try:  # the intercept is the first pivot, and so centres the rest
        (lower,), (y,) = factor_and_solve(moments.xx[None], moments.xy[None])
        root, y = lower[1:, 1:].T, y[1:]
        regular = bool((diagonal(root) ** 2 > REGULAR * norms).all())
    except np.linalg.LinAlgError:
        regular = False
    if not regular:
        (xx, xy, _), size = moments.centred(), np.sqrt(norms)
        root, pivots = pivoted_root(xx / size / size[:, None], DEPENDENT)
        root *= size
        (y,) = solve_lower(root[None, :, pivots].mT, xy[None, pivots])
    return root, y * np.sqrt(_per_variance(summary, yy)), yy, regular


def _per_variance(summary: Summary, yy: np.ndarray) -> np.ndarray:
    """1 / yy; 0 for a target that is constant in this subset, and NaN for a dead one."""
    whole = summary.total.yy
    return np.where(whole > 0, reciprocal(yy, yy > NO_VARIANCE * whole), np.nan)


def centred_norms(summary: Summary, moments: Moments) -> np.ndarray:
    """(column,) the norms of the design about its means."""
    xx, mix = moments.centred()[0], summary.conditioning.mix
    own = diagonal(xx) if mix is None else np.einsum("kp,kp->p", xx @ mix[1:, 1:], mix[1:, 1:])
    return np.sqrt(np.maximum(own, 0))


def _unit_columns(
    summary: Summary, root: np.ndarray, norms: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The design's (rank, column) pseudo-rows at unit norm, constants at zero, and their noise.

    If labels were absorbed, the unit is the columns' `norms` before that.
    """
    conditioning = summary.conditioning
    x = root if conditioning.mix is None else root @ conditioning.mix[1:, 1:]
    noise = conditioning.noise[1:]
    if len(root) < root.shape[1]:  # this dependence was found in the moments, which are coarser
        noise = np.maximum(noise, AGREEMENT * conditioning.size[1:])
    norm = np.sqrt(squares(x))
    scale = reciprocal(norm if norms is None else np.maximum(norms, norm), norm > noise)
    return x * scale, np.where(scale > 0, noise * scale, 1)


def unit_features(fit: Regression) -> np.ndarray:
    """(rank, feature) what the covariates leave of each, at unit norm; 0 if they leave nothing."""
    norm = np.sqrt(squares(fit.x))
    return fit.x * reciprocal(norm, norm > fit.noise)
