"""Take the in-sample bias out of R²: by formula for independent rows, else by the jackknife."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import FAINT, Regression, regress
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import NO_SHARE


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
    return np.where(use_nominal, nominal, (rho - rho_adj) / np.where(use_nominal, 1, left))


@dataclass(frozen=True)
class Jackknife:
    """Refits with each part of the units left out. There are none where the formula holds."""

    refits: list[Regression]
    enough_units: bool

    def adjust(self, whole: np.ndarray, summed_left_out: np.ndarray) -> np.ndarray:
        if not self.enough_units:
            return np.full(whole.shape, np.nan)
        return jackknife_centre(whole, summed_left_out / len(self.refits), len(self.refits))

    def adjusted_r2(self, fit: Regression, covariates_only: bool = False) -> np.ndarray:
        name, rank = ("covariate_r2", 0) if covariates_only else ("r2", fit.rank)
        whole = getattr(fit, name)
        if not self.refits or rank + fit.covariate_rank == 0:
            return by_formula(whole, rank + fit.covariate_rank, fit.n_rows)
        return self.adjust(whole, np.sum([getattr(refit, name) for refit in self.refits], axis=0))


def jackknife(summary: Summary, plan: Plan, fit: Regression, n_covariates: int) -> Jackknife:
    if formula_holds(summary, plan):
        return Jackknife([], fit.n_rows - 1 > fit.rank + fit.covariate_rank)
    refits = _refits(summary, plan, n_covariates)
    slow = plan.unit == "block" and _slowness(summary, plan, n_covariates) > len(plan.parts) - 1
    return Jackknife(refits, _supported(summary, plan, fit, refits) and not slow)


def supports_intervals(
    summary: Summary, plan: Plan, fit: Regression, done: Jackknife, n_covariates: int
) -> bool:
    """Intervals rest on the jackknife even where the adjusted figures do not."""
    if done.refits or not done.enough_units:
        return done.enough_units
    return _supported(summary, plan, fit, _refits(summary, plan, n_covariates))


def _slowness(summary: Summary, plan: Plan, n_covariates: int) -> float:
    """The sum over features of their variance between the parts over that within them.

    Past the parts' degrees of freedom, the bank drifts so slowly that blocks of rows are not
    independent. No one feature, such as a trend, counts for more than 5.
    """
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
    return float((between * reciprocal(within, within > noise**2)).sum())


def _refits(summary: Summary, plan: Plan, n_covariates: int) -> list[Regression]:
    return [regress(summary, n_covariates, ~part) for part in plan.parts]


def _supported(summary: Summary, plan: Plan, fit: Regression, refits: list[Regression]) -> bool:
    """Whether the jackknife can see the bias.

    It is blind to a dimension of the bank that lives in one part alone, such as when there are as
    many subject-level features as subjects. Each such dimension is a rank that one refit lacks,
    and matters by the rows that it fits: a level that only one row has does next to no harm.
    """
    saturated = any(refit.rank + refit.covariate_rank >= refit.n_rows - 1 for refit in refits)
    if plan.n_units < 5 or saturated:
        return False
    if sum(fit.rank - refit.rank for refit in refits) <= 2:
        return True
    return (
        sum(_weight_fitted_alone(summary, part) for part in plan.parts)
        <= 0.05 * summary.total.weight
    )


def _weight_fitted_alone(summary: Summary, part: np.ndarray) -> float:
    """How much of a part's weight is picked out by functions of the design that are 0 elsewhere."""
    inside = summary.gram(part)
    # A fit that only such functions can take part in: the other rows all but forbid the rest.
    sums = inside.dense_columns([0])
    return FAINT * (sums.T @ summary.gram(~part).plus(inside, FAINT).solve(sums)).item()
