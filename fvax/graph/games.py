"""Spread Shapley games over tasks: subtrees of an exact game, or draws of a sampled one."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from math import ceil, log2
from operator import add, getitem
from typing import Any, ClassVar, Self

import dask
import numpy as np

from fvax.graph.sample import Design
from fvax.graph.slabs import spans
from fvax.graph.tasks import Graph, Lazy, attribute, step
from fvax.kernels.regression import Regression, regress
from fvax.kernels.shapley.coalitions import Coalitions, Played
from fvax.kernels.shapley.cost import Size
from fvax.kernels.shapley.exact import exact_operators, exact_shares, play_exact
from fvax.kernels.shapley.game import Game, Players, in_sample_games
from fvax.kernels.shapley.sampled import (
    Draws,
    draw_size,
    play_ends,
    play_margins,
    play_sampled,
    sampled_operators,
)
from fvax.kernels.summary.levels import Coding
from fvax.kernels.summary.rows import LEADING_ROWS, Rows
from fvax.kernels.summary.shards import keep_rows

MAX_ORDERINGS = 2**17
_FIRST_ORDERINGS, _REPLICATE_ORDERINGS = 256, 64
_TASK_WORK = 1e8  # nanoseconds
# A tree that is cheaper than this is played again for each chunk, which then needs no other.
_WORTH_SHARING = 3e6
_ROUNDS, _TASKS_PER_ROUND = 5, 8


@dataclass(frozen=True)
class Outcome:
    """Lazy `Played` values for each chunk of directions: with shares, and with coalitions."""

    shares: list[Lazy]
    coalitions: list[Lazy]


@dataclass(frozen=True)
class Play(ABC):
    """How the games of one bank are played. Lists of games run over batches of chunks."""

    name: ClassVar[str]
    players: Players
    stored: Coalitions
    size: Size  # with the directions of all the chunks
    chunks: tuple[int, ...]  # the directions in each, over all encoders

    @cached_property
    def by_operators(self) -> bool:
        """Whether in-sample games are played once, in feature space, for any direction."""
        return self.work(True) < self.work(False)

    @cached_property
    def pooled(self) -> bool:
        """Whether one in-sample game serves all the chunks."""
        return self.by_operators

    @abstractmethod
    def work(self, by_operators: bool) -> float:
        """The nanoseconds of one in-sample game."""

    @abstractmethod
    def _shares_of_each(self, games: list[Game]) -> np.ndarray:
        """(game, direction, group)."""

    @abstractmethod
    def operators(self, game: Game) -> tuple[np.ndarray, np.ndarray]:
        """See `exact_operators`."""

    @abstractmethod
    def play(
        self, graph: Graph, games: list[Lazy], in_sample: bool = True, adjusted: bool = False
    ) -> Outcome:
        """The sum of each batch's games. Held-out games are never pooled."""

    def along(self, chunks: tuple[int, ...]) -> Self:
        """The same games for other directions."""
        return replace(self, size=replace(self.size, n_directions=sum(chunks)), chunks=chunks)

    def batches(self, by_chunk: list[Lazy]) -> list[list[Lazy]]:
        """The chunks' items, in the sets that in-sample games take together."""
        return [by_chunk] if self.pooled else [[item] for item in by_chunk]

    def games(self, graph: Graph, fits: list[Lazy], players: Lazy | Players) -> list[Lazy]:
        """Each batch's list of games, from each chunk's list of fits. `players` has their order."""
        return [
            graph.call(games_of, batch, players, self.by_operators) for batch in self.batches(fits)
        ]

    def ends(self, graph: Graph, games: list[Lazy]) -> list[Lazy]:
        """Each chunk's `play_ends`."""
        pairs = zip(games, self._shapes(games), strict=True)
        return self.by_chunk(getitem, [graph.call(play_ends, *pair) for pair in pairs])

    def replicate_shares(self, games: list[Game]) -> np.ndarray:
        """(fit, direction, group) shares, as replicates take them."""
        shares = self._shares_of_each(games)
        return shares.reshape(-1, 2 ** len(self.players.coded), *shares.shape[1:]).sum(1)

    def by_chunk(self, function: Callable[..., Any], by_batch: list[Lazy]) -> list[Lazy]:
        """Cut batches back into chunks, by `function(batch, directions)`."""
        if len(by_batch) == len(self.chunks):
            return by_batch
        return [step(function, by_batch[0], at) for at in spans(self.chunks)]

    def _shapes(self, by_batch: list[Lazy]) -> list[tuple[int, int]]:
        counts = self.chunks if len(by_batch) == len(self.chunks) else [sum(self.chunks)]
        return [(count, self.players.count) for count in counts]


@dataclass(frozen=True)
class ExactPlay(Play):
    name = "exact"

    @cached_property
    def pooled(self) -> bool:
        return self.by_operators and self.size.exact(True) > _WORTH_SHARING

    def work(self, by_operators: bool) -> float:
        if by_operators:
            return self.size.exact(True) + self.size.applying
        return sum(replace(self.size, n_directions=count).exact(False) for count in self.chunks)

    def _shares_of_each(self, games: list[Game]) -> np.ndarray:
        return exact_shares(games)

    def operators(self, game: Game) -> tuple[np.ndarray, np.ndarray]:
        return exact_operators(game)

    def play(
        self, graph: Graph, games: list[Lazy], in_sample: bool = True, adjusted: bool = False
    ) -> Outcome:
        by_operators, played = in_sample and self.by_operators, []
        for own, shape in zip(games, self._shapes(games), strict=True):
            work = replace(self.size, n_directions=shape[0]).exact(by_operators)
            # Each piece applies its own operators.
            least = max(_TASK_WORK, 4 * self.size.applying if by_operators else 0)
            free = max(shape[1] - len(self.players.coded) - 1, 0)
            depth = int(np.clip(log2(work / least), 0, min(free, 9)))
            pieces = [
                graph.call(play_exact, own, shape, self.stored, adjusted, (bits, depth))
                for bits in range(2**depth)
            ]
            played.append(graph.reduce(total, pieces))
        by_chunk = self.by_chunk(Played.select, played)
        return Outcome(by_chunk, by_chunk)


