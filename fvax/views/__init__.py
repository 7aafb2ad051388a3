"""The one step from a result and a view's options to plot data, for every renderer.

Each function returns a frozen dataclass of NumPy arrays and plain strings. On a lazy result it
computes the variables in view, together, and no others. Names are left whole and unescaped.
"""

from fvax.views.bars import Bars, Segment
from fvax.views.budget import budget
from fvax.views.ceilings import Ceilings, ceilings
from fvax.views.colors import COVARIATES, NOISE, POOLED, Fill, group_fill
from fvax.views.contributions import Contributions, contributions
from fvax.views.distribution import Distribution, distribution
from fvax.views.fractions import Fractions, fractions
from fvax.views.global_budget import global_budget
from fvax.views.johnson import Johnson, johnson
from fvax.views.labels import percent, shorten
from fvax.views.ladder import Ladder, ladder
from fvax.views.marks import MARK
from fvax.views.measures import measures
from fvax.views.reading import encoder_dims
from fvax.views.scree import Scree, scree

__all__ = [
    "COVARIATES",
    "MARK",
    "NOISE",
    "POOLED",
    "Bars",
    "Ceilings",
    "Contributions",
    "Distribution",
    "Fill",
    "Fractions",
    "Johnson",
    "Ladder",
    "Scree",
    "Segment",
    "budget",
    "ceilings",
    "contributions",
    "distribution",
    "encoder_dims",
    "fractions",
    "global_budget",
    "group_fill",
    "johnson",
    "ladder",
    "measures",
    "percent",
    "scree",
    "shorten",
]
