"""The warnings of a result, from the variables that they rest on."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr

from fvax import exceptions as warns
from fvax.analyses.results import check_result, settings
from fvax.inputs import sample_size_warning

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

    def concerns(self, variable: str) -> bool:
        return self.guards is not None and re.search(self.guards, variable) is not None


def apply_rule(rule: Rule, level: Any, options: Settings, *values: Any) -> Warning | None:
    found = rule.check(options, *values)
    if found is None or level is None or not rule.per_level:
        return found
    return type(found)(f"Level {level}: {found}")


def listing(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else ""
    return ", ".join(repr(str(name)) for name in names[:_NAMED]) + more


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
    return warns.RankDeficientWarning(
        f"The feature bank is rank deficient: {q:,} columns have rank {rank:,}. These are constant, "
        f"or combinations of other features or covariates: {listing(list(feature[dependent]))}. "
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
        "are NaN: too much of the bank rests on single units. Read the held-out figures, or use "
        "fewer features."
    )


def _sampling(options: Settings, error: np.ndarray, count: int) -> Warning | None:
    if (worst := np.nanmax(error, initial=0)) <= options["tolerance"]:
        return None
    return warns.SamplingWarning(
        f"Sampling stopped short after {count:,} orderings: the largest share_se is {worst:.2g}, "
        f"above tolerance={options['tolerance']:g}. Raise the tolerance, or merge groups."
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
    Rule(_sampling, ("share_se", "n_orderings"), "share"),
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