@dataclass(frozen=True)
class SampledPlay(Play):
    """Plays every game on the same draws: as many as the in-sample game needed."""

    name = "sampled"
    seed: int
    draws: Lazy | range | None = None

    @property
    def first_draws(self) -> int:
        return max(_TASKS_PER_ROUND, ceil(_FIRST_ORDERINGS / draw_size(self.players.count)))

    @property
    def replicate_draws(self) -> int:
        return ceil(_REPLICATE_ORDERINGS / draw_size(self.players.count))

    def work(self, by_operators: bool) -> float:
        """Of the first round; the tolerance decides how many follow."""
        if by_operators and self.players.coded:
            return np.inf
        draw = self.size.draw(by_operators) * 2 ** len(self.players.coded)
        return self.first_draws * (draw + (self.size.applying if by_operators else 0))

    def _shares_of_each(self, games: list[Game]) -> np.ndarray:
        shape, draws = (games[0].n_directions, self.players.count), range(self.replicate_draws)
        return np.array([play_sampled([g], shape, self.seed, draws).mean.share for g in games])

    def operators(self, game: Game) -> tuple[np.ndarray, np.ndarray]:
        return sampled_operators(game, self.seed, range(self.first_draws))

    def play(
        self, graph: Graph, games: list[Lazy], in_sample: bool = True, adjusted: bool = False
    ) -> Outcome:
        drawn = [
            graph.call(total, *self._draw(graph, own, shape, self.draws, adjusted))
            for own, shape in zip(games, self._shapes(games), strict=True)
        ]
        return self.outcome(graph, games, drawn)

    def outcome(self, graph: Graph, games: list[Lazy], drawn: list[Lazy]) -> Outcome:
        margins = [
            graph.call(play_margins, own, shape, self.stored)
            for own, shape in zip(games, self._shapes(games), strict=True)
        ]
        means = [attribute(own, "mean") for own in drawn]
        return Outcome(self.by_chunk(Played.select, means), self.by_chunk(Played.select, margins))

    def converge(self, graph: Graph, games: list[Lazy], tolerance: float) -> list[Lazy]:
        """Each batch's `Draws`, in rounds that stop once all are within tolerance."""
        most = MAX_ORDERINGS // draw_size(self.players.count)
        wanted: Lazy | range = range(self.first_draws)
        so_far: list[list[Lazy]] = [[] for _ in games]
        for left in reversed(range(_ROUNDS)):
            drawn = [
                graph.call(total, *before, *self._draw(graph, own, shape, wanted, True))
                for before, own, shape in zip(so_far, games, self._shapes(games), strict=True)
            ]
            so_far = [[draws] for draws in drawn]
            if left:
                wanted = graph.call(_more_draws, drawn, tolerance, most, left > 2)
        return drawn

    def _draw(
        self,
        graph: Graph,
        games: Lazy,
        shape: tuple[int, int],
        draws: Lazy | range | None,
        adjusted: bool,
    ) -> list[Lazy]:
        shares = [
            step(getitem, draws, slice(t, None, _TASKS_PER_ROUND)) for t in range(_TASKS_PER_ROUND)
        ]
        return [graph.call(play_sampled, games, shape, self.seed, own, adjusted) for own in shares]


def total(*parts: Played | Draws) -> Played | Draws:
    return reduce(add, parts)


def games_of(
    fits: Sequence[Sequence[Regression]], players: Players, by_operators: bool
) -> list[Game]:
    """The games of each position in the chunks' lists of fits."""
    return [
        replace(game, number=number)
        for number, own in enumerate(zip(*fits, strict=True))
        for game in in_sample_games(own, players, by_operators)
    ]


def leading_game(design: Design, players: Players) -> Game:
    """The game of the leading rows, made at once: it shows how the groups depend on each other."""
    parts = dask.compute(*(part[:LEADING_ROWS] for part in design.parts))
    rows = Rows(parts, np.ones((len(parts[0]), 1)), None)
    with np.errstate(invalid="ignore", divide="ignore"):
        summary = keep_rows(rows, rows.origins(design.precision, 0), Coding())
        fit = regress(summary, design.n_covariates)
    return in_sample_games([fit], replace(players, labels=()), False)[0]


def _more_draws(drawn: list[Draws], tolerance: float, limit: int, cautious: bool) -> range:
    count = drawn[0].count
    worst = max(np.nanmax(draws.standard_error, initial=0) for draws in drawn)
    growth = 1.1 * min(worst / tolerance, limit) ** 2 if worst > tolerance else 1
    # Early standard errors are rough, and the largest of many overstates the need.
    return range(count, min(ceil(count * (min(growth, 4) if cautious else growth)), limit))
