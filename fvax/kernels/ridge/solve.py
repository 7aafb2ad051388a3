"""The exact ridge fit, when each target has its own penalty for each group."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np

from fvax.kernels.linalg import diagonal
from fvax.kernels.ridge.splits import NARROW, Split

# So many different sets of penalties are solved one by one, sooner than share any elimination.
_FEW_SETS = 4


@dataclass(frozen=True)
class Tables:
    """(column, column + target) products, for targets that have the same penalties.

    Columns are at unit norm, as the games' tolerances expect.
    """

    targets: np.ndarray
    widths: np.ndarray  # (group,) the columns that are not switched off
    train: np.ndarray  # with the penalties
    test: np.ndarray
    # Which of the groups that have coded labels are absorbed, and what that gains in test error.
    bits: int = 0
    gain: np.ndarray | float = 0.0


def coefficients(split: Split, targets: np.ndarray, penalties: np.ndarray) -> np.ndarray:
    """(column, target), from (row, target) training targets and (group, target) penalties."""
    widths = split.widths
    if split.grams is None:
        return _from_kernels(split, targets, penalties, widths)
    order = np.argsort(-widths, kind="stable")
    columns = np.concatenate([np.arange(len(split.spectrum))[split.spans[g]] for g in order])
    products = split.rows[0].T @ targets
    fitted = np.empty(products.shape)
    if widths.max() <= NARROW:
        gram = split.grams[0].take(columns, 0).take(columns, 1)
        fitted[columns] = eliminate(gram, products[columns], widths[order], penalties[order])
        return fitted
    widest, rest = split.spans[order[0]], columns[widths.max() :]
    link, gram = split.grams[0][rest, widest], split.grams[0][rest][:, rest]
    # The widest group's own products are diagonal, so it is eliminated at next to no cost.
    for (penalty,), chosen in alike(penalties[order[:1]]):
        inverse = 1 / (split.spectrum[widest] + penalty)
        own, scaled = products[widest, chosen] * inverse[:, None], link * inverse
        others = eliminate(
            gram - scaled @ link.T,
            products[rest[:, None], chosen] - link @ own,
            widths[order[1:]],
            penalties[order[1:, None], chosen],
        )
        fitted[widest, chosen], fitted[rest[:, None], chosen] = own - scaled.T @ others, others
    return fitted


def alike(penalties: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each distinct column of (group, target) penalties, and the targets that have it."""
    order = np.lexsort(penalties) if len(penalties) else np.arange(penalties.shape[1])
    ranked = penalties[:, order]
    starts = np.flatnonzero((ranked[:, 1:] != ranked[:, :-1]).any(0)) + 1
    return ((penalties[:, chosen[0]], chosen) for chosen in np.split(order, starts))


def eliminate(
    gram: np.ndarray, products: np.ndarray, widths: np.ndarray, penalties: np.ndarray
) -> np.ndarray:
    """Targets that agree on the first group's penalty share its elimination."""
    fitted = np.zeros(products.shape)
    if not len(gram):
        return fitted
    sets = list(islice(alike(penalties), _FEW_SETS + 1))
    if len(sets) <= _FEW_SETS:
        for by_group, chosen in sets:
            by_column = np.repeat(by_group, widths)
            used = np.flatnonzero(np.isfinite(by_column))
            system = gram.take(used, 0).take(used, 1) if len(used) < len(gram) else gram.copy()
            diagonal(system)[:] += by_column[used]
            at = np.ix_(used, chosen)
            fitted[at] = np.linalg.solve(system, products[at])
        return fitted
    if len(gram) <= NARROW:
        # Each target's own system is solved, in one stack.
        # Scaled by the root of the penalty, a column that it switches off is zero.
        scale = np.repeat(penalties, widths, axis=0).T[:, :, None] ** -0.5
        systems = scale * gram * scale.mT + np.eye(len(gram))
        return (scale * np.linalg.solve(systems, scale * products.T[:, :, None]))[:, :, 0].T
    own, rest = slice(widths[0]), slice(widths[0], None)
    for (penalty,), chosen in alike(penalties[:1]):
        right = np.hstack([gram[own, rest], products[own, chosen]])
        solved = np.zeros(right.shape)
        if np.isfinite(penalty):
            solved = np.linalg.solve(gram[own, own] + penalty * np.eye(widths[0]), right)
        left = np.hstack([gram[rest, rest], products[rest, chosen]]) - gram[rest, own] @ solved
        n_rest = len(left)
        others = eliminate(left[:, :n_rest], left[:, n_rest:], widths[1:], penalties[1:, chosen])
        fitted[own, chosen] = solved[:, n_rest:] - solved[:, :n_rest] @ others
        fitted[rest, chosen] = others
    return fitted


def _from_kernels(
    split: Split, targets: np.ndarray, penalties: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """For groups that together have far more columns than there are rows."""
    x, duals = split.rows[0], np.empty(targets.shape)
    # Groups whose penalties agree for every target need only the sum of their kernels.
    pairs = list(alike(penalties.T))
    band_columns = [np.isin(np.repeat(np.arange(len(widths)), widths), own) for _, own in pairs]
    kernels = np.stack([(own := x[:, columns]) @ own.T for columns in band_columns])
    for own, chosen in alike(np.stack([by_target for by_target, _ in pairs])):
        system = np.tensordot(1 / own, kernels, 1)
        diagonal(system)[:] += 1
        duals[:, chosen] = np.linalg.solve(system, targets[:, chosen])
    return x.T @ duals / np.repeat(penalties, widths, axis=0)
