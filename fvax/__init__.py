"""Name the directions of a latent space.

Start with `decompose`, and read its result with `names`, `plot` or `explore`.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fvax._version import __version__
from fvax.analyses.ceilings import ceilings
from fvax.analyses.contributions import contributions
from fvax.analyses.decompose import decompose
from fvax.analyses.ladder import ladder
from fvax.bases import encode_features, expand_features
from fvax.bases.delays import delay_features
from fvax.exceptions import (
    BasisWarning,
    ConcentrationWarning,
    ConstantTargetWarning,
    ContinuousFamilyWarning,
    DependentRowsWarning,
    DroppedRowsWarning,
    FoldWarning,
    FvaxWarning,
    NonlinearFeatureWarning,
    OverfitWarning,
    OverlapWarning,
    RankDeficientWarning,
    SampleSizeWarning,
    SamplingWarning,
    SaturatedWarning,
    SlowGameWarning,
    TooFewUnitsWarning,
)
from fvax.inputs.tokens import stack_tokens
from fvax.results.compute import compute, set_progress
from fvax.results.diagnostics import diagnostics
from fvax.results.extremes import extremes
from fvax.results.fdr import fdr
from fvax.results.fractions import fractions
from fvax.results.names import names
from fvax.results.predict import predict
from fvax.results.regroup import regroup
from fvax.results.transforms import erase, inverse_transform, transform

if TYPE_CHECKING:
    from fvax_widgets import explore

    from fvax import datasets, plot
    from fvax.tables.contributions import (
        contrib_concat,
        contrib_permute_below,
        contrib_permute_current,
        run_experiments,
    )
    from fvax.tables.decomposition import FeatureGroundedDecomposition
    from fvax.tables.ladder import capacity_ladder
    from fvax.tables.screen import direction_r2

_LOADED_ON_USE = {
    "FeatureGroundedDecomposition": "fvax.tables.decomposition",
    "capacity_ladder": "fvax.tables.ladder",
    "contrib_concat": "fvax.tables.contributions",
    "contrib_permute_below": "fvax.tables.contributions",
    "contrib_permute_current": "fvax.tables.contributions",
    "direction_r2": "fvax.tables.screen",
    "explore": "fvax_widgets",
    "run_experiments": "fvax.tables.contributions",
}

__all__ = [
    "BasisWarning",
    "ConcentrationWarning",
    "ConstantTargetWarning",
    "ContinuousFamilyWarning",
    "DependentRowsWarning",
    "DroppedRowsWarning",
    "FeatureGroundedDecomposition",
    "FoldWarning",
    "FvaxWarning",
    "NonlinearFeatureWarning",
    "OverfitWarning",
    "OverlapWarning",
    "RankDeficientWarning",
    "SampleSizeWarning",
    "SamplingWarning",
    "SaturatedWarning",
    "SlowGameWarning",
    "TooFewUnitsWarning",
    "__version__",
    "capacity_ladder",
    "ceilings",
    "compute",
    "contrib_concat",
    "contrib_permute_below",
    "contrib_permute_current",
    "contributions",
    "datasets",
    "decompose",
    "delay_features",
    "diagnostics",
    "direction_r2",
    "encode_features",
    "erase",
    "expand_features",
    "explore",
    "extremes",
    "fdr",
    "fractions",
    "inverse_transform",
    "ladder",
    "names",
    "plot",
    "predict",
    "regroup",
    "run_experiments",
    "set_progress",
    "stack_tokens",
    "transform",
]


def __getattr__(name: str) -> Any:
    """Load what needs matplotlib, scikit-learn or Bokeh on first use: each takes a second."""
    if name in ("datasets", "plot"):
        return import_module(f"fvax.{name}")
    if name in _LOADED_ON_USE:
        return getattr(import_module(_LOADED_ON_USE[name]), name)
    raise AttributeError(f"module 'fvax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
