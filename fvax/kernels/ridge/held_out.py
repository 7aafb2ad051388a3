"""Held-out R²: ridge on the features, beside an unpenalised intercept and covariates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.inference.adjustment import formula_holds
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.linalg import diagonal, reciprocal, whitener
from fvax.kernels.ridge.path import Products, Ridge, best_penalty
from fvax.kernels.shapley.game import Game, Players, widest_first
from fvax.kernels.shapley.nodes import GramNodes
from fvax.kernels.summary.moments import Moments
from fvax.kernels.summary.shards import Summary

_MODERATE = 0.1


@dataclass(frozen=True)
class Fold:
    """One fold's (direction,) squared errors, and the penalties behind them."""

    error: np.ndarray
    covariate_error: np.ndarray  # of the intercept and covariates alone
    total: np.ndarray  # about the full sample's mean
    penalty: np.ndarray


def inner_errors(
    summary: Summary, plan: Plan, n_covariates: int, piece: int, n_pieces: int
) -> dict[int, np.ndarray]:
    """One piece of the inner cross-validation: fold -> (penalty, direction) errors."""

    def path_errors(train: Moments, tests: list[Moments]) -> list[np.ndarray]:
        fitted, *scored = _products(summary, n_covariates, train, *tests)
        return list(map(Ridge(fitted).path_errors, scored))

    return inner_search(summary, plan, piece, n_pieces, path_errors)


def inner_search(
    summary: Summary,
    plan: Plan,
    piece: int,
    n_pieces: int,
    path_errors: Callable[[Moments, list[Moments]], list[np.ndarray]],
) -> dict[int, np.ndarray]:
    """For each fold, the sum of `path_errors(train, tests)` over one piece of its inner folds.

    Two folds that each hold out the other train on the same rows, and share that fit.
    """
    adjacent_only = formula_holds(summary, plan) and _has_rows_to_spare(summary)
    jobs: dict[bytes, list[tuple[int, np.ndarray, np.ndarray]]] = {}
    for fold in range(len(plan.test)):
        for train, test in plan.inner_folds(fold, adjacent_only):
            jobs.setdefault(train.tobytes(), []).append((fold, train, test))
    errors: dict[int, np.ndarray] = {}
    for shared in list(jobs.values())[piece::n_pieces]:
        tests = [summary.subset(test) for _, _, test in shared]
        found = path_errors(summary.subset(shared[0][1]), tests)
        for (fold, _, _), own in zip(shared, found, strict=True):
            errors[fold] = errors.get(fold, 0) + own
    return errors


def choose_penalty(inner: Sequence[np.ndarray], n_directions: int) -> np.ndarray:
    """(direction,) penalties for a fold, from its inner folds' (penalty, direction) errors."""
    if not inner:  # the training rows are a single unit, or a single shard
        return np.full(n_directions, _MODERATE)
    return best_penalty(np.sum(inner, axis=0))


def score_fold(
    summary: Summary, plan: Plan, n_covariates: int, fold: int, *inner: dict[int, np.ndarray]
) -> Fold:
    """Fit a fold's training rows, under the penalties that they choose, and score its test rows."""
    train, test = split(summary, plan, fold)
    fitted, scored = _products(summary, n_covariates, train, test)
    penalty = choose_penalty([piece[fold] for piece in inner if fold in piece], len(fitted.yy))
    error = np.maximum(scored.errors(Ridge(fitted).coefficients(penalty)), 0)
    return Fold(error, scored.yy, test.y_squares(summary.total.y_mean), penalty)


