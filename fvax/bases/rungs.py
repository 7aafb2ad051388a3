"""The inputs of a capacity ladder: one bank per level, over one reading of the data."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import dask.array as da
import numpy as np

from fvax.bases.basis import Linear
from fvax.bases.options import Capacity, check_positive, read_kinds
from fvax.bases.planning import Profile, build_spec, profile_table
from fvax.bases.spec import BankSpec
from fvax.exceptions import BasisWarning, warn_at_caller
from fvax.inputs import Bank, Inputs, Matrix, read_raw
from fvax.inputs.containers import DOUBLE_EPS
from fvax.inputs.read import with_bank

_CHUNK_ENTRIES = 2**23


@dataclass(frozen=True)
class Rungs:
    """Every bank's `values` is a dask array over `raw`, so expansion happens inside tasks."""

    levels: tuple[int, ...]
    inputs: tuple[Inputs, ...]  # per level; they differ only in `features` and `group_of`
    specs: tuple[BankSpec, ...]  # per level; `spec.expand(rows of raw)` gives the bank's rows
    raw: Matrix  # (sample, raw column) numbers and codes; in memory if the input was
    sources: tuple[str, ...]  # the raw columns, then the pairs
    source_group: np.ndarray  # (source,) index into the inputs' `groups`
    plain: np.ndarray  # (source,) True for a number, which is a column of `base` by that name
    base: Bank  # level 1, whether or not it is in `levels`


def read_ladder(
    latent: Any,
    raw_features: Any,
    groups: Any = None,
    *,
    levels: Iterable[int],
    covariates: Any = None,
    weights: Any = None,
    subjects: Any = None,
    missing: str = "raise",
    mode: str = "auto",
    interactions: Any = None,
    hurdle: Any = None,
    categorical: Any = None,
    circular: Any = None,
) -> Rungs:
    """Read the inputs once, and plan a bank for each level.

    Level L is `expand_features` with `spline_df = harmonics = L`. Level 1 is `encode_features`,
    so `mode`, `hurdle` and `interactions` apply only above it. Under `weights`, interactions are
    residualised with those weights.

    Examples
    --------
    >>> x = np.linspace(0, 1, 50)
    >>> rungs = read_ladder(x**2, {"x": x}, levels=(1, 3))
    >>> [inputs.features.columns for inputs in rungs.inputs]
    [('x',), ('x_bs1', 'x_bs2', 'x_bs3')]
    """
    steps = _read_levels(levels)
    capacities = {level: Capacity(mode, level, level, expanded=True) for level in steps}
    capacities[1] = Capacity()
    kinds = read_kinds(categorical, circular, hurdle, interactions)
    raw = read_raw(
        latent,
        raw_features,
        groups,
        covariates=covariates,
        weights=weights,
        subjects=subjects,
        missing=missing,
        categorical=kinds.categorical,
        partial_groups=True,
    )
    profile = profile_table(raw.features, raw.groups, raw.group_of, kinds, raw.weights)
    # Widest first, so that a bank past the limit is refused before any other is planned.
    built = {level: build_spec(profile, capacities[level]) for level in sorted(capacities)[::-1]}
    notes = [f"Level {level}: {note}" for level in steps for note in built[level][1]]
    for note in (*profile.notes, *notes):
        warn_at_caller(BasisWarning(note))

    specs = {level: spec for level, (spec, _) in built.items()}
    values = raw.features.values
    if not isinstance(values, da.Array):
        rows = _CHUNK_ENTRIES // max(len(spec.columns) for spec in specs.values())
        values = da.from_array(values, chunks=(rows, -1), name=False)
    banks = {level: _bank(profile, spec, values) for level, spec in specs.items()}
    plain = np.zeros(len(profile.sources), dtype=bool)
    plain[: len(specs[1].terms)] = [isinstance(term.basis, Linear) for term in specs[1].terms]
    return Rungs(
        steps,
        tuple(
            with_bank(raw, banks[level], profile.groups, profile.group_of[specs[level].origin])
            for level in steps
        ),
        tuple(specs[level] for level in steps),
        raw.features.values,
        profile.sources,
        profile.group_of,
        plain,
        banks[1],
    )


def _read_levels(levels: Any) -> tuple[int, ...]:
    given = levels if isinstance(levels, Iterable) else [levels]
    steps = tuple(check_positive(level, "Each level in levels") for level in given)
    if not steps or len(set(steps)) < len(steps):
        raise ValueError(
            f"levels must hold at least one level, and none twice, but is {steps}. "
            "For example: levels=(1, 2, 4)."
        )
    return steps


def _bank(profile: Profile, spec: BankSpec, values: da.Array) -> Bank:
    precision = profile.table.precision.copy()
    precision[list(profile.table.levels)] = DOUBLE_EPS
    by_term = np.array([precision[list(term.parents)].max() for term in spec.terms])
    sources = tuple(profile.sources[k] for k in spec.origin)
    return Bank(spec.expand(values), spec.columns, sources, by_term[spec.origin])
