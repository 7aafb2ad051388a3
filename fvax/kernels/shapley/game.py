"""The cooperative game whose players are feature groups, and whose payoff is the gain in R²."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from fvax.kernels.linalg import pivoted_root, span
from fvax.kernels.regression import Regression, side_by_side
from fvax.kernels.shapley.nodes import GramNodes, RootNodes
from fvax.kernels.tolerances import NO_SHARE, WEAK

_IN_CACHE = 2**16  # numbers


@dataclass(frozen=True)
class Players:
    """Which of `count` groups each feature column is in. A group may have no columns."""

    group_of: np.ndarray
    count: int

    @property
    def widths(self) -> np.ndarray:
        return np.bincount(self.group_of, minlength=self.count)


@dataclass(frozen=True)
class Game:
    """A game's root node, with its groups' columns side by side in elimination order."""

    order: np.ndarray  # the groups, widest first, since early groups are solved least often
    widths: np.ndarray  # in that order
    tied: np.ndarray  # how many of a group's last columns may depend on other groups
    root: GramNodes
    # For the exact tree, in place of `root`, where the Gram matrix is too coarse: its widths too.
    fine: tuple[RootNodes, np.ndarray] | None = None
    fit: Regression | None = None  # of an in-sample game
    # Which of a result's directions this game is played for.
    directions: np.ndarray | slice = field(default_factory=lambda: slice(None))
    # If the root holds the identity in place of the directions: their (rank, direction) values.
    # The game then yields an operator M for each group, and a direction y has the share y'My.
    targets: np.ndarray | None = None
    # Which of how many repeats of a fold it is. The repeats share out the draws of a sampled game.
    repeat: tuple[int, int] = (0, 1)

    @property
    def n_carried(self) -> int:
        """The right-hand sides that each node of the root carries."""
        return self.root.table.shape[2] - self.root.table.shape[1]

    @property
    def n_directions(self) -> int:
        carried = len(self.root.table) * self.n_carried
        return carried if self.targets is None else self.targets.shape[1]

    def shares(self, operators: np.ndarray) -> np.ndarray:
        """(..., direction) from what the game has summed, as (..., carried) or (..., rank²)."""
        if (y := self.targets) is None:
            return operators
        stack = operators.reshape(prod(operators.shape[:-1]), len(y), len(y))
        shares = np.empty((len(stack), y.shape[1]))
        step = max(_IN_CACHE // max(len(stack) * len(y), 1), 64)
        for start in range(0, y.shape[1], step):
            own = np.ascontiguousarray(y[:, start : start + step])
            np.einsum("gqd,qd->gd", stack @ own, own, out=shares[:, start : start + step])
        return shares.reshape(*operators.shape[:-1], -1)


def widest_first(players: Players) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The elimination order, the groups' widths in it, and the columns in it."""
    widths = players.widths
    order = np.argsort(-widths, kind="stable")
    return order, widths[order], np.argsort(np.argsort(order)[players.group_of], kind="stable")


def in_sample_game(fits: Sequence[Regression], players: Players, by_operators: bool) -> Game:
    """The game on in-sample R² beyond the covariates', for one or more chunks of directions."""
    fit = side_by_side(fits)
    if not by_operators:
        return _game(fit, players)
    return replace(_game(replace(fit, y=np.eye(fit.rank)), players), fit=fit, targets=fit.y)


def _game(fit: Regression, players: Players) -> Game:
    order, widths, columns = widest_first(players)
    untied = np.zeros(players.count, int)
    x = fit.x if (np.diff(columns) > 0).all() else fit.x[:, columns]
    if fit.regular:
        return Game(order, widths, untied, _root(x, fit.y), fit=fit)
    # Shares do not depend on the basis inside a group, so each may be made orthonormal.
    noise, cuts = fit.noise[columns], widths.cumsum()[:-1]
    blocks = list(map(span, np.split(x, cuts, axis=1), np.split(noise, cuts)))
    ranks = np.array([block.shape[1] for block in blocks])
    joined = np.hstack(blocks)
    root, pivots = pivoted_root(joined.T @ joined, WEAK)
    if len(pivots) != fit.rank:
        fine = RootNodes(np.hstack([x / noise, fit.y])[None], fit.y.shape[1])
        return Game(order, ranks, ranks, _root(joined, fit.y), (fine, widths), fit)
    if len(pivots) == ranks.sum():
        return Game(order, ranks, untied, _root(joined, fit.y), fit=fit)
    if 2 * len(pivots) <= ranks.sum():  # so many dependences that isolating them would not pay
        return Game(order, ranks, ranks, _root(joined, fit.y), fit=fit)
    turns = list(map(_isolate, np.split(_null_space(root, pivots), ranks.cumsum()[:-1])))
    joined = np.hstack([block @ turn for block, (turn, _) in zip(blocks, turns, strict=True)])
    return Game(order, ranks, np.array([tied for _, tied in turns]), _root(joined, fit.y), fit=fit)


def _root(x: np.ndarray, y: np.ndarray) -> GramNodes:
    table = np.empty((x.shape[1], x.shape[1] + y.shape[1]))
    np.matmul(x.T, x, out=table[:, : x.shape[1]])
    np.matmul(x.T, y, out=table[:, x.shape[1] :])
    return GramNodes(table[None])


def _null_space(root: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """(column, dependence) orthonormal null vectors of a pivoted root."""
    others = np.setdiff1d(np.arange(root.shape[1]), pivots)
    null = np.zeros((root.shape[1], len(others)))
    null[others] = np.eye(len(others))
    null[pivots] = -np.linalg.solve(root[:, pivots], root[:, others])
    return np.linalg.qr(null).Q


def _isolate(null: np.ndarray) -> tuple[np.ndarray, int]:
    """A rotation of a group that puts its part in the dependences last, and that part's width."""
    involvement, turn = np.linalg.eigh(null @ null.T)
    return turn, int((involvement > NO_SHARE).sum())
