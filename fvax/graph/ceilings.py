"""The tasks behind each variable of the ceilings, wired so that each needs only its own work.

In-sample ceilings fit neither folds nor the bank. All the reductions read the same
slabs, so lazy rows are loaded once.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial

import dask.array as da
import numpy as np

from fvax.graph.facts import sample_facts
from fvax.graph.sample import Chunk, Design, Sample
from fvax.graph.slabs import Matrix, cut, even_chunks, spans
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.directions.projection import variances
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.labels import ceilings
from fvax.kernels.labels.alone import Part, held_out_alone, r2_alone
from fvax.kernels.labels.patterns import Family, Patterns, find_patterns
from fvax.kernels.labels.tallies import (
    Tallies,
    merge_tallies,
    rescale,
    summary_of_axes,
    tally,
    turn,
)
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.rows import LEADING_ROWS, Rows

_NO_DESIGN = Design((), np.empty(0))
_FIT_TASKS = 8


@dataclass(frozen=True)
class Labelled:
    """The raw columns, and the families that their labels make."""

    values: Matrix
    families: tuple[Family, ...]
    has_ceiling: np.ndarray  # (group,) True for those with a family


def ceiling_quantities(
    sample: Sample, labels: Labelled, design: Design, groups: Sequence[Part]
) -> tuple[dict[str, Quantity], list[Lazy]]:
    """The quantities, and the directions' variances. `groups` are parts of the `design`."""
    graph, plan, each, labelled = sample.graph, sample.plan, sample.each, labels.has_ceiling
    reader, bare = _Reader(sample, labels), sample.summarise(_NO_DESIGN)
    whole, tallied = reader.in_sample(bare)
    variance = each(variances, whole)
    total = partial(sample.total, variance)
    by_shard, split = [chunk.by_shard for chunk in bare], reader.by_plan(plan)
    shortfall = each(ceilings.in_sample, tallied, whole, labelled)
    figures = {
        field.name: [attribute(own, field.name) for own in shortfall]
        for field in fields(ceilings.Shortfall)
    }
    figures["ceiling_adj"] = each(ceilings.adjusted, split, by_shard, plan, labelled)
    figures["ceiling_cv"] = each(ceilings.held_out, split, by_shard, plan, labelled)

    bank = sample.summarise(design)
    batches = [
        tuple(groups[at]) for at in spans(even_chunks(len(groups), -(-len(groups) // _FIT_TASKS)))
    ]
    for name, fit, data in (
        ("alone", r2_alone, ([chunk.whole for chunk in bank],)),
        ("alone_cv", held_out_alone, ([chunk.by_shard for chunk in bank], plan)),
    ):
        fitted = zip(*(each(fit, *data, batch) for batch in batches), strict=True)
        figures[name] = [step(np.hstack, list(own)) for own in fitted]

    for name, total_name, alone, ceiling in (
        ("attainment", "global_attainment", figures["alone"], figures["ceiling"]),
        ("attainment_cv", "global_attainment_cv", figures["alone_cv"], figures["ceiling_cv"]),
    ):
        figures[name] = sample.steps(ceilings.attainment, alone, ceiling)
        figures[total_name] = [step(ceilings.attainment, total(alone), total(ceiling))]

    cells = graph.call(ceilings.geometry, tallied[0], labelled)
    figures |= {field.name: [attribute(cells, field.name)] for field in fields(ceilings.Geometry)}
    lone = each(ceilings.in_lone_cells, split, by_shard, plan, labelled)
    totals = map(total, (figures["ceiling"], figures["ceiling_adj"], lone))
    floor = step(ceilings.null_ceiling, *totals, cells, by_shard[0], plan)
    chunks = [replace(chunk, whole=own) for chunk, own in zip(bare, whole, strict=True)]
    quantities = {name: Quantity.of(*blocks) for name, blocks in figures.items()}
    quantities |= {"null_ceiling": Quantity.of(floor)} | sample_facts(sample, chunks)
    return quantities, variance


class _Reader:
    """Reduces the rows to tallies. Lists run over the chunks of directions."""

    def __init__(self, sample: Sample, labels: Labelled) -> None:
        self.sample, self.graph, targets = sample, sample.graph, sample.targets
        families = self.graph.constant(labels.families)
        self.patterns = [
            self.graph.call(find_patterns, block, families)
            for block in cut(self.graph, labels.values, sample.slabs)
        ]
        n, width = targets.values.shape
        self.origins = [
            self.graph.call(
                _origin, *sample.rows((), own, (min(n, LEADING_ROWS),)), targets.precision
            )
            for own in targets.sets
        ]
        # Waiting for the directions would hold every lazy row in memory, so unless rows are few,
        # the axes are tallied and the tallies turned.
        in_memory = not isinstance(targets.values, da.Array)
        self.turn_rows = in_memory or sample.reads_twice or n <= 4 * width // targets.n_encoders

    def in_sample(self, bare: list[Chunk]) -> tuple[list[Lazy], list[Lazy]]:
        """The summaries of the targets alone, and the families' tallies."""
        targets = self.sample.targets
        if targets.directions.principal or targets.standardize:
            return [chunk.whole for chunk in bare], self.by_plan(None)
        # The tallies of the axes hold their summary too, which saves a pass over the rows.
        tallies = [self._tally(index, None) for index in range(len(bare))]
        whole = self.sample.each(summary_of_axes, tallies, self.origins)
        return whole, self.sample.steps(getattr, tallies, "families")

    def by_plan(self, plan: Lazy | None) -> list[Lazy]:
        """The families' tallies, split by the plan's shards."""
        sample = self.sample
        if sample.targets.directions.principal:
            return self._rotated(plan)
        tallies = [self._tally(index, plan) for index in range(len(self.origins))]
        families = sample.steps(getattr, tallies, "families")
        return (
            sample.each(rescale, families, sample.axes) if sample.targets.standardize else families
        )

    def _rotated(self, plan: Lazy | None) -> list[Lazy]:
        sample = self.sample
        if self.turn_rows:
            return [attribute(self._tally(0, plan, own), "families") for own in sample.loadings]
        axes = self._tally(0, plan, None, sample.targets.n_encoders)
        return sample.each(turn, axes, sample.loadings)

    def _tally(
        self, index: int, plan: Lazy | None, loadings: Lazy | None = None, n_blocks: int = 0
    ) -> Lazy:
        sizes, origin = self.sample.slabs, self.origins[index]
        again = loadings if self.sample.reads_twice else None
        rows = self.sample.rows((), self.sample.targets.sets[index], sizes, again=again)
        return self.graph.reduce(
            merge_tallies,
            [
                self.graph.call(_tally_slab, own, origin, patterns, plan, at, loadings, n_blocks)
                for own, patterns, at in zip(rows, self.patterns, spans(sizes), strict=True)
            ],
        )


def _origin(leading: Rows, precision: float) -> Origin:
    return leading.origins(np.empty(0), precision)[1]


def _tally_slab(
    rows: Rows,
    origin: Origin,
    patterns: dict[str, Patterns],
    plan: Plan | None,
    at: slice,
    loadings: np.ndarray | None,
    n_blocks: int,
) -> Tallies:
    shard = None if plan is None else plan.shards(at.start, at.stop)
    return tally(rows, origin, patterns, shard, loadings, n_blocks)
