"""Read the rows once, into a summary for each chunk of directions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from operator import getitem
from typing import Any

import dask.array as da
import numpy as np
from scipy.sparse import issparse

from fvax.graph.planning import Resampling, settle
from fvax.graph.rereading import once_known, read_again
from fvax.graph.slabs import Matrix, cut, even_chunks, in_slabs, slab_sizes, spans
from fvax.graph.tasks import Graph, Lazy, Value, attribute, step
from fvax.kernels.directions import covariance
from fvax.kernels.directions.principal import Directions, spectrum
from fvax.kernels.directions.projection import Axes, keep_axes, project, weighted_total
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.levels import Coding, References
from fvax.kernels.summary.rows import LEADING_ROWS, Rows, dense
from fvax.kernels.summary.shards import (
    Sets,
    Summary,
    accumulate,
    keep_rows,
    merge,
    tabulate,
    with_weight,
)

# Tests compare so many cells of units. A design whose cells would be large gets the fewer.
_CELLS, _FEW_CELLS, _MANY_COLUMNS = 50, 20, 1000


@dataclass(frozen=True)
class Targets:
    """The latent codes, their directions, and how those are chunked."""

    values: Matrix  # (row, encoder * latent); it may be sparse by rows
    n_encoders: int
    precision: float
    directions: Directions
    chunk: int
    standardize: bool = False
    for_totals: bool = False  # a result lists other directions than these

    @property
    def listed_chunks(self) -> tuple[int, ...]:
        """The sizes of the chunks that a result lists."""
        return even_chunks(len(self.directions.labels), self.chunk)

    @cached_property
    def chunks(self) -> list[slice]:
        """Those chunks, then the ones that only the totals need."""
        unlisted = self.directions.count - len(self.directions.labels)
        return spans(self.listed_chunks + even_chunks(unlisted, self.chunk))

    @property
    def chunk_sizes(self) -> tuple[int, ...]:
        """The directions in each, over all encoders."""
        return tuple((at.stop - at.start) * self.n_encoders for at in self.chunks)

    @cached_property
    def sets(self) -> list[Matrix]:
        """The (row, encoder * latent) columns that are reduced together: all, if they are mixed."""
        if self.directions.principal or len(self.chunks) == 1:
            return [self.values]
        if self.n_encoders == 1:
            return [self.values[:, at] for at in self.chunks]
        columns = np.arange(self.values.shape[1]).reshape(self.n_encoders, -1)
        return [self.values[:, columns[:, at].ravel()] for at in self.chunks]


@dataclass(frozen=True)
class Design:
    """The covariates' columns, then the features'."""

    parts: tuple[Matrix, ...]
    precision: np.ndarray
    references: References = field(default_factory=References)
    codes: tuple[Matrix, ...] = ()  # of the labels that have no columns
    coding: Coding = field(default_factory=Coding)

    @property
    def n_covariates(self) -> int:
        return self.references.n_covariates

    def without_columns(self) -> "Design":
        return Design((np.empty((self.parts[0].shape[0], 0)),), np.empty(0))


@dataclass(frozen=True)
class Chunk:
    """The summary of one chunk of directions."""

    whole: Lazy  # for figures of the whole sample, which need not wait for the plan
    by_shard: Lazy


@dataclass(frozen=True)
class Reduction:
    """A design and a set of targets, as they were read."""

    summary: Lazy
    design_origin: Lazy
    axes: Lazy
    kept: bool  # the summary holds the rows


class Sample:
    """What all the designs fitted to the same rows share: slabs, folds and directions."""

    reads_twice = False  # for its principal directions

    def __init__(
        self,
        graph: Graph,
        targets: Targets,
        weights: Matrix | None,
        resampling: Resampling,
        designs: Sequence[Design],
    ) -> None:
        self.graph, self.targets = graph, targets
        self.weights, self.resampling = weights, resampling
        self.plan, self.unit_facts = settle(graph, resampling, targets.values)
        self.whole = self  # the sample that has the totals
        # The first design to be summarised decides each set's `Axes` and, for principal directions,
        # each encoder's covariance and each chunk's (encoder, latent, direction) loadings.
        self.first: list[Reduction] = []
        self.covariances: Lazy | None = None
        self.spectrum: Lazy | None = None
        self.loadings: list[Lazy] = []
        self._reductions: dict[tuple[int, int, bool], tuple[Design, Reduction]] = {}
        self._cuts: dict[tuple[int, tuple[int, ...]], tuple[Matrix, list[Lazy]]] = {}
        widest = max(designs, key=lambda design: len(design.precision))
        p, m = 1 + len(widest.precision), targets.sets[0].shape[1]
        self.n_cells = _FEW_CELLS if p > _MANY_COLUMNS or widest.codes else _CELLS
        # A slab must be larger than its own summary, or reducing it would gain nothing.
        least = max(self._rows_in_summary(p, m), self._side)
        read = self._read_at_once
        matrices = [*widest.parts, *widest.codes, read]
        self.slabs = slab_sizes(matrices, p + max(m, read.shape[1]), least)

    @property
    def _side(self) -> int:
        """Of the covariances that are formed; 1 for none."""
        targets = self.targets
        return targets.sets[0].shape[1] // targets.n_encoders if targets.directions.principal else 1

    @property
    def _n_blocks(self) -> int:
        """The encoders whose columns' products a summary holds for each shard."""
        return self.targets.n_encoders if self.targets.directions.principal else 0

    @property
    def _read_at_once(self) -> Matrix:
        return self.targets.sets[0]

    def each(self, function: Callable[..., Any], *args: object) -> list[Lazy]:
        """A task for each chunk of directions; list arguments give each its own item."""
        return [self.graph.call(function, *own) for own in self.spread(args)]

    def steps(self, function: Callable[..., Any], *args: object) -> list[Lazy]:
        """The same as `each`, for calls too cheap for a task."""
        return [step(function, *own) for own in self.spread(args)]

    def total(self, variances: Sequence[Value], values: Sequence[Value]) -> Lazy:
        """Each encoder's variance-weighted mean over the whole latent space."""
        return step(weighted_total, list(variances), list(values), self.targets.n_encoders)

    def summarise(self, design: Design, keep: bool = False) -> list[Chunk]:
        """With `keep`, the summaries hold the rows however many they are."""
        graph, targets = self.graph, self.targets
        reduced = self.reductions(design, keep)
        self.first = self.first or reduced
        if targets.directions.principal:
            summary, axes = reduced[0].summary, self.axes[0]
            if not self.loadings:
                self.covariances = self._covariances(reduced[0])
                count = targets.directions.count
                self.spectrum = graph.call(spectrum, self.covariances, axes, count)
                fitted = step(getitem, self.spectrum, 1)
                self.loadings = [step(getitem, fitted, (..., at)) for at in targets.chunks]
            squares = None if reduced[0].kept else self._squares
            wholes = self.each(project, summary, self.loadings, axes, squares)
            reduced = reduced * len(wholes)
        else:
            wholes = [graph.call(keep_axes, own.summary, own.axes) for own in reduced]
        return [
            Chunk(whole, self.by_shard(replace(own, summary=whole)))
            for whole, own in zip(wholes, reduced, strict=True)
        ]

    def _covariances(self, first: Reduction) -> Lazy:
        return self.graph.call(covariance.of_summary, first.summary, first.axes)

    @property
    def _squares(self) -> list[Lazy] | None:
        """Each chunk's sums of squares by shard, unless a summary can give them."""
        return None

    def by_shard(self, reduced: Reduction) -> Lazy:
        """Its summary, with the shard and the cell of any rows that it holds."""
        if not reduced.kept:
            return reduced.summary
        return self.graph.call(_assign_sets, reduced.summary, self.plan, self.n_cells)

    @property
    def axes(self) -> list[Lazy]:
        return [own.axes for own in self.first]

    def reductions(self, design: Design, keep: bool = False) -> list[Reduction]:
        """By set of targets."""
        return [self._reduction(design, values, keep) for values in self.targets.sets]

    def unmixed(self, design: Design) -> Reduction:
        """With all the latent's columns at once."""
        return self._reduction(design, self.targets.values, False)

    def tabulated(self, chunk: Chunk) -> Lazy:
        """A chunk's summary, in the form that suits cross-validation and replicates."""
        return self.graph.call(tabulate, chunk.by_shard, attribute(self.plan, "n_shards"))

    def rows(
        self,
        parts: Sequence[Matrix],
        targets: Matrix,
        sizes: tuple[int, ...],
        codes: Sequence[Matrix] = (),
        sparse: bool = False,
        again: Lazy | None = None,
    ) -> list[Lazy]:
        """The leading rows, as `Rows` in slabs of these sizes. Targets may stay `sparse`.

        For a second pass, they are read `again` once that value is known.
        """
        read = partial(self.cut_again, ready=once_known(self.graph, again)) if again else self.cut
        slabs = zip(*(read(matrix, sizes) for matrix in (targets, *parts, *codes)), strict=True)
        return [
            step(Rows, x[: len(parts)], y if sparse else step(dense, y), own, x[len(parts) :] or ())
            for (y, *x), own in zip(slabs, self._weights(sizes), strict=True)
        ]

    def spread(self, args: tuple[object, ...]) -> list[list[object]]:
        """Each chunk's arguments: its own item of a list, and all else as it is."""
        chunks = range(len(self.targets.chunks))
        return [[arg[j] if isinstance(arg, list) else arg for arg in args] for j in chunks]

    def cut(self, matrix: Matrix, sizes: tuple[int, ...]) -> list[Lazy]:
        if (key := (id(matrix), sizes)) not in self._cuts:
            # The matrix is kept, so that its id cannot pass to another.
            self._cuts[key] = matrix, self._new_cut(matrix, sizes)
        return self._cuts[key][1]

    def cut_again(self, matrix: Matrix, sizes: tuple[int, ...], ready: Lazy) -> list[Lazy]:
        """For a second pass, which reads lazy rows anew once it is `ready`."""
        if not isinstance(matrix, da.Array):
            return self.cut(matrix, sizes)
        return read_again(self.graph, in_slabs(matrix, sizes), range(len(sizes)), ready)

    def _new_cut(self, matrix: Matrix, sizes: tuple[int, ...]) -> list[Lazy]:
        return cut(self.graph, matrix, sizes)

    def _weights(self, sizes: tuple[int, ...]) -> Sequence[Lazy | None]:
        return [None] * len(sizes) if self.weights is None else self.cut(self.weights, sizes)

    def _rows_in_summary(self, p: int, m: int) -> int:
        """How many rows take as much memory as their shards' moments."""
        block = m // self._n_blocks if self._n_blocks else 1
        return self.resampling.most_shards * (p * (p + m) + m * block) // (p + m)

    def _reduction(self, design: Design, targets: Matrix, keep: bool) -> Reduction:
        if (key := (id(design), id(targets), keep)) not in self._reductions:
            summary, origins, kept = self._reduce(design, targets, keep)
            x, y = (step(getitem, origins, side) for side in (0, 1))
            how = self.targets.n_encoders, self.targets.standardize
            axes = self.graph.call(Axes.of, summary, y, *how, name="axes")
            self._reductions[key] = design, Reduction(summary, x, axes, kept)
        return self._reductions[key][1]

    def _reduce(self, design: Design, targets: Matrix, keep: bool) -> tuple[Lazy, Lazy, bool]:
        """The summary, the origins, and whether the summary holds the rows."""
        graph, (n, m) = self.graph, targets.shape
        precisions = design.precision, self.targets.precision
        if keep or n <= 1.25 * self._rows_in_summary(1 + len(design.precision), m):
            (rows,) = self.rows(design.parts, targets, (n,), design.codes)
            origins = graph.call(Rows.origins, rows, *precisions)
            return graph.call(keep_rows, rows, origins, design.coding), origins, True
        n_blocks, sizes = self._n_blocks, self.slabs
        if sparse := issparse(targets) and not (self.targets.directions.principal or design.codes):
            width = len(design.precision) + 1 + targets.size // n  # it counts the entries held
            sizes = slab_sizes([*design.parts, targets], width, max(sizes))
        (leading,) = self.rows(design.parts, targets, (min(n, LEADING_ROWS),), sparse=sparse)
        origins = graph.call(Rows.origins, leading, *precisions)
        slabs = self.rows(design.parts, targets, sizes, design.codes, sparse)
        parts = [
            graph.call(
                _read_slab, rows, origins, design.coding, self.plan, self.n_cells, at, n_blocks
            )
            for rows, at in zip(slabs, spans(sizes), strict=True)
        ]
        summary = graph.reduce(merge, parts, step(getitem, origins, 0))
        return step(with_weight, summary), origins, False


def _read_slab(
    rows: Rows,
    origins: tuple[Origin, Origin],
    coding: Coding,
    plan: Plan,
    n_cells: int,
    at: slice,
    n_blocks: int,
) -> Summary | None:
    return accumulate(rows, origins, coding, _sets(plan, n_cells, at.start, at.stop), n_blocks)


def _assign_sets(summary: Summary, plan: Plan, n_cells: int) -> Summary:
    return summary.with_sets(_sets(plan, n_cells, 0, plan.n_rows))


def _sets(plan: Plan, n_cells: int, start: int, stop: int) -> Sets:
    cells = plan.cells(n_cells, start, stop)
    return Sets(plan.shards(start, stop), plan.n_shards, cells, min(n_cells, plan.n_units))
