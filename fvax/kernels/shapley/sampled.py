"""Sampled Shapley shares: one Cholesky factor scores every prefix of an ordering of the groups.

Orderings come in independent draws. A draw is a random Latin square that is closed under
reversal: each group takes each position once, which removes the largest source of error, and
each pair of groups comes in both orders equally often.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from operator import add

import numpy as np

from fvax.kernels.inference.adjustment import by_formula, stretch
from fvax.kernels.inference.resampling import Stream, generator
from fvax.kernels.linalg import diagonal, factor_and_solve, solve_lower
from fvax.kernels.shapley.coalitions import Coalitions, Gains, Played
from fvax.kernels.shapley.game import Game
from fvax.kernels.shapley.nodes import GramNodes, weighted_sums
from fvax.kernels.shapley.precedence import Precedence
from fvax.kernels.tolerances import DEPENDENT, REGULAR

_MAX_DRAW = 256  # orderings; past this many groups, a draw is only part of a square
_OPERATOR_BATCHES = 4  # in one task
_BATCH = 2**17  # numbers in one stack of matrices


def draw_size(n_groups: int) -> int:
    """The number of orderings in one draw."""
    return min(n_groups + n_groups % 2, _MAX_DRAW)


def orderings(n_groups: int, seed: int, draw: int, order: Precedence | None = None) -> np.ndarray:
    """(ordering, position) permutations of the groups, each uniform among the admissible ones."""
    rng = generator(seed, Stream.ORDERINGS, draw)
    half = (n_groups + 1) // 2
    front = rng.permutation(half) + half * rng.integers(2, size=half)
    offsets = np.concatenate([front, front[::-1] + half])
    shifts = rng.permutation(half)[: draw_size(n_groups) // 2]
    square = rng.permutation(2 * half)[(shifts[:, None] + offsets) % (2 * half)]
    forward = square[square < n_groups].reshape(-1, n_groups)  # an odd count has a dummy to drop
    both = np.vstack([forward, forward[:, ::-1]])
    return order.arrange(both, rng) if order else both


@dataclass(frozen=True)
class Draws:
    """Sums of the draws' mean gains, and what gives their spread. A batch is scored as one."""

    played: Played
    squares: np.ndarray  # over the batches, of their sum squared over their size
    count: int
    n_batches: int

    def __add__(self, other: "Draws") -> "Draws":
        return Draws(*map(add, vars(self).values(), vars(other).values()))

    @property
    def mean(self) -> Played:
        return Played(self.played.share / self.count, self.played.share_adj / self.count)

    @property
    def standard_error(self) -> np.ndarray:
        spread = np.maximum(self.squares - self.played.share**2 / self.count, 0)
        return np.sqrt(spread / (self.count * (self.n_batches - 1)))


def play_sampled(
    games: list[Game], shape: tuple[int, int], seed: int, draws: range, adjusted: bool = False
) -> Draws:
    """Sum the (direction, group) shares of `games` over the given draws."""
    total = Draws(Played(np.zeros(shape), np.zeros(shape)), np.zeros(shape), 0, 0)
    # Applying operators costs as much as a draw, so they are first summed over several.
    by_operators = any(game.targets is not None for game in games)
    n_batches = min(len(draws), _OPERATOR_BATCHES) if by_operators else len(draws)
    order = games[0].precedence if games else None
    for batch in (draws[start::n_batches] for start in range(n_batches)):
        square = np.vstack([orderings(shape[1], seed, draw, order) for draw in batch])
        shares = np.zeros((2, *shape))
        for game in games:
            if weight := _weight(game, batch[0], draws.stop):
                sums = _by_directions if game.targets is None else _by_operators
                found = sums(game, square, adjusted) * (weight / draw_size(shape[1]))
                shares[: len(found), game.directions] += found
        total += Draws(Played(shares[0], shares[1]), shares[0] ** 2 / len(batch), len(batch), 1)
    return total


def sampled_operators(game: Game, seed: int, draws: range) -> tuple[np.ndarray, np.ndarray]:
    """As `exact_operators`, over these draws."""
    n_groups, size = len(game.order), game.n_carried
    square = np.vstack([orderings(n_groups, seed, draw, game.precedence) for draw in draws])
    operators, constant = np.zeros((n_groups, size**2)), np.zeros(n_groups)
    for batch, columns, _, _, whitened, _ in _factored(game, square):
        position, prefixes = np.argsort(batch, axis=1), np.arange(n_groups + 1)[:, None]
        constant += _by_group(game, batch, np.ones((len(batch), n_groups + 1, 1)))[0]
        for group, z in _by_block(game, columns, whitened):
            # What this group's gain counts toward each share, since it is in every later prefix.
            steps = _steps(game, batch, 1.0 * (position[:, None, group, None] < prefixes))
            weights = np.take_along_axis(steps[..., 0], position, 1).T
            at = np.flatnonzero(weights.any(1))
            operators[at] += weighted_sums(weights[None, at], z[None])[0]
    return operators.reshape(n_groups, size, size) / len(square), constant / len(square)


