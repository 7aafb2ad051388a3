"""Results as pandas tables, arrays and figures. This layer holds no numerics."""

from fvax.tables.contributions import (
    contrib_concat,
    contrib_permute_below,
    contrib_permute_current,
    run_experiments,
)
from fvax.tables.decomposition import FeatureGroundedDecomposition
from fvax.tables.ladder import capacity_ladder
from fvax.tables.screen import direction_r2

__all__ = [
    "FeatureGroundedDecomposition",
    "capacity_ladder",
    "contrib_concat",
    "contrib_permute_below",
    "contrib_permute_current",
    "direction_r2",
    "run_experiments",
]
