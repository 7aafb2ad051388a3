"""The scores that a result's least-squares fit gives to rows of features."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.inputs import Levels
from fvax.inputs.alignment import Layout, row_orders
from fvax.inputs.frames import read_encoding, read_like
from fvax.inputs.names import listing
from fvax.inputs.onehot import every_indicator
from fvax.inputs.sources import open_source
from fvax.inputs.vectors import as_rows, column_order, per_encoder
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
from fvax.results.opening import is_wide


def predict(ds: xr.Dataset, features: Any, covariates: Any = None) -> xr.DataArray:
    """Give each row the scores that its features imply, by least squares on all the fitted rows.

    Parameters
    ----------
    ds : Dataset
        A result of `decompose`, or a selection of its directions. A lazy one is computed here, as
        far as is needed.
    features : table or array, (sample, feature)
        As they were given to `decompose`, so encoded if they were then. Columns are matched by
        name, and others are ignored. A level that the fit has not seen is an error.
    covariates : table or array, optional
        Needed if the fit had them.

    Returns
    -------
    DataArray
        (sample, direction) after any encoder dimensions, and lazy if the rows are. A row with a
        missing number gets NaN.

    Examples
    --------
    >>> import fvax
    >>> latent, features, groups = fvax.datasets.digits()
    >>> ds = fvax.decompose(latent, features, groups)
    >>> fvax.inverse_transform(ds, fvax.predict(ds, features)).shape
    (1797, 12)
    """
    result = open_vectors(ds)
    labels_of(result, "direction", "predict")
    given = {"features": features} | ({} if covariates is None else {"covariates": covariates})
    names = {"features": "coefficient", "covariates": "covariate_coefficient"}
    held = needed(result, [*names.values(), "intercept", "encoding"], "predict", _why(result))
    encoding = {role: _encoding(held["encoding"].sel(encoded_table=role)) for role in names}
    if (fixed := encoding["covariates"][0]) and covariates is None:
        raise ValueError(f"This fit has covariates, so predict needs them too: {listing(fixed)}.")
    if covariates is not None and not fixed:
        raise ValueError("This result was fitted without covariates, so leave them out.")
    held = held.assign_coords(feature=labels_of(result, "feature_key", "predict"))
    encoders = {str(d): held[d].values for d in held["intercept"].dims if d != "direction"}

    values, layouts, terms = {}, {}, []
    for role, data in given.items():
        columns, levels = encoding[role]
        source = open_source(as_rows(data, columns), role)
        if column_order(source, columns, extra=True) is None:
            source = replace(source, labels=pd.Index(columns))
        values[role], index = read_like(source, columns, levels)
        layouts[role] = Layout(values[role].shape, columns, index)
        dim = role.removesuffix("s")
        own = per_encoder(held[names[role]], (dim, "direction"), encoders, "The result")
        table = pd.DataFrame(np.hstack(list(own)), held[dim].values)
        terms += _terms(table, columns, levels, role)
    orders = row_orders(layouts)
    parts = [own if orders[role] is None else own[orders[role]] for role, own in values.items()]
    intercept = per_encoder(held["intercept"], ["direction"], encoders, "The result").ravel()
    index = next((own.row_labels for own in layouts.values() if own.row_labels is not None), None)
    labels = row_coords(features, index), encoders, direction_coords(result)
    rows = np.concatenate(parts, axis=1) if len(parts) > 1 else parts[0]
    return as_selected(mapped(_Fit.of(intercept, terms), rows, *labels, "score"), ds)


@dataclass(frozen=True)
class _Fit:
    """Its last axis is encoder * direction."""

    intercept: np.ndarray
    slopes: np.ndarray  # (column, .) with 0 for a label
    effects: dict[int, np.ndarray]  # by label's column, (code, .)

    @classmethod
    def of(cls, intercept: np.ndarray, terms: list[np.ndarray]) -> "_Fit":
        slopes = np.array([own if own.ndim == 1 else np.zeros(own.shape[1]) for own in terms])
        return cls(intercept, slopes, {j: own for j, own in enumerate(terms) if own.ndim > 1})

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        scores = rows @ self.slopes
        scores += self.intercept
        for j, effects in self.effects.items():
            scores += effects[rows[:, j].astype(np.intp)]
        return scores


def _encoding(recorded: xr.DataArray) -> tuple[tuple[str, ...], dict[int, Levels]]:
    first, *others = set(recorded.values.ravel().tolist())
    if others:
        raise ValueError(
            "These fits were made from different columns or levels. Select one of them, with "
            f".sel({recorded.dims[0]}=...)."
        )
    return read_encoding(first)


def _terms(
    table: pd.DataFrame, columns: tuple[str, ...], levels: dict[int, Levels], role: str
) -> list[np.ndarray]:
    """By column: a number's slope, or the effect of each code of a label, the missing last."""
    names = [
        [mark.name for mark in every_indicator(name, levels[j]).values()] if j in levels else [name]
        for j, name in enumerate(columns)
    ]
    # A label of two levels lists only its second, and a constant one only its own name.
    unlisted = {names[j][0] for j, own in levels.items() if own.count <= 2}
    listed = {name for own in names for name in own} - unlisted
    listed |= {columns[j] for j, own in levels.items() if own.count == 1}
    if absent := sorted(listed - set(table.index)):
        raise ValueError(
            f"predict needs all the {role} that were fitted, but a selection has left out "
            f"{listing(absent)}. Pass the result with all its {role}."
        )
    every = [name for own in names for name in own]
    rows = table.drop(list(unlisted), errors="ignore").reindex(every, fill_value=0.0).to_numpy()
    terms = np.split(rows, np.cumsum([len(own) for own in names])[:-1])
    return [own if j in levels else own[0] for j, own in enumerate(terms)]


def _why(ds: xr.Dataset) -> str:
    if ds.attrs["fvax_kind"] == "ladder":
        return (
            "A ladder does not store its bases. Fit decompose on the bank from "
            "fvax.expand_features, and predict from spec.transform(new_rows)."
        )
    if is_wide(ds):
        return "So wide a bank has no least-squares fit. Reduce it, as with a PCA of each group."
    return f"A regroup that drops a group leaves it out. {REFIT}"
