"""The one table that declares every variable of a result, and what is done with it."""

from fvax.kernels.shapley.coalitions import (
    alone,
    alone_adjusted,
    nonnegative_shares,
    unique,
    unique_adjusted,
)
from fvax.results import checks, replay, unit_check
from fvax.results.declaring import TEXT, Check, Kind, Variable, fact, row, table
from fvax.results.finding_checks import FINDING_CHECKS
from fvax.results.replay import KEPT_IF_MERGED, NEEDS_A_REFIT, SELECTED, SELECTED_IF_MERGED

SCHEMA = 2

_FITTED = (checks.rank,)
_SHARED = (checks.rank, checks.sampling)
_FOLDED = (unit_check.dependence,)
_RESAMPLED = (unit_check.dependence, checks.units)
_TESTED = (*_FOLDED, checks.untested)
_SCORED = (*_FOLDED, checks.unscored)
_CELLS = (checks.saturated_cells, checks.thin_cells)

# fmt: off
_DIRECTIONS = (
    row("variance_fraction", "direction", "share of all latent variance",
        warnings=(*FINDING_CHECKS, checks.coincident)),
    row("loading", "direction latent", "read-out: score = (latent - latent_mean) @ loading",
        warnings=(checks.coincident,)),
    row("well_separated", "direction",
        "eigenvalue is separable from its neighbours'; if aligned, overlap is under 0.9",
        dtype="bool", coordinate=True),
)

_VECTORS = (
    row("pattern", "direction latent", "how the latent moves with one unit of the score"),
    row("score_sd", "direction", "standard deviation of the score"),
    row("latent_mean", "latent", "mean of the latent column"),
    row("latent_sd", "latent", "standard deviation of the latent column"),
    row("coefficient", "direction feature", "least squares of the score, per unit of the feature",
        regroup=KEPT_IF_MERGED),
    row("covariate_coefficient", "direction covariate", "the same for a covariate",
        regroup=KEPT_IF_MERGED),
    row("intercept", "direction", "the score where all features are 0", regroup=KEPT_IF_MERGED),
    fact("encoding", "encoded_table", "its columns and their labels' levels, as JSON", TEXT),
    # Coordinates, since `where` would copy them for each direction.
    row("component_covariance", "group_component latent",
        "covariance of the latent with a component of a group", coordinate=True),
    row("component_probe", "group_component latent", "least-squares read-out of the component",
        coordinate=True),
    fact("component_member", "group_component group", "1 if the component is of the group", "int8",
         coordinate=True, regroup=replay.SUMMED),
)

_SAMPLE = (
    fact("n_samples", "", "rows used"),
    fact("n_dropped", "", "rows dropped for missing values"),
    fact("n_units", "", "independent units (rows, subjects or blocks)"),
    fact("resampling_unit", "", "what folds and replicates resample: row, subject or block", TEXT),
    fact("row_dependence", "", "how alike cv='auto' found related rows to be", "float64",
         warnings=_FOLDED),
    fact("unit_evidence", "", "what cv='auto' saw, and in which columns, if it joined rows", TEXT),
    fact("finding_size", "finding", "rows or columns that the finding is about; 0 if none",
         coordinate=True),
    fact("finding_share", "finding", "share of the variance that they hold, or would add",
         "float64", coordinate=True),
    fact("finding_columns", "finding", "its first columns, as its warning lists them", TEXT),
    fact("finding_rows", "finding", "its first rows, as its warning lists them", TEXT),
)

_N_COLUMNS = fact("n_columns", "group", "columns that the group gives the model",
                   regroup=replay.SUMMED)

_UNTESTED = fact("untested", "", "why some p-values are NaN, as bits that diagnostics spells out",
                  "int8", regroup=NEEDS_A_REFIT)

