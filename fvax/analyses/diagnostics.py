"""The warnings of a result, from the variables that they rest on."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fvax import exceptions as warns
from fvax.analyses.results import check_result, settings
from fvax.inputs import sample_size_warning
from fvax.inputs.limits import SAMPLES_PER_FEATURE
from fvax.inputs.names import listing
from fvax.kernels.ceilings import spent_cells

Settings = Mapping[str, Any]

_GAP = 0.2
_ROWS_PER_FOLD = 5
_NAMED = 12


@dataclass(frozen=True)
class Rule:
    """A check, called with the settings and then the values of the variables that it `needs`."""

    check: Callable[..., Warning | None]
    needs: tuple[str, ...]
    # The variables whose computation raises it. None where shapes alone decide, at the call.
    guards: str | None = None
    per_level: bool = True

    @property
    def spans_directions(self) -> bool:
        return any(name.startswith("rho") for name in self.needs)

    def concerns(self, variable: str) -> bool:
        return self.guards is not None and re.search(self.guards, variable) is not None


def apply_rule(rule: Rule, level: Any, options: Settings, *values: Any) -> Warning | None:
    found = rule.check(options, *values)
    if found is None or level is None or not rule.per_level:
        return found
    return type(found)(f"Level {level}: {found}")


def _dropped(_: Settings, n_dropped: int) -> Warning | None:
    if not n_dropped:
        return None
    rows = "1 row" if n_dropped == 1 else f"{n_dropped:,} rows"
    return warns.DroppedRowsWarning(f"Dropped {rows} with missing or infinite values.")


def _sample_size(_: Settings, n: int, n_features: int, n_covariates: int) -> Warning | None:
    return sample_size_warning(int(n), int(n_features + n_covariates))


def _folds(options: Settings, n: int) -> Warning | None:
    asked = options["n_folds"]
    if n >= _ROWS_PER_FOLD * asked:
        return None
    capped = f" Only {n} folds were made." if asked > n else ""
    return warns.FoldWarning(
        f"Too many folds: {asked} folds leave under {_ROWS_PER_FOLD} of the {n} samples in each, "
        f"so held-out figures are noisy.{capped} Lower n_folds."
    )


def _rank(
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


def _overfit(_: Settings, rho: np.ndarray, rho_cv: np.ndarray) -> Warning | None:
    gap = np.nan_to_num(np.ravel(rho - rho_cv))
    if gap.max() <= _GAP:
        return None
    inside, outside = (np.ravel(total)[gap.argmax()] for total in (rho, rho_cv))
    return warns.OverfitWarning(
        f"In-sample rho ({inside:.2f}) is more than {_GAP} above held-out rho_cv ({outside:.2f}), "
        "so the fit overfits and `share` flatters. Read share_adj, or pass cv_shares=True."
    )


def _dependence(_: Settings, unit: Any, seen: float) -> Warning | None:
    if str(unit) != "block" or np.isnan(seen):
        return None
    return warns.DependentRowsWarning(
        f"Neighbouring rows look dependent (lag-1 correlation {seen:.2f}), so folds and replicates "
        "use contiguous blocks. Pass subjects= if rows are repeated measures, cv='blocked' to "
        "confirm blocks, or cv='shuffled' if the rows are independent."
    )


def _units(options: Settings, enough: bool, method: Any, count: int, unit: Any) -> Warning | None:
    lost = ["adjusted figures"] * (str(method) == "jackknife")
    lost += ["intervals"] * bool(options["n_bootstrap"])
    if enough or not lost:
        return None
    return warns.TooFewUnitsWarning(
        f"Too few independent units ({count:,} {unit}s) for this bank, so {' and '.join(lost)} "
        "are NaN: the bank can all but tell the units apart. Read the held-out figures, or use "
        "fewer features."
    )


def _sampling(options: Settings, error: np.ndarray, count: int) -> Warning | None:
    if (worst := np.nanmax(error, initial=0)) <= options["tolerance"]:
        return None
    return warns.SamplingWarning(
        f"Sampling stopped short after {count:,} orderings: the largest share_se is {worst:.2g}, "
        f"above tolerance={options['tolerance']:g}. Raise the tolerance, or merge groups."
    )


def _marked(names: Any, marks: Any) -> str:
    """The distinct names that are marked; a selection may have left a single one."""
    return listing(list(dict.fromkeys(np.ravel(names)[np.ravel(marks)])))


def _continuous(
    _: Settings, read_as: np.ndarray, feature: np.ndarray, group: np.ndarray
) -> Warning | None:
    if not np.any(found := read_as == "continuous"):
        return None
    return warns.ContinuousFamilyWarning(
        f"These groups are continuous, so their ceilings are NaN: "
        f"{_marked(group, found)}. Pass bins=5 for a bound that is exact over "
        f"the bins, or name columns of codes in categorical=. The continuous columns are "
        f"{_marked(feature, found)}."
    )


def _unmatched(options: Settings, found: np.ndarray) -> Warning | None:
    if options["unlabeled"] is None or found.any():
        return None
    return warns.BasisWarning(
        f"No label column holds unlabeled={options['unlabeled']!r}, so only missing labels count "
        "as unlabeled. Check the spelling and the type. If it is the dropped reference of encoded "
        "columns, pass unlabeled={group: 0}."
    )


def _saturated_cells(
    _: Settings, n_cells: np.ndarray, n_labeled: np.ndarray, n: int, group: np.ndarray
) -> Warning | None:
    if not (found := spent_cells(n_cells, n_labeled, n) >= n).any():
        return None
    return warns.SaturatedWarning(
        f"These groups have as many label cells as samples (k >= n = {int(n):,}), so their "
        f"ceilings are 1 whatever the signal, and bound nothing: {_marked(group, found)}. "
        "Read ceiling_cv, or use coarser labels or smaller groups."
    )


def _thin_cells(
    _: Settings, n_cells: np.ndarray, n_labeled: np.ndarray, n: int, group: np.ndarray
) -> Warning | None:
    cells = spent_cells(n_cells, n_labeled, n)
    if not (found := (cells < n) & (n < SAMPLES_PER_FEATURE * cells)).any():
        return None
    return warns.SampleSizeWarning(
        f"These groups have under {SAMPLES_PER_FEATURE} samples per label cell (up to "
        f"{cells[found].max():,.0f} cells for {int(n):,} samples), so their ceilings are inflated: "
        f"{_marked(group, found)}. Compare them with null_ceiling, or read ceiling_cv."
    )


def _thin_units(
    _: Settings,
    floor: np.ndarray,
    unit: Any,
    n_cells: np.ndarray,
    n_labeled: np.ndarray,
    n: int,
    group: np.ndarray,
) -> Warning | None:
    """Rows abound, but cells hold as few independent units as `_thin_cells` warns of."""
    high = (floor > 1 / SAMPLES_PER_FEATURE).reshape(-1, np.size(group)).any(0)
    found = high & (n >= SAMPLES_PER_FEATURE * spent_cells(n_cells, n_labeled, n))
    if not found.any():
        return None
    few = "heavily weighted rows" if str(unit) == "row" else f"independent {unit}s"
    return warns.SampleSizeWarning(
        f"The label cells of these groups rest on few {few}, so labels without signal would reach "
        f"a ceiling of up to {np.nanmax(np.where(found, floor, 0)):.2f}: {_marked(group, found)}. "
        "Compare their ceilings with null_ceiling, or read ceiling_cv."
    )


_CELLS, _CEILING = (
    ("n_cells", "n_labeled", "n_samples", "group"),
    "ceiling|attainment|_loss$|cells$",
)


def _earlier_groups(options: Settings, n: int, n_columns: np.ndarray) -> Warning | None:
    earlier = int(np.ravel(n_columns)[:-1].sum())
    if options["method"] != "permute_current" or 3 * earlier < n:
        return None
    return warns.SampleSizeWarning(
        f"permute_current regresses the last group on {earlier:,} earlier columns, with only {n:,} "
        "samples. That removes much of its own signal too, so later groups read low. Pass pca=, "
        "or use method='concat'."
    )


_RESAMPLED = "_adj$|_ci$|_boot$|^null_"
RULES = [
    Rule(_dropped, ("n_dropped",), per_level=False),
    Rule(_sample_size, ("n_samples", "n_features", "n_covariates")),
    Rule(_folds, ("n_samples",), per_level=False),
    Rule(
        _rank,
        ("feature_rank", "n_features", "n_covariates", "n_samples", "dependent", "feature"),
        "r2$|rho$|share|johnson|alone|unique|noise|feature_rank",
    ),
    Rule(_overfit, ("rho", "rho_cv"), "^(rho|r2)_cv$"),
    Rule(
        _dependence,
        ("resampling_unit", "row_dependence"),
        f"{_RESAMPLED}|_cv$|_fold$|^resampling_unit|^contribution|^score",
        per_level=False,
    ),
    Rule(_units, ("enough_units", "adjustment", "n_units", "resampling_unit"), _RESAMPLED),
    Rule(_earlier_groups, ("n_samples", "n_columns")),
    Rule(_sampling, ("share_se", "n_orderings"), "share"),
    Rule(_continuous, ("read_as", "feature", "feature_group")),
    Rule(_unmatched, ("unlabeled_found",)),
    Rule(_saturated_cells, _CELLS, _CEILING),
    Rule(_thin_cells, _CELLS, _CEILING),
    Rule(_thin_units, ("null_ceiling", "resampling_unit", *_CELLS), "^null_ceiling$"),
]


def diagnostics(ds: xr.Dataset) -> list[Warning]:
    """List a result's warnings, without raising them.

    They are read from the result's own variables, so a reopened file gives them too. On a lazy
    result this computes the variables that they rest on.

    Examples
    --------
    >>> import fvax
    >>> ds = fvax.decompose(*fvax.datasets.digits())
    >>> fvax.diagnostics(ds)
    []
    """
    ds = check_result(ds)
    rules = [rule for rule in RULES if all(name in ds.variables for name in rule.needs)]
    facts = ds[list(dict.fromkeys(name for rule in rules for name in rule.needs))].compute()
    levels = (
        [facts.isel(level=i) for i in range(facts.sizes["level"])]
        if "level" in facts.dims
        else [facts]
    )
    found = []
    for rule in rules:
        for level in levels if rule.per_level else levels[:1]:
            label = level["level"].item() if "level" in level.coords else None
            values = [level[name].values[()] for name in rule.needs]
            found.append(apply_rule(rule, label, settings(ds), *values))
    return [warning for warning in found if warning is not None]
