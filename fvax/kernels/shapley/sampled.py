"""Sampled Shapley shares: one Cholesky factor scores every prefix of an ordering of the groups.

Orderings come in independent draws. A draw is a random Latin square that is closed under
reversal: each group takes each position once, which removes the largest source of error, and
each pair of groups comes in both orders equally often.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.adjustment import by_formula
from fvax.kernels.inference.resampling import Stream, generator
from fvax.kernels.linalg import diagonal, factor_and_solve, solve_lower
from fvax.kernels.shapley.coalitions import Coalitions, Played
from fvax.kernels.shapley.game import Game
from fvax.kernels.tolerances import DEPENDENT, REGULAR

_MAX_DRAW = 256  # orderings; past this many groups, a draw is only part of a square
_BATCH = 2**17  # numbers in one stack of matrices


def draw_size(n_groups: int) -> int:
    """The number of orderings in one draw."""
    return min(n_groups + n_groups % 2, _MAX_DRAW)


def orderings(n_groups: int, seed: int, draw: int) -> np.ndarray:
    """(ordering, position) permutations of the groups, each uniformly random."""
    rng = generator(seed, Stream.ORDERINGS, draw)
    half = (n_groups + 1) // 2
    front = rng.permutation(half) + half * rng.integers(2, size=half)
    offsets = np.concatenate([front, front[::-1] + half])
    shifts = rng.permutation(half)[: draw_size(n_groups) // 2]
    square = rng.permutation(2 * half)[(shifts[:, None] + offsets) % (2 * half)]
    forward = square[square < n_groups].reshape(-1, n_groups)  # an odd count has a dummy to drop
    return np.vstack([forward, forward[:, ::-1]])


@dataclass(frozen=True)
class Draws:
    """Sums over draws of their mean gains, and of the squares of these."""

    played: Played
    squares: np.ndarray
    count: int

    def __add__(self, other: "Draws") -> "Draws":
        return Draws(
            self.played + other.played, self.squares + other.squares, self.count + other.count
        )

    @property
    def mean(self) -> Played:
        return Played(self.played.share / self.count, self.played.share_adj / self.count)

    @property
    def standard_error(self) -> np.ndarray:
        spread = np.maximum(self.squares - self.played.share**2 / self.count, 0)
        return np.sqrt(spread / (self.count * (self.count - 1)))


def play_sampled(
    games: list[Game], shape: tuple[int, int], seed: int, draws: range, adjusted: bool = False
) -> Draws:
    """Sum the (direction, group) shares of `games` over the given draws."""
    total = Draws(Played(np.zeros(shape), np.zeros(shape)), np.zeros(shape), 0)
    for draw in draws:
        square = orderings(shape[1], seed, draw)
        share, share_adj = np.zeros(shape), np.zeros(shape)
        for game in games:
            for batch, gains, ranks in _prefixes(game, square):
                share[game.directions] += _by_group(batch, gains) / len(square)
                if adjusted and (fit := game.fit):
                    rank = ranks[..., None] + fit.covariate_rank
                    values = by_formula(gains + fit.covariate_r2, rank, fit.n_rows)
                    share_adj += _by_group(batch, values) / len(square)
        total += Draws(Played(share, share_adj), share**2, 1)
    return total


def play_margins(games: list[Game], shape: tuple[int, int], stored: Coalitions) -> Played:
    """The stored coalitions, exactly: rotations of one ordering put each group first and last."""
    groups, found = np.arange(shape[1]), []
    for game in games:
        gains, ranks = np.zeros((len(stored), game.n_directions)), np.zeros(len(stored), int)
        for batch, *prefixes in _prefixes(game, (groups[:, None] + groups) % shape[1]):
            for table, prefix in zip((gains, ranks), prefixes, strict=True):
                table[stored.single[batch[:, 0]]] = prefix[:, 1]
                table[stored.all_but[batch[:, -1]]] = prefix[:, -2]
                table[-1] = prefix[0, -1]
        found.append((np.arange(len(stored)), game.directions, gains, ranks))
    return Played(np.zeros(shape), np.zeros(shape), tuple(found))


def _by_group(batch: np.ndarray, prefixes: np.ndarray) -> np.ndarray:
    """(direction, group) sums of the steps between (ordering, prefix, direction) values."""
    steps = np.diff(prefixes, axis=1)
    return steps[np.arange(len(batch))[:, None], np.argsort(batch, axis=1)].sum(0).T


def _prefixes(game: Game, square: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
    """Batches of orderings, with (ordering, prefix, direction) gains and the prefixes' ranks."""
    table, q = game.root.table[0], game.root.table.shape[1]
    slot = np.argsort(game.order)
    widths, starts = game.widths[slot], (game.widths.cumsum() - game.widths)[slot]
    # Dependent columns get a ridge far below the sampling error, in place of pivoting.
    gram = table[:, :q] + DEPENDENT * game.tied.any() * np.eye(q)
    cross, dead = np.nan_to_num(table[:, q:]), 0 * table[:, q:].sum(0)
    step = max(_BATCH // max(table.size, 1), 8 if q <= 256 else 1)
    for batch in np.split(square, range(step, len(square), step)):
        ends = np.pad(widths[batch].cumsum(1), [(0, 0), (1, 0)])
        jumps = np.repeat((starts[batch] - ends[:, :-1]).ravel(), widths[batch].ravel())
        columns = jumps.reshape(len(batch), q) + np.arange(q)
        lower, whitened = factor_and_solve(_permuted(gram, columns), cross[columns])
        if game.root.test is None:
            steps = whitened**2
        else:
            steps = _held_out_steps(game.root.test[0], columns, lower, whitened)
        gains = _cumulate(steps, ends) + dead
        ranks = _cumulate(diagonal(lower) ** 2 > REGULAR * game.tied.any(), ends)
        if fit := game.fit:  # the whole bank's figures are known exactly
            gains[:, -1], ranks[:, -1] = fit.r2 - fit.covariate_r2, fit.rank
        yield batch, gains, ranks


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
