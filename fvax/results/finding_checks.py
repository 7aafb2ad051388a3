"""The checks that turn the variables along `finding` into warnings."""

from functools import partial

import numpy as np

from fvax import exceptions as warns


def _check(
    label: str,
    finding: np.ndarray,
    finding_size: np.ndarray,
    finding_share: np.ndarray,
    finding_columns: np.ndarray,
    finding_rows: np.ndarray,
) -> Warning | None:
    at = np.flatnonzero((np.ravel(finding) == label) & (np.ravel(finding_size) > 0))
    if not at.size:
        return None
    facts = finding_size, finding_share, finding_columns, finding_rows
    return FINDINGS[label](*(np.ravel(own)[at[0]] for own in facts))


def _holding(size: int, noun: str, labels: str, share: float) -> str:
    subject = f"1 {noun} ({labels}) holds" if size == 1 else f"{size:,} {noun}s ({labels}) hold"
    return f"{subject} {share:.0%}"


def _latent_rows(size: int, share: float, columns: str, rows: str) -> Warning:
    return warns.ConcentrationWarning(
        f"{_holding(size, 'row', rows, share)} of the latent's variance, whose largest column is "
        f"{columns}, so the result describes little else. Look for totals, codes for missing "
        "values or first tokens, and leave such rows out or give them zero weight."
    )


def _feature_rows(size: int, share: float, columns: str, rows: str) -> Warning:
    return warns.ConcentrationWarning(
        f"A few rows decide the slope of {columns}: {_holding(size, 'row', rows, share)} of the "
        "first such column's variance. Look for totals or for codes such as -999, and make those "
        "NaN. If the values are real, transform the column, as with a logarithm."
    )


def _latent_columns(size: int, share: float, columns: str, _: str) -> Warning:
    return warns.ConcentrationWarning(
        f"{_holding(size, 'column', columns, share)} of the latent's variance, so the totals and "
        "the leading directions describe little else. To let all columns count alike, pass "
        "standardize=True to decompose, ladder or ceilings."
    )


def _constant_columns(size: int, _share: float, columns: str, _: str) -> Warning:
    return warns.ConstantTargetWarning(
        f"These targets are constant, so their figures are NaN and the totals leave them out: "
        f"{columns}. Drop them, or check the step that made them."
    )


def _nonlinear_features(size: int, share: float, columns: str, _: str) -> Warning:
    return warns.NonlinearFeatureWarning(
        f"These columns are fitted as straight lines, but would explain far more as labels or as "
        f"curves: {columns}. The first would add about {share:.2f} to rho. Name codes in "
        "categorical=. For curves, use fvax.ladder or fvax.expand_features."
    )


# The labels along `finding`, each with its warning.
FINDINGS = {
    "latent rows": _latent_rows,
    "feature rows": _feature_rows,
    "latent columns": _latent_columns,
    "constant columns": _constant_columns,
    "nonlinear features": _nonlinear_features,
}
FINDING_CHECKS = tuple(partial(_check, label) for label in FINDINGS)
