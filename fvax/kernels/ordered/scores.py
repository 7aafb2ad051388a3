"""What the ordered methods score, their closed forms, and how folds are pooled."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np

from fvax.kernels.linalg import reciprocal
from fvax.kernels.ordered.preparation import Recipe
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
    def fits(self) -> list[tuple[int, int]]:
        """How many leading groups, and prepared columns, each fit takes. The last takes all."""
        nested = [(count, span.stop) for count, span in enumerate(self.recipe.spans, 1)]
        return nested if self.method == "concat" else nested[-1:]

    @property
    def shuffled(self) -> list[slice]:
        """The prepared columns that are shuffled together for each group."""
        if self.method == "permute_current":
            return self.recipe.spans
        return [slice(0, span.stop) for span in self.recipe.spans if self.method != "concat"]


@dataclass(frozen=True)
class Truth:
    """A fold's test targets. Arrays are (target,) sums of squares, and 0 for a constant target."""

    spread: np.ndarray  # about their own mean
    total: np.ndarray  # about the full sample's mean

    def weight(self, metric: object) -> np.ndarray:
        """The fold's (target,) weight in pooled figures, before it is normalised."""
        if metric == "r2":
            return self.total
        return (self.spread > NO_SHARE * self.total).astype(float)

    def score(
        self, metric: object, bias: np.ndarray, spread: np.ndarray, agreement: np.ndarray
    ) -> np.ndarray:
        """A prediction's "r2" or "r", times the fold's weight.

        `bias` is n times its squared mean error, `spread` its centred sum of squares, and
        `agreement` its centred product with the targets. A constant prediction has r = 0.
        """
        if metric == "r2":
            return self.total - np.maximum(bias + self.spread - 2 * agreement + spread, 0)
        varies = (spread > RESOLUTION**2 * self.total) & (self.weight(metric) > 0)
        return np.clip(agreement * np.sqrt(reciprocal(spread * self.spread, varies)), -1, 1)


def shuffled_products(
    spread: np.ndarray, agreement: np.ndarray, whole: np.ndarray, part: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """A linear prediction's `spread` and `agreement`, as means over all shuffles of one part.

    `whole` and `part` are centred and (r, target), and `own` is the part's agreement. Once
    shuffled, the part keeps its spread, and on average has no product with anything else.
    """
    return spread - 2 * np.einsum("ij,ij->j", part, whole - part), agreement - own


@dataclass(frozen=True)
class Scored:
    """One fold's figures, each times the fold's weight so that they add over folds."""

    contribution: np.ndarray  # (target, group)
    score: np.ndarray  # (target,)
    score_shuffled: np.ndarray  # with the last set of columns shuffled
    weight: np.ndarray

    @classmethod
    def of(cls, experiment: Experiment, scores: Sequence[np.ndarray], truth: Truth) -> "Scored":
        """From the weighted score of each fit, then that of each shuffled set."""
        weight = truth.weight(experiment.metric)
        table = np.where(truth.total > 0 if experiment.metric == "r2" else weight > 0, scores, 0)
        if experiment.method == "concat":
            return cls(np.diff(table, axis=0, prepend=0).T, table[-1], 0 * weight, weight)
        below = experiment.method == "permute_below"
        drops = -np.diff(table, axis=0) if below else table[0] - table[1:]
        # A shuffle removes a part's signal and adds as much noise: R² falls by twice its worth.
        return cls(drops.T / (2 if experiment.metric == "r2" else 1), table[0], table[-1], weight)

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
