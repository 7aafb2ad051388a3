"""What tested columns gain, and their scores: each cell's products with the null residuals."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from operator import itemgetter

import numpy as np

from fvax.kernels.inference.spaces import Layout, Sources, Space
from fvax.kernels.inference.tests import FEW_UNITS, Nested, Sums, Test
from fvax.kernels.linalg import reciprocal, span, squares, times
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT, NO_VARIANCE

_BATCH = 2**21  # scores
# A column that has over this share of its variance in the units' means differs between them.
_BETWEEN = 0.5
_MOST_LEVERAGE = 0.99

Batch = tuple[np.ndarray, Sums, np.ndarray | None]  # directions, their sums, and their scores


@dataclass(frozen=True)
class _Model:
    """The least-squares fit on some sources."""

    space: Space
    basis: np.ndarray  # (coordinate, column), orthonormal

    @property
    def rank(self) -> int:
        return self.basis.shape[1] + self.space.rank

    @cached_property
    def coefficients(self) -> np.ndarray:
        return self.basis.T @ self.space.y

    @cached_property
    def left(self) -> np.ndarray:
        """(direction,) residual squares."""
        total = self.space.summary.total.yy
        left = total - self.space.explained - squares(self.coefficients)
        return np.where(left > NO_VARIANCE * total, left, 0)

    @cached_property
    def columns(self) -> np.ndarray:
        """The basis, as the cells hold it."""
        x = self.space.cells.x
        return (
            x if len(self.basis) == self.basis.shape[1] and self.is_plain else times(x, self.basis)
        )

    @property
    def is_plain(self) -> bool:
        return bool((self.basis.diagonal() == 1).all())

    @cached_property
    def residuals(self) -> np.ndarray:
        return self.space.cells.y - times(self.columns, self.coefficients)


class Scorer:
    """Keeps the fits that hypotheses share."""

    def __init__(self, summary: Summary, layout: Layout, finer: dict[int, np.ndarray]) -> None:
        self.summary, self.layout, self.n_rows = summary, layout, round(float(summary.total.count))
        self.finer = {
            j: layout.every.intersection(own.tolist())
            for j, own in finer.items()
            if j in layout.every
        }
        self.n_fixed = summary.levels.coding.n_covariates if summary.levels else 0
        self._spaces: dict[tuple[int, ...], Space] = {}
        self._models: dict[Sources, _Model] = {}

    def score(
        self, null: Sources, tested: Sources, n_encoders: int
    ) -> tuple[Test, Iterator[Batch]]:
        layout, coded = self.layout, self._labels(tested)[self.n_fixed :]
        dense = layout.columns(tested)
        # The last to enter is scored from the whole fit, which all such tests share.
        from_whole = bool(null) and null | tested == layout.every and not coded
        base = self._model(layout.every if from_whole else null)
        if from_whole and base.rank >= self.n_rows:
            added = base.basis[:, :0]
        elif from_whole:
            added = base.space.own_to(dense)
        elif null | tested == layout.every and not coded:
            added = np.linalg.qr(base.basis, mode="complete").Q[:, base.basis.shape[1] :]
        else:
            added = base.space.beyond(base.basis, dense)
        gamma = added.T @ base.space.y
        gain, rank, left, used = squares(gamma), added.shape[1], base.left, base.rank
        if coded:
            after = self._model(null | tested)
            gain, rank = np.maximum(left - after.left, 0), after.rank - base.rank
        if not from_whole:
            left, used = np.maximum(left - gain, 0), used + rank
        gain = np.where(gain > NO_VARIANCE * self.summary.total.yy, gain, 0)
        test = Test(rank, self.n_rows - used, not self._names_subjects(tested))
        sums = Sums(gain, left, left**2)
        if not test.untested and rank:
            test, sums = self._against_finer(test, sums, null, tested, base.space, added)
        if test.untested or not (rank and test.by_cells):
            return test, iter([(np.arange(len(gain)), sums, None)])
        cells = _CellScores(base, added, gamma if from_whole else None, coded, self.summary)
        if len(cells.weights) < FEW_UNITS:
            test, sums = cells.between_units(test, sums)
        return test, cells.batches(sums, n_encoders)

    def _labels(self, sources: Sources) -> tuple[int, ...]:
        """The coded labels of the covariates, and of these sources."""
        own = (self.n_fixed + i for i, j in enumerate(self.layout.coded) if j in sources)
        return (*range(self.n_fixed), *own)

    def _model(self, sources: Sources) -> _Model:
        if sources not in self._models:
            if (labels := self._labels(sources)) not in self._spaces:
                self._spaces[labels] = Space(self.summary, labels, self.layout.n_covariates)
            space = self._spaces[labels]
            if len(self._models) > 4:  # each holds residuals
                del self._models[next(iter(self._models))]
            self._models[sources] = _Model(space, space.spanning(self.layout.columns(sources)))
        return self._models[sources]

    def _names_subjects(self, tested: Sources) -> bool:
        """Whether these sources include the subjects' label, or a finer one."""
        label = self.layout.subjects
        return label in tested or any(label in self.finer.get(j, ()) for j in tested)

    def _against_finer(
        self,
        test: Test,
        sums: Sums,
        null: Sources,
        tested: Sources,
        space: Space,
        added: np.ndarray,
    ) -> tuple[Test, Sums]:
        """Add the test against the coarsest label outside the model that determines any source."""
        outside = [j for j, own in self.finer.items() if own & tested and j not in null | tested]
        outside = [j for j in outside if j != self.layout.subjects]  # the cells stand for those
        if not outside:
            return test, sums
        label = min(outside, key=self.layout.sizes.__getitem__)
        coarse = null | tested | self.finer[label]
        before, after = self._model(coarse), self._model(coarse | {label})
        rank, spare = after.rank - before.rank, max(self.n_rows - after.rank, 1)
        nested = Nested(rank, spare, test.rank / max(rank, 1), (test.rank, rank))
        if rank and before.space is space and test.rank == added.shape[1]:
            # Levels of unequal sizes weigh unequally, in the group's gain and in the label's.
            products, spread = self._level_products(label, before)
            own = (own := products @ added).T @ own
            if (taken := own.trace()) > AGREEMENT * spread[0]:
                freedom = taken**2 / (own**2).sum(), spread[0] ** 2 / spread[1]
                nested = Nested(rank, spare, taken / spread[0], freedom)
        finer_gain = np.maximum(before.left - after.left, 0)
        return replace(test, nested=nested), replace(
            sums, finer_gain=finer_gain, finer_left=after.left
        )

    def _level_products(self, label: int, model: _Model) -> tuple[np.ndarray, tuple[float, float]]:
        """A label's (level, coordinate) products, and the traces of B and B².

        B holds the products among what the model leaves of its indicators.
        """
        space, levels = model.space, self.summary.levels
        if levels is None or label not in self.layout.coded:
            products = space.design[:, self.layout.columns(frozenset([label]))].T
            products = np.vstack([-products.sum(0), products])
            left = products - products @ model.basis @ model.basis.T
            gram = left.T @ left
            return products, (gram.trace(), (gram**2).sum())
        at = levels.coding.label == self.n_fixed + self.layout.coded.index(label)
        zz, zx = levels.design_products(None)
        counts = zx[at, 0]
        products = (
            zx[at] - zz[at][:, space.at] @ space.of_x if space.labels else zx[at]
        ) @ space.basis
        fitted = products @ model.basis
        norms, gram = squares(fitted.T), fitted.T @ fitted
        return products, (
            counts.sum() - norms.sum(),
            counts @ (counts - 2 * norms) + (gram**2).sum(),
        )


