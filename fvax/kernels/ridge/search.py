"""Choose each target's penalties on inner folds: one for all groups, or one for each.

One penalty lets a wide group drown a narrow one. Separate ones are found by backfitting, which
needs no factorisation beyond each group's own. They are kept only where they beat the single
penalty by more than the choice of so many could by chance.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Protocol

import numpy as np

from fvax.kernels.ridge.path import PENALTIES, best
from fvax.kernels.ridge.preparation import Recipe
from fvax.kernels.tolerances import AGREEMENT

# Past this many groups, those within a factor of four in width share a penalty.
MAX_BANDS = 32
# Whether each sweep over the groups chooses penalties, or only refits under them.
_SWEEPS = (True, False, True, False)
# What each further penalty must gain, in units of one row's mean squared error.
_PRICE = 4
# The most degrees of freedom that one band may spend, for each training row. One that all but
# interpolates stalls the backfit, whose error then says nothing about the exact fit.
MOST_FREEDOM = 0.9
# For training rows that cannot be cut, because they are a single unit.
_MODERATE = 0.1


class Backfit(Protocol):
    """A fit of the bands to one or more inner training sets, each scored on one test set."""

    def release(self, band: int) -> np.ndarray:
        """Take a band out of the fit, and give its products with the training residuals."""

    def errors(self, band: int, scores: np.ndarray) -> np.ndarray:
        """(penalty, target) changes in test error, if the band were fitted to those products."""

    def update(self, band: int, scores: np.ndarray, penalty: np.ndarray) -> None:
        """Fit it, under each target's own penalty."""

    def changes(self) -> list[np.ndarray]:
        """For each test set, what all the bands together change its (target,) errors by."""


@dataclass(frozen=True)
class InnerFold:
    """One test set of an inner training set."""

    unfitted: np.ndarray  # (target,) its squared errors before any feature
    n_test: float  # real rows
    shared: np.ndarray  # (penalty, target) changes in those, under one penalty for all groups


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


def choose_penalties(
    folds: Sequence[InnerFold],
    backfits: Callable[[Bands], Sequence[Backfit]],
    bands: Bands,
    units: np.ndarray,
    n_targets: int,
) -> np.ndarray:
    """(group, target) penalties. `units` are those of the whole training set."""
    if not folds:
        return np.full((len(bands.of_group), n_targets), _MODERATE * units[-1])
    unfitted = np.sum([fold.unfitted for fold in folds], axis=0)
    errors = unfitted + np.sum([fold.shared for fold in folds], axis=0)
    one = best(errors, unfitted)
    shared = np.tile(units[-1] * PENALTIES[one], (len(bands.of_group), 1))
    if len(bands.visits) == 1:
        return shared
    chosen, changes = _backfit(backfits(bands), bands, unfitted)
    gains = [fold.shared[one, np.arange(n_targets)] for fold in folds] - changes
    gain, n_rows = gains.sum(0), sum(fold.n_test for fold in folds)
    price = _PRICE * (len(bands.visits) - 1) * (unfitted + changes.sum(0)) / n_rows
    # A gain that rests on one fold may rest on one outlier.
    earned = (gain > price + AGREEMENT * unfitted) & ((gain > gains.max(0)) | (len(folds) == 1))
    return np.where(earned, (units[:-1, None] * PENALTIES[chosen])[bands.of_group], shared)


def _backfit(
    fits: Sequence[Backfit], bands: Bands, unfitted: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """(band, target) positions among the penalties, and the (fold, target) changes in test error.

    Each band in turn is fitted to what the others leave.
    """
    chosen = np.empty((len(bands.visits), len(unfitted)), int)
    for choosing in _SWEEPS:
        for band in bands.visits:
            scores = [fit.release(band) for fit in fits]
            if choosing:
                errors = (fit.errors(band, own) for fit, own in zip(fits, scores, strict=True))
                chosen[band] = best(reduce(np.add, errors), unfitted)
            for fit, own in zip(fits, scores, strict=True):
                fit.update(band, own, PENALTIES[chosen[band]])
    return chosen, np.array([own for fit in fits for own in fit.changes()])
