"""Ordered contributions from the rows themselves: for a user's model, or a user's metric."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from fvax.kernels.inference.resampling import Plan, Stream, generator
from fvax.kernels.linalg import least_squares, reciprocal, squares
from fvax.kernels.ordered.estimators import Estimator, Predictor, fit_model
from fvax.kernels.ordered.scores import Experiment, Scored, Truth
from fvax.kernels.ridge.preparation import prepare
from fvax.kernels.summary.levels import References
from fvax.kernels.summary.rows import Rows
from fvax.kernels.tolerances import DEPENDENT, NO_SHARE

# Shuffled copies are predicted together, up to about this many numbers: each call has a price.
_BATCH = 2**21
# A constant prediction is scored from either side, at this fraction of the targets' spread.
_NUDGE = 1e-6

Scorer = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class PreparedRows:
    """All the rows as a model sees them in one fold: any covariates, then the groups."""

    x: np.ndarray
    spans: list[slice]  # of the groups
    train: np.ndarray  # (row,) masks
    test: np.ndarray
    kept: np.ndarray  # (group,) the share of variance that PCA kept


@dataclass(frozen=True)
class HeldOutRows:
    """Real test rows, without their weights."""

    x: np.ndarray
    spans: list[slice]
    y: np.ndarray
    weights: np.ndarray | None
    truth: Truth
    scale: np.ndarray  # (target,) standard deviations on the training rows


def prepare_rows(
    rows: Rows,
    precision: np.ndarray,
    references: References,
    plan: Plan,
    experiment: Experiment,
    fold: int,
) -> PreparedRows:
    """Covariates are standardised. A group that needs nothing is not even centred."""
    recipe, shards = experiment.recipe, plan.shards()
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    train, test = (own[fold, shards] & (weights > 0) for own in (plan.train, plan.test))
    given = references.added_to(np.hstack([np.ones((len(rows), 1)), *rows.design]))[:, 1:]
    precision = references.scales(np.append(0, precision))[1:]
    n_covariates, root = references.n_fixed, np.sqrt(weights[train])[:, None]
    mean = weights[train] @ given[train] / weights[train].sum()
    centred = given - mean
    varies = np.ptp(given[train], axis=0) > 2 * precision * np.abs(mean)
    norms = squares(centred[train] * root) * varies
    fixed, features = np.hsplit(centred, [n_covariates])
    fixed *= np.sqrt(reciprocal(norms / weights[train].sum(), norms > 0))[:n_covariates]
    # Shuffling what the covariates explain of a group would charge it for their part too.
    freed = n_covariates > 0 and experiment.method != "concat"
    if freed:
        own = fixed[train] * root
        products = own.T @ own, own.T @ (features[train] * root), squares(own)
        features -= fixed @ least_squares(*products, DEPENDENT)
    preparation = prepare(
        recipe, norms[n_covariates:], weights[train].sum(), features[train] * root
    )
    x = np.hstack([fixed, preparation(features)])
    spans = [slice(at.start + n_covariates, at.stop + n_covariates) for at in recipe.spans]
    for group, span in enumerate(spans):
        if recipe.leaves_alone(group) and not freed:
            x[:, span] = given[:, n_covariates + recipe.columns[group]]
    return PreparedRows(x, spans, train, test, preparation.kept)


def score_model(
    rows: Rows,
    targets: slice,
    live: np.ndarray,
    subjects: np.ndarray | None,
    prepared: PreparedRows,
    experiment: Experiment,
    fold: int,
    model: Estimator,
) -> Scored:
    """Fit clones of the model to a fold's training rows, and score its test rows."""
    train, test, spans, weights = prepared.train, prepared.test, prepared.spans, rows.weights
    y, live = rows.targets[:, targets], live[targets]
    x_train, y_train, y_test = prepared.x[train], y[train].astype(float), y[test].astype(float)
    known = [None if own is None else own[train] for own in (weights, subjects)]

    weights = None if weights is None else weights[test]
    root = np.ones(len(y_test)) if weights is None else np.sqrt(weights)
    centre = np.average(y, 0, np.ones(len(y)) if rows.weights is None else rows.weights)
    truth = Truth(root, root[:, None] * y_test * live, 0, centre * live)
    predictors = (
        fit_model(model, x_train[:, :width], y_train, *known) for width in experiment.widths(spans)
    )
    return score_predictors(
        experiment,
        fold,
        predictors,
        HeldOutRows(prepared.x[test], spans, y_test, weights, truth, y_train.std(0)),
    )