class _CellScores:
    """The scores of one hypothesis."""

    def __init__(
        self,
        base: _Model,
        added: np.ndarray,
        gamma: np.ndarray | None,
        coded: tuple[int, ...],
        summary: Summary,
    ) -> None:
        """With `gamma`, the coefficients of the `added` columns, `base` already includes those."""
        self.base, self.added, self.gamma, self.coded, self.summary = (
            base,
            added,
            gamma,
            coded,
            summary,
        )
        self.cells = cells = base.space.cells
        self.one = cells.left(np.eye(len(added), 1))
        self.sums = (self.one @ cells.x)[:, 0]  # (cell, coordinate)
        self.used = np.flatnonzero(self.sums[:, 0] > 0)
        self.weights, self.within, self.few = self.sums[self.used, 0], added, False

    def between_units(self, test: Test, sums: Sums) -> tuple[Test, Sums]:
        """Split the columns into those that differ between the units and those within them."""
        self.few, added, weights = True, self.added, self.weights[:, None]
        null = self.base.basis
        if self.gamma is not None:
            null = null - added @ added.T
        means = self.sums[self.used] / weights
        differing, self.within = self._split(added)
        if not differing.size:
            return test, sums
        given = self._span(means @ self._split(null)[0])
        own = means @ differing
        own = self._span(own - given @ (given.T @ own))
        residuals = (self.one @ self.base.residuals)[self.used, 0] / weights
        if self.gamma is not None:
            residuals += means @ added @ self.gamma
        gains = own.T @ residuals
        residuals -= given @ (given.T @ residuals) + own @ gains
        between = own.shape[1], len(weights) - given.shape[1] - own.shape[1]
        products = residuals.T[:, :, None] * residuals.T[:, None]
        return (
            replace(test, between=(max(between[0], 1), between[1])),
            replace(sums, mean_gain=squares(gains), mean_residuals=products),
        )

    def _split(self, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        scaled = self.sums[self.used] @ columns / np.sqrt(self.weights)[:, None]
        _, singular, right = np.linalg.svd(scaled)
        turned, count = columns @ right.T, np.count_nonzero(singular**2 > _BETWEEN)
        return turned[:, :count], turned[:, count:]

    @staticmethod
    def _span(columns: np.ndarray) -> np.ndarray:
        return span(columns, np.full(columns.shape[1], np.sqrt(AGREEMENT)))

    def batches(self, sums: Sums, n_encoders: int) -> Iterator[Batch]:
        base, columns, gamma = self.base, self.within, self.gamma
        every = np.arange(len(sums.gain)).reshape(n_encoders, -1)
        if not (columns.size or self.coded):
            yield every.ravel(), sums, None
            return
        left = self.cells.left(columns)
        own = None
        if gamma is not None:
            own = left @ (
                left.mT if self.cells.are_rows and not self.few else times(self.cells.x, self.added)
            )
        scale = np.ones(len(self.sums)) if self.few else self._scale(left, own)
        levels = _LevelScores(base, self.coded) if self.coded else None
        width = columns.shape[1] + (len(levels.unit) if levels else 0)
        step = max(_BATCH // (len(self.used) * max(width, len(self.used) // 8) * n_encoders), 1)
        for start in range(0, every.shape[1], step):
            at = every[:, start : start + step].ravel()
            whole = step >= every.shape[1]
            residuals = base.residuals if whole else base.residuals.take(at, axis=2)
            scores = left @ residuals
            if own is not None and gamma is not None:
                scores += own @ gamma[:, at]
            gain = squares(scores.sum(0))
            scores *= scale[:, None, None]
            scores = scores[self.used].transpose(2, 0, 1)
            if levels:
                of_levels = levels(at, residuals, self.used)
                gain += squares(of_levels.sum(1, float).T)
                scores = np.concatenate([scores, of_levels], axis=2)
            scores = np.ascontiguousarray(scores)
            batch = sums.map(itemgetter(at))
            if not self.few:
                batch = replace(batch, excess=gain - np.einsum("dcw,dcw->d", scores, scores))
            yield at, batch, scores

    def _scale(self, left: np.ndarray, own: np.ndarray | None) -> np.ndarray:
        """(cell,) The null fit has taken up part of each cell's score, and this puts it back."""
        cells, columns = self.cells, self.within
        norms = (
            (left**2).sum((1, 2))
            if cells.are_rows
            else np.einsum("ckw,kw->c", times(cells.x, columns), columns)
        )
        fitted = ((left @ self.base.columns) ** 2).sum((1, 2)) + self.base.space.absorbed_leverage(
            columns
        )
        if own is not None:
            fitted -= (own**2).sum((1, 2))
        kept = 1 - fitted * reciprocal(norms, norms > AGREEMENT)
        return np.maximum(kept, 1 - _MOST_LEVERAGE) ** -0.5


class _LevelScores:
    """The scores of tested labels that are kept as codes: their levels' sums of the residuals.

    They are freed of the null model's dense columns alone. What they share with its labels stays,
    which errs on the safe side.
    """

    def __init__(self, base: _Model, coded: tuple[int, ...]) -> None:
        space, levels = base.space, base.space.summary.levels
        assert levels is not None
        self.base, self.levels = base, levels.by_cell()
        self.at = at = np.flatnonzero(np.isin(levels.coding.label, coded))
        counts = levels.design_products(None)[1][at, 0]
        self.unit = np.sqrt(reciprocal(counts, counts > 0))[:, None]
        self.left = space.cells.left(base.basis)
        self.parts = []
        for chosen in np.eye(len(space.cells.x), dtype=bool):
            summing = self.levels.summing(chosen)[at] * self.unit
            x, z = summing @ levels.x, (summing @ levels.z)
            z = z[:, space.at] if space.labels else None
            x = x if z is None else x - z @ space.of_x
            self.parts.append((summing.tocsr(), z, x @ space.basis @ base.basis))
        self.fitted = sum(part[2] for part in self.parts)

    def __call__(self, at: np.ndarray, residuals: np.ndarray, used: np.ndarray) -> np.ndarray:
        """(direction, cell, level)."""
        base, y, own = self.base, self.levels.y.take(at, axis=1), self.left @ residuals
        of_y = base.space.of_y.take(at, axis=1) if base.space.labels else None
        scores = np.empty((len(at), len(used), len(self.at)))
        for i, cell in enumerate(used):
            summing, z, x = self.parts[cell]
            sums = summing @ y
            sums -= np.hstack([x, self.fitted]) @ np.vstack([base.coefficients[:, at], own[cell]])
            if z is not None:
                sums -= z @ of_y
            scores[:, i] = sums.T
        return scores
