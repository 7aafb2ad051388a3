"""Exact Shapley shares, from an elimination tree that solves each coalition once."""

from collections.abc import Iterator
from functools import cache
from math import comb

import numpy as np

from fvax.kernels.adjustment import by_formula
from fvax.kernels.coalitions import Coalitions, Played, members
from fvax.kernels.game import Game
from fvax.kernels.nodes import GramNodes, RootNodes

# A stack of nodes is halved when it would pass this many numbers, which bounds the memory.
_STACK = 2**17

Block = tuple[np.ndarray, np.ndarray, np.ndarray]  # bit masks, (coalition, direction) gains, ranks


def tree_work(widths: np.ndarray, n_directions: int) -> float:
    """Roughly the nanoseconds that an exact game takes; the narrowest groups dominate."""
    width = np.sort(widths)[:3].mean()
    return float(2.0 ** min(len(widths), 64) * (width**2 / 4 + 6) * (width + n_directions + 8))


def shapley_sum(masks: np.ndarray, values: np.ndarray, n_groups: int) -> np.ndarray:
    """What these coalitions' (coalition, direction) values add to the (direction, group) shares."""
    size = np.bitwise_count(masks)
    inside, outside = _weights(n_groups)
    return (
        values.T @ (members(masks, n_groups) * inside[size, None])
        - (outside[size] @ values)[:, None]
    )


def shapley_values(values: np.ndarray, stored: Coalitions) -> np.ndarray:
    """(..., group) shares, from a whole table of (..., coalition) values."""
    flat = values.reshape(-1, len(stored)).T
    return shapley_sum(np.arange(len(stored)), flat, stored.n_groups).reshape(
        *values.shape[:-1], -1
    )


@cache
def _weights(n_groups: int) -> tuple[np.ndarray, np.ndarray]:
    """By coalition size: its weight for a member plus that for an outsider; that for an outsider."""
    outside = np.array([1 / (n_groups * comb(n_groups - 1, s)) for s in range(n_groups)] + [0])
    return np.roll(outside, 1) + outside, outside


def play_exact(
    games: list[Game],
    shape: tuple[int, int],
    stored: Coalitions | None = None,
    adjusted: bool = False,
    piece: tuple[int, int] = (0, 0),
) -> Played:
    """Sum the (direction, group) shares of `games`, and keep the `stored` coalitions.

    `piece` = (bits, depth) plays only the subtree below one choice of the first `depth` groups.
    """
    share, share_adj, found = np.zeros(shape), np.zeros(shape), []
    for game in games:
        for masks, gains, ranks in _blocks(game, *piece):
            share[game.directions] += shapley_sum(masks, gains, shape[1])
            if fit := game.fit:
                ranks = np.minimum(ranks, fit.rank)
                if adjusted:
                    rank = ranks[:, None] + fit.covariate_rank
                    values = by_formula(gains + fit.covariate_r2, rank, fit.n_rows)
                    share_adj += shapley_sum(masks, values, shape[1])
            if stored is not None:
                kept, positions = stored.locate(masks)
                found.append((positions, game.directions, gains[kept], ranks[kept]))
    return Played(share, share_adj, tuple(found))


def _blocks(game: Game, bits: int, depth: int) -> Iterator[Block]:
    root, widths = game.fine or (game.root, game.widths)

    def descend(nodes: GramNodes | RootNodes, block: Block, start: int) -> Iterator[Block]:
        for level in range(start, len(widths)):
            masks, gains, ranks = block
            if len(masks) > 1 and max(nodes.table.size, gains.size) > _STACK:
                for half in (slice(len(masks) // 2), slice(len(masks) // 2, None)):
                    yield from descend(nodes[half], _slice(block, half), level)
                return
            nodes, gain, rank = nodes.branch(widths[level], game.tied[level])
            both = np.empty((2 * len(gains), gains.shape[1]))
            both[: len(gains)] = gains
            np.add(gains, gain, out=both[len(gains) :])
            taken = masks | 1 << game.order[level]
            block = np.concatenate([masks, taken]), both, np.concatenate([ranks, ranks + rank])
            if level < depth:
                choice = slice(bit := bits >> level & 1, bit + 1)
                nodes, block = nodes[choice], _slice(block, choice)
        yield block

    return descend(root, (np.zeros(1, int), np.zeros((1, game.n_directions)), np.zeros(1, int)), 0)


def _slice(block: Block, part: slice) -> Block:
    return block[0][part], block[1][part], block[2][part]
