"""The tasks behind replicates and intervals."""

from dataclasses import dataclass
from operator import getitem

import numpy as np

from fvax.graph.budget import Budget
from fvax.graph.games import Play, SampledPlay, games_of
from fvax.graph.slabs import even_chunks, spans
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.inference.intervals import Replicated, excess_r2, interval
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.regression import explained, regress
from fvax.kernels.shapley.game import Game, Players
from fvax.kernels.summary.shards import Summary

# Replicates are played together until their tables hold this many numbers. More would leave cache.
_TOGETHER = 350_000


@dataclass(frozen=True)
class ReplicateSettings:
    count: int
    confidence: float
    chunk: int


def replicate_quantities(budget: Budget, settings: ReplicateSettings) -> dict[str, Quantity]:
    graph, plan, play = budget.graph, budget.sample.plan, budget.play
    chunks = even_chunks(settings.count, settings.chunk)
    # The jackknife's centre needs whole cuts, so the last cut is finished even if not all is kept.
    n_parts = len(budget.sample.resampling.plan.parts)
    played = even_chunks(-(-settings.count // n_parts) * n_parts, settings.chunk)
    batches = [range(at.start, at.stop) for at in spans(played)]

    fits = budget.each(
        _join, *(budget.each(_replicate_r2, budget.tabulated, plan, b) for b in batches)
    )
    r2, variance = (budget.steps(getitem, fits, (slice(None), side)) for side in (0, 1))
    known, sampled = budget.by_direction, isinstance(play, SampledPlay)
    # The number of the whole sample's draws is lazy, and replicates do not wait for it.
    how = budget.n_covariates, graph.constant(budget.settings.play), budget.players
    by_batch = [
        graph.call(_join, *(graph.call(_replicate_shares, own, plan, b, *how) for b in batches))
        for own in play.batches(budget.tabulated)
    ]
    if sampled:
        by_batch = [
            graph.call(_less_own, *own, how[1]) for own in zip(by_batch, budget.games, strict=True)
        ]
    shares = play.by_chunk(_of_directions, by_batch)
    if sampled:
        shares = budget.each(np.add, shares, known["share"])
    error = known.get("share_se", [0.0] * len(shares))

    excess = budget.each(excess_r2, budget.by_shard, plan, budget.fit, budget.jackknife)
    adjusted = {"r2": known["r2_adj"], "share": known["share_adj"]}

    def overall(name: str, replicates: list[Lazy]) -> Lazy:
        totals = budget.sample.total(variance, replicates)
        return step(
            Replicated,
            budget.total(known[name]),
            totals,
            budget.total(adjusted[name]),
            budget.total(excess),
        )

    enough, ratio = (attribute(budget.support, name) for name in ("enough_units", "rank_ratio"))
    rest = plan, settings.confidence, enough, ratio
    each_r2, rho = (
        budget.steps(Replicated, known["r2"], r2, adjusted["r2"], excess),
        overall("r2", r2),
    )
    each_share = budget.steps(Replicated, known["share"], shares, adjusted["share"], excess)
    intervals = {
        "r2": budget.each(interval, each_r2, each_r2, *rest),
        "share": budget.each(interval, each_share, each_r2, *rest, error),
        "rho": [graph.call(interval, rho, rho, *rest)],
        "global_share": [
            graph.call(
                interval,
                overall("share", shares),
                rho,
                *rest,
                budget.total(error) if sampled else 0.0,
            )
        ],
    }
    quantities = {
        f"{name}_ci": Quantity.of(*(attribute(each, "bounds") for each in found))
        for name, found in intervals.items()
    }
    for name in ("r2", "share"):
        moved = [attribute(each, "replicates") for each in intervals[name]]
        quantities[f"{name}_boot"] = Quantity(
            [budget.steps(getitem, moved, at) for at in spans(chunks)], chunks
        )
    for name in ("rho", "global_share"):
        totals = attribute(intervals[name][0], "replicates")
        quantities[f"{name}_boot"] = Quantity(
            [[step(getitem, totals, at)] for at in spans(chunks)], chunks
        )
    return quantities


def _join(*batches: np.ndarray) -> np.ndarray:
    return np.concatenate(batches)


def _replicate_r2(summary: Summary, plan: Plan, batch: range) -> np.ndarray:
    """(replicate, 2, direction): R², and the variance that weighs it."""
    return np.array([explained(summary, shards) for shards in plan.replicates(batch)])


def _replicate_shares(
    summaries: list[Summary],
    plan: Plan,
    batch: range,
    n_covariates: int,
    play: Play,
    players: Players,
) -> np.ndarray:
    """(replicate, direction, group), for the directions of all these chunks."""
    size = len(players.group_of) ** 2 + sum(own.total.xy.size for own in summaries)
    size *= 2 ** len(players.labels)
    together, shares = max(_TOGETHER // size, 1), []
    for start in range(0, len(batch), together):
        kept = plan.replicates(batch[start : start + together])
        fits = [[regress(own, n_covariates, shards) for shards in kept] for own in summaries]
        shares.append(play.replicate_shares(games_of(fits, players, play.by_operators)))
    return np.concatenate(shares)


def _less_own(replicates: np.ndarray, whole: list[Game], play: Play) -> np.ndarray:
    """Replicates use few orderings; the whole sample on the same few shows their common error."""
    return replicates - play.replicate_shares(whole)


def _of_directions(replicates: np.ndarray, at: slice) -> np.ndarray:
    return replicates[:, at]
