"""The one table that declares every variable of a result."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

SCHEMA = 1
# Objects that are known to be strings. Without that mark, saving computes them once more to see.
TEXT = np.dtype(object, metadata={"element_type": str})


@dataclass(frozen=True)
class Variable:
    """A variable's own dimensions, which follow any `level` and encoder dimensions."""

    dims: tuple[str, ...]
    long_name: str
    dtype: DTypeLike = "float64"
    per_encoder: bool = True


def _table(*rows: tuple) -> dict[str, Variable]:
    return {name: Variable(tuple(dims.split()), *rest) for name, dims, *rest in rows}


DIRECTIONS = _table(
    ("variance_fraction", "direction", "share of all latent variance"),
    ("loading", "direction latent", "the direction in latent space"),
    ("well_separated", "direction", "eigenvalue is separable from its neighbours'", "bool"),
)

FACTS = _table(
    ("n_samples", "", "rows used", "int64", False),
    ("n_dropped", "", "rows dropped for missing values", "int64", False),
    ("n_units", "", "independent units (rows, subjects or blocks)", "int64", False),
    (
        "resampling_unit",
        "",
        "what folds and replicates resample: row, subject or block",
        TEXT,
        False,
    ),
    (
        "row_dependence",
        "",
        "lag-1 correlation that cv='auto' saw in leading rows",
        "float64",
        False,
    ),
)

BUDGET = (
    DIRECTIONS
    | FACTS
    | _table(
        ("r2", "direction", "in-sample R²"),
        ("r2_adj", "direction", "R² adjusted for the width of the bank"),
        ("r2_cv", "direction", "held-out R²"),
        ("noise", "direction", "unexplained share, 1 - r2"),
        ("covariate_r2", "direction", "in-sample R² of the covariates"),
        ("covariate_r2_adj", "direction", "adjusted R² of the covariates"),
        ("covariate_r2_cv", "direction", "held-out R² of the covariates"),
        ("r2_fold", "fold direction", "held-out R² of one fold"),
        ("share", "direction group", "Shapley share of in-sample R²"),
        ("share_adj", "direction group", "Shapley share of adjusted R²"),
        ("share_cv", "direction group", "Shapley share of held-out R²"),
        ("share_se", "direction group", "standard error of a sampled share"),
        ("alone", "direction group", "gain in R² when the group enters first"),
        ("unique", "direction group", "gain in R² when the group enters last"),
        ("johnson", "direction feature", "Johnson relative weight"),
        ("correlation", "direction feature", "correlation of the feature with the direction"),
        ("partial_correlation", "direction feature", "the correlation, net of the covariates"),
        ("coalition_r2", "direction coalition", "in-sample R² of a set of groups"),
        ("coalition_r2_adj", "direction coalition", "adjusted R² of a set of groups"),
        ("coalition_r2_cv", "direction coalition", "held-out R² of a set of groups"),
        ("rho", "", "variance-weighted in-sample R²"),
        ("rho_adj", "", "variance-weighted adjusted R²"),
        ("rho_cv", "", "variance-weighted held-out R²"),
        ("null_r2", "", "noise floor: in-sample R² expected without signal"),
        ("covariate_rho", "", "variance-weighted in-sample R² of the covariates"),
        ("covariate_rho_adj", "", "variance-weighted adjusted R² of the covariates"),
        ("covariate_rho_cv", "", "variance-weighted held-out R² of the covariates"),
        ("global_share", "group", "variance-weighted share"),
        ("global_share_adj", "group", "variance-weighted adjusted share"),
        ("global_share_cv", "group", "variance-weighted held-out share"),
        ("global_johnson", "feature", "variance-weighted Johnson weight"),
        ("coalition_rho", "coalition", "variance-weighted in-sample R² of a set of groups"),
        ("coalition_rho_adj", "coalition", "variance-weighted adjusted R² of a set of groups"),
        ("coalition_rho_cv", "coalition", "variance-weighted held-out R² of a set of groups"),
        (
            "coalition_rank",
            "coalition",
            "rank of a set of groups, covariates included",
            "int64",
            False,
        ),
        ("r2_boot", "bootstrap direction", "replicate of the population R²"),
        ("share_boot", "bootstrap direction group", "replicate of the population share"),
        ("r2_ci", "direction ci_bound", "interval for the population R²"),
        ("share_ci", "direction group ci_bound", "interval for the population share"),
        ("rho_ci", "ci_bound", "interval for the population rho"),
        ("global_share_ci", "group ci_bound", "interval for the population global share"),
        ("n_features", "", "encoded feature columns", "int64", False),
        ("n_covariates", "", "encoded covariate columns", "int64", False),
        ("feature_rank", "", "rank that the features add to the covariates", "int64", False),
        (
            "dependent",
            "feature",
            "the feature is part of an exact linear dependence",
            "bool",
            False,
        ),
        ("adjustment", "", "how figures were adjusted: formula or jackknife", TEXT, False),
        ("enough_units", "", "units suffice for adjusted figures and intervals", "bool", False),
        ("n_orderings", "", "orderings behind the sampled shares", "int64", False),
    )
)

CONTRIBUTIONS = (
    _table(
        ("contribution", "direction group", "what the group adds to the held-out score, in order"),
        ("contribution_fold", "fold direction group", "the contribution in one fold"),
        ("score", "direction", "held-out score of the model on all groups"),
        ("score_fold", "fold direction", "the score in one fold"),
        ("score_shuffled", "direction", "held-out score with every group shuffled"),
        ("fold_weight", "fold direction", "weight of the fold in the pooled figures"),
        ("variance_fraction", "direction", "share of all the targets' variance"),
        ("pca_variance", "group", "share of the group's variance that PCA kept", "float64", False),
        ("n_columns", "group", "columns that the group gives the model", "int64", False),
    )
    | FACTS
)

_BY_GROUP = _table(
    ("ceiling", "direction group", "R² of the means of the group's label cells"),
    ("alone", "direction group", "R² of the group fitted alone"),
    ("attainment", "direction group", "alone / ceiling"),
    ("ceiling_cv", "direction group", "held-out R² of the means of the group's label cells"),
    ("alone_cv", "direction group", "held-out R² of the group fitted alone"),
    ("attainment_cv", "direction group", "alone / ceiling, both held out"),
    ("unlabeled_loss", "direction group", "share of variance among the unlabeled rows"),
    ("within_cell_loss", "direction group", "share of variance within the label cells"),
)

CEILINGS = (
    DIRECTIONS
    | FACTS
    | _BY_GROUP
    | {
        f"global_{name}": Variable(("group",), f"{variable.long_name}, over all latent variance")
        for name, variable in _BY_GROUP.items()
    }
    | _table(
        ("null_ceiling", "group", "noise floor: the ceiling expected of labels without signal"),
        # Counts are floats, so that a continuous group can have none.
        ("coverage", "group", "weighted share of the rows that have a label", "float64", False),
        ("n_labeled", "group", "rows that have a label", "float64", False),
        ("n_cells", "group", "distinct patterns among the labelled rows", "float64", False),
        ("min_cell_size", "group", "rows in the smallest label cell", "float64", False),
        (
            "read_as",
            "feature",
            "how the column was read: labels, binned or continuous",
            TEXT,
            False,
        ),
        ("unlabeled_found", "feature", "the column has a value named as unlabeled", "bool", False),
    )
)

# By the attribute `fvax_kind`.
VARIABLES: dict[str, dict[str, Variable]] = {
    "budget": BUDGET,
    "ladder": BUDGET,
    "contributions": CONTRIBUTIONS,
    "ceilings": CEILINGS,
}
