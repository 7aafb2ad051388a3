"""Exact Shapley shares, from an elimination tree that solves each coalition once."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import cache
from math import comb

import numpy as np

from fvax.kernels.adjustment import by_formula
from fvax.kernels.coalitions import Coalitions, Played, members
from fvax.kernels.game import Game
from fvax.kernels.nodes import GramNodes, RootNodes

# A stack of nodes is halved when it would pass this many numbers, which bounds the memory.
_STACK, _STACKED_GAMES = 2**18, 2**20

Nodes = GramNodes | RootNodes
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


def exact_shares(games: list[Game]) -> np.ndarray:
    """(game, direction, group) shares of in-sample games.

    Games of one shape go down the tree together. Calls are then few and long, and threads spend
    their time outside the GIL.
    """
    shares = np.zeros((len(games), games[0].n_directions, len(games[0].order)))
    alike: dict[Hashable, list[int]] = {}
    for i, game in enumerate(games):
        alike.setdefault(i if game.fine else (*game.widths, *game.tied), []).append(i)
    for indices in alike.values():
        root = GramNodes(np.concatenate([games[i].root.table for i in indices]))
        blocks = _blocks(replace(games[indices[0]], root=root), 0, 0, _STACKED_GAMES)
        summed = sum(shapley_sum(masks, gains, shares.shape[2]) for masks, gains, _ in blocks)
        shares[indices] = np.reshape(summed, (-1, *shares.shape[1:]))
    return shares


def _blocks(game: Game, bits: int, depth: int, limit: int = _STACK) -> Iterator[Block]:
    """The coalitions below one choice of the first `depth` groups.

    A root of several nodes is several games, whose directions come out side by side.
    """
    root, widths = game.fine or (game.root, game.widths)
    n_games = len(root.table)

    def part(nodes: Nodes, block: Block, start: int, stop: int) -> tuple[Nodes, Block]:
        masks, gains, ranks = (own[start:stop] for own in block)
        return nodes[start * n_games : stop * n_games], (masks, gains, ranks)

    def descend(nodes: Nodes, block: Block, start: int) -> Iterator[Block]:
        for level in range(start, len(widths)):
            masks, gains, ranks = block
            if (count := len(masks)) > 1 and max(nodes.table.size, 2 * gains.size) > limit:
                yield from descend(*part(nodes, block, 0, count // 2), level)
                yield from descend(*part(nodes, block, count // 2, count), level)
                return
            nodes, gain, rank = nodes.branch(widths[level], game.tied[level])
            both = np.empty((2 * count, gains.shape[1]))
            both[:count] = gains
            np.add(gains, gain.reshape(count, -1), out=both[count:])
            taken = masks | 1 << game.order[level]
            raised = ranks + (rank[::n_games] if isinstance(rank, np.ndarray) else rank)
            block = np.concatenate([masks, taken]), both, np.concatenate([ranks, raised])
            if level < depth:
                nodes, block = part(nodes, block, bit := bits >> level & 1, bit + 1)
        yield block

    empty = np.zeros(1, int), np.zeros((1, n_games * game.n_directions)), np.zeros(1, int)
    return descend(root, empty, 0)
