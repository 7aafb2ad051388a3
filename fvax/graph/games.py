"""Spread Shapley games over tasks: subtrees of an exact game, or draws of a sampled one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from math import ceil, log2
from operator import add, getitem

import numpy as np

from fvax.graph.tasks import Graph, Lazy, attribute, step
from fvax.kernels.shapley.coalitions import Coalitions, Played
from fvax.kernels.shapley.exact import exact_shares, play_exact, tree_work
from fvax.kernels.shapley.game import Game, Players
from fvax.kernels.shapley.sampled import Draws, draw_size, play_margins, play_sampled

MAX_ORDERINGS = 2**17
_TASK_WORK = 1e8  # nanoseconds
_ROUNDS, _TASKS_PER_ROUND = 5, 8


@dataclass(frozen=True)
class Outcome:
    """Lazy `Played` values: one with the shares, and one with the stored coalitions."""

    shares: Lazy
    coalitions: Lazy


def total(*parts: Played | Draws) -> Played | Draws:
    return reduce(add, parts)


@dataclass(frozen=True)
class ExactPlay:
    name = "exact"
    players: Players
    stored: Coalitions

    def play(
        self, graph: Graph, games: object, n_directions: int, adjusted: bool = False
    ) -> Outcome:
        g = self.players.count
        work = tree_work(np.bincount(self.players.group_of, minlength=g), n_directions)
        depth = int(np.clip(log2(work / _TASK_WORK), 0, min(g - 1, 9)))
        shape = n_directions, g
        pieces = [
            graph.call(play_exact, games, shape, self.stored, adjusted, (bits, depth))
            for bits in range(2**depth)
        ]
        played = graph.call(total, *pieces) if depth else pieces[0]
        return Outcome(played, played)


@dataclass(frozen=True)
class SampledPlay:
    """Plays every game on the same draws: as many as the in-sample game needed."""

    name = "sampled"
    players: Players
    stored: Coalitions
    seed: int
    draws: Lazy | None = None  # a range

    def play(self, graph: Graph, games: object, n_directions: int) -> Outcome:
        drawn = self._draw(graph, games, n_directions, self.draws, False)
        return self.outcome(graph, games, n_directions, graph.call(total, *drawn))

    def outcome(self, graph: Graph, games: object, n_directions: int, drawn: Lazy) -> Outcome:
        margins = graph.call(play_margins, games, (n_directions, self.players.count), self.stored)
        return Outcome(attribute(drawn, "mean"), margins)

    def converge(
        self, graph: Graph, games: Sequence[object], sizes: Sequence[int], tolerance: float
    ) -> list[Lazy]:
        """Each chunk of directions' `Draws`, in rounds that stop once all are within tolerance."""
        per_draw = draw_size(self.players.count)
        wanted: Lazy | range = range(max(8, ceil(256 / per_draw)))
        so_far: list[list[Lazy]] = [[] for _ in games]
        for left in reversed(range(_ROUNDS)):
            drawn = [
                graph.call(total, *before, *self._draw(graph, game, size, wanted, True))
                for before, game, size in zip(so_far, games, sizes, strict=True)
            ]
            so_far = [[draws] for draws in drawn]
            if left:
                wanted = graph.call(
                    _more_draws, drawn, tolerance, MAX_ORDERINGS // per_draw, left > 2
                )
        return drawn

    def _draw(
        self,
        graph: Graph,
        games: object,
        n_directions: int,
        draws: Lazy | range | None,
        adjusted: bool,
    ) -> list[Lazy]:
        shape = n_directions, self.players.count
        shares = [
            step(getitem, draws, slice(t, None, _TASKS_PER_ROUND)) for t in range(_TASKS_PER_ROUND)
        ]
        return [graph.call(play_sampled, games, shape, self.seed, own, adjusted) for own in shares]


def _more_draws(drawn: list[Draws], tolerance: float, limit: int, cautious: bool) -> range:
    count = drawn[0].count
    worst = max(np.nanmax(draws.standard_error, initial=0) for draws in drawn)
    growth = 1.1 * min(worst / tolerance, limit) ** 2 if worst > tolerance else 1
    # Early standard errors are rough, and the largest of many overstates the need.
    return range(count, min(ceil(count * (min(growth, 4) if cautious else growth)), limit))


def replicate_shares(games: list[Game], seed: int | None) -> np.ndarray:
    """(game, direction, group) shares: exact, or given a seed, from its first few draws."""
    if seed is None:
        return exact_shares(games)
    shape = games[0].n_directions, len(games[0].order)
    draws = range(ceil(64 / draw_size(shape[1])))
    return np.array([play_sampled([game], shape, seed, draws).mean.share for game in games])
