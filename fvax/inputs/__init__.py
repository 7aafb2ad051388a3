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
from fvax.inputs.limits import MAX_COLUMNS, sample_size_warning
from fvax.inputs.read import encode, read_inputs, read_raw

__all__ = [
    "MAX_COLUMNS",
    "MISSING_CODE",
    "Bank",
    "Inputs",
    "Latent",
    "Levels",
    "Matrix",
    "RawInputs",
    "Table",
    "encode",
    "read_inputs",
    "read_raw",
    "sample_size_warning",
]
