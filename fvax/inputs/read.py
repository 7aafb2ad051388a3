"""The way in: from users' containers to clean, aligned, encoded arrays."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from fvax.inputs.containers import MISSING_CODE, Latent, Table
from fvax.inputs.groups import resolve_groups
from fvax.inputs.limits import check_width
from fvax.inputs.missing import all_finite
from fvax.inputs.names import as_column_names, positions
from fvax.inputs.onehot import choose_coded, one_hot
from fvax.inputs.options import Options
from fvax.inputs.rows import Loaded, load_rows
from fvax.inputs.sources import Source, open_source
from fvax.inputs.study import Study
from fvax.inputs.vectors import read_given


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
    partial_groups: bool = False,
    wide: bool = False,
) -> Study:
    """Read, check and align the inputs, leaving the features' labels as codes.

    Parameters
    ----------
    latent, features, groups, covariates, weights, subjects
        As in `fvax.decompose`.
    keep_nan
        Let NaN stay in the features' numbers: it is then no error and drops no row.
    partial_groups
        Make each feature that `groups` leaves out a group of its own.
    wide
        Let the features have more columns than an in-sample fit takes.

    Examples
    --------
    >>> study = read_study([0.1, 0.4, 0.2], {"site": ["b", "a", None]}, None, Options())
    >>> study.features.values[:, 0].tolist(), study.features.levels[0].names
    ([1.0, 0.0, -1.0], ('a', 'b'))
    """
    sources = {"latent": _open(latent, "latent"), "features": _open(features, "features")}
    if not wide:
        check_width(len(sources["features"].columns))
    for role, data in (("covariates", covariates), ("weights", weights), ("subjects", subjects)):
        if data is not None and (source := _open(data, role)).columns:
            sources[role] = source
    names, group_of = resolve_groups(groups, sources["features"], partial_groups)
    declared = _declared(as_column_names(options.categorical), sources)
    loaded = load_rows(sources, declared, drop=options.missing == "drop", keep_nan=keep_nan)

    tables, given = loaded.tables, sources["features"]
    codes = tables["latent"]
    n = codes.values.shape[0]
    if n < 2:
        raise ValueError("There is only 1 usable row, and a variance needs at least 2.")
    covariates = tables.get("covariates") or Table(np.empty((n, 0)), (), {}, np.empty(0))
    encoders, precision = sources["latent"].encoders, float(codes.precision.max())
    sparse, kept = sources["latent"].sparse, loaded.given_rows.kept
    if sparse is not None and kept is not None:
        sparse = sparse[kept]
    if sparse is not None and not all_finite(sparse.data):
        sparse = None  # its dense blocks say where the gaps are
    latent = Latent(codes.values, codes.columns, encoders, precision, sparse)
    return Study(
        latent=latent,
        features=replace(tables["features"], indicators=given.indicators, derived=given.derived),
        sources=tables["features"].columns,
        groups=names,
        group_of=group_of,
        given_covariates=covariates,
        covariates=one_hot(covariates, choose_coded(covariates)),
        weights=tables["weights"].values[:, 0].astype(np.float64) if "weights" in tables else None,
        subjects=np.asarray(tables["subjects"].values)[:, 0].astype(np.intp)
        if "subjects" in tables
        else None,
        row_labels=loaded.given_rows.kept_labels,
        given_rows=loaded.given_rows,
        n_dropped=loaded.n_dropped,
        options=options,
        given=None if options.vectors is None else read_given(options.vectors, latent),
        settings={
            "covariates": list(covariates.columns),
            "weights": "weights" in tables,
            "subjects": "subjects" in tables,
        },
        warnings=loaded.warnings,
    )


def read_features(
    features: Any, groups: Any = None, categorical: Iterable[str] = ()
) -> tuple[Loaded, tuple[str, ...], np.ndarray]:
    """A feature table on its own, with NaN kept; its group names; and each column's group."""
    sources = {"features": _open(features, "features")}
    check_width(len(sources["features"].columns))
    names, group_of = resolve_groups(groups, sources["features"], partial=True)
    return load_rows(sources, _declared(categorical, sources), keep_nan=True), names, group_of


def read_series(
    features: Any, runs: Any, groups: Any
) -> tuple[Loaded, np.ndarray, tuple[str, ...], np.ndarray]:
    """As `read_features`, with the code of each row's run in second place."""
    sources = {"features": _open(features, "features")}
    names, group_of = resolve_groups(groups, sources["features"], partial=True)
    if runs is None:
        loaded = load_rows(sources, {}, keep_nan=True)
        return loaded, np.zeros(len(loaded.given_rows.labels), int), names, group_of
    sources["runs"] = open_source(runs, "runs")
    loaded = load_rows(sources, {"runs": [*range(len(sources["runs"].columns))]}, keep_nan=True)
    codes = np.asarray(loaded.tables["runs"].values)
    if (codes == MISSING_CODE).any():
        raise ValueError("runs has missing labels. Give each row the label of its run.")
    return loaded, np.unique(codes, axis=0, return_inverse=True)[1].ravel(), names, group_of


def _declared(categorical: Iterable[str], sources: Mapping[str, Source]) -> dict[str, list[int]]:
    """The positions of the columns that `categorical` names, in the features and the covariates."""
    tables = {role: sources[role].columns for role in ("features", "covariates") if role in sources}
    known = sum(tables.values(), ())
    named = {known[j] for j in positions(categorical, known, "categorical")}
    return {
        role: [j for j, name in enumerate(own) if name in named] for role, own in tables.items()
    }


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
