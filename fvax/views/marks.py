"""What qualifies a plot: intervals, directions that are not well separated, blank bars."""

import numpy as np
import xarray as xr

from fvax.results.declaring import Measure
from fvax.results.opening import settings
from fvax.views.labels import some
from fvax.views.pooling import DirectionsInView
from fvax.views.reading import Reading

MARK = "*"
# With more than this share of the bars marked, the others are named instead.
_MOST_MARKED = 0.75


def marks(
    ds: xr.Dataset, arrays: dict[str, np.ndarray], directions: DirectionsInView
) -> tuple[np.ndarray, list[str]]:
    """(bar,) True where a direction is not told from another, and the note that explains it."""
    live = arrays["variance_fraction"] > 0
    apart = arrays.get("well_separated", live).astype(bool)
    marked, clear = (directions.each(live & own, False) for own in (~apart, apart))
    if not marked.any():
        return marked, []
    one = "Not well separated from a neighbour: another sample would mix the two."
    most = "is well separated from its neighbours: another sample would mix them."
    if settings(ds).get("directions") == "aligned":
        one = "Nearly coincides with a direction of another group."
        most = "stands apart from those of the other groups."
    if marked.sum() <= max(_MOST_MARKED * (marked | clear).sum(), 1):
        return marked, [f"{MARK} {one}"]
    but = f" but {some(np.array(directions.labels)[clear].tolist())}" if clear.any() else ""
    return np.zeros_like(marked), [f"No direction here{but} {most}"]


def may_overlap(ds: xr.Dataset) -> bool:
    """Whether the directions' scores are correlated, so that their variances do not add."""
    return settings(ds).get("directions") in ("aligned", "unexplained", "given")


def blank_notes(total: np.ndarray, variance: np.ndarray | None, measure: Measure) -> list[str]:
    """Explain the bars that have nothing in them."""
    dead = np.isnan(total) & (False if variance is None else variance == 0)
    notes = (
        ["A direction without variance, or one that is masked, is left blank."]
        if dead.any()
        else []
    )
    if (np.isnan(total) & ~dead).any():
        notes.append(f"No {measure} figures: there are too few independent units for this bank.")
    return notes


def interval_label(ds: xr.Dataset, of: str) -> str:
    """Name an interval. It is for the population value, so it need not hold the in-sample one."""
    coverage = settings(ds).get("ci")
    return f"{f'{100 * coverage:g}% ' if coverage else ''}interval, population {of}"


def interval_notes(interval: np.ndarray | None) -> list[str]:
    """Say why intervals that the result promises are not drawn."""
    if interval is None or not np.isnan(interval).all():
        return []
    return ["No intervals: there are too few independent units for this bank."]


def sampling_notes(error: np.ndarray | None) -> tuple[str, ...]:
    """A note on the shares' standard error, if they were sampled."""
    if error is None:
        return ()
    return (f"Shares are sampled, with standard errors up to {np.nanmax(error, initial=0):.2%}.",)


def order_notes(reading: Reading) -> list[str]:
    """Say which groups enter only after which, since their shares depend on it."""
    if "enters_after" not in reading.arrays:
        return []
    groups, earlier = reading.labels("group"), np.array(reading.labels("earlier_group"))
    after = (reading.arrays["enters_after"] == 1).reshape(-1, len(groups), len(earlier)).any(0)
    told = [
        f"{groups[g]} enters only after {some(list(earlier[after[g]]), ', ')}"
        for g in np.flatnonzero(after.any(1))
    ]
    return [f"Shares follow an order: {some(told, '; ')}."] if told else []
