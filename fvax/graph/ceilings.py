"""The tasks behind each variable of the ceilings, wired so that each needs only its own work.

In-sample ceilings wait neither for the folds nor for the bank. All the reductions read the same
slabs, so lazy rows are loaded once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from operator import getitem
from typing import Any

import numpy as np

from fvax.graph.facts import counted_rows, direction_facts, sample_facts
from fvax.graph.planning import Resampling
from fvax.graph.sample import Chunk, Design, Sample
from fvax.graph.slabs import Matrix, cut, even_chunks, spans
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.directions import variances
from fvax.kernels.inference.dependence import LEADING_ROWS
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.labels import ceilings
from fvax.kernels.labels.alone import held_out_alone, r2_alone
from fvax.kernels.labels.patterns import Family, Patterns, find_patterns
from fvax.kernels.labels.tallies import Tallies, merge_tallies, summary_of_axes, tally, turn
from fvax.kernels.shapley.payoffs import weighted_total
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.shards import Rows

_NO_DESIGN = Design((), np.empty(0), 0)
_FIT_TASKS = 8


@dataclass(frozen=True)
class Labelled:
    """The raw columns, and the families that their labels make."""

    values: Matrix
    families: tuple[Family, ...]
    has_ceiling: np.ndarray  # (group,) True for those with a family


def ceiling_quantities(
    sample: Sample, labels: Labelled, design: Design, groups: Sequence[np.ndarray]
) -> dict[str, Quantity]:
    """`groups` gives each group's columns of the `design`."""
    graph, plan, labelled = sample.graph, sample.plan, labels.has_ceiling

    def each(function: Callable[..., Any], *args: Lazy) -> list[Lazy]:
        """A task for each chunk of directions; list arguments give each its own item."""
        return [
            graph.call(function, *(a[j] if isinstance(a, list) else a for a in args))
            for j in range(len(sample.targets.direction_chunks))
        ]

    def total(chunks: list[Lazy]) -> Lazy:
        return step(weighted_total, variance, chunks, sample.targets.n_encoders)

    reader = _Reader(sample, labels)
    whole, tallied = reader.in_sample()
    variance = each(variances, whole)
    bare = sample.summarise(_NO_DESIGN)
    by_shard, split = [chunk.by_shard for chunk in bare], reader.by_plan()
    shortfall = each(ceilings.in_sample, tallied, whole, labelled)
    figures = {
        field.name: [attribute(own, field.name) for own in shortfall]
        for field in fields(ceilings.Shortfall)
    }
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

    figures |= {f"global_{name}": [total(chunks)] for name, chunks in figures.items()}
    for form in ("{}", "{}_cv", "global_{}", "global_{}_cv"):
        pairs = zip(figures[form.format("alone")], figures[form.format("ceiling")], strict=True)
        figures[form.format("attainment")] = [step(ceilings.attainment, *pair) for pair in pairs]

    cells = graph.call(ceilings.geometry, tallied[0], labelled)
    figures |= {field.name: [attribute(cells, field.name)] for field in fields(ceilings.Geometry)}
    by_chance = total(each(ceilings.chance, split, by_shard, plan, labelled))
    floor = step(
        ceilings.null_ceiling, *figures["global_ceiling"], by_chance, cells, by_shard[0], plan
    )
    chunks = [Chunk(own, b.by_shard, b.n_directions) for own, b in zip(whole, bare, strict=True)]
    return (
        {name: Quantity.of(*blocks) for name, blocks in figures.items()}
        | {"null_ceiling": Quantity.of(floor)}
        | direction_facts(sample, chunks)
        | sample_facts(sample, counted_rows(chunks[0]))
    )


class _Reader:
    """Reduces the rows to tallies. Lists run over the chunks of directions."""

    def __init__(self, sample: Sample, labels: Labelled) -> None:
        self.sample, self.graph, targets = sample, sample.graph, sample.targets
        families = self.graph.constant(labels.families)
        self.patterns = [
            self.graph.call(find_patterns, block, families)
            for block in cut(self.graph, labels.values, sample.slabs)
        ]
        self.chunks = spans(targets.direction_chunks)
        self.values = (
            [targets.values] if targets.principal else [*map(targets.columns, self.chunks)]
        )
        n, width = targets.values.shape
        self.origins = [
            self.graph.call(
                _origin, *sample.rows((), own, (min(n, LEADING_ROWS),)), targets.precision
            )
            for own in self.values
        ]
        # Waiting for the directions would hold every lazy row in memory, so unless rows are few,
        # the axes are tallied and the tallies turned.
        in_memory = isinstance(targets.values, np.ndarray)
        self.turn_rows = in_memory or n <= 4 * width // targets.n_encoders

    def in_sample(self) -> tuple[list[Lazy], list[Lazy]]:
        """The summaries of the targets alone, and the families' tallies. Neither needs the plan."""
        sample = self.sample
        if not sample.targets.principal:
            tallies = [self._tally(index, None) for index in range(len(self.chunks))]
            pairs = zip(tallies, self.origins, strict=True)
            whole = [self.graph.call(summary_of_axes, *pair) for pair in pairs]
            return whole, [attribute(own, "families") for own in tallies]
        uncut = Resampling(_one_cell(sample.targets.values.shape[0]))
        plain = Sample(self.graph, sample.targets, sample.weights, uncut, [_NO_DESIGN])
        plain.slabs = sample.slabs
        whole = [chunk.whole for chunk in plain.summarise(_NO_DESIGN)]
        sample.loadings = plain.loadings
        return whole, self._principal(None)

    def by_plan(self) -> list[Lazy]:
        """The families' tallies, split by the plan's shards."""
        if self.sample.targets.principal:
            return self._principal(self.sample.plan)
        tallies = [self._tally(index, self.sample.plan) for index in range(len(self.chunks))]
        return [attribute(own, "families") for own in tallies]

    def _principal(self, plan: Lazy) -> list[Lazy]:
        loadings = [step(getitem, self.sample.loadings, (..., at)) for at in self.chunks]
        if self.turn_rows:
            return [attribute(self._tally(0, plan, own), "families") for own in loadings]
        axes = self._tally(0, plan, None, self.sample.targets.n_encoders)
        return [self.graph.call(turn, axes, own) for own in loadings]

    def _tally(self, index: int, plan: Lazy, loadings: Lazy = None, n_blocks: int = 0) -> Lazy:
        sizes, origin = self.sample.slabs, self.origins[index]
        rows = self.sample.rows((), self.values[index], sizes)
        return self.graph.reduce(
            merge_tallies,
            [
                self.graph.call(_tally_slab, own, origin, patterns, plan, at, loadings, n_blocks)
                for own, patterns, at in zip(rows, self.patterns, spans(sizes), strict=True)
            ],
        )


def _one_cell(n_rows: int) -> Plan:
    first, every = np.zeros(1, int), np.ones((1, 1), bool)
    return Plan("block", 1, n_rows, 0, first, every, every, every, every, every, first)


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
