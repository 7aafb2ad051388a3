"""Tell whether rows belong together, as subjects or as a series.

A row's partners are the earlier rows with which it is tied on several measurements or, failing
that, the row before it. Take out of the latent what the features explain without standing in for
the partners, and multiply each row's residual by the sum of its partners'. If rows are
independent these products have mean 0 and uncorrelated signs, so their sum over its root sum of
squares passes z with a probability of about exp(-z²/2) at most, however heavy the tails. Rows
belong together if that sum is beyond chance and amounts to a correlation that matters.
"""

from dataclasses import dataclass, field, replace

import numpy as np

from fvax.kernels.inference.excerpt import Columns, crossed, dense, fingerprints, set_means
from fvax.kernels.inference.sorting import Sorting, find_sorting
from fvax.kernels.inference.ties import Ties, find_ties, is_modelled
from fvax.kernels.labels.census import FEW_CODES, MAX_LEVELS
from fvax.kernels.linalg import dots, least_squares, reciprocal, squares
from fvax.kernels.tolerances import AGREEMENT, DEPENDENT

# Bounds on the chance that a family of tests takes independent rows for dependent ones. They are
# loose by a factor of seven or more. Measurements that are tied together are evidence already.
_FALSE_ALARMS, _FALSE_ALARMS_IF_TIED = 1e-3, 0.02
# A correlation under this, summed over a row's partners, widens no error bar by a tenth.
_LEAST_CORRELATION = 0.1
# This share of a column's variance is added to that of its residuals: it is what a fitted curve
# may miss of a latent that has no noise.
_MISFIT = 0.01
# The table is also tested in this many parts, in case only one of them is dependent.
_PARTS = 16
# Of the columns that partners do not share, so many are taken out. They can only hide dependence.
_STRONGEST = 16
# Latent columns enough to tell a copy of a row from another row.
_COPIED_COLUMNS = 8
# The sets whose nearest other set is looked for.
_COMPARED_SETS = 512


@dataclass(frozen=True)
class Verdict:
    """What the rows are, and what showed it."""

    unit: str = "row"
    correlation: float = 0.0  # between partners' residuals; 0 if the rows are left alone
    targets: list[int] = field(default_factory=list)  # the latent columns that show it most
    tied: list[int] = field(default_factory=list)  # the table's columns that mark the subjects
    copies: np.ndarray | None = None  # (row,) the sets, if it takes the latent to tell them


def judge_rows(table: Columns, targets: np.ndarray, adjacent: np.ndarray, whole: bool) -> Verdict:
    """The verdict on sampled rows of the features and covariates, and of the (n, m) latent.

    `adjacent` (n,) says which rows follow the one before in the table, and `whole` that they are
    all of its rows.
    """
    y, sortings = _standardised(targets), find_sorting(table)
    for ties in find_ties(table):
        # A sample of a sorted grid has few of its cells, so its factors seem tied together.
        if not whole and set(ties.measured) <= set(sortings[-1].keys):
            continue
        if subjects := _judge_ties(table, y, ties):
            # Sets that are runs may themselves follow one another in a series.
            starts = np.diff(ties.sets, prepend=-1) != 0
            are_runs = (starts & adjacent).sum() < ties.count
            return (
                are_runs and _judge_neighbours(table, y, sortings, starts & adjacent)
            ) or subjects
    if (copies := _find_copies(table, targets, whole)) and (found := _judge_ties(table, y, copies)):
        return replace(found, copies=copies.sets) if whole else found
    return _judge_neighbours(table, y, sortings, adjacent) or Verdict()


def _judge_ties(table: Columns, y: np.ndarray, ties: Ties) -> Verdict | None:
    if is_modelled(table, ties):
        return None
    shared = np.isin(np.arange(len(table.n_values)), ties.columns)
    residuals = _residuals(table, y, Sorting([], ties.sets), shared, ties.columns, ties.count)
    order = np.argsort(ties.sets, kind="stable")
    first = ties.sets[order].searchsorted(ties.sets[order])
    ordered = residuals[order]
    before = ordered.cumsum(0) - ordered
    n_partners = np.arange(len(y)) - first
    correlation, targets = _test(ordered, before - before[first], n_partners, _FALSE_ALARMS_IF_TIED)
    if not targets or _is_smooth(table, residuals[:, targets], ties):
        return None
    others = np.setdiff1d(ties.columns, ties.measured)
    return Verdict("subject", correlation, targets, [*ties.measured.tolist(), *others.tolist()])


