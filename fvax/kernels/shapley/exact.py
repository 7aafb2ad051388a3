"""Exact Shapley shares, from an elimination tree that solves each coalition once.

Each node of the tree skips or takes the next group, and a coalition's value is the sum of what
the takers on its path gain. On the way back up, each taker learns how much all the coalitions below
it count toward each share, and adds its gain with those weights. The gain is one number for each
direction or, where that is cheaper, the matrix of a quadratic form that serves them all.
"""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from fvax.kernels.inference.adjustment import stretch
from fvax.kernels.shapley.coalitions import (
    Coalitions,
    Gains,
    Played,
    by_direction,
    members,
    shapley_weights,
)
from fvax.kernels.shapley.game import Game
from fvax.kernels.shapley.nodes import Gain, GramNodes, RootNodes, weighted_sums

# A stack of nodes is halved when it would pass this many numbers, which keeps it in cache.
_STACK, _STACKED_GAMES = 2**18, 2**20
# Fewer nodes than this are summed one by one, and not in blocks.
_FEW_NODES = 16

Nodes = GramNodes | RootNodes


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
    shares, gains = np.zeros((2, *shape)), []
    for game in games:
        tree = _Tree(game, stored, adjusted, piece, _STACK)
        found = tree.shares()
        shares[: len(found), game.directions] += found
        gains += tree.gains
    order = games[0].order if games and stored is not None and stored.whole else None
    return Played(shares[0], shares[1], tuple(gains), order)


def exact_shares(games: list[Game]) -> np.ndarray:
    """(game, direction, group) shares of in-sample games.

    Plain games of one shape go down the tree together. Calls are then few and long, and threads
    spend their time outside the GIL.
    """
    shares = np.zeros((len(games), games[0].n_directions, len(games[0].order)))
    alike: dict[Hashable, list[int]] = {}
    for i, game in enumerate(games):
        apart = game.tied.any() or game.targets is not None or game.given.count
        alike.setdefault(i if apart else tuple(game.widths), []).append(i)
    for indices in alike.values():
        root = GramNodes(np.concatenate([games[i].root.table for i in indices]))
        tree = _Tree(replace(games[indices[0]], root=root), None, False, (0, 0), _STACKED_GAMES)
        shares[indices] = tree.shares().reshape(-1, *shares.shape[1:])
    return shares


def exact_operators(game: Game) -> tuple[np.ndarray, np.ndarray]:
    """(group, carried, carried) operators, and (group,) what a gain by its labels counts for."""
    sums, (weights,), payoffs, _ = _Tree(game, None, False, (0, 0), _STACK).walk()
    operators = sums.reshape(len(weights), game.n_carried, game.n_carried)
    for (factor,) in payoffs:
        operators += weights[..., None] * (factor.T @ factor)
    return operators, weights[:, 0]


