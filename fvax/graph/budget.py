"""The tasks behind each variable of a budget, wired so that each needs only its own work."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import getitem, mul, sub

import numpy as np

from fvax.graph.games import ExactPlay, Play, SampledPlay, total
from fvax.graph.ridge import Ridge
from fvax.graph.sample import Design, Sample
from fvax.graph.slabs import even_chunks, spans
from fvax.graph.tasks import Lazy, Quantity, Value, attribute, step
from fvax.kernels import by_feature
from fvax.kernels.directions.projection import variances
from fvax.kernels.inference.adjustment import (
    Jackknife,
    formula_holds,
    formula_r2,
    interval_support,
    jackknife,
    noise_floor,
    subject_part,
)
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.johnson import correlation_matrix, semipartial_correlations
from fvax.kernels.regression import Regression, dependent_features, regress
from fvax.kernels.ridge.held_out import budget_model, held_out_games, score_fold
from fvax.kernels.shapley import payoffs
from fvax.kernels.shapley.coalitions import alone, alone_adjusted, unique, unique_adjusted
from fvax.kernels.shapley.game import Players
from fvax.kernels.shapley.precedence import Precedence
from fvax.kernels.shapley.sampled import draw_size
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class Subjects:
    """The design that differs from the budget's own by the subjects' label."""

    design: Design
    in_bank: bool  # the budget's has that label, and this one lacks it


@dataclass(frozen=True)
class BudgetSettings:
    play: Play
    after: Lazy | np.ndarray  # (group, earlier group)
    nested: Lazy | np.ndarray  # (source,) whether a finer label determines it
    # For the design's columns, then the references, then the coded levels.
    group_of: np.ndarray  # of those that the ridge has
    source_of: np.ndarray  # of those that are listed as features
    subjects: Subjects | None
    tolerance: float
    cv_shares: bool
    fold_chunk: int
    intervals: bool
    in_sample: bool = True  # False for a bank so wide that it gets held-out figures alone


class Budget:
    """One design's lazy figures. Lists run over the chunks of directions."""

    def __init__(self, sample: Sample, design: Design, settings: BudgetSettings) -> None:
        self.sample, self.graph, self.settings = sample, sample.graph, settings
        self.design, self.n_covariates, self.play = design, design.n_covariates, settings.play
        self.each, self.steps = sample.each, sample.steps
        self.references, players = design.references, self.play.players
        self.has_covariates = bool(self.n_covariates or design.coding.n_covariates)
        self.ordered = isinstance(settings.after, Lazy) or settings.after.any()
        self.players = (
            self.graph.call(_ordered, players, settings.after) if self.ordered else players
        )
        model = budget_model(settings.group_of, players.count, self.references)
        self.ridge = Ridge(sample, design, model)
        # The cheapest summaries that describe the directions.
        self.chunks = self.ridge.chunks
        self.variance = self.each(variances, [chunk.whole for chunk in self.chunks])
        self.adjustment = step(_adjustment, self.chunks[0].whole, sample.plan)
        self.by_direction: dict[str, list[Lazy]] = {}
        self.quantities: dict[str, Quantity] = {}
        # Without an in-sample game to tell, a group counts if it has columns.
        self.present: object = self.play.players.widths > 0
        if settings.in_sample:
            self._fit(design)
        elif isinstance(self.play, SampledPlay):
            self.play = replace(self.play, draws=range(self.play.first_draws))
        self._held_out()
        self.quantities |= {name: Quantity.of(*own) for name, own in self.by_direction.items()}

    def _fit(self, design: Design) -> None:
        chunks, self.tabulated = self.chunks, self.ridge.summaries
        if self.ridge.real_rows:
            chunks = self.sample.summarise(design)
            self.tabulated = list(map(self.sample.tabulated, chunks))
        self.whole = [chunk.whole for chunk in chunks]
        self.by_shard = [chunk.by_shard for chunk in chunks]
        self.fit = self.each(regress, self.whole, self.n_covariates)
        self.games = self.play.games(
            self.graph, [step(list, [fit]) for fit in self.fit], self.players
        )
        present = [self.graph.call(payoffs.has_columns, own) for own in self.games]
        self.present = present * (len(self.chunks) // len(present))
        self._adjusted(self._in_sample())
        self._by_feature()
        rho, rho_adj = (self.total(self.by_direction[name]) for name in ("r2", "r2_adj"))
        self._facts(null_r2=step(_floor, rho, rho_adj, self.fit[0], self.jackknife[0]))

    def total(self, chunks: Sequence[Value]) -> Lazy:
        return self.sample.total(self.variance, chunks)

    def _facts(self, **values: Value) -> None:
        self.quantities.update({name: Quantity.of(value) for name, value in values.items()})

    def _in_sample(self) -> list[Lazy]:
        graph, fit, play = self.graph, self.fit, self.play
        if isinstance(play, SampledPlay):
            drawn = play.converge(graph, self.games, self.settings.tolerance)
            outcome, count = play.outcome(graph, self.games, drawn), attribute(drawn[0], "count")
            self.play = replace(play, draws=graph.call(range, count))
            errors = [attribute(own, "standard_error") for own in drawn]
            self.by_direction["share_se"] = play.by_chunk(getitem, errors)
            self._facts(n_orderings=step(mul, count, draw_size(play.players.count)))
        else:
            assert isinstance(play, ExactPlay)
            outcome = play.play(graph, self.games, adjusted=True)
        shares, coalitions = outcome.shares, outcome.coalitions
        r2 = self.steps(getattr, fit, "r2")
        values = self.each(payoffs.in_sample_values, coalitions, fit, play.stored)
        self.ranks = self.each(payoffs.coalition_ranks, coalitions, fit, play.stored)
        self.by_direction |= {
            "r2": r2,
            "noise": self.steps(sub, 1, r2),
            "covariate_r2": self.steps(getattr, fit, "covariate_r2"),
            "share": self.steps(payoffs.in_sample_shares, shares, fit, self.present),
            "coalition_r2": values,
        }
        self._facts(coalition_rank=self.ranks[0], feature_rank=attribute(fit[0], "rank"))
        return shares

    def _by_feature(self) -> None:
        whole, references, fit = self.whole, self.references.listed, self.fit
        if references.of_features:
            fit = self.each(by_feature.fit_with_references, whole, references)
        of_levels = None
        if self.play.players.labels:
            of_levels = self.each(by_feature.level_correlations, whole, references, fit)
        else:
            self.by_direction["semipartial"] = self.steps(semipartial_correlations, fit)
            self._facts(column_correlation=step(correlation_matrix, fit[0]))
        self.by_direction["johnson"] = self.each(by_feature.all_weights, fit, of_levels)
        self.by_direction["correlation"] = self.steps(
            by_feature.all_correlations, whole, references
        )
        if self.has_covariates:
            partial = self.steps(by_feature.all_partial_correlations, fit, of_levels)
            self.by_direction["partial_correlation"] = partial
        sources = self.settings.nested, self.settings.source_of
        self._facts(dependent=self.graph.call(_dependent, self.fit[0], *sources))

    def _adjusted(self, shares: list[Lazy]) -> None:
        fit, plan = self.fit, self.sample.plan
        self.jackknife = knife = self._jackknife()
        games = self.play.games(self.graph, self.steps(_refits, knife), self.players)
        refits = self.play.play(self.graph, games, adjusted=True)
        values = self.by_direction["coalition_r2"], self.ranks, refits.coalitions
        self.by_direction |= {
            "r2_adj": self.steps(Jackknife.adjusted_r2, knife, fit),
            "covariate_r2_adj": self.steps(Jackknife.adjusted_r2, knife, fit, True),
            "share_adj": self.steps(
                payoffs.adjusted_shares, shares, refits.shares, knife, self.present
            ),
            "coalition_r2_adj": self.each(
                payoffs.adjusted_values, *values, knife, fit, self.play.stored
            ),
        }
        self._ends(games)
        self.support = knife[0]
        if self.settings.intervals:
            first = self.by_shard[0], plan, fit[0], knife[0]
            self.support = self.graph.call(interval_support, *first, self.n_covariates)
        self._facts(enough_units=attribute(self.support, "enough_units"))

    def _jackknife(self) -> list[Lazy]:
        """With `subjects`, also their part: what a fit gains by their means."""
        plan, c, subjects = self.sample.plan, self.n_covariates, self.settings.subjects
        if subjects is None:
            return self.each(jackknife, self.by_shard, plan, self.fit, c)
        chunks = self.sample.summarise(subjects.design)
        other = self.each(regress, [chunk.whole for chunk in chunks], c)
        if subjects.in_bank:
            bare = self.each(jackknife, [chunk.by_shard for chunk in chunks], plan, other, c)
            supported = attribute(bare[0], "enough_units")
            knife = self.each(jackknife, self.by_shard, plan, self.fit, c, supported)
            within = self.fit, self.steps(Jackknife.adjusted_r2, knife, self.fit)
            without = other, self.steps(Jackknife.adjusted_r2, bare, other)
        else:
            knife = self.each(jackknife, self.by_shard, plan, self.fit, c)
            within = other, self.steps(formula_r2, other)
            without = self.fit, self.steps(Jackknife.adjusted_r2, knife, self.fit)
        parts = self.each(subject_part, *within, *without)
        for i, name in enumerate(("subject_r2", "subject_r2_adj")):
            self.by_direction[name] = self.steps(getitem, parts, i)
        return knife

    def _ends(self, refit_games: list[Lazy]) -> None:
        """Each group's gain when it enters first, and last."""
        play, known = self.play, self.by_direction
        if self.ordered and not play.stored.whole:
            ends, left_out = (play.ends(self.graph, own) for own in (self.games, refit_games))
            adjusted = self.steps(Jackknife.adjust, self.jackknife, ends, left_out)
            for i, name in enumerate(("alone", "unique")):
                known[name] = self.steps(getitem, ends, (slice(None), i))
                known[f"{name}_adj"] = self.steps(getitem, adjusted, (slice(None), 2 + i))
            return
        rest = play.stored, step(getattr, self.players, "precedence")
        known |= {
            "alone": self.steps(alone, known["coalition_r2"], *rest),
            "unique": self.steps(unique, known["coalition_r2"], *rest),
            "alone_adj": self.steps(alone_adjusted, known["coalition_r2_adj"], *rest),
            "unique_adj": self.steps(unique_adjusted, known["coalition_r2_adj"], *rest),
        }

    def _held_out(self) -> None:
        n_folds, c = self.sample.resampling.n_folds, self.has_covariates
        folds = self.ridge.score(score_fold)
        self.by_direction["r2_cv"] = self.steps(payoffs.held_out_r2, folds)
        self.by_direction["covariate_r2_cv"] = self.steps(payoffs.held_out_covariate_r2, folds, c)
        chunks = even_chunks(n_folds, self.settings.fold_chunk)
        blocks = [self.steps(payoffs.fold_r2, [own[at] for own in folds]) for at in spans(chunks)]
        self.quantities["r2_fold"] = Quantity(blocks, chunks)
        if self.settings.cv_shares:
            data = self.ridge.sources, self.ridge.summaries, self.sample.plan
            bank = self.references, self.settings.group_of, self.players
            games = (
                self.each(held_out_games, *data, *bank, fold, [own[fold] for own in folds])
                for fold in range(n_folds)
            )
            played = [self.play.play(self.graph, own, in_sample=False) for own in games]
            shares = self.steps(total, *(own.shares for own in played))
            coalitions = self.steps(total, *(own.coalitions for own in played))
            rest = folds, c, self.present
            self.by_direction["share_cv"] = self.each(
                payoffs.held_out_shares, shares, *rest, self.players
            )
            values = self.each(payoffs.held_out_values, coalitions, *rest, self.play.stored)
            self.by_direction["coalition_r2_cv"] = values


def _ordered(players: Players, after: np.ndarray) -> Players:
    return replace(players, precedence=Precedence.of(after))


def _dependent(fit: Regression, nested: np.ndarray, source_of: np.ndarray) -> np.ndarray:
    """(feature,) A reference is marked with its label's other levels."""
    of_columns, of_others = np.split(source_of, [fit.x.shape[1]])
    marked = dependent_features(fit, nested[of_columns])
    return np.append(marked, np.isin(of_others, of_columns[marked]))


def _refits(done: Jackknife) -> list[Regression]:
    return done.refits if done.enough_units else []


def _adjustment(summary: Summary, plan: Plan) -> str:
    return "formula" if formula_holds(summary, plan) else "jackknife"


def _floor(rho: np.ndarray, rho_adj: np.ndarray, fit: Regression, done: Jackknife) -> np.ndarray:
    return noise_floor(rho, rho_adj, fit.rank + fit.covariate_rank, fit.n_rows, not done.refits)
