"""Label ceilings: the most that any function of a group's labels could explain."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.analyses.directions import joined, open_listed, scored_targets
from fvax.analyses.setup import design_of, open_sample, recorded_settings
from fvax.exceptions import Warn, warn_at_caller
from fvax.graph.ceilings import Labelled, ceiling_quantities
from fvax.graph.tasks import Quantity
from fvax.inputs import Bank, Options, Study, read_study
from fvax.inputs.labels import read_labels
from fvax.inputs.options import Chunks, DirectionKind, Folds, Missing, Splits, Vectors
from fvax.kernels.labels.alone import Part
from fvax.kernels.summary.levels import References
from fvax.results.assembly import assemble, feature_coords, group_coords, labels, with_totals
from fvax.results.variables import CEILINGS


def ceilings(
    latent: Any,
    features: Any,
    groups: Any = None,
    *,
    bins: Any = None,
    unlabeled: Any = None,
    categorical: Iterable[Any] | None = None,
    directions: DirectionKind | int | Vectors = "pca",
    standardize: bool = False,
    weights: Any = None,
    subjects: Any = None,
    missing: Missing = "raise",
    cv: Folds | Splits = "auto",
    n_folds: int = 5,
    seed: int = 0,
    chunks: Chunks | None = None,
) -> xr.Dataset:
    """Bound what each group could ever explain, and compare that with what it explains alone.

    Rows with the same pattern of a group's labels form a cell, and no function of those labels
    beats the cells' own means. Their R² is the group's ceiling.

    Parameters
    ----------
    latent, features, groups
        As in `decompose`; labels may be raw or already encoded. Text, category and boolean columns
        are labels, and so are numbers with at most 50 values that mostly recur. A group with any
        other column is continuous: it has `alone`, but its ceiling is NaN.
    bins : int, edges or dict, optional
        Cut each continuous column into this many bins of equal count, or at these edges. A dict
        gives either by column or group. `alone` still fits the numbers themselves, so it can pass
        the ceiling of bins that are too coarse.
    unlabeled : value, list or dict, optional
        Values that count as a missing label, such as "unknown", -1, or 0 for tags. A row is
        unlabeled when all of a group's labels are missing.
    categorical : iterable, optional
        Columns to read as labels, exactly as spelled, and to one-hot encode for `alone`.
    missing : {"raise", "drop"}
        As in `decompose`, except that a missing label is no error and drops no row.
    directions : {"pca", "axes"}, int or matrix
        As in `decompose`. For a budget's aligned or unexplained directions, pass its `loading`.
    standardize, weights, subjects, cv, n_folds, seed, chunks
        As in `decompose`.

    Returns
    -------
    xarray.Dataset
        Lazy. `ceiling + unlabeled_loss + within_cell_loss` is 1, and `attainment` is
        `alone / ceiling`.

    References
    ----------
    Rich, Kang, Perona and Pachter. *Naming the Directions of a Latent Space: Feature-Grounded
    Variance Decomposition with an Irreducible-Noise Budget.*

    Examples
    --------
    >>> import numpy as np, fvax
    >>> a, b = np.random.default_rng(0).integers(2, size=(2, 2000))
    >>> ds = fvax.ceilings(a ^ b, {"a": a, "b": b}, ["pair", "pair"]).compute()
    >>> ds.global_alone.round(1).item(), ds.global_ceiling.round(1).item()
    (0.0, 1.0)
    """
    options = Options(
        directions=directions,
        standardize=standardize,
        categorical=categorical,
        missing=missing,
        cv=cv,
        n_folds=n_folds,
        seed=seed,
        chunks=chunks,
    )
    study = read_study(
        latent, features, groups, options, weights=weights, subjects=subjects, keep_nan=True
    )
    return ceilings_result(study, bins, unlabeled, warn_at_caller)


def ceilings_result(study: Study, bins: Any, unlabeled: Any, warn: Warn) -> xr.Dataset:
    """The lazy ceilings of a study. Its covariates play no part."""
    if (asked := study.options.directions) in ("aligned", "unexplained"):
        raise ValueError(
            f"ceilings does not find directions={asked!r} itself. Fit them with fvax.decompose, "
            "and pass that result's own: directions=ds.loading."
        )
    read = read_labels(study.without_covariates(), bins, unlabeled)
    study, numbers = read.study, np.arange(len(study.groups))
    assert study.bank is not None
    design = design_of(study, study.bank)
    labelled = Labelled(
        study.features.values, tuple(read.families.values()), np.isin(numbers, list(read.families))
    )
    members = _parts(study, study.bank)
    scored = study.given and scored_targets(study, study.bank)
    sample = open_sample(study, [design], "ceilings", labelled, members, for_totals=bool(scored))
    quantities, variances = ceiling_quantities(sample, labelled, design, members)
    quantities = with_totals("ceilings", quantities, sample, variances)
    if scored:
        listed = open_listed(study, sample, scored, [design])
        sample, known = listed.sample, CEILINGS.keys() & listed.quantities.keys()
        own = ceiling_quantities(sample, labelled, design, members)[0]
        quantities = joined(CEILINGS, quantities, own | {n: listed.quantities[n] for n in known})
    quantities |= {"read_as": Quantity.of(read.kinds), "unlabeled_found": Quantity.of(read.marked)}
    coords = group_coords(study.groups)
    coords |= feature_coords(study.sources, labels(study.groups)[study.group_of])
    settings = recorded_settings(study, sample)
    settings |= {"bins": _plain(bins), "unlabeled": _plain(unlabeled)}
    return assemble("ceilings", study, sample, coords, settings, quantities, warn=warn)


def _parts(study: Study, bank: Bank) -> list[Part]:
    """What each group has of the bank."""
    group_of, others, parts = study.group_of[bank.origin], study.other_levels(bank), []
    for group, n_features in enumerate(np.bincount(study.penalised(bank))):
        columns = np.flatnonzero(group_of == group)
        own = tuple(1 + columns.searchsorted(at) for at in others if group_of[at[0]] == group)
        labels = np.flatnonzero(study.group_of[list(bank.coded)] == group)
        parts.append(Part(columns, labels, References(of_features=own), int(n_features)))
    return parts


def _plain(value: Any) -> Any:
    """An option in a form that strict JSON can hold."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if pd.api.types.is_list_like(value):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return json.loads(json.dumps(value, default=str), parse_constant=str)
