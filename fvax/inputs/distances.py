"""Refuse a square matrix that compares the samples with one another."""

from dataclasses import replace

import dask.array as da
import numpy as np

from fvax.inputs.containers import Table

# So many leading rows and columns are not symmetric by chance.
_CORNER, _MIN_ROWS = 32, 5
# The two halves of a matrix that was computed in single precision agree to within this.
_SYMMETRY = 1e-4


def without_distances(table: Table, role: str) -> Table:
    """The table, once it has passed, or with the check added to its lazy blocks."""
    values = table.values
    if values.shape[0] != values.shape[1] or len(values) < _MIN_ROWS or table.levels:
        return table
    corner = values[:_CORNER, :_CORNER]
    if isinstance(values, np.ndarray):
        _check(values, np.asarray(corner), role)
        return table
    whole = da.asarray(corner).rechunk(-1)
    return replace(
        table,
        values=da.blockwise(
            _check, "ij", values, "ij", whole, "kl", role=role, concatenate=True, meta=values._meta
        ),
    )


def _check(block: np.ndarray, corner: np.ndarray, role: str) -> np.ndarray:
    """Return `block` itself, unless the corner holds distances or, in a latent, similarities."""
    upper = np.triu_indices(len(corner), 1)
    above, below = corner[upper], corner.T[upper]
    if not np.isfinite(corner).all() or 2 * np.count_nonzero(above) < len(above):
        return block
    tolerance = _SYMMETRY * np.ptp(corner)
    hollow = np.abs(corner.diagonal()).max() < 100 * tolerance
    if np.abs(above - below).max() < tolerance and (hollow or role == "latent"):
        raise ValueError(
            f"{role} is square and symmetric, so it looks like a matrix of distances or "
            "similarities between the samples. Its columns are not coordinates. Pass the points "
            "that it was made from, or embed it first, as with sklearn.decomposition.KernelPCA("
            "kernel='precomputed') on the similarities, or on -0.5 * distances**2."
        )
    return block
