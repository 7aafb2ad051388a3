"""The bank that cv="auto" inspects, for analyses that fit more than a line to each column."""

import dask.array as da
import numpy as np

from fvax.inputs import Bank
from fvax.kernels.census import MAX_LEVELS
from fvax.kernels.class_runs import with_class_steps
from fvax.kernels.dependence import LEADING_ROWS


def probe_of(bank: Bank) -> Bank:
    """The bank, with further columns that are zero unless its leading rows are sorted by a code.

    A line through the codes would leave the classes' means behind, and those would pass for
    dependence between the rows.
    """
    values, width = da.asarray(bank.values), len(bank.columns) + MAX_LEVELS
    leading, rest = values[:LEADING_ROWS].rechunk(-1), values[LEADING_ROWS:]
    parts = [
        leading.map_blocks(with_class_steps, chunks=(len(leading), width), meta=np.empty((0, 0))),
        da.zeros((len(rest), width), chunks=(rest.chunks[0], -1)),  # never inspected
    ]
    unnamed = ("",) * MAX_LEVELS
    return Bank(
        da.concatenate(parts),
        bank.columns + unnamed,
        bank.sources + unnamed,
        np.pad(bank.precision, (0, MAX_LEVELS)),
    )
