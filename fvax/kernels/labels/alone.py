"""Fit one group by itself, in sample and held out, from the summary of a whole bank."""

from dataclasses import dataclass, replace

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import regress
from fvax.kernels.ridge.held_out import budget_model, score_fold
from fvax.kernels.ridge.nested import inner_splits, outer_splits
from fvax.kernels.shapley.payoffs import held_out_r2
from fvax.kernels.summary.conditioning import Conditioning, Origin, condition
from fvax.kernels.summary.levels import References
from fvax.kernels.summary.shards import KeptRows, Summary


@dataclass(frozen=True)
class Part:
    """What one group has of a design."""

    columns: np.ndarray
    labels: np.ndarray  # among those that are kept as codes
    references: References  # in terms of its own columns
    n_features: int


def r2_alone(summary: Summary, groups: tuple[Part, ...]) -> np.ndarray:
    """(direction, group) in-sample R²."""
    return np.transpose([regress(own, 0).r2 for own in map(_Narrower(summary), groups)])


def held_out_alone(summary: Summary, plan: Plan, groups: tuple[Part, ...]) -> np.ndarray:
    """(direction, group) held-out R², with each group choosing its own penalties."""
    scores = []
    for part, own in zip(groups, map(_Narrower(summary), groups), strict=True):
        model = budget_model(np.zeros(part.n_features, int), 1, part.references)
        inner = [inner_splits(own, [own], plan, model, 0, 1)]
        folds = [
            score_fold(outer_splits(own, own, plan, model, fold), inner, model, fold, own, 0)
            for fold in range(len(plan.test))
        ]
        scores.append(held_out_r2(folds))
    return np.transpose(scores)


class _Narrower:
    """Gives the summary that some of a design's columns would have made by themselves."""

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        if summary.conditioning.mix is not None:
            # The triangular factor stands in for the rows.
            self.root = np.linalg.cholesky(summary.total.xx).T
            self.unroot = np.linalg.inv(self.root)

    def __call__(self, part: Part) -> Summary:
        total, shards, conditioning = (
            self.summary.total,
            self.summary.shards,
            self.summary.conditioning,
        )
        kept = np.append(0, part.columns + 1)
        levels = self.summary.levels and self.summary.levels.taken(part.labels)
        size, noise = conditioning.size[kept], conditioning.noise[kept]
        if conditioning.mix is None:
            shards = (
                replace(shards, x=shards.x[:, kept])
                if isinstance(shards, KeptRows)
                else shards.of_columns(kept)
            )
            levels = levels and replace(levels, x=levels.x.take(kept, axis=1))
            return Summary(
                total.of_columns(kept), shards, Conditioning(None, size, noise), None, levels
            )
        origin = Origin(np.zeros(len(kept)), noise * reciprocal(size, size > 0))
        stand_in, _, conditioning = condition(self.root @ conditioning.mix[:, kept], origin)
        change = self.unroot @ stand_in
        shards = (
            replace(shards, x=shards.x @ change)
            if isinstance(shards, KeptRows)
            else shards.rebased(change)
        )
        levels = levels and levels.rebased(change)
        return Summary(total.rebased(change), shards, conditioning, None, levels)
