"""Test that some groups add nothing to others: from a summary to what `tests` needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from operator import add

import numpy as np

from fvax.kernels.inference.adjustment import drifts_slowly
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.inference.scorer import Scorer
from fvax.kernels.inference.spaces import Layout, Sources
from fvax.kernels.inference.tests import Sums, Test, Untested, flip_moments, p_value
from fvax.kernels.shapley.precedence import Precedence
from fvax.kernels.summary.shards import Summary

Hypotheses = tuple[np.ndarray, np.ndarray]  # (test, group) those in the model, and those tested


def of_a_budget(after: np.ndarray) -> Hypotheses:
    """All the groups; then each as early as it may enter; then each as late."""
    order, single = Precedence(after), np.eye(len(after), dtype=bool)
    every = np.ones((1, len(after)), bool)
    return np.vstack([~every, order.first, order.last]), np.vstack([every, single, single])


def in_order(order: Sequence[int], n_groups: int) -> Hypotheses:
    """Each of these groups, after those before it."""
    tested = np.arange(n_groups) == np.array(order, int)[:, None]
    return tested.cumsum(0) > tested, tested


@dataclass(frozen=True)
class Tested:
    """One chunk of directions."""

    p: np.ndarray  # (encoder * direction, test)
    pooled: list[tuple[Test, Sums] | None]  # by test, over each encoder's directions
    untested: int
    n_encoders: int


def run_tests(
    summary: Summary,
    plan: Plan,
    layout: Layout,
    hypotheses: Hypotheses,
    finer: dict[int, np.ndarray] | None,
    n_encoders: int,
    totals_only: bool,
) -> Tested:
    """`finer` gives, by label, the sources that it determines."""
    p = np.full((len(summary.total.yy), len(hypotheses[0])), np.nan)
    if drifts_slowly(summary, plan, layout.n_covariates):
        return Tested(p, [None] * p.shape[1], Untested.DRIFT, n_encoders)
    scorer, untested = Scorer(summary, layout, finer or {}, plan.unit), Untested(0)
    pooled: list[tuple[Test, Sums] | None] = []
    done: dict[tuple[Sources, Sources], int] = {}
    for i, marks in enumerate(zip(*hypotheses, strict=True)):
        null, tested = map(layout.sources, marks)
        if (same := done.setdefault((null, tested), i)) < i:
            p[:, i] = p[:, same]
            pooled.append(pooled[same])
            continue
        test, batches = scorer.score(null, tested, n_encoders)
        parts = []
        for at, sums, scores in batches:
            if totals_only:
                parts.append(_pooled(sums, scores, n_encoders))
            else:
                p[at, i], own = _of_a_batch(test, sums, scores, n_encoders)
                parts.append(own)
        pooled.append((test, reduce(add, parts)))
        untested |= test.untested
    p[~(summary.total.yy > 0)] = np.nan
    return Tested(p, pooled, int(untested), n_encoders)


def pooled_p(chunks: Sequence[Tested]) -> np.ndarray:
    """(encoder, test) p-values for the whole latent space."""
    p = np.full((chunks[0].n_encoders, len(chunks[0].pooled)), np.nan)
    for i, first in enumerate(chunks[0].pooled):
        if first is not None:
            sums = reduce(add, (own[1] for chunk in chunks if (own := chunk.pooled[i])))
            p[:, i] = np.where(sums.gain + sums.left > 0, p_value(first[0], sums), np.nan)
    return p


def _pooled(sums: Sums, scores: np.ndarray | None, n_encoders: int) -> Sums:
    """A batch's sums for each encoder. Scores are (cell, column, direction)."""
    pooled = sums.map(lambda own: own.reshape(n_encoders, -1, *own.shape[1:]).sum(1))
    if scores is None:
        return pooled
    by_encoder = np.moveaxis(scores.reshape(*scores.shape[:2], n_encoders, -1), 2, 0)
    by_cell = by_encoder.reshape(n_encoders, len(scores), -1)
    return replace(pooled, pairs=by_cell @ by_cell.mT)


def _of_a_batch(
    test: Test, sums: Sums, scores: np.ndarray | None, n_encoders: int
) -> tuple[np.ndarray, Sums]:
    """Its p-values, and its `_pooled` sums."""
    if scores is None:
        return p_value(test, sums), _pooled(sums, None, n_encoders)
    n_cells, width, _ = scores.shape
    if sums.excess is not None and 2 * width < n_cells and test.unit != "block":
        return p_value(test, sums, flip_moments(scores)), _pooled(sums, scores, n_encoders)
    by_direction = np.ascontiguousarray(scores.reshape(n_cells * width, -1).T)
    sums = replace(sums, pairs=(own := by_direction.reshape(-1, n_cells, width)) @ own.mT)
    return p_value(test, sums), _pooled(sums, None, n_encoders)
