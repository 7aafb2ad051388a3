"""Figures of results. Each takes a Dataset and returns a matplotlib Figure, or draws on `ax`."""

from fvax.plot.budget import budget
from fvax.plot.ceilings import ceilings
from fvax.plot.contributions import contributions
from fvax.plot.distribution import distribution
from fvax.plot.encoders import encoders
from fvax.plot.fractions import fractions
from fvax.plot.global_budget import global_budget
from fvax.plot.johnson import johnson
from fvax.plot.ladder import ladder
from fvax.plot.scree import scree

__all__ = [
    "budget",
    "ceilings",
    "contributions",
    "distribution",
    "encoders",
    "fractions",
    "global_budget",
    "johnson",
    "ladder",
    "scree",
]
