"""Make two inputs load their rows together.

Dask finishes one reduction before it starts the next, unless the next one's tasks are ready as
soon as a block is. A reduction of the latent alone would so leave every block of it in memory,
waiting for features that nothing has asked for yet.
"""

import dask.array as da
import numpy as np

from fvax.graph.slabs import Matrix


def in_lockstep(latent: Matrix, features: Matrix) -> tuple[Matrix, Matrix]:
    """The same values; if the latent is lazy, each block waits for the other input's rows."""
    if not isinstance(latent, da.Array):
        return latent, features
    chunks = (latent.chunks[0], -1)
    if isinstance(features, da.Array):
        aligned = features.rechunk(chunks, method="tasks")
    else:
        aligned = da.from_array(features, chunks, name=False)
    return _after(latent, aligned), _after(aligned, latent.blocks[:, 0])


def _after(values: da.Array, other: da.Array) -> da.Array:
    return da.blockwise(_first, "ij", values, "ij", other, "ik", meta=values._meta)


def _first(block: np.ndarray, _: list[np.ndarray]) -> np.ndarray:
    return block
