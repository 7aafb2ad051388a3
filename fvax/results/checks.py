"""What can be wrong with a result. Each check gives its warning, or None.

A check's parameters are named after the variables that it reads. One with a default may be absent,
and `settings` holds the options of the call.
"""

from typing import Any

import numpy as np

from fvax import exceptions as warns
from fvax.inputs.limits import SAMPLES_PER_FEATURE, sample_size_warning
from fvax.inputs.names import listing
from fvax.kernels.directions.readouts import COINCIDE
from fvax.kernels.inference.tests import Untested
from fvax.kernels.labels.ceilings import spent_cells

Settings = dict[str, Any]

_GAP = 0.2
_ROWS_PER_FOLD = 5
_ROWS_PER_EARLIER_COLUMN = 3
_NAMED = 12


def dropped(n_dropped: int) -> Warning | None:
    if not n_dropped:
        return None
    rows = "1 row" if n_dropped == 1 else f"{n_dropped:,} rows"
    return warns.DroppedRowsWarning(f"Dropped {rows} with missing or infinite values.")


def sample_size(
    settings: Settings, n_samples: int, n_features: int, n_covariates: int
) -> Warning | None:
    wide = bool(settings.get("wide"))
    halved = settings.get("directions") == "aligned"
    found = sample_size_warning(
        int(n_samples) // (1 + halved), int(n_features + n_covariates), wide
    )
    if found and halved:
        return type(found)(f"Aligned directions are judged on half of the samples. {found}")
    return found


def coincident(overlap: np.ndarray, overlap_with: np.ndarray) -> Warning | None:
    if not (found := np.ravel(overlap >= COINCIDE)).any():
        return None
    return warns.OverlapWarning(
        f"Directions of different groups nearly coincide, with correlations up to "
        f"{np.nanmax(overlap):.2f}: {_marked(overlap_with, found)}. The latent hardly tells these "
        "groups apart, so a step along one moves the other too. See overlap and overlap_with, or "
        "merge the groups."
    )


def folds(settings: Settings, n_samples: int) -> Warning | None:
    asked = settings["n_folds"]
    if n_samples >= _ROWS_PER_FOLD * asked:
        return None
    capped = f" Only {n_samples} folds were made." if asked > n_samples else ""
    return warns.FoldWarning(
        f"Too many folds: {asked} folds leave under {_ROWS_PER_FOLD} of the {n_samples} samples in "
        f"each, so held-out figures are noisy.{capped} Lower n_folds."
    )


def rank(
    feature_rank: int,
    n_features: int,
    n_covariates: int,
    n_samples: int,
    feature: np.ndarray | None = None,
    dependent: np.ndarray | None = None,
    n_nested: int = 0,
) -> Warning | None:
    # Past the sample's own limit, the sample is the cause, and has its own warning.
    if feature_rank >= min(n_features - n_nested, n_samples - 1 - n_covariates):
        return None
    kind = "constant, or combinations of other features or covariates"
    which = f"Some are {kind}"
    if dependent is not None and dependent.any():
        which = f"These are {kind}: {_marked(feature, dependent, _NAMED)}"
    return warns.RankDeficientWarning(
        f"The feature bank is rank deficient: {n_features:,} columns have rank {feature_rank:,}. "
        f"{which}. Group shares are unaffected, but Johnson weights are split arbitrarily among "
        "them."
    )


def overfit(rho: np.ndarray, rho_cv: np.ndarray) -> Warning | None:
    gap = np.nan_to_num(np.ravel(rho - rho_cv))
    if gap.max() <= _GAP:
        return None
    inside, outside = (np.ravel(total)[gap.argmax()] for total in (rho, rho_cv))
    return warns.OverfitWarning(
        f"In-sample rho ({inside:.2f}) is more than {_GAP} above held-out rho_cv ({outside:.2f}), "
        "so the fit overfits and `share` flatters. Read share_cv (from cv_shares=True) or, where "
        "it is not NaN, share_adj."
    )


def units(
    settings: Settings, enough_units: bool, adjustment: str, n_units: int, resampling_unit: str
) -> Warning | None:
    at_stake = {"adjusted figures": adjustment == "jackknife", "intervals": settings["n_bootstrap"]}
    lost = " and ".join(name for name, asked in at_stake.items() if asked)
    if enough_units or not lost:
        return None
    weighted = ", or a few rows have most of the weight" if settings.get("weights") else ""
    return warns.TooFewUnitsWarning(
        f"Too few independent units ({n_units:,} {resampling_unit}s) for this bank, so {lost} are "
        f"NaN: the bank can all but tell the units apart{weighted}. Read the held-out figures, or "
        "use fewer features."
    )


def untested(settings: Settings, untested: int) -> Warning | None:
    """Columns that use up the rows have a warning of their own."""
    reasons = {
        Untested.UNITS: "the features that differ between units are as many as the units",
        Untested.DRIFT: "the features drift so slowly that blocks of rows are not independent",
        Untested.LEVELS: "a nested group and its like use up the levels of the finer label",
    }
    if not (found := [reason for flag, reason in reasons.items() if untested & flag]):
        return None
    remedy = "Use fewer such features."
    if settings.get("directions") == "aligned" and untested & Untested.LEVELS:
        remedy = (
            "An aligned direction is chosen on those same levels, which costs one for each latent "
            "column. To choose and judge on different ones, pass the finer label as subjects=."
        )
    return warns.TooFewUnitsWarning(
        f"Some p-values are NaN, since {', and '.join(found)}. {remedy}"
    )


