"""Read the rows a second time, with their scores along some read-outs as the targets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from operator import getitem

import numpy as np

from fvax.graph.rereading import once_known
from fvax.graph.sample import Design, Sample, Targets
from fvax.graph.slabs import Matrix, spans
from fvax.graph.tasks import Lazy, attribute, step
from fvax.kernels.directions.affine import Affine
from fvax.kernels.directions.principal import Directions
from fvax.kernels.directions.projection import Axes
from fvax.kernels.inference.resampling import Halves
from fvax.kernels.summary.rows import dense


class ScoreTargets(Targets):
    """`values` are the latent's. The `sets` are known by their shapes alone, until they are cut."""

    @property
    def scored(self) -> list[slice]:
        """The read-outs of each set."""
        return [slice(0, self.directions.count)] if self.directions.principal else self.chunks

    @cached_property
    def sets(self) -> list[Matrix]:
        widths = (self.n_encoders * (at.stop - at.start) for at in self.scored)
        return [np.broadcast_to(np.nan, (self.values.shape[0], width)) for width in widths]

    @classmethod
    def of(cls, latent: Targets, directions: Directions, chunk: int) -> "ScoreTargets":
        return cls(latent.values, latent.n_encoders, float(np.finfo(float).eps), directions, chunk)


class Scores(Sample):
    """The directions that a result lists, where those of the `whole` sample give the totals.

    `readouts` are (encoder, latent, direction). With `halves`, only the judging rows count.
    """

    targets: ScoreTargets

    def __init__(
        self,
        whole: Sample,
        targets: ScoreTargets,
        designs: Sequence[Design],
        readouts: Lazy,
        halves: Lazy | None,
    ) -> None:
        plan = attribute(halves, "plan") if halves else whole.plan
        resampling = replace(whole.resampling, settled=plan)
        super().__init__(whole.graph, targets, whole.weights, resampling, designs)
        self.whole, self.readouts, self.halves = whole, readouts, halves
        self._ready = once_known(self.graph, readouts)

    @property
    def _read_at_once(self) -> Matrix:
        return self.targets.values

    def _new_cut(self, matrix: Matrix, sizes: tuple[int, ...]) -> list[Lazy]:
        for own, at in zip(self.targets.sets, self.targets.scored, strict=True):
            if matrix is own:
                how = self.whole.axes[0], step(getitem, self.readouts, (..., at))
                slabs = self.cut(self.targets.values, sizes)
                return [self.graph.call(_scores, slab, *how) for slab in slabs]
        return self.whole.cut_again(matrix, sizes, self._ready)

    def _weights(self, sizes: tuple[int, ...]) -> Sequence[Lazy | None]:
        given = super()._weights(sizes)
        if self.halves is None:
            return given
        pairs = zip(given, spans(sizes), strict=True)
        return [step(_judging, own, self.halves, at) for own, at in pairs]


def _scores(rows: np.ndarray, axes: Axes, readouts: np.ndarray) -> np.ndarray:
    return Affine(axes.mean, readouts)(dense(rows))


def _judging(weights: np.ndarray | None, halves: Halves, at: slice) -> np.ndarray:
    return halves.judging[at] * (1.0 if weights is None else weights)
