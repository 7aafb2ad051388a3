"""Align, check and encode users' tables: once, at the boundary."""

from fvax.graph.slabs import Matrix
from fvax.inputs.containers import MISSING_CODE, Bank, Latent, Levels, Table
from fvax.inputs.limits import sample_size_warning
from fvax.inputs.options import Options
from fvax.inputs.read import read_study
from fvax.inputs.study import Study

__all__ = [
    "MISSING_CODE",
    "Bank",
    "Latent",
    "Levels",
    "Matrix",
    "Options",
    "Study",
    "Table",
    "read_study",
    "sample_size_warning",
]
