"""Fit one group by itself, in sample and held out, from the summary of a whole bank."""

from dataclasses import replace

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import regress
from fvax.kernels.ridge.held_out import budget_model, score_fold
from fvax.kernels.ridge.nested import inner_splits, outer_splits
from fvax.kernels.shapley.game import Players
from fvax.kernels.shapley.payoffs import held_out_r2
from fvax.kernels.summary.conditioning import Conditioning, Origin, condition
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.shards import KeptRows, Summary


def r2_alone(summary: Summary, groups: tuple[np.ndarray, ...]) -> np.ndarray:
    """(direction, group) in-sample R², given each group's columns."""
    return np.transpose([regress(own, 0).r2 for own in map(_Narrower(summary), groups)])


def held_out_alone(summary: Summary, plan: Plan, groups: tuple[np.ndarray, ...]) -> np.ndarray:
    """(direction, group) held-out R², with each group choosing its own penalties."""
    scores = []
    for own in map(_Narrower(summary), groups):
        model = budget_model(Players(np.zeros(len(own.conditioning.size) - 1, int), 1), 0)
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

    def __call__(self, columns: np.ndarray) -> Summary:
        total, shards, conditioning = (
            self.summary.total,
            self.summary.shards,
            self.summary.conditioning,
        )
        kept = np.append(0, columns + 1)
        size, noise = conditioning.size[kept], conditioning.noise[kept]
        if conditioning.mix is None:
            shards = (
                replace(shards, x=shards.x[:, kept])
                if isinstance(shards, KeptRows)
                else _take(shards, kept)
            )
            return Summary(_take(total, kept), shards, Conditioning(None, size, noise))
        origin = Origin(np.zeros(len(kept)), noise * reciprocal(size, size > 0))
        stand_in, _, conditioning = condition(self.root @ conditioning.mix[:, kept], origin)
        change = self.unroot @ stand_in
        shards = (
            replace(shards, x=shards.x @ change)
            if isinstance(shards, KeptRows)
            else shards.rebased(change)
        )
        return Summary(total.rebased(change), shards, conditioning)


def _take(moments: Moments, kept: np.ndarray) -> Moments:
    return replace(moments, xx=moments.xx[..., kept[:, None], kept], xy=moments.xy[..., kept, :])
