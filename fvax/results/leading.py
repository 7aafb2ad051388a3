"""The features that lead each group in a direction, for its name."""

import numpy as np
import pandas as pd
import xarray as xr

from fvax.inputs.limits import MANY_LEVELS
from fvax.kernels.johnson import weights_from_correlations
from fvax.kernels.linalg import reciprocal
from fvax.results.evidence import Arrays

FOR_WEIGHTS = ("semipartial", "column_correlation", "column_feature")


def feature_weights(fit: xr.Dataset) -> np.ndarray | None:
    """(direction, feature) Johnson weights of one computed fit; None if they cannot be had.

    Once a group is dropped, they come from the stored correlations, and are those of a refit.
    """
    held = fit.variables
    if "johnson" in held:
        return held["johnson"].transpose("direction", "feature").values
    if any(name not in held for name in FOR_WEIGHTS):
        return None
    made_of = held["column_feature"].values[:, None] == held["feature_key"].values
    if not len(kept := np.flatnonzero(made_of.any(1))):
        return None
    matrix = held["column_correlation"].values[np.ix_(kept, kept)]
    semipartial = held["semipartial"].transpose("direction", "column").values[:, kept]
    return weights_from_correlations(matrix, semipartial) @ made_of[kept]


def has_sign(correlation: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """A weight with next to no correlation comes from a curve or a contrast, which has none."""
    return correlation**2 > 0.2 * weight


def leading_features(fit: xr.Dataset, figures: Arrays, groups: np.ndarray) -> np.ndarray:
    """(direction, group, 2) texts such as "area +"; empty where there is no such feature."""
    features, owners, is_level, correlation, weight = _candidates(fit, figures, groups)
    texts = np.full((len(weight), len(groups), 2), "", object)
    rows = np.arange(len(weight))[:, None]
    n_judged = figures["n_samples"] * figures.get("judged_fraction", 1)
    for group, name in enumerate(groups):
        if not len(columns := np.flatnonzero(owners == name)):
            continue
        own = weight[:, columns]
        first = own.argmax(1, keepdims=True)
        own[rows, first] = -1
        top = columns[np.hstack([first, own.argmax(1, keepdims=True)])[:, : len(columns)]]
        size, r = weight[rows, top], correlation[rows, top]
        signed = has_sign(r, size) & (r**2 > 9 / n_judged)
        signs = np.array(["", " +", " -"], object)[signed * (1 + (r < 0))]
        # A level with no sign only helps to mark out another, so it would mislead.
        strong = (size > 0.25 * size[:, :1]) & (signed | ~is_level[top])
        texts[:, group, : top.shape[1]] = np.where(strong, features[top] + signs, "")
    return texts


def _candidates(fit: xr.Dataset, figures: Arrays, groups: np.ndarray) -> tuple[np.ndarray, ...]:
    """What a name may mention: texts, groups, which are levels, correlations and weights.

    A ladder has one weight for a whole label, and Johnson weights know no order. So the levels of
    such labels share their label's weight by their correlations, net of any earlier groups.
    """
    held = fit.variables
    features, owners = (_texts(held[name]) for name in ("feature", "feature_group"))
    is_level = held["feature_level"].values != ""
    correlation = figures.get("partial_correlation", figures["correlation"])
    weight = _weights(fit, correlation, owners, is_level)
    waits = np.zeros(len(features), bool)
    if "enters_after" in held:
        waiting = (held["enters_after"] == 1).any("earlier_group").values
        waits = np.isin(owners, groups[waiting])
    if "term_correlation" in figures:
        source = pd.Index(held["feature_key"].values).get_indexer(held["term_feature"].values)
        at = np.flatnonzero((source >= 0) & (held["term_level"].values != ""))
        texts, source, r = _texts(held["term"])[at], source[at], figures["term_correlation"][:, at]
        label, added = source, figures.get("term_added_correlation")
    else:
        source = at = np.flatnonzero(is_level & waits)
        texts, r, added = features[at], correlation[:, at], figures.get("added_correlation")
        label = pd.factorize(held["feature_source"].values[at])[0]
    if not len(at):
        return features, owners, is_level, correlation, weight
    r = np.nan_to_num(np.where(waits[source], np.nan if added is None else added[:, at], r))
    squares, summed = np.zeros((2, label.max() + 1, len(weight)))
    once = np.unique(source, return_index=True)[1]
    np.add.at(squares, label, r.T**2)
    np.add.at(summed, label[once], weight[:, source[once]].T)
    by_level = r**2 * (summed * reciprocal(squares, squares > 0))[label].T
    weight[:, source] = 0
    return (
        np.append(features, texts),
        np.append(owners, owners[source]),
        np.append(is_level, np.ones(len(at), bool)),
        np.hstack([correlation, r]),
        np.hstack([weight, by_level]),
    )


def _weights(
    fit: xr.Dataset, correlation: np.ndarray, owners: np.ndarray, is_level: np.ndarray
) -> np.ndarray:
    """Without Johnson weights, only a group's sole feature is sure to lead it.

    So is the most correlated level of its sole label, if that has so many that their weights go by
    their correlations.
    """
    if (weight := feature_weights(fit)) is None:
        sources, sure = fit.variables["feature_source"].values, np.zeros(len(owners), bool)
        for own in pd.Series(owners).groupby(owners).indices.values():
            sure[own] = len(own) == 1 or (len(own) > MANY_LEVELS and len(set(sources[own])) == 1)
        weight = np.where(np.isnan(correlation), ~is_level, correlation**2) * sure
    return np.nan_to_num(weight)


def _texts(labels: xr.Variable) -> np.ndarray:
    return labels.values.astype(str).astype(object)
