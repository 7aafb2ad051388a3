"""The ridge on a design whose widest labels are kept as codes: the same fit as on indicators.

It works on products, in the columns' own units. Nothing is centred or residualised, since that
would fill the levels' sparse products: the intercept and covariates join each solve instead.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.covariates import Covariates
from fvax.kernels.linalg import diagonal, dots, reciprocal
from fvax.kernels.ridge.joint import FOR_A_CHOICE, Joint, SingleLabel, error_change
from fvax.kernels.ridge.model import Model, Units
from fvax.kernels.ridge.path import PENALTIES
from fvax.kernels.ridge.preparation import prepare
from fvax.kernels.ridge.search import MOST_FREEDOM, Bands
from fvax.kernels.ridge.solve import Tables, alike
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import RESOLUTION


@dataclass(frozen=True)
class LevelTargets:
    """One chunk of targets in each set, less the training rows' fit of the covariates."""

    products: list[np.ndarray]  # (column, target)
    squares: list[np.ndarray]  # (target,)
    base: np.ndarray  # (column, target) coefficients of that fit
    moments: tuple[np.ndarray, np.ndarray]  # the last set's sums and squares, before that

    def unfitted(self, index: int) -> np.ndarray:
        return self.squares[index]


class LevelSets:
    """As `RowSets`. Columns are the whole design's: the dense ones, then the levels."""

    def __init__(
        self, source: Summary, model: Model, n_rows: float, chosen: list[np.ndarray]
    ) -> None:
        assert source.levels is not None
        self.chosen, self.references = chosen, model.references
        self.grams = [source.design_gram(model.references, own) for own in chosen]
        self.counts = [float(source.subset(own).count) for own in chosen]
        train = self.grams[0]
        self.n_dense, self.weight = len(train.xx), float(train.xx[0, 0])
        norms = train.centred_squares()
        norms[: self.n_dense] = model.varying(norms[: self.n_dense], source.conditioning)
        self.covariates = Covariates(train, norms, model.references, source.levels.coding)

        features = self.covariates.features
        preparation = prepare(model.recipe, norms[features], self.weight, np.empty(0))
        self.kept, self.units = preparation.kept, Units.of(preparation, n_rows)
        # For each column: what a penalty of 1 adds to its square, and its group, if it varies.
        self.scale, self.group_of = np.zeros(len(train)), np.full(len(train), -1)
        self.scale[features] = reciprocal(preparation.factors**2, preparation.factors > 0)
        for group, own in enumerate(model.recipe.columns):
            self.group_of[features[own]] = group
        self.coded = np.unique(self.group_of[features[features >= self.n_dense]])
        self.group_of[self.scale == 0] = -1

    def sums(self, summary: Summary, index: int) -> tuple[np.ndarray, np.ndarray]:
        """One set's (column, target) products, and (target,) squares."""
        return summary.design_products(self.references, self.chosen[index])

    def targets(self, summary: Summary) -> LevelTargets:
        fixed, products, squares = self.covariates.columns, [], []
        for index, gram in enumerate(self.grams):
            xy, yy = self.sums(summary, index)
            if not index:
                base = np.zeros(xy.shape)
                base[fixed] = self.covariates.fit(xy[fixed])
            before, moments = xy[fixed], (xy[0].copy(), yy)
            xy -= gram.block(np.arange(len(gram)), fixed) @ base[fixed]
            products.append(xy)
            squares.append(yy - dots(base[fixed], before + xy[fixed]))
        return LevelTargets(products, squares, base, moments)

    def joint(self, groups: np.ndarray, levels_only: bool = False) -> Joint:
        """The system of the intercept, the covariates and these groups."""
        own = np.isin(self.group_of, groups)
        own[: self.n_dense] &= not levels_only
        at = np.union1d(self.covariates.columns, np.flatnonzero(own))
        gram = self.grams[0].block(at, at)
        kind = Joint if self.covariates.coded or np.diff(gram.label).any() else SingleLabel
        return kind(at, gram, self.scale[at], self.group_of[at], self.covariates)

    def shared_errors(
        self, n_groups: int, chunks: Sequence[LevelTargets]
    ) -> list[list[np.ndarray]]:
        fit, unit = self.joint(np.arange(n_groups)), self.units.shared(n_groups)
        tests = [gram.block(fit.at, fit.at) for gram in self.grams[1:]]
        return [
            list(fit.path(unit, tests, *(own[fit.at] for own in chunk.products)))
            for chunk in chunks
        ]

    @staticmethod
    def backfits(
        folds: Sequence[tuple["LevelSets", int, LevelTargets]], bands: Bands
    ) -> list["_Backfit"]:
        return [_Backfit(*fold, bands) for fold in folds]

    def coefficients(self, targets: LevelTargets, penalties: np.ndarray) -> np.ndarray:
        fit, fitted = self.joint(np.arange(len(penalties))), np.zeros(targets.base.shape)
        fitted[fit.at] = fit.solve(targets.products[0][fit.at], penalties, RESOLUTION)
        return fitted

    def predict(self, coefficients: np.ndarray, group: int | None = None) -> np.ndarray:
        """A prediction is its coefficients. A group's part leaves the covariates theirs."""
        if group is None:
            return coefficients
        fixed, part = self.covariates.columns, coefficients * (self.group_of == group)[:, None]
        part[fixed] = -self.covariates.fit((self.grams[0] @ part)[fixed])
        return part

    def errors(self, targets: LevelTargets, fitted: np.ndarray, centre: np.ndarray) -> np.ndarray:
        test, left, (sums, yy) = self.grams[1], targets.squares[1], targets.moments
        about_centre = yy - centre * (2 * sums - test.xx[0, 0] * centre)
        return np.array(
            [left + error_change(test, fitted, targets.products[1]), left, about_centre]
        )

    def tables(self, targets: LevelTargets, penalties: np.ndarray) -> Iterator[Tables]:
        """For each set of the coded groups too, which must lead the others."""
        for by_group, chosen in alike(penalties):
            used = np.flatnonzero(np.isfinite(by_group))
            dense = np.flatnonzero(np.isin(self.group_of[: self.n_dense], used))
            dense = dense[np.argsort(self.group_of[dense], kind="stable")]
            widths = np.bincount(self.group_of[dense], minlength=len(by_group))
            unit = np.append((self.scale[dense] * self.weight) ** -0.5, np.ones(len(chosen)))
            sides = [
                np.hstack([gram.dense_columns(dense), own[:, chosen]]) * unit
                for gram, own in zip(self.grams, targets.products, strict=True)
            ]
            for bits in range(2 ** len(self.coded)):
                taken = used[(used < len(self.coded)) & (bits >> used.clip(0, 62) & 1 > 0)]
                train, test, gain = self._absorbed(sides, dense, unit, taken, by_group)
                diagonal(train[:, : len(dense)])[:] += by_group[self.group_of[dense]] / self.weight
                yield Tables(chosen, widths, train, test, bits, gain)

    def _absorbed(
        self,
        sides: list[np.ndarray],
        dense: np.ndarray,
        unit: np.ndarray,
        taken: np.ndarray,
        by_group: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Both sides' tables once the covariates and the levels of these groups are fitted."""
        fit, k = self.joint(taken, levels_only=True), len(dense)
        (train, test), own = (side[fit.at] for side in sides), unit[:k, None]
        solved = fit.solve(train, np.tile(by_group[:, None], train.shape[1]), RESOLUTION)
        left = test - self.grams[1].block(fit.at, fit.at) @ solved
        return (
            own * sides[0][dense] - train[:, :k].T @ solved,
            own * sides[1][dense] - test[:, :k].T @ solved - solved[:, :k].T @ left,
            dots(solved[:, k:], test[:, k:] + left[:, k:]),
        )


class _Backfit:
    """The state of a backfit on one inner fold. Each band's step refits the covariates too."""

    def __init__(self, sets: LevelSets, test: int, targets: LevelTargets, bands: Bands) -> None:
        self.units, self.n_train = sets.units(bands.of_group), sets.counts[0]
        self.grams = sets.grams[0], sets.grams[test]
        self.products = targets.products[0], targets.products[test]
        self.coefficients, self.n_groups = np.zeros(targets.base.shape), len(bands.of_group)
        self.bands = [
            sets.joint(np.flatnonzero(bands.of_group == band)) for band in sorted(bands.visits)
        ]
        every = np.arange(len(self.coefficients))
        self.rows = [[gram.block(own.at, every) for gram in self.grams] for own in self.bands]

    def release(self, band: int) -> np.ndarray:
        own = self.bands[band]
        self.coefficients[own.at[own.group_of >= 0]] = 0
        return self._left(band, 0)

    def errors(self, band: int, scores: np.ndarray) -> np.ndarray:
        own, unit = self.bands[band], self.units[band]
        (errors,) = own.path(
            unit, [self.grams[1].block(own.at, own.at)], scores, self._left(band, 1)
        )
        # No column spends over one degree of freedom, and an orthogonal one spends this much.
        norms = own.gram.diagonal()[own.group_of >= 0]
        freedom = (norms / (norms + unit * PENALTIES[:, None] * own.scale[own.group_of >= 0])).sum(
            1
        )
        errors[freedom > MOST_FREEDOM * self.n_train] = np.inf
        return errors

    def update(self, band: int, scores: np.ndarray, penalty: np.ndarray) -> None:
        own = self.bands[band]
        penalties = np.broadcast_to(self.units[band] * penalty, (self.n_groups, len(penalty)))
        self.coefficients[own.at] += own.solve(scores, penalties, FOR_A_CHOICE)

    def changes(self) -> list[np.ndarray]:
        return [error_change(self.grams[1], self.coefficients, self.products[1])]

    def _left(self, band: int, side: int) -> np.ndarray:
        left = self.rows[band][side] @ self.coefficients
        return np.subtract(self.products[side][self.bands[band].at], left, out=left)
