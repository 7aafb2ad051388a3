"""The cooperative game whose players are feature groups, and whose payoff is the gain in R²."""

from dataclasses import dataclass, field

import numpy as np

from fvax.kernels.linalg import pivoted_root, span
from fvax.kernels.regression import Regression
from fvax.kernels.shapley.nodes import GramNodes, RootNodes
from fvax.kernels.tolerances import NO_SHARE, WEAK


@dataclass(frozen=True)
class Players:
    """Which of `count` groups each feature column is in. A group may have no columns."""

    group_of: np.ndarray
    count: int

    def columns(self) -> list[np.ndarray]:
        """Each group's column indices."""
        widths = np.bincount(self.group_of, minlength=self.count)
        return np.split(np.argsort(self.group_of, kind="stable"), widths.cumsum()[:-1])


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

    @property
    def n_directions(self) -> int:
        return self.root.table.shape[2] - self.root.table.shape[1]


def widest_first(players: Players) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The elimination order, the groups' widths in it, and the columns in it."""
    widths = np.bincount(players.group_of, minlength=players.count)
    order = np.argsort(-widths, kind="stable")
    return order, widths[order], np.argsort(np.argsort(order)[players.group_of], kind="stable")


def in_sample_game(fit: Regression, players: Players) -> Game:
    """The game on in-sample R², beyond the covariates'."""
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
