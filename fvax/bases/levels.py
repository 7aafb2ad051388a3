"""The banks of a capacity ladder: one for each level, over one reading of the data."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import dask.array as da
import numpy as np

from fvax.bases.basis import Linear
from fvax.bases.options import Capacity, Kinds, Mode
from fvax.bases.planning import Profile, build_spec, profile_table
from fvax.bases.spec import BankSpec
from fvax.exceptions import BasisWarning
from fvax.graph.slabs import as_lazy
from fvax.inputs import Bank, Study
from fvax.inputs.containers import DOUBLE_EPS
from fvax.inputs.onehot import choose_coded, with_levels
from fvax.inputs.options import whole_number

LEVELS = (1, 2, 4, 6, 8)


def read_levels(levels: Any) -> tuple[int, ...]:
    given = levels if isinstance(levels, Iterable) else [levels]
    steps = tuple(whole_number("Each level in levels", level) for level in given)
    if not steps or len(set(steps)) < len(steps):
        raise ValueError(
            f"levels must hold at least one level, and none twice, but is {steps}. "
            "For example: levels=(1, 2, 4)."
        )
    return steps


def profile_study(study: Study, kinds: Kinds) -> Profile:
    return profile_table(study.features, study.groups, study.group_of, kinds, study.weights)


def with_ladder(study: Study, profile: Profile, levels: tuple[int, ...], mode: Mode) -> Study:
    """The study with a lazy bank for each level, so that expansion happens inside tasks.

    Level L is `expand_features` with `spline_df = harmonics = L`. Level 1 is `encode_features`,
    so `mode`, hurdles and interactions apply only above it. It is also the study's own `bank`.
    """
    capacities = {level: Capacity(mode, level, level, expanded=True) for level in levels}
    capacities[1] = Capacity()
    # Widest first, so that a bank past the limit is refused before any other is planned.
    coded = choose_coded(profile.table, but=sum(profile.pairs, ()))
    built = {k: build_spec(profile, capacities[k], coded) for k in sorted(capacities)[::-1]}
    notes = [f"Level {level}: {note}" for level in levels for note in built[level][1]]
    width = max(len(spec.columns) for spec, _ in built.values()) + len(coded)
    values = as_lazy(study.features.values, width)
    banks = {
        level: with_levels(_bank(profile, spec, values), profile.table, coded)
        for level, (spec, _) in built.items()
    }
    widest = built[max(levels)][0]
    bases = {term.source: term.basis.kind for term in widest.terms}
    return replace(
        study,
        sources=profile.sources,
        groups=profile.groups,
        group_of=profile.group_of,
        bank=banks[1],
        pairs=profile.pairs,
        ladder={level: banks[level] for level in levels},
        settings=study.settings | {"mode": mode, "bases": bases, "periods": widest.periods},
        warnings=(*study.warnings, *map(BasisWarning, (*profile.notes, *notes))),
    )


def _bank(profile: Profile, spec: BankSpec, values: da.Array) -> Bank:
    precision = profile.table.precision.copy()
    precision[list(profile.table.levels)] = DOUBLE_EPS
    by_term = np.array([precision[list(term.parents)].max() for term in spec.terms])
    plain = np.array([isinstance(term.basis, Linear) for term in spec.terms])
    marked = {mark.name: mark.level for mark in spec.indicators}
    levels = np.array([marked.get(name, "") for name in spec.columns], object)
    origin = spec.origin
    return Bank(spec.expand(values), spec.columns, origin, levels, plain[origin], by_term[origin])
