"""The cooperative game whose players are feature groups, and whose payoff is the gain in R²."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from math import prod

import numpy as np

from fvax.kernels.linalg import pivoted_root, span
from fvax.kernels.regression import Regression, net_of_covariates, side_by_side
from fvax.kernels.shapley.nodes import GramNodes, RootNodes
from fvax.kernels.shapley.precedence import Precedence
from fvax.kernels.tolerances import NO_SHARE, WEAK

_IN_CACHE = 2**16  # numbers


@dataclass(frozen=True)
class Players:
    """Which of `count` groups each feature column is in. A group may have no columns."""

    group_of: np.ndarray
    count: int
    labels: tuple[int, ...] = ()  # the group of each label that is kept as codes
    precedence: Precedence | None = None

    @property
    def widths(self) -> np.ndarray:
        return np.bincount(self.group_of, minlength=self.count)

    @property
    def coded(self) -> list[int]:
        """The groups that have such labels."""
        return sorted(set(self.labels))

    def taken(self, bits: int) -> list[int]:
        """Those of them that a bit mask marks."""
        return [group for i, group in enumerate(self.coded) if bits >> i & 1]


@dataclass(frozen=True)
class Given:
    """Labels that are kept as codes are absorbed before the tree, which never sees them.

    So there is a game for each set of their groups, worth 0 in all coalitions that have another
    set. These games sum to the whole one.
    """

    count: int = 0  # of those groups, which lead the elimination order
    bits: int = 0  # the ones that this game has
    gain: np.ndarray | float = 0.0  # (direction,) what their labels gain
    rank: int = 0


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
    number: int = 0  # of its fit, among several that are played together
    given: Given = Given()
    precedence: Precedence | None = None

    @property
    def n_carried(self) -> int:
        """The right-hand sides that each node of the root carries."""
        return self.root.table.shape[2] - self.root.table.shape[1]

    @property
    def n_directions(self) -> int:
        carried = len(self.root.table) * self.n_carried
        return carried if self.targets is None else self.targets.shape[1]

    def counts(self, member: np.ndarray) -> np.ndarray:
        """(...,) whether (..., group) coalitions are among those that this game gives a value."""
        own = member[..., self.order[: self.given.count]]
        return own @ (1 << np.arange(self.given.count)) == self.given.bits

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
    order = np.append(players.coded, order[~np.isin(order, players.coded)]).astype(int)
    return order, widths[order], np.argsort(np.argsort(order)[players.group_of], kind="stable")


def in_sample_games(fits: Sequence[Regression], players: Players, by_operators: bool) -> list[Game]:
    """The games that sum to in-sample R² beyond the covariates', for some chunks of directions."""
    return _games(fits, players, lambda y: (np.eye(len(y)), y) if by_operators else (y, None))


def operator_games(fit: Regression, players: Players, sd: np.ndarray) -> list[Game]:
    """Those whose operators give covariances among the directions, which have these spreads."""
    return _games([fit], players, lambda y: np.linalg.qr(np.nan_to_num(y * sd)))


def _games(
    fits: Sequence[Regression],
    players: Players,
    factor: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray | None]],
) -> list[Game]:
    """`factor` splits a fit's directions into what the root carries, and the game's `targets`."""
    games, n_coded = [], len(players.coded)
    for bits in range(2**n_coded):
        mask = sum(1 << i for i, group in enumerate(players.labels) if group in players.taken(bits))
        fit = side_by_side([own.given[mask] for own in fits] if n_coded else fits)
        if not bits:
            bare = fit
        gain, rank = fit.covariate_r2 - bare.covariate_r2, fit.covariate_rank - bare.covariate_rank
        fit = net_of_covariates(fit, bare)
        carried, targets = factor(fit.y)
        game = _game(replace(fit, y=carried), players)
        given = Given(n_coded, bits, gain, rank) if n_coded else Given()
        games.append(
            replace(game, fit=fit, targets=targets, given=given, precedence=players.precedence)
        )
    return games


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
