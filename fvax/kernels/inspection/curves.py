"""Find the columns of numbers that would explain far more as labels, or as a curve.

The residuals of the linear fit are averaged over each column's values or, if those seldom recur,
over its quantile bins. What those means explain is what a line in that column misses.
"""

import numpy as np
from scipy.sparse import csr_array

from fvax.kernels.linalg import least_squares, squares
from fvax.kernels.tolerances import AGREEMENT

# The share of the latent's variance that a line must miss, and by how many standard errors.
NOTABLE_GAIN = 0.1
_STANDARD_ERRORS = 5
_BINS = 16
_MOST_CONFIRMED = 8


def missed_by_lines(
    design: np.ndarray,
    numeric: np.ndarray,
    targets: np.ndarray,
    weights: np.ndarray,
    units: np.ndarray,
) -> dict[int, float]:
    """The notable gains in R², in whichever encoder they are largest, by column of the design.

    Takes an (n, p) design, the positions of its `numeric` columns, (n, encoder, latent) targets,
    and (n,) positive weights and codes of independent units.
    """
    n, weights = len(design), weights / weights.mean()
    root = np.sqrt(weights)[:, None]
    x, y = (root * (own - weights @ own / n) for own in (design, targets.reshape(n, -1)))
    left = y - x @ least_squares(x.T @ x, x.T @ y, squares(x), AGREEMENT)
    order, starts = _bins(design.T[numeric])
    edges = np.append(np.flatnonzero(starts), starts.size)
    member = csr_array((root.ravel()[order.ravel()], order.ravel(), edges), (len(edges) - 1, n))
    sizes, n_bins = member @ root.ravel(), starts.sum(1)

    found: dict[int, float] = {}
    totals = squares(y).reshape(targets.shape[1:]).sum(1)
    for residuals, total in zip(np.hsplit(left, len(totals)), totals, strict=True):
        # A rough gain of all columns at once picks the few that are worth a careful one.
        between = np.bincount(edges[:-1] // n, squares((member @ residuals).T) / sizes)
        rough = (between - (n_bins - 1) * squares(residuals).sum() / n) * (n_bins > 2)
        for j in np.argsort(-rough)[:_MOST_CONFIRMED]:
            if rough[j] <= NOTABLE_GAIN / 2 * total:
                break
            at, column = order[j], int(numeric[j])
            gain, error = _gain((root * residuals)[at], weights[at], starts[j].cumsum(), units[at])
            if gain > max(NOTABLE_GAIN * total, _STANDARD_ERRORS * error):
                found[column] = max(found.get(column, 0), gain / total)
    return found


def _bins(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For (column, n) numbers: the order that sorts each, and where in it a bin starts."""
    n, order = columns.shape[1], np.argsort(columns, axis=1)
    ascending = np.sort(columns, axis=1)
    starts = np.ones(columns.shape, bool)
    np.not_equal(ascending[:, 1:], ascending[:, :-1], out=starts[:, 1:])
    # A cut that falls among tied values is not made.
    starts[2 * starts.sum(1) > n] &= np.arange(n) % -(-n // _BINS) == 0
    return order, starts


def _gain(
    residuals: np.ndarray, weights: np.ndarray, bins: np.ndarray, units: np.ndarray
) -> tuple[float, float]:
    """The sum of squares between bins, and a bound on its standard error where there is none.

    Only products of weighted residuals from different units count, so neither an outlier nor a
    subject's repeated rows can pass for an effect.
    """
    span = units.max() + 1
    pairs, pair_of = np.unique(bins * span + units, return_inverse=True)
    bin_of = np.unique(pairs // span, return_inverse=True)[1]
    sums, sizes = _sum_by(pair_of, residuals), np.bincount(pair_of, weights)
    own = squares(sums.T)
    products = squares(_sum_by(bin_of, sums).T) - np.bincount(bin_of, own)
    variance = 2 * (np.bincount(bin_of, own) ** 2 - np.bincount(bin_of, own**2))
    size, shared = np.bincount(bin_of, sizes), np.bincount(bin_of) > 1
    scale = size[shared] / (size**2 - np.bincount(bin_of, sizes**2))[shared]
    return scale @ products[shared], float(np.sqrt(scale**2 @ variance[shared]))


def _sum_by(codes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return csr_array((np.ones(len(codes)), (codes, np.arange(len(codes))))) @ rows
