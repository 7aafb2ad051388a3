"""Read the rows once, into a summary for each chunk of directions."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import getitem

import numpy as np

from fvax.graph.planning import Resampling, settle
from fvax.graph.slabs import Matrix, cut, even_chunks, slab_sizes, spans
from fvax.graph.tasks import Graph, Lazy, attribute, step
from fvax.kernels.directions import keep_axes, n_principal, principal_loadings, project
from fvax.kernels.inference.dependence import LEADING_ROWS
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.shards import (
    Rows,
    Summary,
    accumulate,
    keep_rows,
    merge,
    tabulate,
    with_weight,
)

# Tasks that share the inner folds of one chunk of directions.
INNER_TASKS = 5


@dataclass(frozen=True)
class Targets:
    """The latent codes, and how their directions are chosen and chunked."""

    values: Matrix  # (row, encoder * latent)
    n_encoders: int
    precision: float
    principal: bool
    chunk: int

    @property
    def direction_chunks(self) -> tuple[int, ...]:
        n, width = self.values.shape[0], self.values.shape[1] // self.n_encoders
        return even_chunks(n_principal(n, width) if self.principal else width, self.chunk)

    def columns(self, directions: slice) -> Matrix:
        """(row, encoder * direction) raw axes."""
        if self.n_encoders == 1 or len(self.direction_chunks) == 1:
            return self.values[:, directions] if self.n_encoders == 1 else self.values
        return self.values[
            :, np.arange(self.values.shape[1]).reshape(self.n_encoders, -1)[:, directions].ravel()
        ]


@dataclass(frozen=True)
class Design:
    """The covariates' columns, then the features'."""

    parts: tuple[Matrix, ...]
    precision: np.ndarray
    n_covariates: int


@dataclass(frozen=True)
class Chunk:
    """The summary of one chunk of directions."""

    whole: Lazy  # for figures of the whole sample, which need not wait for the plan
    by_shard: Lazy
    n_directions: int  # over all encoders


class Sample:
    """What all the designs fitted to the same rows share: slabs, folds and directions."""

    def __init__(
        self,
        graph: Graph,
        targets: Targets,
        weights: Matrix | None,
        resampling: Resampling,
        designs: Sequence[Design],
    ) -> None:
        """The first of `designs` is the one inspected for dependent rows."""
        self.graph, self.targets, self.weights, self.resampling = (
            graph,
            targets,
            weights,
            resampling,
        )
        self.plan, self.dependence = settle(graph, resampling, designs[0].parts, targets.values)
        self.loadings: Lazy = None
        self._cuts: dict[tuple[int, tuple[int, ...]], tuple[Matrix | None, list[Lazy]]] = {}
        self._target_sets = [targets.values]
        if not targets.principal:
            self._target_sets = list(map(targets.columns, spans(targets.direction_chunks)))
        widest = max(designs, key=lambda design: len(design.precision))
        p, m = 1 + len(widest.precision), self._target_sets[0].shape[1]
        # A slab must be larger than its own summary, or reducing it would gain nothing.
        least = self._rows_in_summary(p, m)
        self.slabs = slab_sizes([*widest.parts, self._target_sets[0]], p + m, least)

    def summarise(self, design: Design) -> list[Chunk]:
        graph, chunks = self.graph, []
        reduced = [self._reduce(design, values) for values in self._target_sets]
        if self.targets.principal and self.loadings is None:
            self.loadings = graph.call(principal_loadings, reduced[0][0], self.targets.n_encoders)
        for index, directions in enumerate(spans(self.targets.direction_chunks)):
            if self.targets.principal:
                summary, origin, kept = reduced[0]
                loadings = step(getitem, self.loadings, (..., directions))
                whole = graph.call(project, summary, loadings, origin)
            else:
                summary, origin, kept = reduced[index]
                whole = graph.call(keep_axes, summary, origin)
            by_shard = graph.call(_assign_shards, whole, self.plan) if kept else whole
            size = (directions.stop - directions.start) * self.targets.n_encoders
            chunks.append(Chunk(whole, by_shard, size))
        return chunks

    def tabulated(self, chunk: Chunk) -> Lazy:
        """A chunk's summary, in the form that suits cross-validation."""
        return self.graph.call(tabulate, chunk.by_shard, attribute(self.plan, "n_shards"))

    def rows(self, parts: Sequence[Matrix], targets: Matrix, sizes: tuple[int, ...]) -> list[Lazy]:
        """The leading rows, as `Rows` in slabs of these sizes."""
        slabs = zip(*(self._cut(m, sizes) for m in (*parts, targets, self.weights)), strict=True)
        return [step(Rows, design, values, weights) for *design, values, weights in slabs]

    def _cut(self, matrix: Matrix | None, sizes: tuple[int, ...]) -> list[Lazy]:
        if (key := (id(matrix), sizes)) not in self._cuts:
            # The matrix is kept, so that its id cannot pass to another.
            self._cuts[key] = matrix, cut(self.graph, matrix, sizes)
        return self._cuts[key][1]

    def _rows_in_summary(self, p: int, m: int) -> int:
        """How many rows take as much memory as their shards' moments."""
        block = m // self.targets.n_encoders if self.targets.principal else 1
        return self.resampling.most_shards * (p * (p + m) + m * block) // (p + m)

    def _reduce(self, design: Design, targets: Matrix) -> tuple[Lazy, Lazy, bool]:
        """The summary, the targets' origin, and whether the summary holds the rows."""
        graph, (n, m) = self.graph, targets.shape
        precisions = design.precision, self.targets.precision
        if n <= 1.25 * self._rows_in_summary(1 + len(design.precision), m):
            (rows,) = self.rows(design.parts, targets, (n,))
            origins = graph.call(Rows.origins, rows, *precisions)
            return graph.call(keep_rows, rows, origins), step(getitem, origins, 1), True
        (leading,) = self.rows(design.parts, targets, (min(n, LEADING_ROWS),))
        origins = graph.call(Rows.origins, leading, *precisions)
        n_blocks = self.targets.n_encoders * self.targets.principal
        slabs = zip(self.rows(design.parts, targets, self.slabs), spans(self.slabs), strict=True)
        partial = [
            graph.call(_read_slab, rows, origins, self.plan, at, n_blocks) for rows, at in slabs
        ]
        summary = graph.reduce(merge, partial, step(getitem, origins, 0))
        return step(with_weight, summary), step(getitem, origins, 1), False


def _read_slab(
    rows: Rows, origins: tuple[Origin, Origin], plan: Plan, at: slice, n_blocks: int
) -> Summary | None:
    return accumulate(rows, origins, plan.shards(at.start, at.stop), plan.n_shards, n_blocks)


def _assign_shards(summary: Summary, plan: Plan) -> Summary:
    return summary.with_shards(plan.shards())
