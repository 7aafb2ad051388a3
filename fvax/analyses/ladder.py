"""The capacity ladder: the whole budget, at each of several widths of the feature bases."""

from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
import xarray as xr

from fvax.analyses.budgets import Budgets, feature_coords
from fvax.bases import read_ladder
from fvax.graph.tasks import Quantity, step
from fvax.inputs.options import Options
from fvax.kernels.regression import correlations, partial_correlations, regress
from fvax.results.assembly import labels


def ladder(
    latent: Any,
    raw_features: Any,
    groups: Any = None,
    *,
    levels: Iterable[int] = (1, 2, 4, 6, 8),
    mode: str = "auto",
    interactions: Any = None,
    hurdle: Any = None,
    categorical: Any = None,
    circular: Any = None,
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    **options: Any,
) -> xr.Dataset:
    """Decompose at rising capacity, to tell a stiff model from features that do not explain.

    Level L is `expand_features` with `spline_df = harmonics = L`. Level 1 is the unexpanded bank,
    without interactions. All levels share their directions and folds.

    Parameters
    ----------
    latent, raw_features, groups
        As in `decompose`, with the features not yet encoded.
    levels : iterable of int
    mode, interactions, hurdle, categorical, circular
        As in `expand_features`.
    covariates, weights, subjects, **options
        As in `decompose`.

    Returns
    -------
    xarray.Dataset
        Lazy, with the variables of `decompose` and a leading `level` dimension. `feature` holds
        the source columns and the interaction pairs.

    Examples
    --------
    >>> import numpy as np, fvax
    >>> x = np.random.default_rng(0).uniform(-1, 1, 2000)
    >>> fvax.ladder(x**2, {"x": x}, levels=(1, 2)).rho.round(1).values
    array([0., 1.])
    """
    if unknown := sorted(options.keys() - {field.name for field in fields(Options)}):
        hint = (
            " Each level sets it: pass levels=." if unknown[0] in ("spline_df", "harmonics") else ""
        )
        raise TypeError(f"ladder() has no option {unknown[0]!r}.{hint}")
    checked = Options(**options)
    rungs = read_ladder(
        latent,
        raw_features,
        groups,
        levels=levels,
        covariates=covariates,
        weights=weights,
        subjects=subjects,
        missing=checked.missing,
        mode=mode,
        interactions=interactions,
        hurdle=hurdle,
        categorical=categorical,
        circular=circular,
    )
    budgets = Budgets(rungs.inputs, checked, probe=rungs.base)
    position = {source: i for i, source in enumerate(rungs.sources)}
    n_sources, first = len(position), rungs.inputs[0]

    if 1 in rungs.levels:
        base = budgets.budgets[rungs.levels.index(1)].chunks
    else:
        base = budgets.sample.summarise(budgets.probe)
    column = {source: i for i, source in enumerate(rungs.base.sources)}
    raw = np.array([column.get(source, -1) for source in rungs.sources])
    raw[~rungs.plain] = -1
    n_covariates = budgets.probe.n_covariates
    of_base = {"correlation": [step(correlations, chunk.whole, n_covariates) for chunk in base]}
    if n_covariates:
        fits = [step(regress, chunk.whole, n_covariates) for chunk in base]
        of_base["partial_correlation"] = [step(partial_correlations, fit) for fit in fits]
    of_raw = {
        name: Quantity.of(*(budgets.sample.graph.call(_pick, own, raw) for own in chunks))
        for name, chunks in of_base.items()
    }

    for quantities, inputs in zip(budgets.levels, rungs.inputs, strict=True):
        source_of = np.array([position[source] for source in inputs.features.sources], int)
        quantities |= of_raw
        for name in ("johnson", "global_johnson", "dependent"):
            (blocks,) = quantities[name].blocks
            quantities[name] = Quantity.of(
                *(step(_by_source, b, source_of, n_sources) for b in blocks)
            )
    coords = feature_coords(rungs.sources, rungs.sources, labels(first.groups)[rungs.source_group])
    widest = rungs.specs[np.argmax(rungs.levels)]
    bases = {term.source: term.basis.kind for term in widest.terms}
    coords["level"] = np.array(rungs.levels)
    return budgets.dataset("ladder", coords, mode=mode, bases=bases, periods=widest.periods)


def _pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns, with NaN for -1."""
    return np.pad(values, [(0, 0), (0, 1)], constant_values=np.nan)[:, columns]


def _by_source(values: np.ndarray, source_of: np.ndarray, n_sources: int) -> np.ndarray:
    """Sum the last axis by source; for booleans, the sum is `any`."""
    summed = np.zeros((n_sources, *values.shape[:-1]), values.dtype)
    np.add.at(summed, source_of, values.T)
    return summed.T
