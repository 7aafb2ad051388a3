"""One step of the elimination tree: a stack of coalitions each skips, and takes, the next group.

A node holds what its coalition leaves unexplained of the groups to come and of the directions.
`branch` doubles the stack, skipping half first, and gives each taker's added rank, and its gain as
two (node, row, direction) factors whose products sum to it.
"""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.linalg import diagonal, reciprocal, significant, squares, svd, whitener
from fvax.kernels.tolerances import WEAK

Rank = np.ndarray | int
Gain = tuple[np.ndarray, np.ndarray]

# Shorter pseudo-rows than this are not worth a factorisation for each node.
_FEW_ROWS = 6


@dataclass(frozen=True)
class GramNodes:
    """Schur complements, as (node, column, column + direction) tables of [gram | cross].

    With a `test` table of the same shape, a gain is the fall in squared error on the test rows.
    """

    table: np.ndarray
    test: np.ndarray | None = None

    def __getitem__(self, nodes: slice | np.ndarray) -> "GramNodes":
        return GramNodes(self.table[nodes], None if self.test is None else self.test[nodes])

    def branch(self, width: int, tied: int) -> tuple["GramNodes", Gain, Rank]:
        rest = self.table.shape[1] - width
        whiten, rank = whitener(self.table[:, :width, :width], tied)
        panel = _times(whiten, self.table[:, :width, width:])
        table = _skip_and_take(self.table, width, panel[:, :, :rest], panel)
        if self.test is None:
            return GramNodes(table), (panel[:, :, rest:],) * 2, rank
        coefficients = _times(whiten.mT, panel)
        before = self.test[:, :width, width:]
        after = before - _times(self.test[:, :width, :width], coefficients)
        left = np.concatenate([coefficients[:, :, :rest], before[:, :, :rest]], axis=1)
        test = _skip_and_take(self.test, width, left, np.concatenate([after, coefficients], axis=1))
        both = before[:, :, rest:] + after[:, :, rest:]
        return GramNodes(table, test), (coefficients[:, :, rest:], both), rank

    def spent(self) -> np.ndarray:
        """(node,) whether next to nothing is left of the groups to come."""
        return diagonal(self.table[:, :, : self.table.shape[1]]).max(1, initial=0) < WEAK


@dataclass(frozen=True)
class RootNodes:
    """Residual pseudo-rows, (node, row, column + direction), with columns in units of their noise.

    Slower than GramNodes, but exact where different groups nearly reproduce each other.
    """

    table: np.ndarray
    n_directions: int

    def __getitem__(self, nodes: slice | np.ndarray) -> "RootNodes":
        return RootNodes(self.table[nodes], self.n_directions)

    def branch(self, width: int, tied: int) -> tuple["RootNodes", Gain, Rank]:
        own, rest = self.table[:, :, :width], self.table[:, :, width:]
        if width == 1:
            singular = np.sqrt(squares(own))
            left = own * reciprocal(singular, singular > 0)[:, None]
        else:
            left, singular, _ = svd(own)
        live = significant(singular, width)
        left *= live[:, None]
        panel = left.mT @ rest
        n_columns = rest.shape[2] - self.n_directions
        if not n_columns:  # leaves need no rows
            rest, left = rest[:, :0], left[:, :0]
        table = np.concatenate([rest, rest - _times(left, panel)])
        if table.shape[1] >= max(2 * n_columns, _FEW_ROWS):
            table = np.linalg.qr(table[:, :, :n_columns]).Q.mT @ table
        return RootNodes(table, self.n_directions), (panel[:, :, n_columns:],) * 2, live.sum(1)

    def spent(self) -> np.ndarray:
        """The ranks of singular values need no second look."""
        return np.ones(len(self.table), bool)


def _times(left: np.ndarray, right: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """`left @ right`; matmul is slow on an inner dimension of 1."""
    return (np.multiply if left.shape[-1] == 1 else np.matmul)(left, right, out=out)


def _skip_and_take(
    table: np.ndarray, width: int, left: np.ndarray, right: np.ndarray
) -> np.ndarray:
    """The table without its first `width` columns, then the same less `left.T @ right`."""
    rest = table[:, width:, width:]
    both = np.empty((2, *rest.shape))
    both[0] = rest
    np.subtract(both[0], _times(left.mT, right, both[1]), out=both[1])
    return both.reshape(2 * len(rest), *rest.shape[1:])


def weighted_sums(weights: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """(block, sum, node) weights of (block, node, ...) payoffs -> (block, sum, entry).

    A payoff of (row, rank) factors z stands for the entries of z'z.
    """
    if payoff.ndim == 3:
        return weights @ payoff
    n_blocks, count, n_rows, rank = payoff.shape
    if weights.shape[1] * n_rows > 2 * rank:  # each z'z is then smaller than z's weighted copies
        return weights @ (payoff.mT @ payoff).reshape(n_blocks, count, rank**2)
    rows = payoff.reshape(n_blocks, count * n_rows, rank)
    weighted = (
        np.repeat(weights, n_rows, axis=2)[:, :, None] * np.ascontiguousarray(rows.mT)[:, None]
    )
    stacked = weighted.reshape(n_blocks, weights.shape[1] * rank, count * n_rows)
    return (stacked @ rows).reshape(n_blocks, weights.shape[1], rank**2)