def play_margins(games: list[Game], shape: tuple[int, int], stored: Coalitions) -> Played:
    """The stored coalitions, exactly: rotations of one ordering put each group first and last."""
    groups, found = np.arange(shape[1]), []
    for game in map(_with_directions, games):
        gains, ranks = np.zeros((len(stored), game.n_directions)), np.zeros(len(stored), int)
        for batch, *prefixes in _prefixes(game, (groups[:, None] + groups) % shape[1]):
            for table, prefix in zip((gains, ranks), prefixes, strict=True):
                table[stored.single[batch[:, 0]]] = prefix[:, 1]
                table[stored.all_but[batch[:, -1]]] = prefix[:, -2]
                table[-1] = prefix[0, -1]
        own = np.flatnonzero(game.counts(stored.member))
        found.append(Gains(own, ranks[own], game.directions, gains[own], None, game.number))
    return Played(np.zeros(shape), np.zeros(shape), tuple(found))


def play_ends(games: list[Game], shape: tuple[int, int]) -> np.ndarray:
    """(direction, 4, group) gains when each enters as early, and as late, as the order allows.

    The last two are the same for R² by the formula.
    """
    order = (games[0].precedence if games else None) or Precedence(np.zeros((shape[1],) * 2, bool))
    before, groups = np.vstack([order.first, order.last]), np.tile(np.arange(shape[1]), 2)
    square = np.argsort(2 * ~before - (groups[:, None] == np.arange(shape[1])), axis=1)
    steps, places = np.zeros((2, len(square), shape[0])), before.sum(1)
    for game in map(_with_directions, games):
        start = 0
        for batch, gains, ranks in _prefixes(game, square):
            at = np.arange(start, start := start + len(batch))
            for own, values in zip(steps, (gains, _adjusted(game, gains, ranks)), strict=True):
                own[at] += _steps(game, batch, values)[np.arange(len(batch)), places[at]]
    np.maximum(steps[0], 0, out=steps[0])
    return steps.reshape(4, shape[1], shape[0]).transpose(2, 0, 1)


def _weight(game: Game, draw: int, n_draws: int) -> float:
    """How many of all the draws this one stands for in a game; 0 if it is another repeat's."""
    repeat, period = game.repeat[0], min(game.repeat[1], n_draws)
    own = range(repeat % period, n_draws, period)
    return n_draws / len(own) if draw in own else 0


def _with_directions(game: Game) -> Game:
    if game.targets is None:
        return game
    gram, cross = np.split(game.root.table, [game.root.table.shape[1]], axis=2)
    return replace(game, root=GramNodes(np.dstack([gram, cross @ game.targets])), targets=None)


def _by_directions(game: Game, square: np.ndarray, adjusted: bool) -> np.ndarray:
    """(measure, direction, group) sums over these orderings."""
    sums = np.zeros((1 + adjusted, game.n_directions, square.shape[1]))
    for batch, gains, ranks in _prefixes(game, square):
        sums[0] += _by_group(game, batch, gains)
        if adjusted:
            sums[1] += _by_group(game, batch, _adjusted(game, gains, ranks))
    return sums


def _adjusted(game: Game, gains: np.ndarray, ranks: np.ndarray) -> np.ndarray:
    fit = game.fit
    assert fit is not None
    return by_formula(gains + fit.covariate_r2, ranks[..., None] + fit.covariate_rank, fit.n_rows)


def _by_operators(game: Game, square: np.ndarray, adjusted: bool) -> np.ndarray:
    """The same, from a game whose root holds the identity."""
    fit, n_groups, rank = game.fit, square.shape[1], game.n_carried
    assert fit is not None
    operators, of_factors = np.zeros((1 + adjusted, n_groups, rank**2)), np.zeros(n_groups)
    for batch, columns, _, _, whitened, ranks in _factored(game, square):
        # An adjusted value is its stretch times all the gains so far. So a group's step is its
        # own gain at the new stretch, and the earlier groups' gains at the rise in stretch.
        position = np.argsort(batch, axis=1)
        factors = stretch(ranks + fit.covariate_rank, fit.n_rows)
        after, rise = (
            np.take_along_axis(f, position, 1) for f in (factors[:, 1:], np.diff(factors))
        )
        of_factors += rise.sum(0)
        for group, z in _by_block(game, columns, whitened):
            flat = z.reshape(z.shape[0] * z.shape[1], rank)
            operators[0, group] += (flat.T @ flat).ravel()
            if adjusted:
                weights = rise * (position > position[:, group, None])
                weights[:, group] = after[:, group]
                operators[1] += weights.T @ (z.mT @ z).reshape(len(z), rank**2)
    sums = game.shares(operators).mT
    # The whole bank's value is known exactly, and the ridge on dependent columns misses a trace.
    missed = (len(square) * (fit.r2 - fit.covariate_r2) - sums[0].sum(1))[:, None] / n_groups
    sums[0] += missed
    if adjusted:
        sums[1] += missed * factors[0, -1] - np.outer(1 - fit.covariate_r2, of_factors)
    return sums


