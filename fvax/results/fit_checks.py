"""What can be wrong with a fit. Each check gives its warning, or None."""

from typing import Any

import numpy as np

from fvax import exceptions as warns
from fvax.inputs import sample_size_warning
from fvax.inputs.names import listing
from fvax.results.opening import Settings

_GAP = 0.2
_ROWS_PER_FOLD = 5
_NAMED = 12


def dropped(_: Settings, n_dropped: int) -> Warning | None:
    if not n_dropped:
        return None
    rows = "1 row" if n_dropped == 1 else f"{n_dropped:,} rows"
    return warns.DroppedRowsWarning(f"Dropped {rows} with missing or infinite values.")


def sample_size(_: Settings, n: int, n_features: int, n_covariates: int) -> Warning | None:
    return sample_size_warning(int(n), int(n_features + n_covariates))


def folds(options: Settings, n: int) -> Warning | None:
    asked = options["n_folds"]
    if n >= _ROWS_PER_FOLD * asked:
        return None
    capped = f" Only {n} folds were made." if asked > n else ""
    return warns.FoldWarning(
        f"Too many folds: {asked} folds leave under {_ROWS_PER_FOLD} of the {n} samples in each, "
        f"so held-out figures are noisy.{capped} Lower n_folds."
    )


def rank(
    _: Settings, rank: int, q: int, c: int, n: int, dependent: np.ndarray, feature: np.ndarray
) -> Warning | None:
    if rank >= min(q, n - 1 - c):  # past that, the sample is the cause, and has its own warning
        return None
    named = listing(feature[dependent], _NAMED)
    return warns.RankDeficientWarning(
        f"The feature bank is rank deficient: {q:,} columns have rank {rank:,}. These are "
        f"constant, or combinations of other features or covariates: {named}. "
        "Group shares are unaffected, but Johnson weights are split arbitrarily among them."
    )


def overfit(_: Settings, rho: np.ndarray, rho_cv: np.ndarray) -> Warning | None:
    gap = np.nan_to_num(np.ravel(rho - rho_cv))
    if gap.max() <= _GAP:
        return None
    inside, outside = (np.ravel(total)[gap.argmax()] for total in (rho, rho_cv))
    return warns.OverfitWarning(
        f"In-sample rho ({inside:.2f}) is more than {_GAP} above held-out rho_cv ({outside:.2f}), "
        "so the fit overfits and `share` flatters. Read share_cv (from cv_shares=True) or, where "
        "it is not NaN, share_adj."
    )


def dependence(_: Settings, unit: Any, seen: float) -> Warning | None:
    if str(unit) != "block" or np.isnan(seen):
        return None
    return warns.DependentRowsWarning(
        f"Neighbouring rows look dependent (lag-1 correlation {seen:.2f}), so folds and replicates "
        "use contiguous blocks. Pass subjects= if rows are repeated measures, cv='blocked' to "
        "confirm blocks, or cv='shuffled' if the rows are independent."
    )


def units(options: Settings, enough: bool, method: Any, count: int, unit: Any) -> Warning | None:
    lost = ["adjusted figures"] * (str(method) == "jackknife")
    lost += ["intervals"] * bool(options["n_bootstrap"])
    if enough or not lost:
        return None
    return warns.TooFewUnitsWarning(
        f"Too few independent units ({count:,} {unit}s) for this bank, so {' and '.join(lost)} "
        "are NaN: the bank can all but tell the units apart. Read the held-out figures, or use "
        "fewer features."
    )


def sampling(options: Settings, error: np.ndarray, count: int) -> Warning | None:
    if (worst := np.nanmax(error, initial=0)) <= options["tolerance"]:
        return None
    return warns.SamplingWarning(
        f"Sampling stopped short after {count:,} orderings: the largest share_se is {worst:.2g}, "
        f"above tolerance={options['tolerance']:g}. Raise the tolerance, or merge groups."
    )


def earlier_groups(options: Settings, n: int, n_columns: np.ndarray) -> Warning | None:
    earlier = int(np.ravel(n_columns)[:-1].sum())
    if options["method"] != "permute_current" or 3 * earlier < n:
        return None
    return warns.SampleSizeWarning(
        f"permute_current regresses the last group on {earlier:,} earlier columns, with only {n:,} "
        "samples. That removes much of its own signal too, so later groups read low. Pass pca=, "
        "or use method='concat'."
    )
