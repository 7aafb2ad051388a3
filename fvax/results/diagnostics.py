"""The warnings of a result, from the variables that they rest on."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import xarray as xr

from fvax.results import fit_checks, label_checks
from fvax.results.opening import Settings, check_result, settings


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


_CELLS = ("n_cells", "n_labeled", "n_samples", "group")
_CEILING = "ceiling|attainment|_loss$|cells$"
_RESAMPLED = "_adj$|_ci$|_boot$|^null_"
RULES = [
    Rule(fit_checks.dropped, ("n_dropped",), per_level=False),
    Rule(fit_checks.sample_size, ("n_samples", "n_features", "n_covariates")),
    Rule(fit_checks.folds, ("n_samples",), per_level=False),
    Rule(
        fit_checks.rank,
        ("feature_rank", "n_features", "n_covariates", "n_samples", "dependent", "feature"),
        "r2$|rho$|share|johnson|alone|unique|noise|feature_rank",
    ),
    Rule(fit_checks.overfit, ("rho", "rho_cv"), "^(rho|r2)_cv$"),
    Rule(
        fit_checks.dependence,
        ("resampling_unit", "row_dependence"),
        f"{_RESAMPLED}|_cv$|_fold$|^resampling_unit|^contribution|^score",
        per_level=False,
    ),
    Rule(
        fit_checks.units, ("enough_units", "adjustment", "n_units", "resampling_unit"), _RESAMPLED
    ),
    Rule(fit_checks.earlier_groups, ("n_samples", "n_columns")),
    Rule(fit_checks.sampling, ("share_se", "n_orderings"), "share"),
    Rule(label_checks.continuous, ("read_as", "feature", "feature_group")),
    Rule(label_checks.unmatched, ("unlabeled_found",)),
    Rule(label_checks.saturated_cells, _CELLS, _CEILING),
    Rule(label_checks.thin_cells, _CELLS, _CEILING),
    Rule(label_checks.thin_units, ("null_ceiling", "resampling_unit", *_CELLS), "^null_ceiling$"),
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