def _by_block(
    game: Game, columns: np.ndarray, whitened: np.ndarray
) -> Iterator[tuple[int, np.ndarray]]:
    """Each group, and the (ordering, column, carried) factor of its gain in each ordering."""
    in_place = np.empty_like(whitened)
    in_place[np.arange(len(columns))[:, None], columns] = whitened
    return zip(game.order, np.split(in_place, game.widths.cumsum()[:-1], 1), strict=True)


def _by_group(game: Game, batch: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
    """(direction, group) sums of the `_steps`."""
    steps = _steps(game, batch, prefixes)
    return steps[np.arange(len(batch))[:, None], np.argsort(batch, axis=1)].sum(0).T


def _steps(game: Game, batch: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
    """The steps between (ordering, prefix, direction) values, as far as this game gives them."""
    if game.given.count:
        member = np.argsort(batch, axis=1)[:, None] < np.arange(prefixes.shape[1])[:, None]
        prefixes = np.where(game.counts(member)[..., None], prefixes, 0)
    return np.diff(prefixes, axis=1)


def _prefixes(game: Game, square: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Batches of orderings, with (ordering, prefix, direction) gains and the prefixes' ranks."""
    for batch, columns, ends, lower, whitened, ranks in _factored(game, square):
        if game.root.test is None:
            steps = whitened**2
        else:
            steps = _held_out_steps(game.root.test[0], columns, lower, whitened)
        gains = _cumulate(steps, ends)
        if game.given.count:
            gains += game.given.gain
        if fit := game.fit:  # the whole bank's figures are known exactly
            gains[:, -1] = fit.r2 - fit.covariate_r2
            gains[..., np.isnan(fit.r2)] = np.nan
        yield batch, gains, ranks + game.given.rank


def _factored(game: Game, square: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Batches of orderings, each factorised in its own order of the root's columns.

    Gives the batch, that order, where its prefixes end, the Cholesky factors, the whitened
    right-hand sides and the prefixes' ranks.
    """
    table, q = game.root.table[0], game.root.table.shape[1]
    slot = np.argsort(game.order)
    widths, starts = game.widths[slot], (game.widths.cumsum() - game.widths)[slot]
    # Dependent columns get a ridge far below the sampling error, in place of pivoting.
    gram = table[:, :q] + DEPENDENT * game.tied.any() * np.eye(q)
    cross = np.nan_to_num(table[:, q:])
    step = max(_BATCH // max(table.size, 1), 8 if q <= 256 else 1)
    for batch in np.split(square, range(step, len(square), step)):
        ends = np.pad(widths[batch].cumsum(1), [(0, 0), (1, 0)])
        jumps = np.repeat((starts[batch] - ends[:, :-1]).ravel(), widths[batch].ravel())
        columns = jumps.reshape(len(batch), q) + np.arange(q)
        lower, whitened = factor_and_solve(_permuted(gram, columns), cross[columns])
        ranks = _cumulate(diagonal(lower) ** 2 > REGULAR * game.tied.any(), ends)
        if game.fit:
            ranks[:, -1] = game.fit.rank
        yield batch, columns, ends, lower, whitened, ranks


def _permuted(matrix: np.ndarray, columns: np.ndarray) -> np.ndarray:
    stack = np.empty((len(columns), columns.shape[1], columns.shape[1]))
    for order, out in zip(columns, stack, strict=True):
        matrix.take(order, axis=0).take(order, axis=1, out=out, mode="clip")
    return stack


def _held_out_steps(
    test: np.ndarray, columns: np.ndarray, lower: np.ndarray, whitened: np.ndarray
) -> np.ndarray:
    """(ordering, column, direction) falls in test error as each column joins the fit."""
    gram = solve_lower(lower, solve_lower(lower, _permuted(test, columns)).mT)
    cross = solve_lower(lower, test[columns, len(test) :])
    return whitened * (2 * cross - (np.tril(gram) + np.tril(gram, -1)) @ whitened)


def _cumulate(steps: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Running sums of (ordering, column, ...) steps, read at the (ordering, prefix) `ends`."""
    sums = np.zeros((len(steps), steps.shape[1] + 1, *steps.shape[2:]), np.result_type(steps, int))
    np.cumsum(steps, axis=1, out=sums[:, 1:])
    return sums[np.arange(len(steps))[:, None], ends]