def held_out_games(
    summary: Summary, plan: Plan, n_covariates: int, players: Players, fold: int, scored: Fold
) -> list[Game]:
    """A fold's games on the fall in test error: one for each penalty that the full bank chose."""
    order, widths, columns = widest_first(players)
    sides = _products(summary, n_covariates, *split(summary, plan, fold), compress=False)
    grams = [side.xx[np.ix_(columns, columns)] for side in sides]
    games = []
    for penalty in np.unique(scored.penalty[np.isfinite(scored.penalty)]):
        chosen = np.flatnonzero(scored.penalty == penalty)
        train, test = (
            np.hstack([gram, side.xy[np.ix_(columns, chosen)]])[None]
            for gram, side in zip(grams, sides, strict=True)
        )
        diagonal(train[0, :, : len(columns)])[:] += penalty
        games.append(Game(order, widths, 0 * widths, GramNodes(train, test), directions=chosen))
    return games


def _has_rows_to_spare(summary: Summary) -> bool:
    """Whether two inner folds choose the penalty as well as four, for independent rows."""
    return float(summary.total.count) >= max(3 * len(summary.conditioning.size), 750)


def split(summary: Summary, plan: Plan, fold: int) -> tuple[Moments, Moments]:
    """A fold's training and test moments."""
    test = summary.subset(plan.test[fold])
    rest = (plan.train[fold] != plan.test[fold]).all()
    return summary.total - test if rest else summary.subset(plan.train[fold]), test


def unit_scales(summary: Summary, train: Moments) -> np.ndarray:
    """(p,) factors that give each centred design column unit norm on `train`; 0 if constant."""
    conditioning = summary.conditioning
    mean = train.xx[0] * reciprocal(train.weight, train.weight > 0)
    if conditioning.mix is None:
        variance = diagonal(train.xx) - mean * train.xx[0]
    else:
        centred = train.xx - np.outer(mean, train.xx[0])
        variance = np.einsum("kp,kp->p", conditioning.mix, centred @ conditioning.mix)
    variance[0] = train.weight
    varies = variance > np.maximum(conditioning.noise**2, 1e-12 * conditioning.size**2)
    return np.sqrt(reciprocal(variance, varies))


def _products(
    summary: Summary, n_covariates: int, train: Moments, *tests: Moments, compress: bool = True
) -> list[Products]:
    """Each set's products, scaled and with intercept and covariates removed as on `train`.

    With `compress`, a bank wider than its rank is replaced by one with the same ridge fits.
    """
    conditioning, fixed, sets = summary.conditioning, 1 + n_covariates, [train, *tests]
    scale = unit_scales(summary, train)
    if conditioning.mix is None:
        tables = [(s.xx * scale * scale[:, None], s.xy * scale[:, None], s.yy) for s in sets]
    else:
        change = conditioning.mix * scale
        if compress and change.shape[1] - fixed > 1.5 * len(change):
            root = np.asarray(np.linalg.qr(change[:, fixed:].T, mode="r"))
            change = np.hstack([change[:, :fixed], root.T])
        tables = [(s.xx, s.xy, s.yy) for s in (moments.rebased(change) for moments in sets)]
    return partial_out(tables, fixed)


def partial_out(tables: Sequence[tuple[np.ndarray, ...]], fixed: int) -> list[Products]:
    """Remove the `fixed` leading columns from each (xx, xy, yy), as fitted on the first."""
    xx, xy, _ = tables[0]
    whiten = whitener(xx[None, :fixed, :fixed], fixed)[0][0]
    on_x, on_y = (whiten.T @ (whiten @ part) for part in (xx[:fixed, fixed:], xy[:fixed]))
    products = []
    for xx, xy, yy in tables:
        head, side = xx[:fixed, :fixed], xx[:fixed, fixed:]
        x_left, y_left = side - head @ on_x, xy[:fixed] - head @ on_y
        outer = np.vstack([on_x, side]).T
        products.append(
            Products(
                xx[fixed:, fixed:] - outer @ np.vstack([x_left, on_x]),
                xy[fixed:] - outer @ np.vstack([y_left, on_y]),
                yy - np.einsum("km,km->m", on_y, xy[:fixed] + y_left),
            )
        )
    return products