BUDGET = table(
    *_DIRECTIONS,
    *_VECTORS,
    *_SAMPLE,
    row("r2", "direction", "in-sample R²", "in-sample",
        total="rho", regroup=replay.last_of("coalition_r2"), warnings=_FITTED,
        total_warnings=FINDING_CHECKS),
    row("r2_adj", "direction", "R² adjusted for the width of the bank", "adjusted", twin_of="r2",
        total="rho_adj", regroup=replay.last_of("coalition_r2_adj"), warnings=_RESAMPLED),
    row("r2_cv", "direction", "held-out R²", "held-out", twin_of="r2",
        total="rho_cv", regroup=KEPT_IF_MERGED, warnings=(checks.overfit, *_FOLDED)),
    row("r2_fold", "fold direction", "held-out R² of one fold", "held-out",
        regroup=KEPT_IF_MERGED, warnings=_FOLDED),
    row("noise", "direction", "unexplained share, 1 - r2", "in-sample",
        regroup=replay.if_dropped(lambda r2: 1 - r2, "r2"), warnings=_FITTED),
    row("null_r2", "", "noise floor: in-sample R² expected without signal",
        regroup=replay.FLOOR, warnings=(*_FITTED, *_RESAMPLED)),

    row("covariate_r2", "direction", "in-sample R² of the covariates", "in-sample",
        total="covariate_rho", warnings=_FITTED),
    row("covariate_r2_adj", "direction", "adjusted R² of the covariates", "adjusted",
        twin_of="covariate_r2", total="covariate_rho_adj", warnings=_RESAMPLED),
    row("covariate_r2_cv", "direction", "held-out R² of the covariates", "held-out",
        twin_of="covariate_r2", total="covariate_rho_cv", regroup=KEPT_IF_MERGED,
        warnings=_FOLDED),

    row("share", "direction group", "Shapley share of in-sample R²", "in-sample",
        total="global_share", regroup=replay.by_group(nonnegative_shares, "coalition_r2"),
        warnings=_SHARED),
    row("share_adj", "direction group", "Shapley share of adjusted R²", "adjusted",
        twin_of="share", total="global_share_adj", regroup=replay.shares_of("coalition_r2_adj"),
        warnings=(*_SHARED, *_RESAMPLED)),
    row("share_cv", "direction group", "Shapley share of held-out R²", "held-out",
        twin_of="share", total="global_share_cv", regroup=replay.shares_of("coalition_r2_cv"),
        warnings=(*_SHARED, *_FOLDED)),
    row("share_se", "direction group", "standard error of a sampled share", "in-sample",
        regroup=NEEDS_A_REFIT, warnings=_SHARED),
    row("alone", "direction group", "gain in R² when it enters as early as it may", "in-sample",
        total="global_alone", regroup=replay.by_group(alone, "coalition_r2"), warnings=_FITTED),
    row("unique", "direction group", "gain in R² when it enters as late as it may", "in-sample",
        total="global_unique", regroup=replay.by_group(unique, "coalition_r2"), warnings=_FITTED),
    row("alone_adj", "direction group", "gain in adjusted R² when it enters early", "adjusted",
        twin_of="alone", total="global_alone_adj",
        regroup=replay.by_group(alone_adjusted, "coalition_r2_adj"), warnings=_RESAMPLED),
    row("unique_adj", "direction group", "gain in adjusted R² when it enters late", "adjusted",
        twin_of="unique", total="global_unique_adj",
        regroup=replay.by_group(unique_adjusted, "coalition_r2_adj"), warnings=_RESAMPLED),
    row("subject_r2", "direction", "variance between subjects that the features leave",
        "in-sample", total="subject_rho", regroup=KEPT_IF_MERGED, warnings=_FITTED),
    row("subject_r2_adj", "direction", "adjusted variance between subjects, beyond the features",
        "adjusted", twin_of="subject_r2", total="subject_rho_adj", regroup=KEPT_IF_MERGED,
        warnings=_RESAMPLED),

    row("r2_p", "direction", "p-value that the features add nothing to the covariates", "test",
        total="rho_p", regroup=KEPT_IF_MERGED, warnings=_TESTED),
    row("alone_p", "direction group", "p-value that the group adds nothing when it enters early",
        "test", total="global_alone_p", regroup=NEEDS_A_REFIT, warnings=_TESTED),
    row("unique_p", "direction group", "p-value that the group adds nothing when it enters late",
        "test", total="global_unique_p", regroup=NEEDS_A_REFIT, warnings=_TESTED),
    row("parts_p", "direction group end",
        "after regroup: the least alone_p and unique_p of its parts, times their number", "test",
        regroup=replay.PARTS, coordinate=True),
    _UNTESTED,

    row("johnson", "direction feature", "Johnson relative weight", "in-sample",
        total="global_johnson", regroup=KEPT_IF_MERGED, by_source="sum", warnings=_FITTED),
    row("correlation", "direction feature", "correlation of the feature with the direction",
        "in-sample", by_source="raw"),
    row("partial_correlation", "direction feature", "the correlation, net of the covariates",
        "in-sample", by_source="raw"),
    row("added_correlation", "direction feature",
        "correlation with a level, net of the groups that its own enters after", "in-sample",
        regroup=KEPT_IF_MERGED, by_source="term"),
    row("term_added_correlation", "direction term", "in a ladder: the same, for a term",
        "in-sample", regroup=KEPT_IF_MERGED),
    row("term_correlation", "direction term",
        "in a ladder: correlation with a term, net of any covariates", "in-sample"),
    row("semipartial", "direction column",
        "correlation of the direction with what the covariates leave of an encoded column",
        "in-sample", coordinate=True),
    fact("column_correlation", "column other_column",
         "correlation of two encoded columns, net of the covariates", "float64", coordinate=True),
    fact("column_feature", "column", "the feature_key of an encoded column", TEXT),

    row("coalition_r2", "direction coalition", "in-sample R² of a set of groups", "in-sample",
        total="coalition_rho", regroup=SELECTED, warnings=_FITTED),
    row("coalition_r2_adj", "direction coalition", "adjusted R² of a set of groups", "adjusted",
        twin_of="coalition_r2", total="coalition_rho_adj", regroup=SELECTED, warnings=_RESAMPLED),
    row("coalition_r2_cv", "direction coalition", "held-out R² of a set of groups", "held-out",
        twin_of="coalition_r2", total="coalition_rho_cv", regroup=SELECTED_IF_MERGED,
        warnings=_FOLDED),
    fact("coalition_rank", "coalition", "rank of a set of groups, covariates included",
         regroup=SELECTED),

    row("r2_boot", "bootstrap direction", "replicate of the population R²", "population",
        total="rho_boot", regroup=KEPT_IF_MERGED, warnings=_RESAMPLED),
    row("share_boot", "bootstrap direction group", "replicate of the population share",
        "population", total="global_share_boot", regroup=NEEDS_A_REFIT,
        warnings=(*_SHARED, *_RESAMPLED)),
    row("r2_ci", "direction ci_bound", "interval for the population R²", "population",
        total="rho_ci", regroup=KEPT_IF_MERGED, warnings=_RESAMPLED),
    row("share_ci", "direction group ci_bound", "interval for the population share", "population",
        total="global_share_ci", regroup=NEEDS_A_REFIT, warnings=(*_SHARED, *_RESAMPLED)),

    _N_COLUMNS,
    fact("n_features", "", "encoded feature columns, less one level of each label",
         regroup=replay.if_dropped(lambda widths: widths.sum("group"), "n_columns")),
    fact("enters_after", "group earlier_group", "the group enters only after the other", "bool",
         regroup=replay.ORDER),
    fact("nested_columns", "group", "columns that add no rank, since a label determines them",
         regroup=replay.SUMMED),
    fact("n_nested", "", "those columns, over all groups",
         regroup=replay.if_dropped(lambda counts: counts.sum("group"), "nested_columns")),
    fact("n_covariates", "", "encoded covariate columns"),
    fact("feature_rank", "", "rank that the features add to the covariates", warnings=_FITTED,
         regroup=replay.if_dropped(
              lambda ranks: ranks.isel(coalition=-1) - ranks.isel(coalition=0), "coalition_rank")),
    fact("dependent", "feature", "the feature is part of an exact linear dependence", "bool",
         regroup=KEPT_IF_MERGED, by_source="sum"),
    fact("adjustment", "", "how figures were adjusted: formula or jackknife", TEXT),
    # No coordinate: that would run the jackknife for every variable.
    fact("enough_units", "", "1 if the units suffice for adjusted figures and intervals", "int8"),
    fact("n_orderings", "", "orderings behind the sampled shares", regroup=NEEDS_A_REFIT),

    # Last, since xarray's concat stops comparing coordinates at one that a single result has.
    row("overlap", "direction", "largest correlation with a direction of another group"),
    row("overlap_with", "direction", "that direction", dtype=TEXT, coordinate=True),
    fact("judged_fraction", "", "share of the rows that the directions' figures come from",
         "float64", coordinate=True),
    fact("direction_group", "direction", "the group that the direction was chosen for", TEXT),
)

