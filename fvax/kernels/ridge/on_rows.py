"""The ridge on a design of dense columns, from real rows or as few as have the same products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.linalg import diagonal, reciprocal, squares, whitener
from fvax.kernels.ridge import solve
from fvax.kernels.ridge.model import Model, Units
from fvax.kernels.ridge.path import PENALTIES, Path
from fvax.kernels.ridge.preparation import prepare
from fvax.kernels.ridge.search import MOST_FREEDOM, Bands
from fvax.kernels.ridge.sources import RowSet, Source, row_set
from fvax.kernels.ridge.splits import Split
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class RowTargets:
    """One chunk of targets in each set, less the training rows' fit of the covariates."""

    left: list[np.ndarray]  # (row, target)
    leftovers: list[np.ndarray]  # (target,) squares that lie outside the set's rows
    base: np.ndarray  # (fixed column, target) coefficients of that fit

    def unfitted(self, index: int) -> np.ndarray:
        """(target,) squared errors of that fit in one of the sets."""
        return self.leftovers[index] + squares(self.left[index])


@dataclass(frozen=True)
class RowSets:
    """A training set and its test sets, with the intercept and covariates taken out."""

    split: Split
    sets: list[RowSet]
    ones: list[np.ndarray]  # each set's (row,) intercept
    fixed: list[np.ndarray]  # its intercept and covariates, orthonormal on the training rows
    kept: np.ndarray  # (group,) the share of variance that PCA kept
    units: Units

    @classmethod
    def of(
        cls, source: Source, model: Model, n_rows: float, chosen: list[np.ndarray], searched: bool
    ) -> "RowSets":
        """The sets of these shards, prepared as the first of them decides."""
        given, sets = zip(*(row_set(source, own) for own in chosen), strict=True)
        designs = list(map(model.references.added_to, given))
        train, n_fixed = designs[0], 1 + model.references.n_fixed
        ones = [x[:, 0].copy() for x in designs]
        weight = float(ones[0] @ ones[0])
        mean = ones[0] @ train[:, 1:] / (weight or 1)
        for x, one in zip(designs, ones, strict=True):
            x[:, 1:] -= one[:, None] * mean
        norms = model.varying(squares(train), source.conditioning)

        scale = np.sqrt(reciprocal(norms[:n_fixed], norms[:n_fixed] > 0))
        unit = train[:, :n_fixed] * scale
        whiten = whitener((unit.T @ unit)[None], n_fixed)[0][0] * scale
        fixed = [x[:, :n_fixed] @ whiten.T for x in designs]
        features = [x[:, n_fixed:] for x in designs]
        if n_fixed > 1:
            fitted = fixed[0].T @ features[0]
            features = [x - own @ fitted for x, own in zip(features, fixed, strict=True)]

        preparation = prepare(model.recipe, norms[n_fixed:], weight, features[0])
        split = Split.of(list(map(preparation, features)), model.recipe.spans, searched)
        return cls(split, list(sets), ones, fixed, preparation.kept, Units.of(preparation, n_rows))

    @property
    def counts(self) -> list[float]:
        """Each set's real rows."""
        return [own.count for own in self.sets]

    def targets(self, summary: Summary) -> RowTargets:
        values, leftovers = zip(*(own.targets(summary) for own in self.sets), strict=True)
        base = self.fixed[0].T @ values[0]
        left = [y - fixed @ base for y, fixed in zip(values, self.fixed, strict=True)]
        return RowTargets(left, list(leftovers), base)

    def shared_errors(self, n_groups: int, chunks: Sequence[RowTargets]) -> list[list[np.ndarray]]:
        """[chunk][test set] (penalty, target) changes in test error, under one penalty for all."""
        split, penalties = self.split.leading(n_groups), self.units.shared(n_groups) * PENALTIES
        whole = split.as_one()
        tests = [whole.scores(own) for own in split.rows[1:]]
        paths = [Path(whole.spectrum, penalties, own.T @ own) for own in tests]
        errors = []
        for y_train, *y_tests in (own.left for own in chunks):
            scores = whole.products(y_train)
            errors.append(
                [path(scores, x.T @ y) for path, x, y in zip(paths, tests, y_tests, strict=True)]
            )
        return errors

    def backfit(self, test: int, targets: RowTargets, bands: Bands) -> "_Backfit":
        split = self.split.leading(len(bands.of_group)).pooled(bands.of_group)
        return _Backfit(split, test, targets, self.units(bands.of_group), self.counts[0])

    def coefficients(self, targets: RowTargets, penalties: np.ndarray) -> np.ndarray:
        """(column, target) for the leading groups that have (group, target) penalties."""
        return solve.coefficients(self.split.leading(len(penalties)), targets.left[0], penalties)

    def predict(self, coefficients: np.ndarray, group: int | None = None) -> np.ndarray:
        """What the features, or one group of them, add to the test rows' (row, target) values."""
        at = slice(len(coefficients)) if group is None else self.split.spans[group]
        return self.split.rows[1][:, at] @ coefficients[at]

    def errors(self, targets: RowTargets, fitted: np.ndarray, centre: np.ndarray) -> np.ndarray:
        """(3, target) squared test errors: of a fit, of the covariates alone, and of `centre`."""
        left = targets.left[1]
        about_centre = left + self.fixed[1] @ targets.base - self.ones[1][:, None] * centre
        errors = left - self.predict(fitted), left, about_centre
        return targets.leftovers[1] + squares(np.array(errors))

    def tables(self, targets: RowTargets, penalties: np.ndarray) -> Iterator[solve.Tables]:
        """What held-out games start from, for each distinct set of (group, target) penalties."""
        split, weight = self.split, float(self.ones[0] @ self.ones[0])
        grams = [split.gram(side, slice(None)) / weight for side in (0, 1)]
        products = [x.T @ y / weight**0.5 for x, y in zip(split.rows, targets.left, strict=True)]
        for by_group, chosen in solve.alike(penalties):
            if not (used := np.isfinite(by_group)).any():
                continue
            columns = np.flatnonzero(np.repeat(used, split.widths))
            train, test = (
                np.hstack([gram[columns][:, columns], own[columns[:, None], chosen]])
                for gram, own in zip(grams, products, strict=True)
            )
            by_column = np.repeat(by_group, split.widths)[columns]
            diagonal(train[:, : len(columns)])[:] += by_column / weight
            yield solve.Tables(chosen, split.widths * used, train, test)


