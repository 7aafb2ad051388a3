"""Choose each target's penalties on inner folds: one for all groups, or one for each.

One penalty lets a wide group drown a narrow one. Separate ones are found by backfitting, which
needs no factorisation beyond each group's own. They are kept only where they beat the single
penalty by more than the choice of so many could by chance.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.linalg import squares
from fvax.kernels.ridge.path import PENALTIES, Path, best
from fvax.kernels.ridge.preparation import Recipe
from fvax.kernels.ridge.splits import Split
from fvax.kernels.tolerances import AGREEMENT

# Past this many groups, those within a factor of four in width share a penalty.
MAX_BANDS = 32
# Whether each sweep over the groups chooses penalties, or only refits under them.
_SWEEPS = (True, False, True, False)
# What each further penalty must gain, in units of one row's mean squared error.
_PRICE = 4
# The most degrees of freedom that one band may spend, for each training row. One that all but
# interpolates stalls the backfit, whose error then says nothing about the exact fit.
_MOST_FREEDOM = 0.9
# For training rows that cannot be cut, because they are a single unit.
_MODERATE = 0.1


@dataclass(frozen=True)
class InnerFold:
    """One test set of a split, with the targets of both."""

    split: Split
    index: int  # of the test set among the split's sets
    train: np.ndarray  # (row, target)
    test: np.ndarray
    leftover: np.ndarray  # (target,) squares of the test targets that no column could fit
    n_train: float  # real rows
    n_test: float
    shared: np.ndarray  # (penalty, target) from `shared_errors`
    units: np.ndarray  # what a penalty of 1 is here: for each band, and last for all as one


@dataclass(frozen=True)
class Bands:
    """The sets of groups that share a penalty."""

    of_group: np.ndarray  # numbered in the order of their first groups
    visits: list[int]  # from narrow to wide, and then in the bank's order

    @classmethod
    def of(cls, recipe: Recipe, n_groups: int) -> "Bands":
        """For the recipe's leading groups. One without columns joins another's band."""
        widths = np.array(recipe.widths[:n_groups])
        # A group of fewer columns than the price could not earn a penalty of its own.
        keys = np.where(widths < _PRICE, -1, np.arange(n_groups))
        if len(np.unique(keys)) > MAX_BANDS:
            keys = np.log2(np.maximum(widths, 1)) // 2
        keys = np.where(widths > 0, keys, keys[widths.argmax()])
        _, leader, of_group = np.unique(keys, return_index=True, return_inverse=True)
        of_group = np.argsort(np.argsort(leader))[of_group]
        first = np.full(of_group.max() + 1, np.inf)
        np.minimum.at(
            first, of_group, [own[0] if len(own) else np.inf for own in recipe.columns[:n_groups]]
        )
        return cls(of_group, np.lexsort([first, np.bincount(of_group, widths)]).tolist())


def shared_errors(
    split: Split, unit: float, targets: Sequence[Sequence[np.ndarray]]
) -> list[list[np.ndarray]]:
    """[chunk][test set] (penalty, target) changes in test error, under one penalty for all groups.

    `targets` gives each chunk's (row, target) values in each of the split's sets.
    """
    whole = split.as_one()
    tests = [whole.scores(own) for own in split.rows[1:]]
    paths = [Path(whole.spectrum, unit * PENALTIES, own.T @ own) for own in tests]
    errors = []
    for y_train, *y_tests in targets:
        scores = whole.products(y_train)
        errors.append(
            [path(scores, x.T @ y) for path, x, y in zip(paths, tests, y_tests, strict=True)]
        )
    return errors


def choose_penalties(
    folds: Sequence[InnerFold], bands: Bands, units: np.ndarray, n_targets: int
) -> np.ndarray:
    """(group, target) penalties. `units` are those of the whole training set."""
    if not folds:
        return np.full((len(bands.of_group), n_targets), _MODERATE * units[-1])
    unfitted = np.sum([fold.leftover + squares(fold.test) for fold in folds], axis=0)
    errors = unfitted + np.sum([fold.shared for fold in folds], axis=0)
    one = best(errors, unfitted)
    shared = np.tile(units[-1] * PENALTIES[one], (len(bands.of_group), 1))
    if len(bands.visits) == 1:
        return shared
    chosen, changes = _backfit(folds, bands, unfitted)
    gains = [fold.shared[one, np.arange(n_targets)] for fold in folds] - changes
    gain, n_rows = gains.sum(0), sum(fold.n_test for fold in folds)
    price = _PRICE * (len(bands.visits) - 1) * (unfitted + changes.sum(0)) / n_rows
    # A gain that rests on one fold may rest on one outlier.
    earned = (gain > price + AGREEMENT * unfitted) & ((gain > gains.max(0)) | (len(folds) == 1))
    return np.where(earned, (units[:-1, None] * PENALTIES[chosen])[bands.of_group], shared)


def _backfit(
    folds: Sequence[InnerFold], bands: Bands, unfitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(band, target) positions among the penalties, and the (fold, target) changes in test error.

    Each band in turn is fitted to what the others leave.
    """
    fits = [_Fit(fold, fold.split.pooled(bands.of_group)) for fold in folds]
    chosen = np.empty((len(bands.visits), len(unfitted)), int)
    for choosing in _SWEEPS:
        for band in bands.visits:
            scores = [fit.release(band) for fit in fits]
            if choosing:
                errors = sum(fit.errors(band, own) for fit, own in zip(fits, scores, strict=True))
                chosen[band] = best(np.asarray(errors), unfitted)
            for fit, own in zip(fits, scores, strict=True):
                fit.update(band, own, PENALTIES[chosen[band]])
    return chosen, np.array([fit.change() for fit in fits])


