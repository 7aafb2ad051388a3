"""The way in: from users' containers to clean, aligned, encoded arrays."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from fvax.inputs.containers import Bank, Inputs, Latent, RawInputs, Table
from fvax.inputs.groups import resolve_groups
from fvax.inputs.limits import check_width
from fvax.inputs.names import positions
from fvax.inputs.onehot import one_hot
from fvax.inputs.rows import load_rows
from fvax.inputs.sources import Source, open_source


def read_inputs(
    latent: Any,
    features: Any,
    groups: Any = None,
    *,
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    missing: str = "raise",
) -> Inputs:
    """`read_raw`, with the features' labels one-hot encoded, each in its source's group.

    Examples
    --------
    >>> inputs = read_inputs([0.1, 0.4, 0.2], {"size": [1, 2, 4], "site": ["b", "a", "b"]})
    >>> inputs.features.columns
    ('size', 'site=b')
    """
    raw = read_raw(
        latent,
        features,
        groups,
        covariates=covariates,
        weights=weights,
        subjects=subjects,
        missing=missing,
    )
    bank, origin = one_hot(raw.features)
    return with_bank(raw, bank, raw.groups, raw.group_of[origin])


def read_raw(
    latent: Any,
    features: Any,
    groups: Any = None,
    *,
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    missing: str = "raise",
    keep_nan: bool = False,
    categorical: Iterable[Any] = (),
    partial_groups: bool = False,
) -> RawInputs:
    """Read, check and align the inputs, leaving the features' labels as codes.

    Parameters
    ----------
    latent, features, groups, covariates, weights, subjects, missing
        As in `fvax.decompose`.
    keep_nan
        Let NaN stay in the features' numbers: it is then no error and drops no row.
    categorical
        Feature columns that hold labels, whatever they look like.
    partial_groups
        Make each feature that `groups` leaves out a group of its own.

    Examples
    --------
    >>> raw = read_raw([0.1, 0.4, 0.2], {"site": ["b", "a", None]})
    >>> raw.features.values[:, 0].tolist(), raw.features.levels[0].names
    ([1.0, 0.0, -1.0], ('a', 'b'))
    """
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}.")
    sources = {"latent": _open(latent, "latent"), "features": _open(features, "features")}
    for role, data in (("covariates", covariates), ("weights", weights), ("subjects", subjects)):
        if data is not None and (source := _open(data, role)).columns:
            sources[role] = source
    names, group_of = resolve_groups(groups, sources["features"], partial_groups)
    tables, n_dropped = load_rows(
        sources,
        drop=missing == "drop",
        keep_nan=keep_nan,
        categorical=positions(categorical, sources["features"].columns, "categorical"),
    )

    codes = tables["latent"]
    n = codes.values.shape[0]
    if n < 2:
        raise ValueError("There is only 1 usable row, and a variance needs at least 2.")
    no_covariates = Bank(np.empty((n, 0)), (), (), np.empty(0))
    return RawInputs(
        Latent(
            codes.values, codes.columns, sources["latent"].encoders, float(codes.precision.max())
        ),
        tables["features"],
        names,
        group_of,
        one_hot(tables["covariates"])[0] if "covariates" in tables else no_covariates,
        tables["weights"].values[:, 0].astype(np.float64) if "weights" in tables else None,
        np.asarray(tables["subjects"].values)[:, 0].astype(np.intp)
        if "subjects" in tables
        else None,
        n_dropped,
    )


def with_bank(raw: RawInputs, bank: Bank, groups: tuple[str, ...], group_of: np.ndarray) -> Inputs:
    """The inputs, with `bank` standing for the raw features."""
    check_width(len(bank.columns) + len(raw.covariates.columns))
    return Inputs(
        raw.latent, bank, groups, group_of, raw.covariates, raw.weights, raw.subjects, raw.n_dropped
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
