"""The budgets of one or more banks on the same rows: what `decompose` and `ladder` share."""

from typing import Any

import numpy as np
import xarray as xr

from fvax.analyses.games import choose_games
from fvax.analyses.order import entry_orders
from fvax.analyses.setup import design_of, layout_of, open_sample, recorded_settings
from fvax.analyses.subjects import other_design, subject_label
from fvax.exceptions import Warn
from fvax.graph.budget import Budget, BudgetSettings
from fvax.graph.facts import sample_facts
from fvax.graph.replicates import ReplicateSettings, replicate_quantities
from fvax.graph.significance import budget_tests, levels_in_order
from fvax.graph.tasks import Quantity, step
from fvax.inputs import Bank, Study
from fvax.inputs.containers import Features
from fvax.inputs.limits import MAX_COLUMNS, check_wide_games
from fvax.results.assembly import (
    assemble,
    coalition_coords,
    feature_coords,
    group_coords,
    labels,
    with_totals,
)
from fvax.results.variables import BUDGET, Kind

# The most correlations among encoded columns that a result stores, over all its levels.
MAX_CORRELATIONS = 2**21


def budget_result(study: Study, warn: Warn) -> xr.Dataset:
    """The lazy budget of the study's bank or, if it has a ladder, of each level's."""
    assert study.bank is not None
    kind: Kind = "ladder" if study.ladder else "budget"
    options, banks = study.options, list(study.ladder.values()) or [study.bank]
    if study.is_wide:
        _check_wide(study, study.bank)
    # Level 1 gives a ladder its raw correlations, whether or not it is listed.
    fitted = banks if any(bank is study.bank for bank in banks) else [*banks, study.bank]
    designs = [design_of(study, bank) for bank in fitted]
    base = next(i for i, bank in enumerate(fitted) if bank is study.bank)
    encodings = [(_encoding(bank.features), bank.plain) for bank in fitted]
    sample = open_sample(
        study,
        designs,
        kind,
        list(study.ladder),
        encodings,
        study.pairs,
        study.subjects,
    )

    plays = choose_games(study, sample, banks, designs, warn)
    intervals, in_sample = options.n_bootstrap > 0, not study.is_wide
    asked = options.tolerance, options.cv_shares, options.chunk("fold"), intervals, in_sample
    label = subject_label(study)
    orders, budgets = entry_orders(study, sample, fitted, label), []
    for bank, design, play, order in zip(fitted, designs, [*plays, plays[0]], orders, strict=False):
        # The groups that an explorer has switched off are only in level 1, which plays no game.
        group_of, source_of = np.maximum(study.penalised(bank), 0), bank.features.origin
        subjects = other_design(study, bank, label)
        how = BudgetSettings(play, order.after, order.nested, group_of, source_of, subjects, *asked)
        budgets.append(budget := Budget(sample, design, how))
        budget.quantities |= order.quantities
        if in_sample:
            layout = layout_of(study, bank, label)
            budget.quantities |= budget_tests(
                sample, budget.by_shard, layout, order.after, order.finer
            )
            if layout.sizes:
                added = levels_in_order(sample, budget.whole, layout, order.after, source_of)
                budget.quantities["added_correlation"] = added
    shared = sample_facts(sample, budgets[0].chunks) | {
        "adjustment": Quantity.of(budgets[0].adjustment),
        "n_covariates": Quantity.of(study.covariates.width),
    }
    coords = group_coords(study.groups)
    if study.has_games:
        coords |= coalition_coords(plays[0].stored.member) | {"earlier_group": labels(study.groups)}
    levels = [_quantities(study, bank, own) for bank, own in zip(banks, budgets, strict=False)]
    if study.ladder:
        coords |= _source_coords(study) | {"level": np.array(list(study.ladder))}
        raw = _of_raw_columns(study, budgets[base].quantities)
        listed, held = study.bank.features.listed, budgets[base].quantities
        net = held.get("partial_correlation", held["correlation"])
        shared["term_correlation"] = _mapped(_pick, net, listed)
        if "added_correlation" in held:
            shared["term_added_correlation"] = _mapped(_pick, held["added_correlation"], listed)
        coords |= _term_coords(study, study.bank)
        levels = [
            _by_source(study, bank, own) | raw for bank, own in zip(banks, levels, strict=True)
        ]
    else:
        coords |= _column_coords(study, study.bank)
        levels = [_as_listed(study.bank, levels[0])]
    if in_sample:
        coords |= _store_correlations(study, banks, levels, shared["variance_fraction"])
    if options.n_bootstrap:
        bounds = labels(["lower", "upper"])
        coords |= {"bootstrap": np.arange(options.n_bootstrap), "ci_bound": bounds}
    levels = [
        with_totals(kind, own, sample, budget.variance)
        for own, budget in zip(levels, budgets, strict=False)
    ]
    settings = recorded_settings(study, sample) | {"shapley": plays[0].name, "wide": study.is_wide}
    return assemble(kind, study, sample, coords, settings, shared, levels, warn=warn)


