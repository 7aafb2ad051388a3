"""The way in: from users' containers to clean, aligned, encoded arrays."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from fvax.inputs.containers import Latent, Table
from fvax.inputs.groups import resolve_groups
from fvax.inputs.names import positions
from fvax.inputs.onehot import one_hot
from fvax.inputs.options import Options
from fvax.inputs.rows import load_rows
from fvax.inputs.sources import Source, open_source
from fvax.inputs.study import Study


def read_study(
    latent: Any,
    features: Any,
    groups: Any,
    options: Options,
    *,
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    keep_nan: bool = False,
    categorical: Iterable[Any] = (),
    partial_groups: bool = False,
) -> Study:
    """Read, check and align the inputs, leaving the features' labels as codes.

    Parameters
    ----------
    latent, features, groups, covariates, weights, subjects
        As in `fvax.decompose`.
    keep_nan
        Let NaN stay in the features' numbers: it is then no error and drops no row.
    categorical
        Feature columns that hold labels, whatever they look like.
    partial_groups
        Make each feature that `groups` leaves out a group of its own.

    Examples
    --------
    >>> study = read_study([0.1, 0.4, 0.2], {"site": ["b", "a", None]}, None, Options())
    >>> study.features.values[:, 0].tolist(), study.features.levels[0].names
    ([1.0, 0.0, -1.0], ('a', 'b'))
    """
    sources = {"latent": _open(latent, "latent"), "features": _open(features, "features")}
    for role, data in (("covariates", covariates), ("weights", weights), ("subjects", subjects)):
        if data is not None and (source := _open(data, role)).columns:
            sources[role] = source
    names, group_of = resolve_groups(groups, sources["features"], partial_groups)
    tables, n_dropped = load_rows(
        sources,
        drop=options.missing == "drop",
        keep_nan=keep_nan,
        categorical=positions(categorical, sources["features"].columns, "categorical"),
    )

    codes = tables["latent"]
    n = codes.values.shape[0]
    if n < 2:
        raise ValueError("There is only 1 usable row, and a variance needs at least 2.")
    covariates = tables.get("covariates") or Table(np.empty((n, 0)), (), {}, np.empty(0))
    return Study(
        latent=Latent(
            codes.values, codes.columns, sources["latent"].encoders, float(codes.precision.max())
        ),
        features=replace(tables["features"], indicators=sources["features"].indicators),
        sources=tables["features"].columns,
        groups=names,
        group_of=group_of,
        covariates=one_hot(covariates),
        weights=tables["weights"].values[:, 0].astype(np.float64) if "weights" in tables else None,
        subjects=np.asarray(tables["subjects"].values)[:, 0].astype(np.intp)
        if "subjects" in tables
        else None,
        n_dropped=n_dropped,
        options=options,
        settings={
            "covariates": list(covariates.columns),
            "weights": "weights" in tables,
            "subjects": "subjects" in tables,
        },
    )


def read_features(
    features: Any, groups: Any = None, categorical: Iterable[Any] = ()
) -> tuple[Table, tuple[str, ...], np.ndarray]:
    """A feature table on its own, with NaN kept; its group names; and each column's group."""
    source = _open(features, "features")
    names, group_of = resolve_groups(groups, source, partial=True)
    declared = positions(categorical, source.columns, "categorical")
    tables, _ = load_rows({"features": source}, keep_nan=True, categorical=declared)
    return tables["features"], names, group_of


def _open(data: Any, role: str) -> Source:
    source = open_source(data, role)
    if role in ("weights", "subjects") and len(source.columns) != 1:
        raise ValueError(
            f"{role} must hold one value per row, but has {len(source.columns):,} columns. "
            "Pass a single column, such as df['name']."
            + " To join several, use pd.MultiIndex.from_frame(df)."
            * (role == "subjects")
        )
    if role in ("latent", "features") and not (source.columns and source.n_encoders):
        raise ValueError(f"{role} is empty: it has no columns. Check the selection that made it.")
    return source
