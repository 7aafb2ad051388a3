"""Ordered contributions of the held-out ridge."""

from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import accumulate, chain
from operator import add

import numpy as np

from fvax.kernels.linalg import squares
from fvax.kernels.ordered.by_model import HeldOutRows, score_predictors
from fvax.kernels.ordered.estimators import Predictor
from fvax.kernels.ordered.scores import Experiment, Scored, Truth, TruthInProducts
from fvax.kernels.ridge.model import Model
from fvax.kernels.ridge.nested import Fit, Inner, Prepared, Targets, fit_fold
from fvax.kernels.ridge.on_levels import LevelSets
from fvax.kernels.ridge.on_rows import RowSets, RowTargets
from fvax.kernels.summary.shards import Summary


def score_fold(
    outer: list[Prepared],
    inner: Sequence[Sequence[Inner]],
    model: Model,
    fold: int,
    summary: Summary,
    chunk: int,
    experiment: Experiment,
    given: np.ndarray | None = None,
) -> Scored:
    """Fit a fold's training rows and score its test rows, in each repeat.

    A user's metric needs real rows, and all the (row, target) targets as they were `given`.
    """
    scored = []
    for repeat, own in enumerate(outer):
        targets: Targets = own.targets(summary)
        fits = fit_fold(own, targets, model, inner, (repeat, fold), summary, chunk)
        centre = summary.total.y_mean
        truth: Truth
        if isinstance(own, LevelSets):
            base, truth = targets.base, TruthInProducts(own.grams[1], *own.sums(summary, 1), centre)
        else:
            base = own.fixed[1] @ targets.base
            truth = Truth(own.ones[1], targets.left[1] + base, targets.leftovers[1], centre)
        if given is None:
            fixed = model.references.n_fixed or (
                summary.levels and summary.levels.coding.n_covariates
            )
            scored.append(_in_closed_form(own, fits, base, truth, bool(fixed), experiment))
        else:
            assert isinstance(own, RowSets)
            scored.append(_on_rows(own, fits, targets, truth, given, experiment, fold))
    return reduce(add, scored)


def kept_variance(outer: list[Prepared]) -> np.ndarray:
    """(group,) the share of variance that PCA keeps on a fold's training rows."""
    return np.mean([own.kept for own in outer], axis=0)


def _in_closed_form(
    own: Prepared,
    fits: Iterator[Fit],
    base: np.ndarray,
    truth: Truth,
    has_covariates: bool,
    experiment: Experiment,
) -> Scored:
    metric, groups = experiment.metric, range(len(experiment.recipe.widths))
    scores = truth.scores(metric, base) if has_covariates else [np.zeros_like(truth.total)]
    for fit in fits:
        fitted = fit.coefficients
        parts: Iterator[np.ndarray] = iter(())
        if experiment.method != "concat":
            parts = (own.predict(fitted, group) for group in groups)
            parts = accumulate(parts) if experiment.method == "permute_below" else parts
        scores += truth.scores(metric, base + own.predict(fitted), parts)
    return Scored.of(experiment, scores, truth)


def _on_rows(
    own: RowSets,
    fits: Iterator[Fit],
    targets: RowTargets,
    truth: Truth,
    given: np.ndarray,
    experiment: Experiment,
    fold: int,
) -> Scored:
    root, n_fixed = own.ones[1][:, None], len(targets.base)
    x = np.hstack([own.fixed[1], own.split.rows[1]]) / root
    y = np.asarray(given[own.sets[1].positions], float)
    shift = y[0] - truth.mean - truth.centred[0] / root[0]
    predictors = chain(
        [Predictor.affine(targets.base, shift)],
        (Predictor.affine(np.vstack([targets.base, fit.coefficients]), shift) for fit in fits),
    )
    spans = [slice(at.start + n_fixed, at.stop + n_fixed) for at in own.split.spans]
    weights = None if (root == 1).all() else root[:, 0] ** 2
    scale = np.sqrt(squares(targets.left[0]) / squares(own.ones[0][:, None]))
    return score_predictors(
        experiment, fold, predictors, HeldOutRows(x, spans, y, weights, truth, scale)
    )