def _encoding(features: Features) -> tuple[object, ...]:
    """One text is hashed at once, where a tuple's items would be one by one."""
    return repr(features.names), features.origin, features.listed


def _check_wide(study: Study, bank: Bank) -> None:
    if study.options.n_bootstrap:
        raise ValueError(
            f"Intervals belong to in-sample figures, and a bank of over {MAX_COLUMNS:,} columns "
            "has none. Leave n_bootstrap out, and read the spread of r2_fold."
        )
    if study.options.cv_shares:
        check_wide_games(np.bincount(study.group_of[bank.features.origin]), study.n_rows)


def _quantities(study: Study, bank: Bank, budget: Budget) -> dict[str, Quantity]:
    options = study.options
    quantities = budget.quantities | {
        "n_columns": Quantity.of(study.group_widths(bank)),
        "n_features": Quantity.of(bank.width),
    }
    if options.n_bootstrap:
        asked = ReplicateSettings(options.n_bootstrap, options.ci, options.chunk("bootstrap"))
        quantities |= replicate_quantities(budget, asked)
    return quantities


def _column_coords(study: Study, bank: Bank) -> dict[str, Any]:
    """A budget's features are the encoded columns, and the levels that have none."""
    own = bank.features
    names, origin = labels(own.names)[own.listed], own.origin[own.listed]
    return feature_coords(names, labels(study.groups)[study.group_of[origin]]) | {
        "feature_source": ("feature", labels(study.sources)[origin]),
        "feature_level": ("feature", own.levels[own.listed]),
    }


def _as_listed(bank: Bank, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
    """With the features in the order of their sources."""
    return {
        name: _mapped(np.take, own, bank.features.listed, -1)
        if bank.labels and "feature" in BUDGET[name].dims
        else own
        for name, own in quantities.items()
    }


def _term_coords(study: Study, bank: Bank) -> dict[str, Any]:
    """A ladder's terms are what a budget of its first level would list as features."""
    own = bank.features
    return {
        "term": labels(own.names)[own.listed],
        "term_feature": ("term", labels(study.sources)[own.origin[own.listed]]),
        "term_level": ("term", own.levels[own.listed]),
    }


def _source_coords(study: Study) -> dict[str, Any]:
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


def _of_raw_columns(study: Study, base: dict[str, Quantity]) -> dict[str, Quantity]:
    assert study.bank is not None
    column = np.full(len(study.sources), -1)
    column[study.bank.origin[study.bank.plain]] = np.flatnonzero(study.bank.plain)
    return {
        name: _mapped(_pick, quantity, column[study.group_of >= 0])
        for name, quantity in base.items()
        if BUDGET[name].by_source == "raw"
    }


def _by_source(study: Study, bank: Bank, quantities: dict[str, Quantity]) -> dict[str, Quantity]:
    on = study.group_of >= 0
    source_of = (on.cumsum() - 1)[bank.features.origin]
    return {
        name: _mapped(_sum_by, own, source_of, on.sum()) if BUDGET[name].by_source else own
        for name, own in quantities.items()
        if BUDGET[name].by_source not in ("raw", "term")
    }


def _store_correlations(
    study: Study, banks: list[Bank], levels: list[dict[str, Quantity]], variance: Quantity
) -> dict[str, Any]:
    """Pad each level's columns to the widest bank's. Returns their labels.

    If they are too many, one blank column stands in, so that any two results can be joined.
    """
    width = max(len(bank.features.names) for bank in banks)
    if len(banks) * width**2 > MAX_CORRELATIONS or any(bank.coded for bank in banks):
        for own in levels:
            own["semipartial"] = _mapped(np.full_like, variance, np.nan)
            own["column_correlation"] = Quantity.of(np.nan)
            own["column_feature"] = Quantity.of(labels([""]))
        return dict.fromkeys(("column", "other_column"), np.arange(1))
    for bank, own in zip(banks, levels, strict=True):
        if padding := width - len(bank.features.names):
            for name in [name for name in own if "column" in BUDGET[name].dims]:
                widths = [(0, padding if dim != "direction" else 0) for dim in BUDGET[name].dims]
                own[name] = _mapped(np.pad, own[name], tuple(widths))
        keys = labels(study.sources)[bank.features.origin] if study.ladder else bank.features.names
        own["column_feature"] = Quantity.of(labels([*keys, *[""] * padding]))
    return dict.fromkeys(("column", "other_column"), np.arange(width))


def _mapped(function: Any, quantity: Quantity, *args: object) -> Quantity:
    return Quantity.of(*(step(function, block, *args) for block in quantity.blocks[0]))


def _pick(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """These columns, with NaN for -1."""
    return np.pad(values, [(0, 0), (0, 1)], constant_values=np.nan)[:, columns]


def _sum_by(values: np.ndarray, source_of: np.ndarray, n_sources: int) -> np.ndarray:
    """Sum the last axis by source; for booleans, the sum is `any`."""
    summed = np.zeros((n_sources, *values.shape[:-1]), values.dtype)
    np.add.at(summed, source_of, values.T)
    return summed.T
