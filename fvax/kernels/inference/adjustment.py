"""Take the in-sample bias out of R².

The formula takes out what independent, equally weighted rows would have. For any other rows, the
jackknife then takes out what the formula has left.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fvax.kernels.absorption import Gram
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import Regression, regress
from fvax.kernels.summary.levels import Coding, References
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import FAINT, NO_SHARE

_FEWEST_UNITS = 5
# Uneven weights must leave at least half of the rows' worth, or this many beyond the bank's rank.
_SPARE_ROWS = 20
# The most weight that dimensions which live in a single part may fit, beyond a row each, and
# how many such dimensions do not matter at all.
_MOST_LOCAL, _FEW_LOCAL = 0.05, 2


def by_formula(r2: np.ndarray, rank: np.ndarray | int, n_rows: int) -> np.ndarray:
    """Adjusted R² for independent, equally weighted rows; NaN without residual freedom."""
    return 1 - (1 - r2) * stretch(rank, n_rows)


def stretch(rank: np.ndarray | int, n_rows: int) -> np.ndarray:
    """The factor by which the formula raises the unexplained share."""
    freedom = n_rows - 1 - np.asarray(rank)
    return (n_rows - 1) / np.where(freedom > 0, freedom, np.nan)


def jackknife_centre(whole: np.ndarray, mean_left_out: np.ndarray, n_parts: int) -> np.ndarray:
    return whole - (n_parts - 1) * (mean_left_out - whole)


def formula_holds(summary: Summary, plan: Plan) -> bool:
    """Whether the rows are independent and equally weighted."""
    total = summary.total
    return plan.unit == "row" and total.effective_count > float(total.count) * (1 - NO_SHARE)


def noise_floor(
    rho: np.ndarray, rho_adj: np.ndarray, rank: Any, n_rows: Any, formula: Any
) -> np.ndarray:
    """The in-sample R² that the bank would reach without signal. All arguments broadcast."""
    nominal = np.minimum(rank / np.maximum(n_rows - 1, 1), 1)
    left = 1 - rho_adj
    use_nominal = formula | (nominal == 1) | (left < NO_SHARE)
    implied = np.clip((rho - rho_adj) / np.where(use_nominal, 1, left), 0, 1)
    return np.where(use_nominal, nominal, implied)


def formula_r2(fit: Regression, covariates_only: bool = False) -> np.ndarray:
    if covariates_only:
        return by_formula(fit.covariate_r2, fit.covariate_rank, fit.n_rows)
    return by_formula(fit.r2, fit.rank + fit.covariate_rank, fit.n_rows)


@dataclass(frozen=True)
class Jackknife:
    """Refits with each part of the units left out. There are none where the formula holds."""

    refits: list[Regression]
    enough_units: bool
    # (direction,) False where one part holds so much of the variance that R² would pass 1.
    trusted: np.ndarray | bool = True

    def adjust(self, whole: np.ndarray, summed_left_out: np.ndarray | float) -> np.ndarray:
        """(direction, ...) figures by the formula: on the whole sample, and summed over refits."""
        if not self.refits:
            return whole
        if not self.enough_units:
            return np.full(whole.shape, np.nan)
        mean = np.asarray(summed_left_out) / len(self.refits)
        return np.where(self.trusted, jackknife_centre(whole, mean, len(self.refits)).T, whole.T).T

    def adjusted_r2(self, fit: Regression, covariates_only: bool = False) -> np.ndarray:
        whole = formula_r2(fit, covariates_only)
        if covariates_only and not fit.covariate_rank:
            return whole
        return self.adjust(whole, sum(formula_r2(own, covariates_only) for own in self.refits))


def jackknife(
    summary: Summary, plan: Plan, fit: Regression, n_covariates: int, supported: bool | None = None
) -> Jackknife:
    """`supported` is the verdict on the bank without the subjects' own label, if it has one."""
    if formula_holds(summary, plan):
        return Jackknife([], fit.n_rows - 1 > fit.rank + fit.covariate_rank)
    refits = _refits(summary, plan, n_covariates)
    if supported is None:
        supported = _sees_the_bias(summary, plan, fit, refits, n_covariates)
    supported = supported and _has_room(summary, plan, fit, refits)
    done = Jackknife(refits, supported and not drifts_slowly(summary, plan, n_covariates))
    return replace(done, trusted=done.adjusted_r2(fit) <= 1)


@dataclass(frozen=True)
class Support:
    """Intervals rest on the jackknife even where the adjusted figures do not."""

    enough_units: bool
    # The rank over the residual freedom, if the formula and the jackknife see the same bias.
    rank_ratio: float | None = None


