"""About how many nanoseconds a game takes on one core, by either of its two routes.

The rates are fitted to timings. They choose routes and size tasks, and never change a share.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

import numpy as np

from fvax.kernels.shapley.game import Game
from fvax.kernels.shapley.sampled import draw_size

_FLOP = 0.035  # in a matrix product
_PASS = 1.2  # over one number, in an elementwise step
_NODE, _CALLS = 40, 150_000  # the bookkeeping for one node, and for one stack of them
_LAPACK = 1500  # a call on one small matrix
_EIGEN = 90  # for each entry of a matrix that is diagonalised
# No larger operators are held, over all groups.
_MOST_ENTRIES = 2**24

Dependence = Literal["none", "exact", "near"]


def absorbing(sizes: Sequence[int], n_directions: int) -> float:
    """Absorbing each set of the labels that are kept as codes, which have these sizes."""
    work = 0.0
    for own in (own for count in range(len(sizes)) for own in combinations(sizes, count + 1)):
        rest = sum(own) - max(own)
        work += _FLOP * rest**2 * (rest / 2 + n_directions) + 10 * _PASS * sum(own) * n_directions
    return work


@dataclass(frozen=True)
class Size:
    """All that decides a game's cost."""

    widths: np.ndarray
    rank: int
    n_directions: int
    dependence: Dependence = "none"  # among the groups; "near" takes the slow, precise nodes

    @classmethod
    def expected(cls, widths: np.ndarray, n_rows: int, n_directions: int) -> "Size":
        """Of columns that are as independent as the rows allow."""
        rank = int(min(widths.sum(), n_rows - 1))
        dependence: Dependence = "exact" if rank < widths.sum() else "none"
        return cls(np.sort(np.minimum(widths, rank))[::-1], rank, n_directions, dependence)

    def like(self, game: Game) -> "Size":
        """With the dependence that a game has met."""
        return replace(
            self, dependence="near" if game.fine else "exact" if game.tied.any() else "none"
        )

    def exact(self, by_operators: bool) -> float:
        """The tree, without the application of any operators."""
        carried, left, work = (
            self.rank if by_operators else self.n_directions,
            self.widths.sum(),
            0.0,
        )
        # How many unsaturated nodes of each rank enter the next depth.
        by_rank = np.zeros(max(self.rank, 1))
        by_rank[0] = 1
        for width in self.widths.tolist():
            left -= width
            work += _CALLS + by_rank.sum() * self._node(width, left, carried, by_operators)
            by_rank[width:] = by_rank[width:] + by_rank[: len(by_rank) - width]
        return work

    def draw(self, by_operators: bool) -> float:
        """One draw of a sampled game, with its adjusted shares."""
        q, g = int(self.widths.sum()), len(self.widths)
        carried = self.rank if by_operators else self.n_directions
        ordering = _FLOP * q**2 * (q + 2 * carried) + _PASS * q * (3 * q + 2 * carried)
        if by_operators:
            ordering += g * self.rank**2 * (2 * _PASS + 2 * g * _FLOP)
        else:
            ordering += 10 * _PASS * g * carried
        return draw_size(g) * ordering + _CALLS

    @property
    def applying(self) -> float:
        """Taking every direction's plain and adjusted shares from operators."""
        entries = 2 * len(self.widths) * self.rank
        if entries * self.rank > _MOST_ENTRIES:
            return np.inf
        return entries * self.n_directions * (2 * self.rank * _FLOP + _PASS / 2)

    def _node(self, width: int, left: int, carried: int, by_operators: bool) -> float:
        wide = left + carried
        if self.dependence == "near":
            rows = min(self.rank, 2 * (left + width) + 3)
            work = rows * wide * (_PASS + 4 * width * _FLOP)
            work += (_LAPACK + _EIGEN * rows * width / 2) * (width > 1)
        else:
            work = wide * (2 * _PASS * left + _PASS * width + 2 * _FLOP * width * (width + left))
            work += (_LAPACK / 3 + 8 * width**2) * (width > 1)
            work += (2 * _LAPACK + _EIGEN * width**2) * (width > 1 and self.dependence == "exact")
        if by_operators:
            return _NODE + work + 10 * width * carried * (2 * carried * _FLOP + _PASS / 2)
        return _NODE + work + carried * _PASS * (width + 1)
