"""What can be wrong with the labels behind ceilings. Each check gives its warning, or None."""

from typing import Any

import numpy as np

from fvax import exceptions as warns
from fvax.inputs.limits import SAMPLES_PER_FEATURE
from fvax.inputs.names import listing
from fvax.kernels.labels.ceilings import spent_cells
from fvax.results.opening import Settings


def _marked(names: Any, marks: Any) -> str:
    """The distinct names that are marked; a selection may have left a single one."""
    return listing(list(dict.fromkeys(np.ravel(names)[np.ravel(marks)])))


def continuous(
    _: Settings, read_as: np.ndarray, feature: np.ndarray, group: np.ndarray
) -> Warning | None:
    if not np.any(found := read_as == "continuous"):
        return None
    return warns.ContinuousFamilyWarning(
        f"These groups are continuous, so their ceilings are NaN: "
        f"{_marked(group, found)}. Pass bins=5 for a bound that is exact over "
        f"the bins, or name columns of codes in categorical=. The continuous columns are "
        f"{_marked(feature, found)}."
    )


def unmatched(options: Settings, found: np.ndarray) -> Warning | None:
    if options["unlabeled"] is None or found.any():
        return None
    return warns.BasisWarning(
        f"No label column holds unlabeled={options['unlabeled']!r}, so only missing labels count "
        "as unlabeled. Check the spelling and the type. If it is the dropped reference of encoded "
        "columns, pass unlabeled={group: 0}."
    )


def saturated_cells(
    _: Settings, n_cells: np.ndarray, n_labeled: np.ndarray, n: int, group: np.ndarray
) -> Warning | None:
    if not (found := spent_cells(n_cells, n_labeled, n) >= n).any():
        return None
    return warns.SaturatedWarning(
        f"These groups have as many label cells as samples (k >= n = {int(n):,}), so their "
        f"ceilings are 1 whatever the signal, and bound nothing: {_marked(group, found)}. "
        "Read ceiling_cv, or use coarser labels or smaller groups."
    )


def thin_cells(
    _: Settings, n_cells: np.ndarray, n_labeled: np.ndarray, n: int, group: np.ndarray
) -> Warning | None:
    cells = spent_cells(n_cells, n_labeled, n)
    if not (found := (cells < n) & (n < SAMPLES_PER_FEATURE * cells)).any():
        return None
    return warns.SampleSizeWarning(
        f"These groups have under {SAMPLES_PER_FEATURE} samples per label cell (up to "
        f"{cells[found].max():,.0f} cells for {int(n):,} samples), so their ceilings are inflated: "
        f"{_marked(group, found)}. Compare them with null_ceiling, or read ceiling_cv."
    )


def thin_units(
    _: Settings,
    floor: np.ndarray,
    unit: Any,
    n_cells: np.ndarray,
    n_labeled: np.ndarray,
    n: int,
    group: np.ndarray,
) -> Warning | None:
    """Rows abound, but cells hold as few independent units as `thin_cells` warns of."""
    high = (floor > 1 / SAMPLES_PER_FEATURE).reshape(-1, np.size(group)).any(0)
    found = high & (n >= SAMPLES_PER_FEATURE * spent_cells(n_cells, n_labeled, n))
    if not found.any():
        return None
    few = "heavily weighted rows" if str(unit) == "row" else f"independent {unit}s"
    return warns.SampleSizeWarning(
        f"The label cells of these groups rest on few {few}, so labels without signal would reach "
        f"a ceiling of up to {np.nanmax(np.where(found, floor, 0)):.2f}: {_marked(group, found)}. "
        "Compare their ceilings with null_ceiling, or read ceiling_cv."
    )