def interval_support(
    summary: Summary, plan: Plan, fit: Regression, done: Jackknife, n_covariates: int
) -> Support:
    if done.refits or not done.enough_units:
        return Support(done.enough_units)
    refits, rank = _refits(summary, plan, n_covariates), fit.rank + fit.covariate_rank
    enough = _has_room(summary, plan, fit, refits)
    enough = enough and _sees_the_bias(summary, plan, fit, refits, n_covariates)
    if has_local_dimensions(fit, refits):
        return Support(enough)
    return Support(enough, rank / max(fit.n_rows - 1 - rank, 1))


def has_local_dimensions(fit: Regression, refits: list[Regression]) -> bool:
    """Whether the design has more than a few dimensions that live in one part alone."""
    rank = fit.rank + fit.covariate_rank
    return sum(rank - own.rank - own.covariate_rank for own in refits) > _FEW_LOCAL


def subject_part(
    within: Regression, within_adj: np.ndarray, bare: Regression, bare_adj: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(direction,) what the subjects' means add to a fit without them: in sample, and adjusted."""
    adds = within.rank + within.covariate_rank > bare.rank + bare.covariate_rank
    return np.maximum(within.r2 - bare.r2, 0) * adds, (within_adj - bare_adj) * adds


def drifts_slowly(summary: Summary, plan: Plan, n_covariates: int) -> bool:
    """Whether the bank changes so slowly that blocks of rows are not independent.

    That is when the features' variances between the parts, over those within them, sum to more than
    the parts' degrees of freedom. No one feature, such as a trend, counts for more than 5.
    """
    if plan.unit != "block":
        return False
    conditioning, levels = summary.conditioning, summary.levels
    sums = np.array([summary.subset(part).xx[0] for part in plan.parts])
    sums = sums if conditioning.mix is None else sums @ conditioning.mix
    weights, features = sums[:, 0], slice(1 + n_covariates, None)
    sums, size, noise = sums[:, features], conditioning.size[features], conditioning.noise[features]
    if levels:
        own = levels.coding.label >= levels.coding.n_covariates
        counts = np.array([levels.design_products(part)[1][own, 0] for part in plan.parts])
        sums, size = np.hstack([sums, counts]), np.append(size, np.sqrt(counts.sum(0)))
        noise = np.pad(noise, (0, counts.shape[1]))
    grand = sums.sum(0) ** 2 / weights.sum()
    between = reciprocal(weights, weights > 0) @ sums**2 - grand
    within = np.maximum(size**2 - grand - between, between / 5)
    return bool((between * reciprocal(within, within > noise**2)).sum() > len(plan.parts) - 1)


def _refits(summary: Summary, plan: Plan, n_covariates: int) -> list[Regression]:
    return [regress(summary, n_covariates, ~part) for part in plan.parts]


def _has_room(summary: Summary, plan: Plan, fit: Regression, refits: list[Regression]) -> bool:
    """Whether units, rows and their effective number under any weights all suffice."""
    saturated = any(refit.rank + refit.covariate_rank >= refit.n_rows - 1 for refit in refits)
    needed = min(fit.n_rows / 2, fit.rank + fit.covariate_rank + _SPARE_ROWS)
    return (
        plan.n_units >= _FEWEST_UNITS and not saturated and summary.total.effective_count >= needed
    )


def _sees_the_bias(
    summary: Summary, plan: Plan, fit: Regression, refits: list[Regression], n_covariates: int
) -> bool:
    """The jackknife is blind to a dimension of the bank that lives in one part alone.

    Each is a rank that one refit lacks. The formula charges it one row, which is right for a level
    seen once, and wrong when there are as many subject-level features as subjects.
    """
    n_local = sum(fit.rank - refit.rank for refit in refits)
    if n_local <= _FEW_LOCAL:
        return True
    coding = summary.levels.coding if summary.levels else Coding()
    dense = np.arange(len(summary.conditioning.size)) <= n_covariates
    fixed = np.flatnonzero(np.append(dense, coding.label < coding.n_covariates))
    weight = 0.0
    for part in plan.parts:
        grams = [summary.design_gram(References(), own) for own in (part, ~part)]
        weight += _weight_fitted_alone(*grams)
        if fit.covariate_rank:  # what covariates fit alone is held fixed, and has no such bias
            weight -= _weight_fitted_alone(*(own.block(fixed, fixed) for own in grams))
    return weight / summary.total.weight - n_local / fit.n_rows <= _MOST_LOCAL


def _weight_fitted_alone(inside: Gram, outside: Gram) -> float:
    """How much of a part's weight is picked out by functions of the design that are 0 elsewhere."""
    sums = inside.dense_columns([0])
    return FAINT * (sums.T @ outside.plus(inside, FAINT).solve(sums)).item()
