"""Align, check and encode users' tables: once, at the boundary."""

from fvax.inputs.containers import (
    MISSING_CODE,
    Bank,
    Inputs,
    Latent,
    Levels,
    Matrix,
    RawInputs,
    Table,
)
from fvax.inputs.limits import sample_size_warning
from fvax.inputs.read import read_inputs, read_raw

__all__ = [
    "MISSING_CODE",
    "Bank",
    "Inputs",
    "Latent",
    "Levels",
    "Matrix",
    "RawInputs",
    "Table",
    "read_inputs",
    "read_raw",
    "sample_size_warning",
]
