"""Choose between an exact and a sampled game by what each would cost, and warn of a long one."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fvax.exceptions import SlowGameWarning, Warn
from fvax.graph.games import ExactPlay, Play, SampledPlay, leading_game
from fvax.graph.sample import Design, Sample
from fvax.inputs import Bank, Study
from fvax.kernels.ridge.held_out import band_of
from fvax.kernels.shapley.coalitions import Coalitions
from fvax.kernels.shapley.cost import Size, absorbing
from fvax.kernels.shapley.game import Players
from fvax.kernels.summary.rows import LEADING_ROWS

MAX_EXACT_GROUPS = 30
# With shapley="auto", a game is exact up to this many groups. Past that it is exact while one
# in-sample game, and all the games together, take no more than these seconds.
_ALWAYS_EXACT, _ONE_GAME, _ALL_GAMES = 14, 2, 10
_SLOW = 60  # seconds
# A fold has a held-out game for each set of penalties, about this many for each band, and each
# carries the test rows too.
_PENALTY_SETS, _WITH_TEST_ROWS = 6, 3


def choose_games(
    study: Study,
    sample: Sample,
    banks: Sequence[Bank],
    designs: Sequence[Design],
    n_scored: int,
    warn: Warn,
) -> Sequence[Play]:
    """How each bank's games are played: all exactly, or all by sampling.

    They are played for the sample's directions, and for `n_scored` more.
    """
    n_groups, asked = len(study.groups), study.options.shapley
    if asked == "exact" and n_groups > MAX_EXACT_GROUPS:
        raise ValueError(
            f"An exact Shapley game over {n_groups} groups has 2^{n_groups} coalitions, and the "
            f"limit is {MAX_EXACT_GROUPS} groups. Pass shapley='sampled', or merge groups."
        )
    players = [
        Players(study.group_of[bank.origin], n_groups, (*study.group_of[[*bank.coded]].tolist(),))
        for bank in banks
    ]
    targets = sample.targets
    chunks = targets.chunk_sizes + (n_scored * targets.n_encoders,) * bool(n_scored)
    sizes = [Size.expected(own.widths, study.n_rows, sum(chunks)) for own in players]

    margins = Coalitions.stored(n_groups, 0, exact=False)
    sampled = [
        SampledPlay(own, margins, size, chunks, study.options.seed)
        for own, size in zip(players, sizes, strict=True)
    ]
    plays: Sequence[Play] = sampled
    if asked != "sampled" and n_groups <= MAX_EXACT_GROUPS:
        n_directions = max(targets.directions.count, n_scored)
        stored = Coalitions.stored(n_groups, n_directions, True, targets.n_encoders * len(banks))
        exact = [ExactPlay(own.players, stored, own.size, chunks) for own in sampled]
        forced = asked == "exact" or n_groups <= _ALWAYS_EXACT

        def verdict(own: Sequence[Play]) -> tuple[bool, bool]:
            """Whether these exact games are chosen, and if so whether they are slow."""
            in_all = _seconds(study, sample, own)
            cheap = in_all <= _ALL_GAMES and max(map(_one_game, own)) <= _ONE_GAME
            chosen = forced or cheap or in_all <= _seconds(study, sample, sampled)
            return chosen, chosen and in_all > _SLOW

        # Only the rows can tell whether groups nearly reproduce each other, which is far slower.
        # Lazy rows are read for the choice, but not for a warning alone.
        slowest = [replace(own, size=replace(own.size, dependence="near")) for own in exact]
        hoped, feared = verdict(exact), verdict(slowest)
        in_memory = isinstance(study.features.values, np.ndarray)
        if hoped[0] != feared[0] or (in_memory and hoped != feared):
            exact = [_as_found(own, design) for own, design in zip(exact, designs, strict=False)]
        plays = exact if verdict(exact)[0] else sampled
    # Labels that are kept as codes cost either kind of game the same.
    coded = (*study.covariates.coded_sizes, *banks[0].coded_sizes)
    n_fits = len(banks) * (1 + _n_refits(study, sample) + study.options.n_bootstrap)
    seconds = _seconds(study, sample, plays) + n_fits * absorbing(coded, sum(chunks)) / 1e9
    if seconds > _SLOW:
        warn(_slow(plays[0], seconds))
    return plays


def _as_found(play: ExactPlay, design: Design) -> ExactPlay:
    if 2 * len(design.precision) > LEADING_ROWS:  # so few rows would look dependent by themselves
        return play
    return replace(play, size=play.size.like(leading_game(design, play.players)))


def _one_game(play: Play) -> float:
    return play.work(play.by_operators) / 1e9


def _n_refits(study: Study, sample: Sample) -> int:
    plan = sample.resampling.plan
    return len(plan.parts) if plan.unit != "row" or study.weights is not None else 0


def _seconds(study: Study, sample: Sample, plays: Sequence[Play]) -> float:
    """All the games of a whole result, on one core."""
    options, plan, seconds = study.options, sample.resampling.plan, 0.0
    refits = _n_refits(study, sample)
    for play in plays:
        replicates: float = options.n_bootstrap
        if isinstance(play, SampledPlay):
            replicates *= play.replicate_draws / play.first_draws
        if not study.is_wide:
            seconds += _one_game(play) * (1 + refits + replicates)
        if options.cv_shares:
            size, n_bands = (
                play.size,
                band_of(play.players.group_of, play.players.count).max(initial=0) + 1,
            )
            trees = min(size.n_directions, _PENALTY_SETS * n_bands * len(play.chunks))
            # A ridge has full rank, so no subtree is saturated.
            each = Size(size.widths, int(size.widths.sum()), -(-size.n_directions // trees))
            held_out = replace(play, size=each, chunks=(each.n_directions,))
            folds = len(plan.test) * (plan.n_repeats if isinstance(play, ExactPlay) else 1)
            seconds += folds * trees * _WITH_TEST_ROWS * held_out.work(False) / 1e9
    return seconds


def _slow(play: Play, seconds: float) -> Warning:
    time = f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.0f} hours"
    remedy = "Pass shapley='sampled', merge groups," if play.name == "exact" else "Merge groups,"
    return SlowGameWarning(
        f"The {play.name} Shapley games over {play.players.count:,} groups will take about "
        f"{time if seconds >= 90 else 'a minute'} on one core, for all the shares that were asked "
        f"for. {remedy} or select only variables that need no game, such as r2 and r2_cv."
    )
