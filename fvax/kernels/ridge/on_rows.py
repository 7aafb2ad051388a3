"""The ridge on a design of dense columns, from real rows or as few as have the same products."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fvax.kernels.linalg import diagonal, dots, reciprocal, squares, whitener
from fvax.kernels.ridge import solve
from fvax.kernels.ridge.model import Model, Units
from fvax.kernels.ridge.path import PENALTIES, Path
from fvax.kernels.ridge.preparation import prepare
from fvax.kernels.ridge.search import MOST_FREEDOM, Bands
from fvax.kernels.ridge.sources import RowSet, Source, row_set
from fvax.kernels.ridge.splits import Split
from fvax.kernels.summary.shards import Summary

_STACKED = 512  # columns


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
        mean = np.append(0, (ones[0] @ train)[1:] / (weight or 1))
        for x, one in zip(designs, ones, strict=True):
            x -= mean if (one == 1).all() else one[:, None] * mean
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

    @staticmethod
    def backfits(
        folds: Sequence[tuple["RowSets", int, RowTargets]], bands: Bands
    ) -> list["_Backfit"]:
        """For each (sets, test set, targets). Small ones run as one, in half as many calls."""
        splits = [
            own.split.leading(len(bands.of_group)).pooled(bands.of_group) for own, *_ in folds
        ]
        small = all(own.grams and len(own.spectrum) <= _STACKED for own in splits)
        if small and all(own.spans == splits[0].spans for own in splits):
            return [_Backfit(splits, folds, bands)]
        return [_Backfit([own], [fold], bands) for own, fold in zip(splits, folds, strict=True)]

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
    """The state of a backfit on a stack of inner folds. Side 0 is training, and 1 is test."""

    def __init__(
        self, splits: list[Split], folds: Sequence[tuple[RowSets, int, RowTargets]], bands: Bands
    ) -> None:
        sets, tests, targets = zip(*folds, strict=True)
        self.spans, self.spectrum = splits[0].spans, _stack([own.spectrum for own in splits])
        self.units = np.array([own.units(bands.of_group) for own in sets])[..., None]
        self.coefficients = np.zeros((*self.spectrum.shape, targets[0].base.shape[1]))
        sides = [list(zip(splits, targets, own, strict=True)) for own in ([0] * len(tests), tests)]
        self.test = [(split.rows[index], y.left[index]) for split, y, index in sides[1]]
        # With products, the state is those with the targets. Without, it is the residuals.
        self.by_products = bool(splits[0].grams)
        self.tables, self.state = [], []
        for side in sides:
            if self.by_products:
                self.tables.append(_stack([own.gram(i, slice(None)) for own, _, i in side]))
                self.state.append(_stack([own.rows[i].T @ y.left[i] for own, y, i in side]))
            else:
                self.tables.append(_stack([own.rows[i] for own, _, i in side]))
                self.state.append(np.array([y.left[i] for _, y, i in side]))
        self.paths, self.barred = [], []
        most = MOST_FREEDOM * np.array([own.counts[0] for own in sets])[:, None, None]
        for at, unit in zip(self.spans, self.units.swapaxes(0, 1), strict=False):
            gram = _stack([own.gram(i, at) for own, _, i in sides[1]])
            self.paths.append(Path(self.spectrum[:, at], unit * PENALTIES, gram))
            self.barred.append((self.paths[-1].freedom > most).any((0, 2)))

    def release(self, band: int) -> np.ndarray:
        at = self.spans[band]
        if not self.by_products and self.coefficients[:, at].any():
            for x, residuals in zip(self.tables, self.state, strict=True):
                residuals += x[..., at] @ self.coefficients[:, at]
        self.coefficients[:, at] = 0
        return self._products(0, at)

    def errors(self, band: int, scores: np.ndarray) -> np.ndarray:
        errors = self.paths[band](scores, self._products(1, self.spans[band])).sum(0)
        errors[self.barred[band]] = np.inf
        return errors

    def update(self, band: int, scores: np.ndarray, penalty: np.ndarray) -> None:
        at = self.spans[band]
        divisor = self.spectrum[:, at, None] + (self.units[:, band] * penalty)[:, None]
        fitted = np.divide(scores, divisor, out=self.coefficients[:, at])
        if not self.by_products:
            for x, residuals in zip(self.tables, self.state, strict=True):
                residuals -= x[..., at] @ fitted

    def changes(self) -> list[np.ndarray]:
        pairs = zip(self.test, self.coefficients, strict=True)
        return [dots(predicted := x @ fitted, predicted - 2 * y) for (x, y), fitted in pairs]

    def _products(self, side: int, at: slice) -> np.ndarray:
        """(fold, column, target) products of these columns with the residuals."""
        if self.by_products:
            return self.state[side][:, at] - self.tables[side][:, at] @ self.coefficients
        return self.tables[side][..., at].mT @ self.state[side]


def _stack(arrays: list[np.ndarray]) -> np.ndarray:
    """A single one is not copied."""
    return arrays[0][None] if len(arrays) == 1 else np.stack(arrays)
