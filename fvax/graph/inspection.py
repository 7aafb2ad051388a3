"""The tasks that inspect the rows. They read the slabs that the fit reads, so no chunk twice."""

from collections.abc import Sequence
from operator import getitem
from typing import Any

from fvax.graph.sample import Sample
from fvax.graph.slabs import Matrix, spans
from fvax.graph.tasks import Lazy, step
from fvax.kernels.inspection.traces import (
    LatentTrace,
    Scope,
    Trace,
    centres,
    trace_latent,
    trace_slab,
)
from fvax.kernels.summary.rows import LEADING_ROWS


def trace_rows(sample: Sample, design: Sequence[Matrix], scope: Scope) -> Lazy:
    """The `Trace` of all rows of the latent and of these parts of a design."""
    graph, targets, sizes = sample.graph, sample.targets, sample.slabs
    leading = (min(scope.n_rows, LEADING_ROWS),)
    means = [graph.call(centres, *sample.rows(design, own, leading)) for own in targets.sets]
    by_set = [sample.rows(design, own, sizes, sparse=True) for own in targets.sets]
    shared, traces = graph.constant(scope), []
    for at, slabs in zip(spans(sizes), zip(*by_set, strict=True), strict=True):
        parts = [
            graph.call(
                _trace_latent, sample.plan, rows, step(getitem, mean, 1), shared, at, c.start
            )
            for rows, mean, c in zip(slabs, means, targets.chunks, strict=False)
        ]
        latent, centre = graph.reduce(LatentTrace.beside, parts), step(getitem, means[0], 0)
        traces.append(graph.call(trace_slab, slabs[0], latent, centre, shared, at))
    return graph.reduce(Trace.followed_by, traces, shared)


def _trace_latent(_plan: object, *args: Any) -> LatentTrace:
    """Wait for the plan as the fit does, or this would run ahead and leave its slabs in memory."""
    return trace_latent(*args)