class _Backfit:
    """The state of a backfit on one inner fold. Side 0 is its training set, and 1 its test set."""

    def __init__(
        self, split: Split, test: int, targets: RowTargets, units: np.ndarray, n_train: float
    ) -> None:
        self.split, self.units, self.n_train, sets = split, units, n_train, (0, test)
        self.rows = [split.rows[index] for index in sets]
        self.grams = split.grams and [split.grams[index] for index in sets]
        self.test = targets.left[test]
        self.coefficients = np.zeros((len(split.spectrum), self.test.shape[1]))
        # With products: those with the targets. Without: the residuals, kept up to date.
        self.state = [
            x.T @ y if self.grams else y.copy()
            for x, y in zip(self.rows, (targets.left[0], self.test), strict=True)
        ]
        self.paths = [
            Path(split.spectrum[at], unit * PENALTIES, split.gram(test, at))
            for at, unit in zip(split.spans, units, strict=False)
        ]

    def release(self, band: int) -> np.ndarray:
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
        errors[self.paths[band].freedom > MOST_FREEDOM * self.n_train] = np.inf
        return errors

    def update(self, band: int, scores: np.ndarray, penalty: np.ndarray) -> None:
        at = self.split.spans[band]
        scores /= self.split.spectrum[at, None] + self.units[band] * penalty
        if not self.grams:
            for x, residuals in zip(self.rows, self.state, strict=True):
                residuals -= x[:, at] @ scores
        self.coefficients[at] = scores

    def change(self) -> np.ndarray:
        predicted = self.rows[1] @ self.coefficients
        return np.einsum("ij,ij->j", predicted, predicted - 2 * self.test)
