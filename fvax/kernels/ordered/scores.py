"""What the ordered methods score, their closed forms, and how folds are pooled."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fvax.kernels.absorption import Gram
from fvax.kernels.linalg import dots, reciprocal, squares
from fvax.kernels.ridge.preparation import Recipe
from fvax.kernels.tolerances import NO_SHARE, RESOLUTION

Method: TypeAlias = Literal["concat", "permute_below", "permute_current"]
Metric: TypeAlias = Literal["r2", "r"]


@dataclass(frozen=True)
class Experiment:
    """A method, and everything else that is the same in each fold."""

    method: Method
    recipe: Recipe
    metric: Metric | Callable[..., object]
    n_repeats: int
    seed: int

    @property
    def fits(self) -> tuple[int, ...]:
        """How many leading groups each fit takes. The last takes all."""
        n_groups = len(self.recipe.widths)
        return tuple(range(1, n_groups + 1)) if self.method == "concat" else (n_groups,)

    def widths(self, spans: Sequence[slice]) -> list[int]:
        """How many columns there are before any group, and in each fit, given the groups' own."""
        return [spans[0].start, *(spans[count - 1].stop for count in self.fits)]

    def shuffled(self, spans: Sequence[slice]) -> list[slice]:
        """The columns that are shuffled together for each group, given the groups' own."""
        if self.method == "permute_below":
            return [slice(spans[0].start, span.stop) for span in spans]
        return list(spans) if self.method == "permute_current" else []


class Truth:
    """A fold's test targets, on rows that carry their root weights or stand in for such rows.

    Sums of squares are (target,), and 0 for a constant target.
    """

    def __init__(
        self, one: np.ndarray, y: np.ndarray, leftover: np.ndarray | float, centre: np.ndarray
    ) -> None:
        """`one` is the (row,) intercept, and `centre` the full sample's mean."""
        self.one, self.mass = one[:, None], float(one @ one)
        self.mean, self.centred = self._centre(y)
        self.spread = np.maximum(squares(self.centred) + leftover, 0)  # about their own mean
        self.total = self.spread + self.mass * (self.mean - centre) ** 2

    def weight(self, metric: object) -> np.ndarray:
        """The fold's (target,) weight in pooled figures, before it is normalised."""
        if metric == "r2":
            return self.total
        return (self.spread > NO_SHARE * self.total).astype(float)

    def scores(
        self, metric: object, prediction: np.ndarray, parts: Iterable[np.ndarray] = ()
    ) -> list[np.ndarray]:
        """A prediction's "r2" or "r", times the fold's weight; then with each part shuffled.

        Those are means over all shuffles, of an additive part: it keeps its spread, and on average
        has no product with anything else.
        """
        level, whole = self._centre(prediction)
        bias = self.mass * (level - self.mean) ** 2
        spread, agreement = self._product(whole, whole), self._agreement(whole)
        scores = [self._score(metric, bias, spread, agreement)]
        for _, part in map(self._centre, parts):
            shuffled = spread - 2 * self._product(part, whole - part)
            scores.append(self._score(metric, bias, shuffled, agreement - self._agreement(part)))
        return scores

    def _centre(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean = self.one[:, 0] @ values / (self.mass or 1)
        return mean, values - self.one * mean

    def _product(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return dots(first, second)

    def _agreement(self, centred: np.ndarray) -> np.ndarray:
        return dots(centred, self.centred)

    def _score(
        self, metric: object, bias: np.ndarray, spread: np.ndarray, agreement: np.ndarray
    ) -> np.ndarray:
        """A constant prediction has r = 0."""
        if metric == "r2":
            return self.total - np.maximum(bias + self.spread - 2 * agreement + spread, 0)
        varies = (spread > RESOLUTION**2 * self.total) & (self.weight(metric) > 0)
        return np.clip(agreement * np.sqrt(reciprocal(spread * self.spread, varies)), -1, 1)


class TruthInProducts(Truth):
    """The same from a fold's products, for predictions that are (column, target) coefficients."""

    def __init__(self, gram: Gram, xy: np.ndarray, yy: np.ndarray, centre: np.ndarray) -> None:
        self.gram, self.xy, self.mass = gram, xy, float(gram.xx[0, 0])
        self.mean = xy[0] / (self.mass or 1)
        self.spread = np.maximum(yy - xy[0] * self.mean, 0)
        self.total = self.spread + self.mass * (self.mean - centre) ** 2

    def _centre(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, centred = (
            self.gram.dense_columns([0])[:, 0] @ values / (self.mass or 1),
            values.copy(),
        )
        centred[0] -= mean
        return mean, centred

    def _product(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return dots(first, self.gram @ second)

    def _agreement(self, centred: np.ndarray) -> np.ndarray:
        return dots(centred, self.xy)


@dataclass(frozen=True)
class Scored:
    """One fold's figures, each times the fold's weight so that they add over folds."""

    contribution: np.ndarray  # (target, group)
    score: np.ndarray  # (target,)
    score_shuffled: np.ndarray  # with the last set of columns shuffled
    covariate_score: np.ndarray  # before any group
    weight: np.ndarray

    @classmethod
    def of(cls, experiment: Experiment, scores: Sequence[np.ndarray], truth: Truth) -> "Scored":
        """From the weighted scores: before any group, of each fit, and of each shuffled set."""
        weight = truth.weight(experiment.metric)
        table = np.where(weight > 0, scores, 0)
        if experiment.method == "concat":
            return cls(np.diff(table, axis=0).T, table[-1], np.zeros_like(weight), table[0], weight)
        base, table = table[0], table[1:]
        below = experiment.method == "permute_below"
        drops = -np.diff(table, axis=0) if below else table[0] - table[1:]
        # A shuffle removes a part's signal and adds as much noise: R² falls by twice its worth.
        halved = drops.T / (2 if experiment.metric == "r2" else 1)
        return cls(halved, table[0], table[-1], base, weight)

    def __add__(self, other: "Scored") -> "Scored":
        return Scored(*map(np.add, vars(self).values(), vars(other).values()))

    def select(self, targets: slice) -> "Scored":
        return Scored(*(values[targets] for values in vars(self).values()))


def join(parts: Sequence[Scored]) -> Scored:
    """The figures of several sets of targets, side by side."""
    return Scored(*map(np.concatenate, zip(*(vars(part).values() for part in parts), strict=True)))


def pooled(folds: Sequence[Scored], name: str) -> np.ndarray:
    """The weighted mean of a figure over folds; NaN for a target that has no weight."""
    weight = np.sum([fold.weight for fold in folds], axis=0)
    summed = np.sum([getattr(fold, name) for fold in folds], axis=0)
    return (summed.T / np.where(weight > 0, weight, np.nan)).T


def by_fold(folds: Sequence[Scored], name: str) -> np.ndarray:
    """(fold, target, ...)."""
    return np.array([pooled([fold], name) for fold in folds])


def fold_weights(folds: Sequence[Scored], chosen: slice) -> np.ndarray:
    """(chosen fold, target) weights, which sum to 1 over all folds."""
    weights = np.array([fold.weight for fold in folds])
    return weights[chosen] / np.where(weights.any(0), weights.sum(0), np.nan)
