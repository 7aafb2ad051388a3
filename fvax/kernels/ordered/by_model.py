"""Ordered contributions from the rows themselves: for a user's model, or a user's metric."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np

from fvax.kernels.inference.resampling import Plan, Stream, generator
from fvax.kernels.linalg import squares, stand_in
from fvax.kernels.ordered.by_ridge import RidgeFits
from fvax.kernels.ordered.estimators import Predictor, fit_model
from fvax.kernels.ordered.preparation import Preparation, Recipe, prepare
from fvax.kernels.ordered.scores import Experiment, Scored, Truth, shuffled_products
from fvax.kernels.summary.shards import Rows

# Shuffled copies are predicted together, up to about this many numbers: each call has a price.
_BATCH = 2**21

Scorer = Callable[[np.ndarray], np.ndarray]


def prepare_rows(
    rows: Rows, precision: np.ndarray, plan: Plan, recipe: Recipe, fold: int
) -> Preparation:
    """The recipe, fitted to a fold's training rows."""
    train = np.asarray(rows.design[0][plan.train[fold, plan.shards()]], float)
    mean = train.mean(0)
    varies = np.ptp(train, axis=0) > 2 * precision * np.abs(mean)
    train -= mean
    norms = squares(train) * varies

    def fewest_rows() -> np.ndarray:
        return stand_in(train.T @ train, norms) if len(train) > 2 * len(norms) else train

    return prepare(recipe, norms, len(train), fewest_rows)


def score_model(
    rows: Rows,
    targets: slice,
    live: np.ndarray,
    plan: Plan,
    experiment: Experiment,
    fold: int,
    preparation: Preparation,
    model: Any,
) -> Scored:
    """Fit clones of the model to a fold's training rows, and score its test rows."""
    train, test = _masks(plan, fold)
    y, x = rows.targets[:, targets], _prepared(rows, train, preparation, keep_raw=True)
    x_train, y_train = x[train], np.asarray(y[train], float)
    fits = (fit_model(model, x_train[:, :width], y_train) for _, width in experiment.fits)
    return _score(experiment, fold, fits, x[test], y, test, live[targets])


def score_ridge(
    rows: Rows, live: np.ndarray, plan: Plan, experiment: Experiment, fold: int, ridge: RidgeFits
) -> Scored:
    """Score a fold's ridge fits on its test rows."""
    train, test = _masks(plan, fold)
    x, mean = _prepared(rows, train, ridge.preparation), rows.targets[train].mean(0, float)
    fits = (Predictor.affine(fitted, mean) for fitted in ridge.coefficients)
    return _score(experiment, fold, fits, x[test], rows.targets, test, live)


def _masks(plan: Plan, fold: int) -> tuple[np.ndarray, np.ndarray]:
    shards = plan.shards()
    return plan.train[fold, shards], plan.test[fold, shards]


def _prepared(
    rows: Rows, train: np.ndarray, preparation: Preparation, keep_raw: bool = False
) -> np.ndarray:
    """All the rows, prepared. With `keep_raw`, a group that needs nothing is not even centred."""
    (x,), recipe = rows.design, preparation.recipe
    prepared = preparation(x - x[train].mean(0, float))
    for group, span in enumerate(recipe.spans):
        if keep_raw and recipe.leaves_alone(group):
            prepared[:, span] = x[:, recipe.columns[group]]
    return prepared


def _score(
    experiment: Experiment,
    fold: int,
    fits: Iterable[Predictor],
    x: np.ndarray,
    targets: np.ndarray,
    test: np.ndarray,
    live: np.ndarray,
) -> Scored:
    """`x` holds the test rows, and `targets` all rows, of which `test` marks those."""
    y, metric = np.asarray(targets[test], float), experiment.metric
    mean = y.mean(0)
    centred = y - mean
    spread = squares(centred) * live
    truth = Truth(spread, spread + live * len(y) * (mean - targets.mean(0, float)) ** 2)

    def products(prediction: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        level = prediction.mean(0)
        about = prediction - level
        return len(y) * (level - mean) ** 2, squares(about), np.einsum("ij,ij->j", about, centred)

    def built_in(prediction: np.ndarray) -> np.ndarray:
        return truth.score(metric, *products(prediction))

    score = _Metric(metric, y, truth.weight(metric) > 0) if callable(metric) else built_in
    scores = []
    for (_, width), fit in zip(experiment.fits, fits, strict=True):
        prediction = fit.predict(x[:, :width])
        scores.append(score(prediction))
    if callable(metric) or not fit.linear:
        scores += map(
            partial(_shuffled_score, experiment, fold, fit, x, score), experiment.shuffled
        )
    elif experiment.shuffled:
        (bias, *own), whole = products(prediction), prediction - prediction.mean(0)
        for moved in experiment.shuffled:
            still = x.copy()
            still[:, moved] = x[:, moved].mean(0)
            part = prediction - fit.predict(still)
            agreement = np.einsum("ij,ij->j", part, centred)
            expected = shuffled_products(own[0], own[1], whole, part, agreement)
            scores.append(truth.score(metric, bias, *expected))
    return Scored.of(experiment, scores, truth)


def _shuffled_score(
    experiment: Experiment, fold: int, fit: Predictor, x: np.ndarray, score: Scorer, moved: slice
) -> np.ndarray:
    """The mean score over real shuffles of these columns' rows. Each set gets the same shuffles."""
    rng = generator(experiment.seed, Stream.SHUFFLES, fold)
    batch, scores = max(_BATCH // (len(x) * (x.shape[1] + fit.n_targets)), 1), []
    for start in range(0, experiment.n_repeats, batch):
        count = min(batch, experiment.n_repeats - start)
        stacked = np.tile(x, (count, 1))
        stacked[:, moved] = x[
            np.concatenate([rng.permutation(len(x)) for _ in range(count)]), moved
        ]
        scores += [score(prediction) for prediction in np.split(fit.predict(stacked), count)]
    return np.mean(scores, axis=0)


class _Metric:
    """A user's metric of (row, target) arrays or, failing that, of one target at a time."""

    def __init__(self, function: Callable[..., Any], y: np.ndarray, live: np.ndarray) -> None:
        self.function, self.y, self.live, self.together = function, y, live, True

    def __call__(self, prediction: np.ndarray) -> np.ndarray:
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
