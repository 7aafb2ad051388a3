"""Label ceilings: the most that any function of a group's labels could explain."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from fvax.analyses.setup import design_of, layout_of, open_sample
from fvax.graph.ceilings import Labelled, ceiling_quantities
from fvax.graph.tasks import Quantity
from fvax.inputs import read_raw
from fvax.inputs.labels import read_labels
from fvax.inputs.options import Options
from fvax.results.assembly import assemble, group_coords, labels


def ceilings(
    latent: Any,
    features: Any,
    groups: Any = None,
    *,
    bins: Any = None,
    unlabeled: Any = None,
    categorical: Iterable[Any] | None = None,
    directions: str = "pca",
    weights: Any = None,
    subjects: Any = None,
    missing: str = "raise",
    cv: Any = "auto",
    n_folds: int = 5,
    seed: int = 0,
    chunks: Mapping[str, int] | None = None,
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
        Columns of numbers to read as labels, and to one-hot encode for `alone`.
    missing : {"raise", "drop"}
        As in `decompose`, except that a missing label is no error and drops no row.
    directions, weights, subjects, cv, n_folds, seed, chunks
        As in `decompose`.

    Returns
    -------
    xarray.Dataset
        Lazy. `ceiling + unlabeled_loss + within_cell_loss` is 1, and `attainment` is
        `alone / ceiling`.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> a, b = np.random.default_rng(0).integers(2, size=(2, 2000))
    >>> ds = fvax.ceilings(a ^ b, {"a": a, "b": b}, ["pair", "pair"]).compute()
    >>> ds.global_alone.round(1).item(), ds.global_ceiling.round(1).item()
    (0.0, 1.0)
    """
    options = Options(directions, missing, cv, n_folds, seed=seed, chunks=chunks)
    declared = [categorical] if isinstance(categorical, str | int) else categorical
    raw = read_raw(
        latent,
        features,
        groups,
        weights=weights,
        subjects=subjects,
        missing=missing,
        keep_nan=True,
        categorical=() if declared is None else declared,
    )
    read = read_labels(raw, bins, unlabeled, drop=missing == "drop")
    raw, numbers = read.raw, np.arange(len(raw.groups))
    design = design_of(raw.covariates, read.bank)
    sample = open_sample(raw, options, [design])
    labelled = Labelled(
        raw.features.values, tuple(read.families.values()), np.isin(numbers, list(read.families))
    )
    members = [np.flatnonzero(read.group_of == group) for group in numbers]
    quantities = ceiling_quantities(sample, labelled, design, members) | {
        "n_dropped": Quantity.of(raw.n_dropped),
        "read_as": Quantity.of(read.kinds),
        "unlabeled_found": Quantity.of(read.marked),
    }
    feature_group = labels(raw.groups)[raw.group_of]
    coords = group_coords(raw.groups) | {
        "feature": labels(raw.features.columns),
        "feature_group": ("feature", feature_group),
    }
    recorded = {"bins": _plain(bins), "unlabeled": _plain(unlabeled)}
    layout = layout_of("ceilings", raw, sample, options, coords, **recorded)
    del layout.coords["fold"]
    shapes = {"n_samples": raw.latent.values.shape[0], "feature_group": feature_group}
    return assemble(sample.graph, layout, quantities, [{}], shapes)


def _plain(value: Any) -> Any:
    """An option in a form that strict JSON can hold."""
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if pd.api.types.is_list_like(value):
        return [_plain(each) for each in value]
    value = value.item() if isinstance(value, np.generic) else value
    return json.loads(json.dumps(value, default=str), parse_constant=str)
