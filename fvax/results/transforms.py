"""From rows to scores and back, and rows with some groups erased."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import xarray as xr

from fvax.exceptions import SaturatedWarning, warn_at_caller
from fvax.inputs.names import as_column_names, as_names, listing, quoted
from fvax.inputs.vectors import Vectors, as_rows, per_encoder, read_vectors
from fvax.kernels.directions.affine import Affine
from fvax.kernels.directions.erasure import eraser
from fvax.kernels.directions.readouts import rebuilding
from fvax.results.mapping import (
    REFIT,
    as_selected,
    direction_coords,
    labels_of,
    mapped,
    needed,
    open_vectors,
    row_coords,
)
from fvax.results.opening import is_wide, settings
from fvax.results.variables import BUDGET

_RESULT = "The result"


def transform(ds: xr.Dataset, latent: Any) -> xr.DataArray:
    """Score any rows along a result's directions: `(latent - latent_mean) @ loading`.

    Parameters
    ----------
    ds : Dataset
        A result of `decompose` or `ladder`, or a selection of its directions. A lazy one is
        computed here, as far as is needed.
    latent : table or array, (sample, latent)
        Columns are matched by name, or by position if they have none. If the result is of one
        encoder, every encoder of the latent gets its directions.

    Returns
    -------
    DataArray
        (sample, direction) after any encoder dimensions, and lazy if the rows are. A row with a
        missing value gets NaN.

    Examples
    --------
    >>> import fvax
    >>> latent, features, groups = fvax.datasets.digits()
    >>> ds = fvax.decompose(latent, features, groups, directions=3)
    >>> fvax.transform(ds, latent[:5]).shape
    (5, 3)
    """
    result = open_vectors(ds, latent)
    directions = labels_of(result, "direction", "transform")
    if _lacks_its_axes(result):
        held = needed(result, ["latent_mean", "latent_sd"], "transform")
        rows = read_vectors(latent, "latent", columns := labels_of(held, "latent", "transform"))
        at = _axes(directions, columns)
        offsets = np.arange(rows.values.shape[1], step=len(columns))[:, None]
        rows, held = (
            replace(rows, values=rows.values[:, (offsets + at).ravel()]),
            held.isel(latent=at),
        )
        matrix = 1 / _unit(result, held, rows)
    else:
        held = needed(result, ["latent_mean", "loading"], "transform")
        rows = read_vectors(latent, "latent", labels_of(held, "latent", "transform"))
        matrix = _values(held, "loading", rows).mT
    scoring = Affine(_values(held, "latent_mean", rows), matrix)
    labels = row_coords(latent, rows.row_labels), rows.encoders, direction_coords(result)
    return as_selected(mapped(scoring, rows.values, *labels, "score"), ds)


def inverse_transform(ds: xr.Dataset, scores: Any) -> xr.DataArray:
    """Rebuild rows from their scores, in the latent's own units.

    The rows are the least-squares guess from the scores, and `transform` gives those scores back.
    For principal directions, or a single one, that is `latent_mean + scores @ pattern`.

    Parameters
    ----------
    ds : Dataset
        As in `transform`.
    scores : table or array, (sample, direction)
        As `transform` or `predict` gives them. With labels, they may be of only some directions.

    Returns
    -------
    DataArray
        (sample, latent) after any encoder dimensions, and lazy if the scores are.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> latent, features, groups = fvax.datasets.digits()
    >>> ds = fvax.decompose(latent, features, groups)
    >>> np.allclose(fvax.inverse_transform(ds, fvax.transform(ds, latent)), latent)
    True
    """
    reader, result = "inverse_transform", open_vectors(ds, scores)
    directions, given = labels_of(result, "direction", reader), None
    if isinstance(scores, xr.DataArray) and "direction" in (*scores.coords, *scores.dims):
        scores = scores if "direction" in scores.dims else scores.expand_dims("direction", -1)
        scores = scores.rename(direction="latent")
        scores = scores if scores.ndim > 1 else scores.expand_dims("sample")
        given = scores.indexes.get("latent")
    scores = as_rows(scores, directions)
    given = getattr(scores, "columns", given)
    if given is not None and len(given) and (some := set(as_names(given))) < set(directions):
        result = result.isel(direction=[i for i, name in enumerate(directions) if name in some])
        directions = labels_of(result, "direction", reader)
    if _lacks_its_axes(result) and len(directions) == result.sizes.get("latent"):
        held = needed(result, ["latent_mean", "latent_sd"], reader)
        rows = read_vectors(scores, "scores", labels_of(held, "latent", reader))
        matrix = _unit(result, held, rows)
    else:
        names = ["loading", "pattern", "score_sd", "latent_mean"]
        held = needed(result, names, reader, _why(result, "Pass the scores of all of them."))
        rows = read_vectors(scores, "scores", directions)
        # A direction that `where` has masked counts as a dead one.
        own = (np.nan_to_num(_values(held, name, rows)) for name in names[:3])
        matrix = np.stack(list(map(rebuilding, *own)))
    mean = _values(held, "latent_mean", rows)
    building = Affine(np.zeros((len(mean), len(directions))), matrix, mean)
    labels = (
        row_coords(scores, rows.row_labels),
        rows.encoders,
        {"latent": held.variables["latent"]},
    )
    return mapped(partial(_without_blanks, building), rows.values, *labels, "codes")


def erase(ds: xr.Dataset, latent: Any, groups: Any) -> xr.DataArray:
    """Edit rows as little as possible, so that no linear probe reads these groups from them.

    On the rows that the result was fitted on, every column of the groups is left uncorrelated with
    the latent. The edit does not depend on the result's directions or its covariates, and needs no
    features of the rows. A nonlinear probe may still read them.

    Parameters
    ----------
    ds : Dataset
        As in `transform`. A ladder erases the columns of its level 1.
    latent : table or array, (sample, latent)
        As in `transform`.
    groups : str or iterable of str

    Returns
    -------
    DataArray
        (sample, latent) after any encoder dimensions, and lazy if the rows are.

    References
    ----------
    Belrose, Schneider-Joseph, Ravfogel, Cotterell, Raff and Biderman (2023). *LEACE: Perfect linear
    concept erasure in closed form.*

    Examples
    --------
    >>> import fvax
    >>> latent, features, groups = fvax.datasets.digits()
    >>> erased = fvax.erase(fvax.decompose(latent, features, groups), latent, "slant")
    >>> bool(fvax.decompose(erased, features[["shear", "bow"]]).rho < 1e-12)
    True
    """
    result, asked = open_vectors(ds, latent), as_column_names(groups)
    names = ["component_covariance", "component_probe", "latent_mean", "latent_sd"]
    why = _why(result, "Fit it with directions=50.")
    held = needed(result, [*names, "component_member"], "erase", why)
    known = labels_of(result, "group", "erase")
    if (unknown := [name for name in asked if name not in known]) or not asked:
        fault = f"There is no group {quoted(unknown[0])}" if asked else "groups is empty"
        raise ValueError(f"{fault}. The groups are {listing(known, 30)}.")
    member = held["component_member"] > 0
    if "group" in member.dims:
        member = member.isel(group=[known.index(name) for name in asked]).any("group")
    rows = read_vectors(latent, "latent", labels_of(held, "latent", "erase"))
    links, probes, mean, sd = (_values(held, name, rows) for name in names)
    if np.isnan(mean).any():
        raise ValueError(
            "erase needs latent_mean, and a mask has blanked it along with every direction. Pass "
            "the result from before `where`: the edit does not depend on its directions."
        )
    chosen = per_encoder(member, ["group_component"], rows.encoders, _RESULT)
    if not chosen.any():
        raise ValueError(f"There is nothing to erase: {listing(asked)} has no columns at level 1.")
    edits = [
        eraser(a[at], b[at], own) for a, b, at, own in zip(links, probes, chosen, sd, strict=True)
    ]
    if any(len(moves) >= np.count_nonzero(own) for (_, moves), own in zip(edits, sd, strict=True)):
        warn_at_caller(
            SaturatedWarning(
                "These groups span as many dimensions as the latent has, so erasing them leaves "
                "only its mean. Erase fewer columns, or a coarser label."
            )
        )
    labels = (
        row_coords(latent, rows.row_labels),
        rows.encoders,
        {"latent": held.variables["latent"]},
    )
    return mapped(Affine.taking(mean, edits), rows.values, *labels, "codes")


def _lacks_its_axes(ds: xr.Dataset) -> bool:
    return settings(ds).get("directions") == "axes" and "loading" not in ds.variables


def _why(ds: xr.Dataset, for_axes: str) -> str:
    """Why a result may lack a variable."""
    if "latent_mean" not in ds.variables:
        return REFIT
    if is_wide(ds):
        return "So wide a bank has no in-sample fit. Reduce it, as with a PCA of each group."
    if _lacks_its_axes(ds):
        return f"So many axes have no covariance stored. {for_axes}"
    return "A selection leaves it out, and so does a fit of very many features: fit fewer."


def _axes(directions: list[str], columns: list[str]) -> np.ndarray:
    place = {name: j for j, name in enumerate(columns)}
    if renamed := [name for name in directions if name not in place]:
        raise ValueError(f"These directions are no latent columns: {listing(renamed)}.")
    return np.array([place[name] for name in directions])


def _values(held: xr.Dataset, name: str, rows: Vectors) -> np.ndarray:
    """(encoder, ...) for the encoders of these rows."""
    return per_encoder(held[name], BUDGET[name].dims, rows.encoders, _RESULT)


def _unit(ds: xr.Dataset, held: xr.Dataset, rows: Vectors) -> np.ndarray:
    """(encoder, latent) what one unit of an axis's score is of its column."""
    sd = _values(held, "latent_sd", rows)
    return np.where((sd > 0) & settings(ds)["standardize"], sd, 1.0)


def _without_blanks(building: Affine, scores: np.ndarray) -> np.ndarray:
    """The scores of dead and masked directions may be NaN, which must not reach the rows."""
    blank = ~building.matrix.reshape(building.centre.size, -1).any(1)
    return building(np.where(blank, 0, scores) if blank.any() else scores)
