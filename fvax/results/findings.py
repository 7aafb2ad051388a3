"""What an inspection of the rows found, as variables along the dimension `finding`."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fvax.graph.inspection import trace_rows
from fvax.graph.sample import Sample
from fvax.graph.tasks import Quantity, step
from fvax.inputs import Study
from fvax.inputs.names import listing
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.inspection.curves import missed_by_lines
from fvax.kernels.inspection.traces import SAMPLED_ROWS, Scope, Trace
from fvax.results.finding_checks import FINDINGS

# Latent columns are few if they are under this share of them.
_FEW_COLUMNS = 0.01
# Dependent rows count as this many contiguous units.
_BLOCKS = 20


class Finding(NamedTuple):
    """One entry of each `finding_` variable. A size of 0 means that nothing was found."""

    size: int = 0
    share: float = 0.0
    columns: str = ""
    rows: str = ""


class Names(NamedTuple):
    rows: pd.Index
    latent: tuple[str, ...]
    design: tuple[str, ...]


def finding_quantities(
    study: Study, sample: Sample, variance_fraction: Quantity, *, features: bool, lines: bool
) -> dict[str, Quantity]:
    """Inspect the latent; with `features`, their numbers; with `lines`, how those are fitted."""
    banks = [own for own in (study.covariates, study.bank) if features and own and own.columns]
    names = Names(study.row_labels, study.latent.columns, sum((b.columns for b in banks), ()))
    plain = zip(names.design, (own for bank in banks for own in bank.plain), strict=True)
    numeric = np.flatnonzero([own and name not in study.features.derived for name, own in plain])
    scope = _scope(study.n_rows, sample.targets.n_encoders, names, numeric, lines)
    trace = trace_rows(sample.whole, [bank.values for bank in banks], scope)
    fractions = list(variance_fraction.blocks[0]) if study.options.directions == "axes" else []
    known = map(sample.graph.constant, (scope, names, study.subjects, study.options.standardize))
    found = sample.graph.call(_findings, trace, fractions, sample.whole.plan, *known)
    return {f"finding_{name}": Quantity.of(step(_field, found, name)) for name in Finding._fields}


def _scope(n: int, n_encoders: int, names: Names, numeric: np.ndarray, lines: bool) -> Scope:
    """The trial fit takes every column, or only the numbers, if that leaves two rows for each."""
    size = min(n, SAMPLED_ROWS)
    columns = np.arange(len(names.design)) if 2 * len(names.design) <= size else numeric
    if not (lines and numeric.size) or 2 * len(columns) > size:
        size, columns = 0, columns[:0]
    rows = np.sort(np.random.default_rng(0).choice(n, size, replace=False, shuffle=False))
    return Scope(n, n_encoders, len(names.latent), numeric, rows, columns)


def _field(found: list[Finding], name: str) -> list[object]:
    return [getattr(own, name) for own in found]


def _findings(
    trace: Trace,
    fractions: list[np.ndarray],
    plan: Plan,
    scope: Scope,
    names: Names,
    subjects: np.ndarray | None,
    standardized: bool,
) -> list[Finding]:
    found = {
        "latent rows": _latent_rows(trace, names),
        "feature rows": _feature_rows(trace, scope, names),
        "latent columns": Finding() if standardized else _latent_columns(trace, names),
        "constant columns": _constant_columns(fractions, names),
        "nonlinear features": _nonlinear_features(trace, scope, names, subjects, plan),
    }
    return [found[name] for name in FINDINGS]


def _latent_rows(trace: Trace, names: Names) -> Finding:
    if not (found := trace.latent.outliers()):
        return Finding()
    worst = found[0]
    column = names.latent[trace.variances[worst.column].argmax()]
    rows = listing(names.rows[worst.rows].tolist())
    return Finding(len(worst.rows), worst.share, listing([column]), rows)


def _feature_rows(trace: Trace, scope: Scope, names: Names) -> Finding:
    if not (found := trace.features.outliers()):
        return Finding()
    worst, columns = found[0], listing(names.design[scope.numeric[own.column]] for own in found)
    return Finding(len(worst.rows), worst.share, columns, listing(names.rows[worst.rows].tolist()))


def _latent_columns(trace: Trace, names: Names) -> Finding:
    """The fewest columns that hold over half of any one encoder's variance, if they are few."""
    variances = trace.variances
    order = np.argsort(-variances, axis=1)
    held = np.take_along_axis(variances, order, 1).cumsum(1) / variances.sum(1, keepdims=True)
    sizes = 1 + np.count_nonzero(~(held > 0.5), axis=1)
    size, encoder = sizes.min(), sizes.argmin()
    if size >= _FEW_COLUMNS * len(names.latent):
        return Finding()
    columns = listing(names.latent[j] for j in order[encoder, :size])
    return Finding(size, held[encoder, size - 1], columns)


def _constant_columns(fractions: list[np.ndarray], names: Names) -> Finding:
    """From chunks of (encoder, latent) variance fractions; none if directions mix the columns."""
    if not fractions:
        return Finding()
    constant = np.flatnonzero(~(np.hstack(fractions) > 0).all(0))
    return Finding(len(constant), 0.0, listing(names.latent[j] for j in constant))


def _nonlinear_features(
    trace: Trace, scope: Scope, names: Names, subjects: np.ndarray | None, plan: Plan
) -> Finding:
    rows, weights, design, latent = trace.sample
    if len(rows) <= design.shape[1]:
        return Finding()
    units = rows * _BLOCKS // scope.n_rows if plan.unit == "block" else rows
    numeric = scope.sampled_columns.searchsorted(scope.numeric)
    gains = missed_by_lines(
        design, numeric, latent, weights, units if subjects is None else subjects[rows]
    )
    order = sorted(gains, key=lambda j: -gains[j])
    columns = listing(names.design[scope.sampled_columns[j]] for j in order)
    return Finding(len(gains), max(gains.values(), default=0.0), columns)