CONTRIBUTIONS = table(
    row("contribution", "direction group", "what the group adds to the held-out score, in order",
        "held-out", warnings=_SCORED),
    row("contribution_fold", "fold direction group", "the contribution in one fold", "held-out",
        warnings=_SCORED),
    row("contribution_p", "direction group",
        "p-value that the group's columns add nothing, linearly, to those before it", "test",
        warnings=_TESTED),
    _UNTESTED,
    row("score", "direction", "held-out score of the model on all groups", "held-out",
        warnings=_SCORED),
    row("score_fold", "fold direction", "the score in one fold", "held-out", warnings=_SCORED),
    row("score_shuffled", "direction", "held-out score with every group shuffled", "held-out",
        warnings=_SCORED),
    row("covariate_score", "direction", "held-out score before any group enters", "held-out",
        warnings=_SCORED),
    row("fold_weight", "fold direction", "weight of the fold in the pooled figures"),
    row("variance_fraction", "direction", "share of all the targets' variance",
        warnings=FINDING_CHECKS),
    fact("pca_variance", "group", "share of the group's variance that PCA kept", "float64"),
    fact("n_unscored", "", "varying targets that your own model or metric left unscored"),
    fact("entry_order", "group", "when the group enters, counted from 0"),
    _N_COLUMNS,
    *_SAMPLE,
)

