"""Ordered contributions of the held-out ridge, from a summary's moments alone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import diagonal, reciprocal, squares, stand_in
from fvax.kernels.ordered.preparation import Preparation, Recipe, prepare
from fvax.kernels.ordered.scores import Experiment, Scored, Truth, shuffled_products
from fvax.kernels.ridge.held_out import (
    choose_penalty,
    inner_search,
    partial_out,
    split,
    unit_scales,
)
from fvax.kernels.ridge.path import Products, Ridge
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class RidgeFits:
    """A fold's preparation, and the (prepared column, target) coefficients of each of its fits."""

    preparation: Preparation
    coefficients: Iterable[np.ndarray]


def inner_errors(
    summary: Summary, plan: Plan, experiment: Experiment, piece: int, n_pieces: int
) -> dict[int, np.ndarray]:
    """One piece of the inner cross-validation: fold -> (fit, penalty, target) errors."""

    def path_errors(train: Moments, tests: list[Moments]) -> list[np.ndarray]:
        preparation = _prepare(summary, experiment.recipe, train)
        problems = _problems(summary, experiment, preparation, train, *tests)
        errors = [list(map(ridge.path_errors, scored)) for ridge, scored, _ in problems]
        return list(np.swapaxes(errors, 0, 1))

    return inner_search(summary, plan, piece, n_pieces, path_errors)


def fit_fold(
    summary: Summary, plan: Plan, experiment: Experiment, fold: int, *inner: dict[int, np.ndarray]
) -> RidgeFits:
    fits = _fit(summary, experiment, split(summary, plan, fold)[0], fold, inner)
    return replace(fits, coefficients=list(fits.coefficients))


def score_fold(
    summary: Summary, plan: Plan, experiment: Experiment, fold: int, *inner: dict[int, np.ndarray]
) -> Scored:
    """Fit a fold's training rows, and score its test rows; shuffles are in closed form."""
    train, test = split(summary, plan, fold)
    fits = _fit(summary, experiment, train, fold, inner)
    xx, xy, yy = test.centred()
    truth = Truth(yy, test.y_squares(summary.total.y_mean))

    def prepared(matrix: np.ndarray) -> np.ndarray:
        return fits.preparation(_in_columns(summary, matrix))

    rows, xy = prepared(_stand_in(summary, xx)), prepared(xy.T).T
    (drift,) = prepared(test.xx[:1, 1:] / test.weight - train.xx[:1, 1:] / train.weight)
    scores = []
    for fitted in fits.coefficients:
        used = slice(len(fitted))
        bias = test.weight * (train.y_mean + drift[used] @ fitted - test.y_mean) ** 2
        whole, agreements = rows[:, used] @ fitted, xy[used] * fitted
        products = squares(whole), agreements.sum(0)
        scores.append(truth.score(experiment.metric, bias, *products))
    part = np.zeros_like(whole)
    for moved, span in zip(experiment.shuffled, experiment.recipe.spans, strict=False):
        part = rows[:, span] @ fitted[span] + (part if moved.start < span.start else 0)
        mean = shuffled_products(*products, whole, part, agreements[moved].sum(0))
        scores.append(truth.score(experiment.metric, bias, *mean))
    return Scored.of(experiment, scores, truth)


def kept_variance(summary: Summary, plan: Plan, recipe: Recipe, fold: int) -> np.ndarray:
    """(group,) the share of variance that PCA keeps on a fold's training rows."""
    return _prepare(summary, recipe, summary.subset(plan.train[fold])).kept


def _fit(
    summary: Summary,
    experiment: Experiment,
    train: Moments,
    fold: int,
    inner: Sequence[dict[int, np.ndarray]],
) -> RidgeFits:
    """The fits are made one at a time, as they are read: there may be hundreds."""
    preparation = _prepare(summary, experiment.recipe, train)

    def coefficients() -> Iterator[np.ndarray]:
        for fit, (ridge, _, back) in enumerate(_problems(summary, experiment, preparation, train)):
            errors = [piece[fold][fit] for piece in inner if fold in piece]
            penalty = choose_penalty(errors, len(train.yy))
            fitted = ridge.coefficients(penalty)
            yield fitted if back is None else back @ fitted

    return RidgeFits(preparation, coefficients())


def _prepare(summary: Summary, recipe: Recipe, train: Moments) -> Preparation:
    def rows() -> np.ndarray:
        xx = train.xx[1:, 1:] - np.outer(train.xx[0, 1:] / train.weight, train.xx[0, 1:])
        return _in_columns(summary, _stand_in(summary, xx))

    scales = unit_scales(summary, train)[1:]
    return prepare(recipe, reciprocal(scales**2, scales > 0), float(train.weight), rows)


def _problems(
    summary: Summary, experiment: Experiment, preparation: Preparation, *sets: Moments
) -> Iterator[tuple[Ridge, list[Products], np.ndarray | None]]:
    """Each fit's ridge on the first set, and the products of the other sets.

    Columns that far outnumber their rank are replaced by fewer with the same ridge fits. The
    third item then takes coefficients back to the prepared columns.
    """
    centred = partial_out([(each.xx, each.xy, each.yy) for each in sets], 1)
    mix = summary.conditioning.mix
    change = None if mix is None else preparation(mix[1:, 1:])
    widest = sum(experiment.recipe.widths) if change is None else int(1.5 * len(change))
    if change is None:
        narrow = [
            Products(preparation(preparation(each.xx).T), preparation(each.xy.T).T, each.yy)
            for each in centred
        ]
    else:
        needed = max((width for _, width in experiment.fits if width <= widest), default=0)
        narrow = _changed(centred, change[:, :needed])
    for n_groups, width in experiment.fits:
        if change is None or width <= widest:
            back = None
            own = [Products(each.xx[:width, :width], each.xy[:width], each.yy) for each in narrow]
        else:
            back, triangle = np.linalg.qr(change[:, :width].T)
            own = _changed(centred, triangle.T)
        yield Ridge(own[0], preparation.typical_norm(n_groups)), own[1:], back


def _changed(sets: list[Products], change: np.ndarray) -> list[Products]:
    return [Products(change.T @ each.xx @ change, change.T @ each.xy, each.yy) for each in sets]


def _stand_in(summary: Summary, xx: np.ndarray) -> np.ndarray:
    """(rank, k) rows that have these centred products in the summary's basis."""
    return stand_in(xx, diagonal(summary.total.xx)[1:])


def _in_columns(summary: Summary, centred: np.ndarray) -> np.ndarray:
    """(r, k) in the summary's basis, without the intercept -> (r, column) of the bank."""
    return (
        centred if summary.conditioning.mix is None else centred @ summary.conditioning.mix[1:, 1:]
    )
