"""The one table that declares every variable of a result, and what is done with it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from fvax.kernels.shapley.coalitions import (
    alone,
    alone_adjusted,
    nonnegative_shares,
    unique,
    unique_adjusted,
)
from fvax.results import checks, replay, unit_check
from fvax.results.finding_checks import FINDING_CHECKS
from fvax.results.replay import KEPT, KEPT_IF_MERGED, NEEDS_A_REFIT, SELECTED, SELECTED_IF_MERGED

SCHEMA = 2
# Objects that are known to be strings. Without that mark, saving computes them once more to see.
TEXT = np.dtype(object, metadata={"element_type": str})

Check: TypeAlias = Callable[..., Warning | None]
Kind: TypeAlias = Literal["budget", "ladder", "ceilings", "contributions"]
Measure: TypeAlias = Literal["in-sample", "adjusted", "held-out"]


@dataclass(frozen=True)
class Variable:
    name: str
    dims: tuple[str, ...]  # its own, which follow any `level` and encoder dimensions
    long_name: str
    # What it estimates. Intervals and replicates are of the "population"; facts have no measure.
    measure: Measure | Literal["population", "test"] | None = None
    twin_of: str = ""  # the in-sample variable that this one restates in another measure
    total: str = ""  # its variance-weighted mean over the whole latent space
    regroup: replay.Rule = KEPT
    # What a ladder gives each source column: the "sum" over its basis, the "raw" column's own,
    # or nothing, since a twin along "term" holds it.
    by_source: Literal["sum", "raw", "term"] | None = None
    warnings: tuple[Check, ...] = ()  # raised when it is computed
    total_warnings: tuple[Check, ...] = ()  # raised as well when its total is
    dtype: DTypeLike = "float64"
    per_encoder: bool = True
    # Coordinates pass through `where`, `round` and `mean`, which fail on text and booleans.
    coordinate: bool = False


def _row(name: str, dims: str, long_name: str, measure: Any = None, **rest: Any) -> Variable:
    return Variable(name, tuple(dims.split()), long_name, measure, **rest)


def _fact(
    name: str, dims: str, long_name: str, dtype: DTypeLike = "int64", **rest: Any
) -> Variable:
    """Something that is known of the rows or the features, whatever the latent."""
    rest.setdefault("coordinate", dtype in (TEXT, "bool"))
    return _row(name, dims, long_name, dtype=dtype, per_encoder=False, **rest)


def _table(*rows: Variable) -> dict[str, Variable]:
    """The rows by name, each followed by its total, which declares the same of other totals."""
    totals = {row.name: row.total for row in rows if row.total}
    table = {}
    for row in rows:
        table[row.name] = row
        if row.total:
            table[row.total] = replace(
                row,
                name=row.total,
                dims=tuple(dim for dim in row.dims if dim != "direction"),
                long_name=f"{row.long_name}, over all latent variance",
                twin_of=totals.get(row.twin_of, ""),
                total="",
                warnings=(*row.warnings, *row.total_warnings),
                regroup=row.regroup.reading(lambda source: totals.get(source, source)),
            )
    return table


_FITTED = (checks.rank,)
_SHARED = (checks.rank, checks.sampling)
_FOLDED = (unit_check.dependence,)
_RESAMPLED = (unit_check.dependence, checks.units)
_TESTED = (*_FOLDED, checks.untested)
_SCORED = (*_FOLDED, checks.unscored)
_CELLS = (checks.saturated_cells, checks.thin_cells)

# fmt: off
_DIRECTIONS = (
    _row("variance_fraction", "direction", "share of all latent variance",
         warnings=FINDING_CHECKS),
    _row("loading", "direction latent", "the direction in latent space"),
    _row("well_separated", "direction", "eigenvalue is separable from its neighbours'",
         dtype="bool", coordinate=True),
)

_SAMPLE = (
    _fact("n_samples", "", "rows used"),
    _fact("n_dropped", "", "rows dropped for missing values"),
    _fact("n_units", "", "independent units (rows, subjects or blocks)"),
    _fact("resampling_unit", "", "what folds and replicates resample: row, subject or block", TEXT),
    _fact("row_dependence", "", "how alike cv='auto' found related rows to be", "float64",
          warnings=_FOLDED),
    _fact("unit_evidence", "", "what cv='auto' saw, and in which columns, if it joined rows", TEXT),
    _fact("finding_size", "finding", "rows or columns that the finding is about; 0 if none",
          coordinate=True),
    _fact("finding_share", "finding", "share of the variance that they hold, or would add",
          "float64", coordinate=True),
    _fact("finding_columns", "finding", "its first columns, as its warning lists them", TEXT),
    _fact("finding_rows", "finding", "its first rows, as its warning lists them", TEXT),
)

_N_COLUMNS = _fact("n_columns", "group", "columns that the group gives the model",
                   regroup=replay.SUMMED)

_UNTESTED = _fact("untested", "", "why some p-values are NaN, as bits that diagnostics spells out",
                  "int8", regroup=NEEDS_A_REFIT)

BUDGET = _table(
    *_DIRECTIONS,
    *_SAMPLE,
    _row("r2", "direction", "in-sample R²", "in-sample",
         total="rho", regroup=replay.last_of("coalition_r2"), warnings=_FITTED,
         total_warnings=FINDING_CHECKS),
    _row("r2_adj", "direction", "R² adjusted for the width of the bank", "adjusted", twin_of="r2",
         total="rho_adj", regroup=replay.last_of("coalition_r2_adj"), warnings=_RESAMPLED),
    _row("r2_cv", "direction", "held-out R²", "held-out", twin_of="r2",
         total="rho_cv", regroup=KEPT_IF_MERGED, warnings=(checks.overfit, *_FOLDED)),
    _row("r2_fold", "fold direction", "held-out R² of one fold", "held-out",
         regroup=KEPT_IF_MERGED, warnings=_FOLDED),
    _row("noise", "direction", "unexplained share, 1 - r2", "in-sample",
         regroup=replay.if_dropped(lambda r2: 1 - r2, "r2"), warnings=_FITTED),
    _row("null_r2", "", "noise floor: in-sample R² expected without signal",
         regroup=replay.FLOOR, warnings=(*_FITTED, *_RESAMPLED)),

    _row("covariate_r2", "direction", "in-sample R² of the covariates", "in-sample",
         total="covariate_rho", warnings=_FITTED),
    _row("covariate_r2_adj", "direction", "adjusted R² of the covariates", "adjusted",
         twin_of="covariate_r2", total="covariate_rho_adj", warnings=_RESAMPLED),
    _row("covariate_r2_cv", "direction", "held-out R² of the covariates", "held-out",
         twin_of="covariate_r2", total="covariate_rho_cv", regroup=KEPT_IF_MERGED,
         warnings=_FOLDED),

    _row("share", "direction group", "Shapley share of in-sample R²", "in-sample",
         total="global_share", regroup=replay.by_group(nonnegative_shares, "coalition_r2"),
         warnings=_SHARED),
    _row("share_adj", "direction group", "Shapley share of adjusted R²", "adjusted",
         twin_of="share", total="global_share_adj", regroup=replay.shares_of("coalition_r2_adj"),
         warnings=(*_SHARED, *_RESAMPLED)),
    _row("share_cv", "direction group", "Shapley share of held-out R²", "held-out",
         twin_of="share", total="global_share_cv", regroup=replay.shares_of("coalition_r2_cv"),
         warnings=(*_SHARED, *_FOLDED)),
    _row("share_se", "direction group", "standard error of a sampled share", "in-sample",
         regroup=NEEDS_A_REFIT, warnings=_SHARED),
    _row("alone", "direction group", "gain in R² when it enters as early as it may", "in-sample",
         total="global_alone", regroup=replay.by_group(alone, "coalition_r2"), warnings=_FITTED),
    _row("unique", "direction group", "gain in R² when it enters as late as it may", "in-sample",
         total="global_unique", regroup=replay.by_group(unique, "coalition_r2"), warnings=_FITTED),
    _row("alone_adj", "direction group", "gain in adjusted R² when it enters early", "adjusted",
         twin_of="alone", total="global_alone_adj",
         regroup=replay.by_group(alone_adjusted, "coalition_r2_adj"), warnings=_RESAMPLED),
    _row("unique_adj", "direction group", "gain in adjusted R² when it enters late", "adjusted",
         twin_of="unique", total="global_unique_adj",
         regroup=replay.by_group(unique_adjusted, "coalition_r2_adj"), warnings=_RESAMPLED),
    _row("subject_r2", "direction", "variance between subjects that the features leave",
         "in-sample", total="subject_rho", regroup=KEPT_IF_MERGED, warnings=_FITTED),
    _row("subject_r2_adj", "direction", "adjusted variance between subjects, beyond the features",
         "adjusted", twin_of="subject_r2", total="subject_rho_adj", regroup=KEPT_IF_MERGED,
         warnings=_RESAMPLED),

    _row("r2_p", "direction", "p-value that the features add nothing to the covariates", "test",
         total="rho_p", regroup=KEPT_IF_MERGED, warnings=_TESTED),
    _row("alone_p", "direction group", "p-value that the group adds nothing when it enters early",
         "test", total="global_alone_p", regroup=NEEDS_A_REFIT, warnings=_TESTED),
    _row("unique_p", "direction group", "p-value that the group adds nothing when it enters late",
         "test", total="global_unique_p", regroup=NEEDS_A_REFIT, warnings=_TESTED),
    _row("parts_p", "direction group end",
         "after regroup: the least alone_p and unique_p of its parts, times their number", "test",
         regroup=replay.PARTS, coordinate=True),
    _UNTESTED,

    _row("johnson", "direction feature", "Johnson relative weight", "in-sample",
         total="global_johnson", regroup=KEPT_IF_MERGED, by_source="sum", warnings=_FITTED),
    _row("correlation", "direction feature", "correlation of the feature with the direction",
         "in-sample", by_source="raw"),
    _row("partial_correlation", "direction feature", "the correlation, net of the covariates",
         "in-sample", by_source="raw"),
    _row("added_correlation", "direction feature",
         "correlation with a level, net of the groups that its own enters after", "in-sample",
         regroup=KEPT_IF_MERGED, by_source="term"),
    _row("term_added_correlation", "direction term", "in a ladder: the same, for a term",
         "in-sample", regroup=KEPT_IF_MERGED),
    _row("term_correlation", "direction term",
         "in a ladder: correlation with a term, net of any covariates", "in-sample"),
    _row("semipartial", "direction column",
         "correlation of the direction with what the covariates leave of an encoded column",
         "in-sample", coordinate=True),
    _fact("column_correlation", "column other_column",
          "correlation of two encoded columns, net of the covariates", "float64", coordinate=True),
    _fact("column_feature", "column", "the feature_key of an encoded column", TEXT),

    _row("coalition_r2", "direction coalition", "in-sample R² of a set of groups", "in-sample",
         total="coalition_rho", regroup=SELECTED, warnings=_FITTED),
    _row("coalition_r2_adj", "direction coalition", "adjusted R² of a set of groups", "adjusted",
         twin_of="coalition_r2", total="coalition_rho_adj", regroup=SELECTED, warnings=_RESAMPLED),
    _row("coalition_r2_cv", "direction coalition", "held-out R² of a set of groups", "held-out",
         twin_of="coalition_r2", total="coalition_rho_cv", regroup=SELECTED_IF_MERGED,
         warnings=_FOLDED),
    _fact("coalition_rank", "coalition", "rank of a set of groups, covariates included",
          regroup=SELECTED),

    _row("r2_boot", "bootstrap direction", "replicate of the population R²", "population",
         total="rho_boot", regroup=KEPT_IF_MERGED, warnings=_RESAMPLED),
    _row("share_boot", "bootstrap direction group", "replicate of the population share",
         "population", total="global_share_boot", regroup=NEEDS_A_REFIT,
         warnings=(*_SHARED, *_RESAMPLED)),
    _row("r2_ci", "direction ci_bound", "interval for the population R²", "population",
         total="rho_ci", regroup=KEPT_IF_MERGED, warnings=_RESAMPLED),
    _row("share_ci", "direction group ci_bound", "interval for the population share", "population",
         total="global_share_ci", regroup=NEEDS_A_REFIT, warnings=(*_SHARED, *_RESAMPLED)),

    _N_COLUMNS,
    _fact("n_features", "", "encoded feature columns, less one level of each label",
          regroup=replay.if_dropped(lambda widths: widths.sum("group"), "n_columns")),
    _fact("enters_after", "group earlier_group", "the group enters only after the other", "bool",
          regroup=replay.ORDER),
    _fact("nested_columns", "group", "columns that add no rank, since a label determines them",
          regroup=replay.SUMMED),
    _fact("n_nested", "", "those columns, over all groups",
          regroup=replay.if_dropped(lambda counts: counts.sum("group"), "nested_columns")),
    _fact("n_covariates", "", "encoded covariate columns"),
    _fact("feature_rank", "", "rank that the features add to the covariates", warnings=_FITTED,
          regroup=replay.if_dropped(
              lambda ranks: ranks.isel(coalition=-1) - ranks.isel(coalition=0), "coalition_rank")),
    _fact("dependent", "feature", "the feature is part of an exact linear dependence", "bool",
          regroup=KEPT_IF_MERGED, by_source="sum"),
    _fact("adjustment", "", "how figures were adjusted: formula or jackknife", TEXT),
    # No coordinate: that would run the jackknife for every variable.
    _fact("enough_units", "", "1 if the units suffice for adjusted figures and intervals", "int8"),
    _fact("n_orderings", "", "orderings behind the sampled shares", regroup=NEEDS_A_REFIT),
)

CONTRIBUTIONS = _table(
    _row("contribution", "direction group", "what the group adds to the held-out score, in order",
         "held-out", warnings=_SCORED),
    _row("contribution_fold", "fold direction group", "the contribution in one fold", "held-out",
         warnings=_SCORED),
    _row("contribution_p", "direction group",
         "p-value that the group's columns add nothing, linearly, to those before it", "test",
         warnings=_TESTED),
    _UNTESTED,
    _row("score", "direction", "held-out score of the model on all groups", "held-out",
         warnings=_SCORED),
    _row("score_fold", "fold direction", "the score in one fold", "held-out", warnings=_SCORED),
    _row("score_shuffled", "direction", "held-out score with every group shuffled", "held-out",
         warnings=_SCORED),
    _row("covariate_score", "direction", "held-out score before any group enters", "held-out",
         warnings=_SCORED),
    _row("fold_weight", "fold direction", "weight of the fold in the pooled figures"),
    _row("variance_fraction", "direction", "share of all the targets' variance",
         warnings=FINDING_CHECKS),
    _fact("pca_variance", "group", "share of the group's variance that PCA kept", "float64"),
    _fact("n_unscored", "", "varying targets that your own model or metric left unscored"),
    _fact("entry_order", "group", "when the group enters, counted from 0"),
    _N_COLUMNS,
    *_SAMPLE,
)

CEILINGS = _table(
    *_DIRECTIONS,
    *_SAMPLE,
    _row("ceiling", "direction group", "R² of the means of the group's label cells", "in-sample",
         total="global_ceiling", warnings=_CELLS, total_warnings=FINDING_CHECKS),
    _row("ceiling_adj", "direction group", "the ceiling, adjusted for the number of cells",
         "adjusted", twin_of="ceiling", total="global_ceiling_adj", warnings=(*_FOLDED, *_CELLS)),
    _row("alone", "direction group", "R² of the group fitted alone", "in-sample",
         total="global_alone"),
    _row("attainment", "direction group", "alone / ceiling", "in-sample",
         total="global_attainment", warnings=_CELLS),
    _row("ceiling_cv", "direction group", "held-out R² of the means of the group's label cells",
         "held-out", twin_of="ceiling", total="global_ceiling_cv", warnings=(*_FOLDED, *_CELLS)),
    _row("alone_cv", "direction group", "held-out R² of the group fitted alone", "held-out",
         twin_of="alone", total="global_alone_cv", warnings=_FOLDED),
    _row("attainment_cv", "direction group", "alone / ceiling, both held out", "held-out",
         twin_of="attainment", total="global_attainment_cv", warnings=(*_FOLDED, *_CELLS)),
    _row("unlabeled_loss", "direction group", "share of variance among the unlabeled rows",
         "in-sample", total="global_unlabeled_loss", warnings=_CELLS),
    _row("within_cell_loss", "direction group", "share of variance within the label cells",
         "in-sample", total="global_within_cell_loss", warnings=_CELLS),
    _row("null_ceiling", "group", "noise floor: the ceiling expected of labels without signal",
         warnings=(*_FOLDED, *_CELLS, checks.thin_units)),
    # Counts are floats, so that a continuous group can have none.
    _fact("coverage", "group", "weighted share of the rows that have a label", "float64"),
    _fact("n_labeled", "group", "rows that have a label", "float64"),
    _fact("n_cells", "group", "distinct patterns among the labelled rows", "float64",
          warnings=_CELLS),
    _fact("min_cell_size", "group", "rows in the smallest label cell", "float64"),
    _fact("read_as", "feature", "how the column was read: labels, binned or continuous", TEXT),
    _fact("unlabeled_found", "feature", "the column has a value named as unlabeled", "bool"),
)
# fmt: on

# By the attribute `fvax_kind`.
VARIABLES: dict[Kind, dict[str, Variable]] = {
    "budget": BUDGET,
    "ladder": BUDGET,
    "contributions": CONTRIBUTIONS,
    "ceilings": CEILINGS,
}
OWN_DIMS = {dim for table in VARIABLES.values() for row in table.values() for dim in row.dims}

# Checks that shapes alone decide. They are raised at the call.
AT_THE_CALL: tuple[Check, ...] = (
    checks.dropped,
    checks.sample_size,
    checks.folds,
    checks.earlier_groups,
    checks.continuous,
    checks.unmatched,
)


def twin(table: Mapping[str, Variable], name: str, measure: Measure) -> str | None:
    """The variable that gives the in-sample variable `name` in this measure, if one does."""
    alike = (row for row in table.values() if name in (row.name, row.twin_of))
    return next((row.name for row in alike if row.measure == measure), None)
