"""The rows that lie farthest along each direction."""

from typing import Any

import dask.array as da
import numpy as np
import xarray as xr

from fvax.graph.slabs import as_lazy
from fvax.inputs.options import whole_number
from fvax.results.assembly import labels
from fvax.results.mapping import as_selected, needed, open_vectors
from fvax.results.transforms import transform


def extremes(ds: xr.Dataset, latent: Any, n: int = 8) -> xr.DataArray:
    """Find the rows with the lowest and the highest scores along each direction.

    Parameters
    ----------
    ds, latent
        As in `transform`.
    n : int
        How many at each end. A row with a missing value comes after all the others.

    Returns
    -------
    DataArray
        (direction, end, rank) row labels, or positions if the rows have none. `end` is "low" or
        "high", and rank 0 is the farthest. A dead or masked direction gets NaN. It is lazy if the
        rows are.

    Examples
    --------
    >>> import fvax
    >>> latent, features, groups = fvax.datasets.digits()
    >>> ds = fvax.decompose(latent, features, groups, directions="aligned")
    >>> high = fvax.extremes(ds, latent).sel(direction="ink 0", end="high")
    >>> bool(features.loc[high, "ink"].min() > features["ink"].median())
    True
    """
    count, scores = whole_number("n", n), transform(ds, latent).transpose(..., "sample")
    *shape, n_rows = scores.shape
    count, flat = min(count, n_rows), scores.data.reshape(int(np.prod(shape)), n_rows)
    lazy = as_lazy(flat.T, 2 * len(flat)).T.rechunk({0: -1})
    ends = lazy.map_blocks(_both_ends, chunks=(2 * len(flat), lazy.chunks[1]), dtype=float)
    found = da.argtopk(ends, -count, axis=1).reshape(*shape, 2, count)
    if (index := scores.indexes.get("sample")) is not None:
        names = index.to_numpy()
        found = da.blockwise(
            np.take, range(found.ndim), da.from_array(names, -1), [-1], found, range(found.ndim),
            concatenate=True, meta=np.empty((0,) * found.ndim, names.dtype),
        )  # fmt: skip
    coords = {name: own for name, own in scores.coords.items() if "sample" not in own.dims}
    coords |= {"end": labels(["low", "high"]), "rank": np.arange(count)}
    rows = xr.DataArray(found, coords, (*scores.dims[:-1], "end", "rank"), "row")
    # The scores of a dead or masked direction put the rows in no order.
    if "score_sd" in ds:
        live = needed(open_vectors(ds, latent), ["score_sd"], "extremes")["score_sd"] > 0
        if not live.all():
            rows = rows.where(as_selected(live, ds).reindex_like(rows))
    return rows if scores.chunks else rows.compute(scheduler="threads")


def _both_ends(scores: np.ndarray) -> np.ndarray:
    """(2 * direction, row), so that the smallest are wanted at either end. NaN sorts last."""
    both = np.empty((len(scores), 2, scores.shape[1]))
    both[:, 0] = scores
    np.negative(both[:, 0], out=both[:, 1])
    return both.reshape(2 * len(scores), -1)
