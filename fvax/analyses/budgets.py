"""The budgets of one or more banks on the same rows: what `decompose` and `ladder` share."""

from dataclasses import dataclass, replace
from operator import truediv
from typing import Any

import numpy as np
import xarray as xr

from fvax.analyses import listing
from fvax.analyses.directions import Listed, joined, open_listed, scored_targets
from fvax.analyses.games import choose_games
from fvax.analyses.order import Order, entry_orders
from fvax.analyses.setup import design_of, layout_of, open_sample, recorded_settings
from fvax.analyses.subjects import other_design, subject_label
from fvax.analyses.vectors import vector_quantities
from fvax.exceptions import Warn
from fvax.graph.budget import Budget, BudgetSettings
from fvax.graph.facts import sample_facts
from fvax.graph.games import Play
from fvax.graph.replicates import ReplicateSettings, replicate_quantities
from fvax.graph.sample import Design, Sample
from fvax.graph.significance import budget_tests, levels_in_order
from fvax.graph.tasks import Quantity, step
from fvax.inputs import Bank, Study
from fvax.inputs.containers import Features
from fvax.inputs.limits import MAX_COLUMNS, check_wide_games
from fvax.results.assembly import (
    assemble,
    coalition_coords,
    group_coords,
    labels,
    with_totals,
)
from fvax.results.declaring import Kind
from fvax.results.variables import BUDGET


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
    lowest = int(np.argmin(list(study.ladder) or [1]))
    scored = scored_targets(study, banks[lowest])
    determinants = kind, list(study.ladder), encodings, study.pairs, study.subjects
    sample = open_sample(study, designs, *determinants, for_totals=scored is not None)

    plays = choose_games(study, sample, banks, designs, scored.count if scored else 0, warn)
    label = subject_label(study)
    orders = entry_orders(study, sample, fitted, label)
    fits = list(map(_Fit, fitted, designs, [*plays, plays[0]], orders))
    budgets = [_budget(study, sample, fit, label) for fit in fits]
    shared, levels = _figures(study, budgets, banks, base)
    listed = Listed(sample, {})
    if scored:
        listed = open_listed(study, sample, scored, designs, (banks[lowest], budgets[lowest]))
        budgets = [_budget(study, listed.sample, fit, label) for fit in fits]
        of_listed, by_level = _figures(study, budgets, banks, base)
        if options.directions == "aligned":
            counts = of_listed["n_samples"].value, shared["n_samples"].value
            shared["judged_fraction"] = Quantity.of(step(truediv, *counts))
        shared = joined(BUDGET, shared, of_listed | listed.quantities)
        levels = [joined(BUDGET, *pair) for pair in zip(levels, by_level, strict=True)]
    vectors, coords = vector_quantities(study, listed, designs[base], budgets[base])
    shared |= listing.as_listed(study.bank, vectors)
    coords |= _coords(study, banks, plays[0])
    settings = recorded_settings(study, sample) | {"shapley": plays[0].name, "wide": study.is_wide}
    return assemble(kind, study, listed.sample, coords, settings, shared, levels, warn=warn)


@dataclass(frozen=True)
class _Fit:
    """What the budgets of one bank share, whatever their directions."""

    bank: Bank
    design: Design
    play: Play
    order: Order


def _budget(study: Study, sample: Sample, fit: _Fit, label: int | None) -> Budget:
    options, bank, order = study.options, fit.bank, fit.order
    intervals, in_sample = options.n_bootstrap > 0, not study.is_wide
    asked = options.tolerance, options.cv_shares, options.chunk("fold"), intervals, in_sample
    # The groups that an explorer has switched off are only in level 1, which plays no game.
    group_of, source_of = np.maximum(study.penalised(bank), 0), bank.features.origin
    play, subjects = fit.play.along(sample.targets.chunk_sizes), other_design(study, bank, label)
    how = BudgetSettings(play, order.after, order.nested, group_of, source_of, subjects, *asked)
    budget = Budget(sample, fit.design, how)
    budget.quantities |= order.quantities
    if in_sample:
        layout = layout_of(study, bank, label)
        if options.directions == "aligned" and sample.whole is not sample:
            layout = replace(layout, searched=len(study.latent.columns))
        budget.quantities |= budget_tests(sample, budget.by_shard, layout, order.after, order.finer)
        if layout.sizes:
            added = levels_in_order(sample, budget.whole, layout, order.after, source_of)
            budget.quantities["added_correlation"] = added
    return budget


def _figures(
    study: Study, budgets: list[Budget], banks: list[Bank], base: int
) -> tuple[dict[str, Quantity], list[dict[str, Quantity]]]:
    """The quantities that the levels share, and those of each, as a result lists them."""
    assert study.bank is not None
    sample = budgets[0].sample
    shared = sample_facts(sample, budgets[0].chunks) | {
        "adjustment": Quantity.of(budgets[0].adjustment),
        "n_covariates": Quantity.of(study.covariates.width),
    }
    levels = [_quantities(study, bank, own) for bank, own in zip(banks, budgets, strict=False)]
    if study.ladder:
        listed, held = study.bank.features.listed, budgets[base].quantities
        net = held.get("partial_correlation", held["correlation"])
        shared["term_correlation"] = net.mapped(listing.pick, listed)
        if "added_correlation" in held:
            shared["term_added_correlation"] = held["added_correlation"].mapped(
                listing.pick, listed
            )
        raw = listing.of_raw_columns(study, held)
        levels = [
            listing.by_source(study, bank, own) | raw
            for bank, own in zip(banks, levels, strict=True)
        ]
    else:
        levels = [listing.as_listed(study.bank, levels[0])]
    if not study.is_wide:
        listing.store_correlations(study, banks, levels, shared["variance_fraction"])
    pairs = zip(levels, budgets, strict=False)
    return shared, [with_totals("budget", own, sample, budget.variance) for own, budget in pairs]


def _coords(study: Study, banks: list[Bank], play: Play) -> dict[str, Any]:
    assert study.bank is not None
    coords = group_coords(study.groups)
    if study.has_games:
        coords |= coalition_coords(play.stored.member) | {"earlier_group": labels(study.groups)}
    if study.ladder:
        coords |= listing.source_coords(study) | {"level": np.array(list(study.ladder))}
        coords |= listing.term_coords(study, study.bank)
    else:
        coords |= listing.column_coords(study, study.bank)
    if not study.is_wide:
        coords |= dict.fromkeys(
            ("column", "other_column"), np.arange(listing.stored_width(banks) or 1)
        )
    if count := study.options.n_bootstrap:
        coords |= {"bootstrap": np.arange(count), "ci_bound": labels(["lower", "upper"])}
    return coords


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