class _Fit:
    """The state of a backfit on one inner fold. Side 0 is its training set, and 1 its test set."""

    def __init__(self, fold: InnerFold, split: Split) -> None:
        self.fold, self.split, sets = fold, split, (0, fold.index)
        self.rows = [split.rows[index] for index in sets]
        self.grams = split.grams and [split.grams[index] for index in sets]
        self.coefficients = np.zeros((len(split.spectrum), fold.train.shape[1]))
        # With products: those with the targets. Without: the residuals, kept up to date.
        self.state = [
            x.T @ y if self.grams else y.copy()
            for x, y in zip(self.rows, (fold.train, fold.test), strict=True)
        ]
        self.paths = [
            Path(split.spectrum[at], unit * PENALTIES, split.gram(fold.index, at))
            for at, unit in zip(split.spans, fold.units, strict=False)
        ]

    def release(self, band: int) -> np.ndarray:
        """Take a band out of the fit, and give its products with the training residuals."""
        at = self.split.spans[band]
        if not self.grams and self.coefficients[at].any():
            for x, residuals in zip(self.rows, self.state, strict=True):
                residuals += x[:, at] @ self.coefficients[at]
        self.coefficients[at] = 0
        return self.products(0, at)

    def products(self, side: int, at: slice) -> np.ndarray:
        """(column, target) products of these columns with the residuals."""
        if self.grams:
            return self.state[side][at] - self.grams[side][at] @ self.coefficients
        return self.rows[side][:, at].T @ self.state[side]

    def errors(self, band: int, scores: np.ndarray) -> np.ndarray:
        errors = self.paths[band](scores, self.products(1, self.split.spans[band]))
        errors[self.paths[band].freedom > _MOST_FREEDOM * self.fold.n_train] = np.inf
        return errors

    def update(self, band: int, scores: np.ndarray, penalty: np.ndarray) -> None:
        at = self.split.spans[band]
        scores /= self.split.spectrum[at, None] + self.fold.units[band] * penalty
        if not self.grams:
            for x, residuals in zip(self.rows, self.state, strict=True):
                residuals -= x[:, at] @ scores
        self.coefficients[at] = scores

    def change(self) -> np.ndarray:
        predicted = self.rows[1] @ self.coefficients
        return np.einsum("ij,ij->j", predicted, predicted - 2 * self.fold.test)