def _judge_neighbours(
    table: Columns, y: np.ndarray, sortings: list[Sorting], adjacent: np.ndarray
) -> Verdict | None:
    shared = dots(table.centred[1:], table.centred[:-1]) > _LEAST_CORRELATION * table.norms
    sorting = _fitted_sorting(table, sortings, shared, adjacent)
    classes = np.flatnonzero(table.is_label | (table.n_values <= FEW_CODES))
    moves = np.diff(table.values[:, classes], axis=0) != 0
    # A label is also shared if it mostly stays the same, whatever its codes.
    shared[classes] |= table.is_label[classes] & (moves.mean(0) < 0.5)
    fitted = shared[classes] & ~np.isin(classes, sorting.keys)
    classes, n_runs = classes[fitted], 1 + int(moves[:, fitted].any(1).sum())
    residuals = _residuals(table, y, sorting, shared, classes, n_runs)
    correlation, targets = _test_neighbours(residuals, adjacent)
    return Verdict("block", correlation, targets) if targets else None


def _fitted_sorting(
    table: Columns, sortings: list[Sorting], shared: np.ndarray, adjacent: np.ndarray
) -> Sorting:
    """The finest sorting, unless it is a calendar: a grid along which other measurements drift."""
    finest = sortings[-1]
    if not finest.is_saturated:
        return finest
    coarser = [own for own in sortings if not own.is_saturated][-1]
    others = np.setdiff1d(np.flatnonzero(shared & ~table.is_label), finest.keys)
    values = table.values[:, others]
    # What the innermost factors decide belongs to the grid, if their cells recur to show it.
    cells = dense(fingerprints([table.values[:, key] for key in finest.keys[-2:]]))
    first = np.unique(cells, return_index=True)[1]
    if 2 * len(first) <= len(cells):
        values = values[:, (values != values[first[cells]]).any(0)]
    drift = _rescaled(coarser.residuals(_standardised(values)))
    return coarser if _test_neighbours(drift, adjacent)[1] else finest


def _test_neighbours(residuals: np.ndarray, adjacent: np.ndarray) -> tuple[float, list[int]]:
    partners = np.roll(residuals, 1, axis=0) * adjacent[:, None]
    return _test(residuals, partners, adjacent.astype(int), _FALSE_ALARMS)


def _find_copies(table: Columns, targets: np.ndarray, whole: bool) -> Ties | None:
    """Rows that are equal in the latent's measurements and in every feature, however coarse.

    The rest of a table that is not `whole` is scanned for its features alone, so they mark its
    sets. A few sets are the cells of a design.
    """
    varying = np.flatnonzero(table.n_values > 1)
    if not len(varying) or table.n_values.max() == len(targets):
        return None
    targets = targets[:, :_COPIED_COLUMNS]
    width = targets.shape[1]
    if not (found := find_ties(Columns.of(targets, np.zeros(width, bool), np.full(width, -1)))):
        return None
    cells, equal = (dense(fingerprints(list(own.T))) for own in (table.values, targets))
    sets = crossed(cells, equal)
    if sets.max() >= found[-1].count:
        return None
    copies = Ties(sets if whole else cells, varying, varying)
    return copies if copies.count > MAX_LEVELS else None


