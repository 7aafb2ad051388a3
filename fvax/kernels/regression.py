"""Least squares from moments, restated on as few pseudo-rows as the design has dimensions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fvax.kernels.linalg import (
    diagonal,
    factor_and_solve,
    least_squares,
    pivoted_root,
    reciprocal,
    solve_lower,
    span,
    squares,
)
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT, DEPENDENT, NO_VARIANCE, REGULAR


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

    @property
    def rank(self) -> int:
        """The rank that the features add to the covariates."""
        return len(self.x)


def regress(summary: Summary, n_covariates: int, chosen: np.ndarray | None = None) -> Regression:
    """Fit on the `chosen` shards, or on all rows. Covariates are the design's first columns."""
    moments = summary.total if chosen is None else summary.subset(chosen)
    root, y, variance, regular = _solve(summary, moments)
    x, noise = _unit_columns(summary, root)
    r2 = _r2(summary, y)
    covariate_r2, covariate_rank = np.where(np.isnan(r2), np.nan, 0), 0
    if n_covariates:
        taken = span(x[:, :n_covariates], noise[:n_covariates])
        covariate_r2, covariate_rank = np.minimum(squares(taken.T @ y), r2), taken.shape[1]
        rest = np.linalg.qr(taken, mode="complete").Q[:, covariate_rank:]
        # A feature that the covariates reproduce is left with their rounding error too.
        noise = noise[n_covariates:] + noise[:n_covariates][x[:, :n_covariates].any(0)].max(
            initial=0
        )
        x, y = rest.T @ x[:, n_covariates:], rest.T @ y
    regular = regular and summary.conditioning.mix is None
    count = round(float(moments.count))
    return Regression(x, y, noise, regular, r2, covariate_r2, covariate_rank, variance, count)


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
    _, y, variance, _ = _solve(summary, summary.subset(chosen))
    return _r2(summary, y), variance


def prediction_error(summary: Summary, part: np.ndarray) -> np.ndarray:
    """(direction,) squared errors on the shards of `part`, of least squares fitted on the rest."""
    test = summary.subset(part)
    train = summary.total - test
    fitted = least_squares(train.xx, train.xy, diagonal(summary.total.xx), DEPENDENT)
    return np.maximum(test.yy + np.einsum("km,km->m", fitted, test.xx @ fitted - 2 * test.xy), 0)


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


def dependent_features(fit: Regression) -> np.ndarray:
    """(feature,) whether each takes part in a linear dependence, covariates included."""
    if fit.rank == fit.x.shape[1]:
        return np.zeros(fit.rank, bool)
    leverage = squares(np.linalg.qr(fit.x.T).Q.T)
    return leverage < 1 - AGREEMENT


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
    scale = np.sqrt(reciprocal(yy, yy > NO_VARIANCE * summary.total.yy))
    return root, y * np.where(summary.total.yy > 0, scale, np.nan), yy, regular


def _unit_columns(summary: Summary, root: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The design's (rank, column) pseudo-rows at unit norm, constants at zero, and their noise."""
    conditioning = summary.conditioning
    x = root if conditioning.mix is None else root @ conditioning.mix[1:, 1:]
    noise = conditioning.noise[1:]
    if len(root) < root.shape[1]:  # this dependence was found in the moments, which are coarser
        noise = np.maximum(noise, AGREEMENT * conditioning.size[1:])
    norm = np.sqrt(squares(x))
    scale = reciprocal(norm, norm > noise)
    return x * scale, np.where(scale > 0, noise * scale, 1)


def unit_features(fit: Regression) -> np.ndarray:
    """(rank, feature) what the covariates leave of each, at unit norm; 0 if they leave nothing."""
    norm = np.sqrt(squares(fit.x))
    return fit.x * reciprocal(norm, norm > fit.noise)
