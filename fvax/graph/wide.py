"""Principal directions of a latent that is too wide to have a covariance for each shard.

One pass gives the covariance of all the rows, and a second each shard's squared scores.
"""

from functools import cached_property
from operator import add, getitem

import numpy as np

from fvax.graph.covariances import covariances, target_origin
from fvax.graph.planning import Resampling
from fvax.graph.sample import Reduction, Sample
from fvax.graph.slabs import spans
from fvax.graph.tasks import Lazy, step
from fvax.kernels.directions.projection import score_squares, with_exact_total
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.rows import Rows

_MOST_HELD = 2**25  # numbers


def is_wide(n_rows: int, n_encoders: int, n_latent: int, resampling: Resampling) -> bool:
    """Whether the rows and the shards' covariances are both too large to hold."""
    held = n_encoders * n_latent * min(n_rows, resampling.most_shards * n_latent)
    return n_rows > n_latent and held > _MOST_HELD


class WideSample(Sample):
    reads_twice = True

    @property
    def _n_blocks(self) -> int:
        return 0

    def _covariances(self, first: Reduction) -> Lazy:
        return super()._covariances(first) if first.kept else covariances(self, first.axes).whole

    @cached_property
    def _squares(self) -> list[Lazy]:
        graph, sizes = self.graph, self.slabs
        slabs = self.rows((), self.targets.values, sizes, again=self.spectrum)
        origin = target_origin(self)
        how = origin, step(getitem, self.spectrum, 1), self.plan
        pairs = zip(slabs, spans(sizes), strict=True)
        parts = [graph.call(_slab_squares, rows, *how, at) for rows, at in pairs]
        total = graph.call(
            with_exact_total, graph.reduce(add, parts), origin, self.axes[0], self.spectrum
        )
        return [step(getitem, total, (..., at)) for at in self.targets.chunks]


def _slab_squares(
    rows: Rows, origin: Origin, loadings: np.ndarray, plan: Plan, at: slice
) -> np.ndarray:
    shard = plan.shards(at.start, at.stop)
    return score_squares(rows, origin, loadings, shard, plan.n_shards)