def _residuals(
    table: Columns,
    y: np.ndarray,
    sorting: Sorting,
    shared: np.ndarray,
    fitted: np.ndarray,
    n_sets: int,
) -> np.ndarray:
    """The latent less its fit on the sort keys, the `fitted` columns and those not `shared`.

    Columns that are half as many as the sets could stand in for them, and are left out. The
    residuals have a variance of about 1.
    """
    widths = np.where(table.is_label, table.n_values - 1, 1)
    y = sorting.residuals(y)
    if 2 * widths[fitted].sum() >= n_sets:
        fitted = fitted[:0]
    wide = table.is_label & (table.n_values > MAX_LEVELS)
    for label in fitted[wide[fitted]]:
        codes = table.codes(label)
        y = y - set_means(y, codes)[codes]
    # Labels come first, since the product of their codes with the latent says nothing.
    strength = squares(y.T @ table.centred) * reciprocal(table.norms, table.norms > 0)
    strength[table.is_label] = np.inf
    others = np.flatnonzero(~shared & ~wide & (table.n_values > 1))
    others = others[np.argsort(-strength[others], kind="stable")[:_STRONGEST]]
    others = others[widths[others].cumsum() <= len(y) // 4]
    chosen = np.append(fitted[~wide[fitted]], others)
    if len(chosen):
        x = _design(table, chosen)
        norms, x = squares(x), sorting.residuals(x)
        y = y - x @ least_squares(x.T @ x, x.T @ y, norms, DEPENDENT)
    return _rescaled(y)


def _rescaled(residuals: np.ndarray) -> np.ndarray:
    """The residuals of standardised columns, with a variance of about 1 unless next to none."""
    return residuals / np.sqrt(squares(residuals) / len(residuals) + _MISFIT)


def _design(table: Columns, chosen: np.ndarray) -> np.ndarray:
    """These columns, centred, with labels as indicators."""
    labels = chosen[table.is_label[chosen]]
    marks = [table.codes(j)[:, None] == np.arange(1, table.n_values[j]) for j in labels]
    x = np.hstack([table.values[:, chosen[~table.is_label[chosen]]], *marks])
    return x - x.mean(0)


def _test(
    residuals: np.ndarray, partners: np.ndarray, n_partners: np.ndarray, false_alarms: float
) -> tuple[float, list[int]]:
    """The correlation of partners, and the columns that show it most; none, if it may be chance.

    `partners` (n, m) has the sum of each row's `n_partners`. The columns are tested pooled,
    with this bound on `false_alarms`. Then they are tested one by one and in parts of the table,
    with a limit that allows for the number of those tests.
    """
    n, m = residuals.shape
    starts = np.unique(np.arange(_PARTS) * n // _PARTS)

    def summed(values: np.ndarray) -> np.ndarray:
        """(1 + part, column) sums: over all the rows, then over each part's."""
        parts = np.add.reduceat(values, starts, dtype=float)
        return np.vstack([parts.sum(0), parts])

    products, paired = residuals * partners, n_partners[:, None] > 0
    # The first column pools the others.
    products = np.column_stack([products.sum(1), products])
    pooled = np.ones(1 + m)
    pooled[0] = max(int((squares(residuals) > AGREEMENT).sum()), 1)
    total, n_pairs, n_rows = summed(products), summed(n_partners[:, None]), summed(paired)
    # A sparse column's products are all small where it is silent, so their spread has a floor.
    z = total / np.sqrt(np.maximum(summed(products**2), np.maximum(n_pairs, 1) * pooled))
    bounds = np.full(z.shape, _FALSE_ALARMS / z.size)
    bounds[0, 0] = false_alarms
    certain = z > np.sqrt(-2 * np.log(bounds))
    shown = certain & (total > _LEAST_CORRELATION * n_rows * pooled)
    correlation = np.clip(total / (np.maximum(n_pairs, 1) * pooled), -1, 1)
    if not shown.any():
        return 0.0, []
    part, column = np.argwhere(shown)[0]
    columns = np.arange(m) if column == 0 else np.flatnonzero(shown[part, 1:])
    strongest = columns[np.argsort(-total[part, 1 + columns], kind="stable")]
    return float(correlation[part, column]), strongest.tolist()


def _is_smooth(table: Columns, residuals: np.ndarray, ties: Ties) -> bool:
    """Whether rows that are nearly tied are half as alike as tied ones: a curve, not subjects."""
    sizes, means = np.bincount(ties.sets), set_means(residuals, ties.sets)
    own = np.flatnonzero(sizes > 1)
    own = own[:: len(own) // _COMPARED_SETS + 1]
    places = _standardised(table.values[np.ix_(ties.first_rows, ties.measured)])
    distances = squares(places.T) - 2 * places[own] @ places.T
    distances[np.arange(len(own)), own] = np.inf
    near = (means[own] * means[distances.argmin(1)]).sum(1)
    size, spread = sizes[own], set_means(residuals**2, ties.sets)[own]
    tied = (size * squares(means[own].T) - spread.sum(1)) / (size - 1)
    return bool(2 * near @ (size - 1) > tied @ (size - 1))


def _standardised(columns: np.ndarray) -> np.ndarray:
    """Columns of mean 0 and variance 1; a constant one is exactly 0."""
    centred = columns - columns[0]
    centred -= centred.mean(0)
    variance = squares(centred) / len(centred)
    return centred * np.sqrt(reciprocal(variance, variance > 0))
