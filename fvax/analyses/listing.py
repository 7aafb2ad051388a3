"""From the kernels' order of columns to the features that a budget or a ladder lists."""

from typing import Any

import numpy as np

from fvax.graph.tasks import Quantity
from fvax.inputs import Bank, Study
from fvax.results.assembly import feature_coords, labels
from fvax.results.variables import BUDGET

# The most correlations among encoded columns that a result stores, over all its levels.
MAX_CORRELATIONS = 2**21


def column_coords(study: Study, bank: Bank) -> dict[str, Any]:
    """A budget's features are the encoded columns, and the levels that have none."""
    own = bank.features
    names, origin = labels(own.names)[own.listed], own.origin[own.listed]
    return feature_coords(names, labels(study.groups)[study.group_of[origin]]) | {
        "feature_source": ("feature", labels(study.sources)[origin]),
        "feature_level": ("feature", own.levels[own.listed]),
    }


def as_listed(bank: Bank, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
    """With the features in the order of their sources."""
    return {
        name: own.mapped(np.take, bank.features.listed, -1)
        if bank.labels and "feature" in BUDGET[name].dims
        else own
        for name, own in quantities.items()
    }


def term_coords(study: Study, bank: Bank) -> dict[str, Any]:
    """A ladder's terms are what a budget of its first level would list as features."""
    own = bank.features
    return {
        "term": labels(own.names)[own.listed],
        "term_feature": ("term", labels(study.sources)[own.origin[own.listed]]),
        "term_level": ("term", own.levels[own.listed]),
    }


def source_coords(study: Study) -> dict[str, Any]:
    """A ladder's features are the sources, which are the same at every level."""
    on, marks = study.group_of >= 0, study.features.indicators
    sources = labels(study.sources)[on]
    return feature_coords(list(sources), labels(study.groups)[study.group_of[on]]) | {
        "feature_source": ("feature", sources),
        "feature_level": (
            "feature",
            labels([marks[s].level if s in marks else "" for s in sources]),
        ),
    }


def of_raw_columns(study: Study, base: dict[str, Quantity]) -> dict[str, Quantity]:
    assert study.bank is not None
    column = np.full(len(study.sources), -1)
    column[study.bank.origin[study.bank.plain]] = np.flatnonzero(study.bank.plain)
    return {
        name: quantity.mapped(pick, column[study.group_of >= 0])
        for name, quantity in base.items()
        if BUDGET[name].by_source == "raw"
    }


def by_source(study: Study, bank: Bank, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
    on = study.group_of >= 0
    source_of = (on.cumsum() - 1)[bank.features.origin]
    return {
        name: own.mapped(_sum_by, source_of, on.sum()) if BUDGET[name].by_source else own
        for name, own in quantities.items()
        if BUDGET[name].by_source not in ("raw", "term")
    }


def stored_width(banks: list[Bank]) -> int:
    """The columns whose correlations are stored: those of the widest bank, or none."""
    width = max(len(bank.features.names) for bank in banks)
    too_many = len(banks) * width**2 > MAX_CORRELATIONS or any(bank.coded for bank in banks)
    return 0 if too_many else width


def store_correlations(
    study: Study, banks: list[Bank], levels: list[dict[str, Quantity]], variance: Quantity
) -> None:
    """Pad each level's columns to the widest bank's.

    If they are too many, one blank column stands in, so that any two results can be joined.
    """
    if not (width := stored_width(banks)):
        for own in levels:
            own["semipartial"] = variance.mapped(np.full_like, np.nan)
            own["column_correlation"] = Quantity.of(np.nan)
            own["column_feature"] = Quantity.of(labels([""]))
        return
    for bank, own in zip(banks, levels, strict=True):
        if padding := width - len(bank.features.names):
            for name in [name for name in own if "column" in BUDGET[name].dims]:
                widths = [(0, padding if dim != "direction" else 0) for dim in BUDGET[name].dims]
                own[name] = own[name].mapped(np.pad, tuple(widths))
        keys = labels(study.sources)[bank.features.origin] if study.ladder else bank.features.names
        own["column_feature"] = Quantity.of(labels([*keys, *[""] * padding]))


def pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns, with NaN for -1."""
    return np.pad(values, [(0, 0), (0, 1)], constant_values=np.nan)[:, columns]


def _sum_by(values: np.ndarray, source_of: np.ndarray, n_sources: int) -> np.ndarray:
    """Sum the last axis by source; for booleans, the sum is `any`."""
    summed = np.zeros((n_sources, *values.shape[:-1]), values.dtype)
    np.add.at(summed, source_of, values.T)
    return summed.T