CEILINGS = table(
    *_DIRECTIONS,
    *_SAMPLE,
    row("ceiling", "direction group", "R² of the means of the group's label cells", "in-sample",
        total="global_ceiling", warnings=_CELLS, total_warnings=FINDING_CHECKS),
    row("ceiling_adj", "direction group", "the ceiling, adjusted for the number of cells",
        "adjusted", twin_of="ceiling", total="global_ceiling_adj", warnings=(*_FOLDED, *_CELLS)),
    row("alone", "direction group", "R² of the group fitted alone", "in-sample",
        total="global_alone"),
    row("attainment", "direction group", "alone / ceiling", "in-sample",
        total="global_attainment", warnings=_CELLS),
    row("ceiling_cv", "direction group", "held-out R² of the means of the group's label cells",
        "held-out", twin_of="ceiling", total="global_ceiling_cv", warnings=(*_FOLDED, *_CELLS)),
    row("alone_cv", "direction group", "held-out R² of the group fitted alone", "held-out",
        twin_of="alone", total="global_alone_cv", warnings=_FOLDED),
    row("attainment_cv", "direction group", "alone / ceiling, both held out", "held-out",
        twin_of="attainment", total="global_attainment_cv", warnings=(*_FOLDED, *_CELLS)),
    row("unlabeled_loss", "direction group", "share of variance among the unlabeled rows",
        "in-sample", total="global_unlabeled_loss", warnings=_CELLS),
    row("within_cell_loss", "direction group", "share of variance within the label cells",
        "in-sample", total="global_within_cell_loss", warnings=_CELLS),
    row("null_ceiling", "group", "noise floor: the ceiling expected of labels without signal",
        warnings=(*_FOLDED, *_CELLS, checks.thin_units)),
    # Counts are floats, so that a continuous group can have none.
    fact("coverage", "group", "weighted share of the rows that have a label", "float64"),
    fact("n_labeled", "group", "rows that have a label", "float64"),
    fact("n_cells", "group", "distinct patterns among the labelled rows", "float64",
         warnings=_CELLS),
    fact("min_cell_size", "group", "rows in the smallest label cell", "float64"),
    fact("read_as", "feature", "how the column was read: labels, binned or continuous", TEXT),
    fact("unlabeled_found", "feature", "the column has a value named as unlabeled", "bool"),
)
# fmt: on

# By the attribute `fvax_kind`.
VARIABLES: dict[Kind, dict[str, Variable]] = {
    "budget": BUDGET,
    "ladder": BUDGET,
    "contributions": CONTRIBUTIONS,
    "ceilings": CEILINGS,
}
OWN_DIMS = {dim for kind in VARIABLES.values() for own in kind.values() for dim in own.dims}

# Checks that shapes alone decide. They are raised at the call.
AT_THE_CALL: tuple[Check, ...] = (
    checks.dropped,
    checks.sample_size,
    checks.folds,
    checks.earlier_groups,
    checks.continuous,
    checks.unmatched,
)