def sampling(settings: Settings, share_se: np.ndarray, n_orderings: int) -> Warning | None:
    if (worst := np.nanmax(share_se, initial=0)) <= settings["tolerance"]:
        return None
    return warns.SamplingWarning(
        f"Sampling stopped short after {n_orderings:,} orderings: the largest share_se is "
        f"{worst:.2g}, above tolerance={settings['tolerance']:g}. Raise the tolerance, or merge "
        "groups."
    )


def earlier_groups(
    settings: Settings, n_samples: int, n_columns: np.ndarray, entry_order: np.ndarray
) -> Warning | None:
    earlier = int(np.sum(n_columns, where=entry_order < np.max(entry_order)))
    if settings["method"] != "permute_current" or _ROWS_PER_EARLIER_COLUMN * earlier < n_samples:
        return None
    return warns.SampleSizeWarning(
        f"permute_current regresses the last group on {earlier:,} earlier columns, with only "
        f"{n_samples:,} samples. That removes much of its own signal too, so later groups read "
        "low. Pass pca=, or use method='concat'."
    )


def unscored(n_unscored: int) -> Warning | None:
    if not n_unscored:
        return None
    targets = "1 target that varies" if n_unscored == 1 else f"{n_unscored:,} targets that vary"
    return warns.ConstantTargetWarning(
        f"The model predicted NaN or infinity, or the metric gave it, for {targets}, so those "
        "figures are NaN. Look for a logarithm of a negative number, a fit that diverged, or a "
        "test row without neighbours."
    )


def continuous(
    read_as: np.ndarray, feature: np.ndarray, feature_group: np.ndarray
) -> Warning | None:
    if not np.any(found := read_as == "continuous"):
        return None
    return warns.ContinuousFamilyWarning(
        f"These groups are continuous, so their ceilings are NaN: "
        f"{_marked(feature_group, found)}. Pass bins=5 for a bound that is exact over "
        f"the bins, or name columns of codes in categorical=. The continuous columns are "
        f"{_marked(feature, found)}."
    )


def unmatched(settings: Settings, unlabeled_found: np.ndarray) -> Warning | None:
    if settings["unlabeled"] is None or unlabeled_found.any():
        return None
    return warns.BasisWarning(
        f"No label column holds unlabeled={settings['unlabeled']!r}, so only missing labels count "
        "as unlabeled. Check the spelling and the type. If it is the dropped reference of encoded "
        "columns, pass unlabeled={group: 0}."
    )


def saturated_cells(
    n_cells: np.ndarray, n_labeled: np.ndarray, n_samples: int, group: np.ndarray
) -> Warning | None:
    if not (found := spent_cells(n_cells, n_labeled, n_samples) >= n_samples).any():
        return None
    return warns.SaturatedWarning(
        f"These groups have as many label cells as samples (k >= n = {n_samples:,}), so "
        f"their ceilings are 1 whatever the signal, and bound nothing: {_marked(group, found)}. "
        "Read ceiling_cv, or use coarser labels or smaller groups."
    )


def thin_cells(
    n_cells: np.ndarray, n_labeled: np.ndarray, n_samples: int, group: np.ndarray
) -> Warning | None:
    cells = spent_cells(n_cells, n_labeled, n_samples)
    if not (found := (cells < n_samples) & (n_samples < SAMPLES_PER_FEATURE * cells)).any():
        return None
    return warns.SampleSizeWarning(
        f"These groups have under {SAMPLES_PER_FEATURE} samples per label cell (up to "
        f"{cells[found].max():,.0f} cells for {n_samples:,} samples), so their ceilings are "
        f"inflated: {_marked(group, found)}. Compare them with null_ceiling, or read ceiling_cv."
    )


def thin_units(
    null_ceiling: np.ndarray,
    resampling_unit: str,
    n_cells: np.ndarray,
    n_labeled: np.ndarray,
    n_samples: int,
    group: np.ndarray,
) -> Warning | None:
    """Rows abound, but cells hold as few independent units as `thin_cells` warns of."""
    high = (null_ceiling > 1 / SAMPLES_PER_FEATURE).reshape(-1, np.size(group)).any(0)
    found = high & (n_samples >= SAMPLES_PER_FEATURE * spent_cells(n_cells, n_labeled, n_samples))
    if not found.any():
        return None
    few = "heavily weighted rows" if resampling_unit == "row" else f"independent {resampling_unit}s"
    return warns.SampleSizeWarning(
        f"The label cells of these groups rest on few {few}, so labels without signal would reach "
        f"a ceiling of up to {np.nanmax(np.where(found, null_ceiling, 0)):.2f}: "
        f"{_marked(group, found)}. Compare their ceilings with null_ceiling, or read ceiling_cv."
    )


def _marked(names: Any, marks: Any, limit: int = 5) -> str:
    """The distinct names that are marked; a selection may have left a single one."""
    return listing(dict.fromkeys(np.ravel(names)[np.ravel(marks)]), limit)