class _Tree:
    """One walk. Bit j of a mask stands for the group at depth j.

    A root of several nodes is several games, whose directions come out side by side.
    """

    def __init__(
        self,
        game: Game,
        stored: Coalitions | None,
        adjusted: bool,
        piece: tuple[int, int],
        limit: int,
    ) -> None:
        self.game, self.stored, self.limit = game, stored, limit
        self.piece = piece[0] << game.given.count, piece[1] + game.given.count
        self.root: Nodes = game.fine[0] if game.fine else game.root
        self.widths = game.fine[1] if game.fine else game.widths
        self.n_games, self.n_groups = len(self.root.table), len(self.widths)
        fit = game.fit
        self.full_rank = fit.rank if fit else int(self.widths.sum())
        # (measure, rank) what a coalition's value is multiplied by: 1, and the formula's stretch.
        self.factors = np.ones((1, self.full_rank + 1))
        if adjusted and fit:
            ranks = np.arange(fit.rank + 1) + fit.covariate_rank + game.given.rank
            by_rank = stretch(ranks, fit.n_rows)
            self.factors = np.vstack([self.factors, by_rank])
        size = game.n_directions if game.targets is None else game.n_carried**2
        # A group that an order binds has weights of its own, and a further row for their sums.
        self.bound = game.precedence.bound if game.precedence else np.empty(0, int)
        self.sums = np.zeros((len(self.factors), self.n_groups + len(self.bound), size))
        self.gains: list[Gains] = []
        if stored is not None and not stored.whole:
            self.margins = stored.member[:, game.order] @ (1 << np.arange(self.n_groups))

    def shares(self) -> np.ndarray:
        """(measure, direction, group)."""
        game, given = self.game, self.game.given
        sums, of_factors, payoffs, rank = self.walk()
        shares = game.shares(sums)
        if given.count:
            gain = given.gain + sum(by_direction(own, game.targets)[0] for own in payoffs)
            shares += of_factors * gain
            self._keep_given(gain, given.rank + rank)
        if len(shares) > 1 and (fit := game.fit):
            # The adjusted value is 1 - factor * (1 - covariate_r2 - gain), and the 1 has no share.
            shares[1] -= of_factors[1] * (1 - fit.covariate_r2)
        return shares.mT

    def walk(self) -> tuple[np.ndarray, np.ndarray, list[np.ndarray], int]:
        """(measure, group, .) sums, and what a constant value would give each, times the factors.

        Then the payoffs and the rank of the given groups' columns, which the sums lack.
        """
        game, given = self.game, self.game.given
        nodes, payoffs, rank = self.root, [], 0
        for depth in range(given.count):
            nodes, factors, added = nodes.branch(self.widths[depth], game.tied[depth])
            side = given.bits >> depth & 1
            nodes = nodes[side : side + 1]
            if side:
                payoffs.append(self._payoff(factors, 1))
                rank = min(rank + int(np.sum(added)), self.full_rank)
        masks = np.array([given.bits])
        weights = self._play(nodes, masks, np.array([rank]), given.count)[..., 0]
        leading = np.where(members(masks, given.count), weights[:, :1], weights[:, 1:2])
        rows = np.argsort(game.order)
        rows[self.bound] = self.n_groups + np.arange(len(self.bound))
        of_factors = np.hstack([leading, weights[:, 2:]])[:, rows, None]
        return self.sums[:, rows], of_factors, payoffs, rank

    def _keep_given(self, gain: np.ndarray | float, rank: int) -> None:
        if self.stored is None or self.piece[0]:
            return
        given = self.game.given
        if self.stored.whole:  # steps add up along a path, so other games' nodes take this back
            later = range(given.bits.bit_length(), given.count)
            positions = np.array([given.bits, *(given.bits | 1 << depth for depth in later)])
            signs = np.array([1] + [-1] * len(later))
        else:
            positions = np.flatnonzero(self.game.counts(self.stored.member))
            signs = np.ones(len(positions), int)
        values = np.outer(signs, np.broadcast_to(gain, self.game.n_directions))
        self.gains.append(
            Gains(positions, signs * rank, self.game.directions, values, None, self.game.number)
        )

    def _play(self, nodes: Nodes, masks: np.ndarray, ranks: np.ndarray, start: int) -> np.ndarray:
        """Play the subtrees of these nodes, for their (measure, 2 + later group, node) weights.

        Those say what all the coalitions below a node count toward the share of an earlier group
        that the node has, of one that it lacks, and of each group still to come. The groups that an
        order binds follow once more, with the weights that hold for them.
        """
        (bits, fixed), trail = self.piece, []
        for depth in range(start, self.n_groups):
            if (weights := self._in_parts(nodes, masks, ranks, depth)) is not None:
                break
            nodes, gain, added = nodes.branch(self.widths[depth], self.game.tied[depth])
            payoff, taken = self._payoff(gain, len(masks)), masks | 1 << depth
            raised = np.minimum(ranks + added, self.full_rank)
            # Of the pieces that pass this taker, the one that goes on by skipping keeps it.
            if self.stored is not None and (depth >= fixed or bits >> depth == 1):
                self._keep(payoff, taken, raised - ranks, depth)
            trail.append((depth, masks, payoff))
            masks, ranks = np.concatenate([masks, taken]), np.concatenate([ranks, raised])
            if depth < fixed:
                side = slice(bits >> depth & 1, (bits >> depth & 1) + 1)
                nodes, masks, ranks = self._some(nodes, side), masks[side], ranks[side]
        else:
            weights = self._final_weights(masks, ranks, self.n_groups)
        for depth, masks, payoff in reversed(trail):
            if depth < fixed:  # the other side is another piece's
                weights = weights * (np.arange(2) == bits >> depth & 1)
            skip, take = weights[..., : len(masks)], weights[..., len(masks) :]
            self._add(payoff, masks, take, depth)
            both = skip + take
            weights = np.hstack([both[:, :2], skip[:, 1:2] + take[:, :1], both[:, 2:]])
        return weights

    def _in_parts(
        self, nodes: Nodes, masks: np.ndarray, ranks: np.ndarray, depth: int
    ) -> np.ndarray | None:
        """As `_play`, for a stack that has saturated nodes or is too large; None for any other."""
        count = len(masks)
        # Under an order, even a group that gains nothing changes the others' weights.
        may_skip = depth and self.game.tied.any() and not len(self.bound)
        if may_skip and (full := ranks >= self.full_rank).any():
            going = np.flatnonzero(~(full & nodes.spent()))
            if len(going) < count:
                # A saturated node gains nothing more. One piece alone answers for its coalitions.
                weights = self._final_weights(masks, ranks, depth) * (self.piece[0] >> depth == 0)
                if len(going):
                    weights[..., going] = self._play(
                        nodes[going], masks[going], ranks[going], depth
                    )
                return weights
        if count == 1 or max(nodes.table.size, 2 * count * self._node_size) <= self.limit:
            return None
        halves = slice(0, count // 2), slice(count // 2, count)
        return np.dstack(
            [self._play(self._some(nodes, at), masks[at], ranks[at], depth) for at in halves]
        )

    @property
    def _node_size(self) -> int:
        return self.n_games * self.game.n_carried

    def _some(self, nodes: Nodes, at: slice) -> Nodes:
        return nodes[at.start * self.n_games : at.stop * self.n_games]

    def _final_weights(self, masks: np.ndarray, ranks: np.ndarray, depth: int) -> np.ndarray:
        """For nodes to which no later group adds anything: those are null players."""
        weights = np.zeros((len(self.factors), 2 + self.n_groups - depth, len(masks)))
        by_size = shapley_weights(depth).T.take(np.bitwise_count(masks), axis=1)
        np.multiply(self.factors.take(ranks, axis=1)[:, None], by_size, out=weights[:, :2])
        if precedence := self.game.precedence:
            member = members(masks, depth)[:, np.argsort(self.game.order)]
            free, bound = precedence.tilts(member)
            own = np.where(member[:, self.bound].T, weights[:, :1], weights[:, 1:]) * bound.T
            return np.hstack([weights * free, own])
        return weights

    def _payoff(self, gain: Gain, count: int) -> np.ndarray:
        """(node, direction) gains, or for operators their (node, row, rank) factors."""
        if self.game.targets is not None:
            return gain[0]
        return np.einsum("nwd,nwd->nd", *gain).reshape(count, -1)

    def _add(self, payoff: np.ndarray, masks: np.ndarray, weights: np.ndarray, depth: int) -> None:
        """Add the takers' payoffs to every group's sum."""
        inside, outside, n_measures = weights[:, 0], weights[:, 1], len(weights)
        # What all the earlier groups get as outsiders, then this group and the later ones.
        whole = np.concatenate([outside[:, None], inside[:, None], weights[:, 2:]], axis=1)
        summed = weighted_sums(whole.reshape(1, -1, len(masks)), payoff[None])
        summed = summed.reshape(n_measures, whole.shape[1], summed.shape[-1])
        self.sums[:, :depth] += summed[:, :1]
        self.sums[:, depth:] += summed[:, 1:]
        # Members get the difference too. In a full block of masks each bit follows either the
        # row or the column of a grid, so sums along both serve all the groups.
        varied = int(np.bitwise_or.reduce(masks) ^ np.bitwise_and.reduce(masks))
        full = len(masks) == 2 ** varied.bit_count() and len(masks) >= _FEW_NODES
        if not full:
            by_group = members(masks, depth).T * (inside - outside)[:, None]
            summed = weighted_sums(by_group.reshape(1, -1, len(masks)), payoff[None])
            self.sums[:, :depth] += summed.reshape(n_measures, depth, summed.shape[-1])
            return
        grid = masks.reshape(-1, 2 ** (varied.bit_count() // 2))
        extra = (inside - outside).reshape(n_measures, *grid.shape)
        payoff = payoff.reshape(*grid.shape, *payoff.shape[1:])
        by_row = weighted_sums(extra.transpose(1, 0, 2), payoff)
        by_column = weighted_sums(extra.transpose(2, 0, 1), payoff.swapaxes(0, 1))
        self.sums[:, :depth] += members(grid[:, 0], depth).T @ by_row.swapaxes(0, 1)
        self.sums[:, :depth] += members(grid[0] ^ grid[0, 0], depth).T @ by_column.swapaxes(0, 1)

    def _keep(self, payoff: np.ndarray, taken: np.ndarray, added: np.ndarray, depth: int) -> None:
        assert self.stored is not None
        positions = taken
        if not self.stored.whole:
            size = np.bitwise_count(taken)
            near = np.flatnonzero((size == 1) | (size >= depth))
            positions, at = np.nonzero(self.margins[:, None] % 2 ** (depth + 1) == taken[near])
            payoff, added = payoff[near[at]], added[near[at]]
        if len(positions):
            game = self.game
            self.gains.append(
                Gains(positions, added, game.directions, payoff, game.targets, game.number)
            )