def score_predictors(
    experiment: Experiment, fold: int, predictors: Iterable[Predictor], test: HeldOutRows
) -> Scored:
    """`predictors` gives the fit before any group, and then each of the experiment's fits."""
    metric, truth, x, spans = experiment.metric, test.truth, test.x, test.spans

    def built_in(prediction: np.ndarray) -> np.ndarray:
        return truth.scores(metric, truth.one * prediction)[0]

    score = _Metric(metric, test, truth.weight(metric) > 0) if callable(metric) else built_in
    scores: list[np.ndarray] = []
    for width, fit in zip(experiment.widths(spans), predictors, strict=True):
        prediction = fit.predict(x[:, :width])
        # The built-in metrics count from 0, unless there are covariates.
        from_zero = not (scores or callable(metric)) and _is_constant(prediction).all()
        scores.append(np.zeros_like(truth.total) if from_zero else score(prediction))

    def parts() -> Iterator[np.ndarray]:
        for moved in experiment.shuffled(spans):
            still = x.copy()
            still[:, moved] = x[:, moved].mean(0)
            yield truth.one * (prediction - fit.predict(still))

    if callable(metric) or not fit.linear:
        shuffle = partial(_shuffled_score, experiment, fold, fit, x, score)
        scores += map(shuffle, experiment.shuffled(spans))
    else:
        scores += truth.scores(metric, truth.one * prediction, parts())[1:]
    return Scored.of(experiment, scores, truth)


def _shuffled_score(
    experiment: Experiment, fold: int, fit: Predictor, x: np.ndarray, score: Scorer, moved: slice
) -> np.ndarray:
    """The mean score over real shuffles of these columns' rows. Each set gets the same shuffles."""
    rng = generator(experiment.seed, Stream.SHUFFLES, fold)
    batch, scores = max(_BATCH // (len(x) * (x.shape[1] + fit.n_targets)), 1), []
    for start in range(0, experiment.n_repeats, batch):
        count = min(batch, experiment.n_repeats - start)
        order = np.concatenate([rng.permutation(len(x)) for _ in range(count)])
        stacked = np.tile(x, (count, 1))
        stacked[:, moved] = x[order, moved]
        scores += [score(prediction) for prediction in np.split(fit.predict(stacked), count)]
    return np.mean(scores, axis=0)


def _is_constant(prediction: np.ndarray) -> np.ndarray:
    return np.ptp(prediction, axis=0) <= NO_SHARE * np.abs(prediction[0])


class _Metric:
    """A user's metric of (row, target) arrays or, failing that, of one target at a time."""

    def __init__(self, function: Callable[..., Any], test: HeldOutRows, live: np.ndarray) -> None:
        weighted = {} if test.weights is None else {"sample_weight": test.weights}
        self.function, self.y, self.live = partial(function, **weighted), test.y, live
        self.together, self.scale = True, test.scale

    def __call__(self, prediction: np.ndarray) -> np.ndarray:
        if not (constant := _is_constant(prediction) & self.live).any():
            return self._scores(prediction)
        # A correlation is undefined for a constant prediction. This gives it 0.
        nudge = _NUDGE * np.outer(np.linspace(-1, 1, len(prediction)), self.scale * constant)
        return (self._scores(prediction + nudge) + self._scores(prediction - nudge)) / 2

    def _scores(self, prediction: np.ndarray) -> np.ndarray:
        scores, live = np.zeros(len(self.live)), np.flatnonzero(self.live)
        if self.together and len(live):
            try:
                found = np.asarray(self.function(self.y[:, live], prediction[:, live]), float)
            except (TypeError, ValueError):
                found = np.empty(0)
            if found.shape == live.shape:
                scores[live] = found
                return scores
            self.together = False
        for target in live:
            value = self.function(self.y[:, target].copy(), prediction[:, target].copy())
            if value is None or np.size(value) != 1:
                raise ValueError(
                    "metric(y_true, y_predicted) must return one number for each target, but for "
                    f"a single target it returned {value!r:.80}. Return the score alone."
                )
            scores[target] = np.asarray(value, float).item()
        return scores
