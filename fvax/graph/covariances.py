"""The tasks that give the latent's covariance."""

from dataclasses import dataclass
from operator import add, getitem

import numpy as np

from fvax.graph.sample import Sample
from fvax.graph.slabs import spans
from fvax.graph.tasks import Lazy, step
from fvax.kernels.directions.covariance import (
    dimensions,
    of_products,
    of_rows,
    of_summary,
    products,
)
from fvax.kernels.inference.resampling import Halves, Plan
from fvax.kernels.summary.rows import LEADING_ROWS, Rows


@dataclass(frozen=True)
class Covariances:
    """Lazy lists, by encoder."""

    whole: Lazy
    choosing: Lazy  # of the half that chooses directions, if there are halves


def covariances(
    sample: Sample, axes: Lazy, halves: Lazy | None = None, rough: bool = False
) -> Covariances:
    """From the sample's first summary if it has them, or else from the slabs that the fit reads.

    `rough` is as in `products`.
    """
    graph, targets = sample.graph, sample.targets
    if sample.covariances:
        summary, chosen_shards = sample.by_shard(sample.first[0]), step(getattr, halves, "choosing")
        return Covariances(sample.covariances, graph.call(of_summary, summary, axes, chosen_shards))
    n, n_latent = targets.values.shape[0], targets.values.shape[1] // targets.n_encoders
    origin = target_origin(sample)

    def chosen(at: slice) -> Lazy:
        # This waits for the plan as the fit does, or it would leave the slabs in memory.
        return step(_choosing, sample.plan, halves, at)

    if dimensions(n, n_latent) < n_latent:
        (rows,) = sample.rows((), targets.values, (n,))
        sides = None, chosen(slice(0, n))
        return Covariances(*(graph.call(of_rows, rows, origin, axes, own) for own in sides))
    slabs = zip(sample.rows((), targets.values, sample.slabs), spans(sample.slabs), strict=True)
    how = targets.n_encoders, rough
    sums = graph.reduce(
        add, [graph.call(products, rows, origin, chosen(at), *how) for rows, at in slabs]
    )
    return Covariances(*(graph.call(of_products, sums, axes, own) for own in (False, True)))


def target_origin(sample: Sample) -> Lazy:
    """The rough means that a dense pass over the rows takes from the latent."""
    values = sample.targets.values
    (leading,) = sample.rows((), values, (min(values.shape[0], LEADING_ROWS),))
    return step(getitem, sample.graph.call(Rows.origins, leading, np.empty(0), 0.0), 1)


def _choosing(plan: Plan, halves: Halves | None, at: slice) -> np.ndarray | None:
    return None if halves is None else halves.choosing[plan.shards(at.start, at.stop)]
