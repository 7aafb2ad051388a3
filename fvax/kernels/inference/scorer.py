"""What tested sources gain over a null fit, and which tests apply to them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fvax.kernels.inference.cell_scores import Batch, CellScores
from fvax.kernels.inference.fits import Fits
from fvax.kernels.inference.spaces import Layout, Sources, Space
from fvax.kernels.inference.tests import Nested, Sums, Test
from fvax.kernels.linalg import squares
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT, NO_VARIANCE


class Scorer:
    def __init__(
        self, summary: Summary, layout: Layout, finer: dict[int, np.ndarray], unit: str
    ) -> None:
        """`finer` gives each label the sources that it determines."""
        self.summary, self.layout, self.n_rows = summary, layout, round(float(summary.total.count))
        self.finer = {
            j: layout.every.intersection(own.tolist())
            for j, own in finer.items()
            if j in layout.every
        }
        self.fits, self.unit = Fits(summary, layout), unit

    def score(
        self, null: Sources, tested: Sources, n_encoders: int
    ) -> tuple[Test, Iterator[Batch]]:
        layout, coded = self.layout, self.fits.labels(tested)[self.fits.n_fixed :]
        dense = layout.columns(tested)
        # The last to enter is scored from the whole fit, which all such tests share.
        from_whole = bool(null) and null | tested == layout.every and not coded
        base = self.fits(layout.every if from_whole else null)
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
            after = self.fits(null | tested)
            gain, rank = np.maximum(left - after.left, 0), after.rank - base.rank
        if not from_whole:
            left, used = np.maximum(left - gain, 0), used + rank
        gain = np.where(gain > NO_VARIANCE * self.summary.total.yy, gain, 0)
        uneven = max(1 - self.summary.total.effective_count / self.n_rows, 0)
        test = Test(rank, self.n_rows - used, not self._names_subjects(tested), self.unit, uneven)
        sums = Sums(gain, left, left**2)
        if not test.untested and rank:
            test, sums = self._against_finer(test, sums, null, tested, base.space, added)
        if test.untested or not (rank and test.by_cells):
            return test, iter([(np.arange(len(gain)), sums, None)])
        cells = CellScores(base, added, gamma if from_whole else None, coded)
        if cells.few:
            test, sums = cells.between_units(test, sums)
        return test, cells.batches(sums, n_encoders, related=self.unit != "row")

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
        before, after = self.fits(coarse), self.fits(coarse | {label})
        rank, spare = after.rank - before.rank, max(self.n_rows - after.rank, 1)
        nested = Nested(rank, spare, test.rank / max(rank, 1), (test.rank, rank))
        if rank and before.space is space and test.rank == added.shape[1]:
            # Levels of unequal sizes weigh unequally, in the group's gain and in the label's.
            levels = self.fits.levels_left(label, before)
            own, whole = levels.products @ added, levels.norms.sum()
            if (taken := squares(own).sum()) > AGREEMENT * whole:
                freedom = taken**2 / ((own.T @ own) ** 2).sum(), min(whole**2 / levels.spread, rank)
                nested = Nested(rank, spare, taken / whole, freedom)
        finer_gain = np.maximum(before.left - after.left, 0)
        nested = replace(nested, searched=self.layout.searched)
        return replace(test, nested=nested), replace(
            sums, finer_gain=finer_gain, finer_left=after.left
        )
