"""Exact Shapley shares, from an elimination tree that solves each coalition once."""

from collections.abc import Hashable, Iterator
from dataclasses import replace
from functools import lru_cache
from math import comb

import numpy as np

from fvax.kernels.inference.adjustment import stretch
from fvax.kernels.shapley.coalitions import Coalitions, Played, members
from fvax.kernels.shapley.game import Game
from fvax.kernels.shapley.nodes import GramNodes, RootNodes

# A stack of nodes is halved when it would pass this many numbers, which bounds the memory.
_STACK, _STACKED_GAMES = 2**18, 2**20
_BLOCK = 2**13  # the most coalitions in one block

Nodes = GramNodes | RootNodes
Block = tuple[np.ndarray, np.ndarray, np.ndarray]  # bit masks, (coalition, direction) gains, ranks


def tree_work(widths: np.ndarray, n_directions: int) -> float:
    """Roughly the nanoseconds that an exact game takes; the narrowest groups dominate."""
    width = np.sort(widths)[:3].mean()
    return float(2.0 ** min(len(widths), 64) * (width**2 / 4 + 4) * (width + n_directions + 8))


def _shapley_sum(
    masks: np.ndarray, values: np.ndarray, n_groups: int, factor: np.ndarray | None = None
) -> np.ndarray:
    """What a block's (coalition, direction) values, each times its `factor`, add to the shares.

    In a block, each bit of the position stands for one group, and the other groups are fixed.
    """
    first, n_bits = int(masks[0]), len(masks).bit_length() - 1
    weights = _block_weights(n_bits, first.bit_count(), n_groups)
    sums = (weights if factor is None else weights * factor) @ values
    row = n_bits + (first >> np.arange(n_groups) & 1)
    row[np.bitwise_count((masks[1 << np.arange(n_bits)] ^ first) - 1)] = np.arange(n_bits)
    return sums[row].T


@lru_cache(maxsize=32)
def _block_weights(n_bits: int, n_fixed: int, n_groups: int) -> np.ndarray:
    """(bit + 2, coalition) Shapley weights: for each bit's group, an outsider and a member."""
    by_size = np.array([1 / (n_groups * comb(n_groups - 1, s)) for s in range(n_groups)] + [0])
    positions = np.arange(2**n_bits)
    size = np.bitwise_count(positions).astype(int) + n_fixed
    outside, inside = -by_size[size], by_size[size - 1]
    by_bit = np.where(members(positions, n_bits).T, inside, outside)
    return np.ascontiguousarray(np.vstack([by_bit, outside, inside]))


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
            share[game.directions] += _shapley_sum(masks, gains, shape[1])
            if fit := game.fit:
                ranks = np.minimum(ranks, fit.rank)
                if adjusted:  # 1 - factor * (1 - covariate_r2 - gain), of which the 1 has no share
                    factor = stretch(ranks + fit.covariate_rank, fit.n_rows)
                    of_factor = _shapley_sum(masks, factor[:, None], shape[1])
                    share_adj += _shapley_sum(masks, gains, shape[1], factor)
                    share_adj -= (1 - fit.covariate_r2[:, None]) * of_factor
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
        summed = sum(_shapley_sum(masks, gains, shares.shape[2]) for masks, gains, _ in blocks)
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
            count = len(masks)
            if count > 1 and (max(nodes.table.size, 2 * gains.size) > limit or count == _BLOCK):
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
