"""Settle the resampling unit and the folds: at once, or in tasks when the rows must tell."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import dask.array as da
import numpy as np
from scipy.sparse import issparse

from fvax.graph.rereading import read_again
from fvax.graph.slabs import Matrix, cut, slab_sizes, spans
from fvax.graph.tasks import Graph, Lazy, Quantity, Value, attribute, step
from fvax.kernels.inference.dependence import Verdict, judge_rows
from fvax.kernels.inference.excerpt import (
    Columns,
    dense,
    fingerprints,
    sampled_columns,
    sampled_rows,
)
from fvax.kernels.inference.resampling import Plan, make_plan, subject_positions

# The columns that the evidence names, and the characters that it gives to each.
_NAMED, _NAME_LENGTH = 3, 30
# Units so many that no two cuts of a plan fall together.
_MANY_UNITS = 10**12


@dataclass(frozen=True)
class Inspection:
    """What `cv="auto"` looks at, and what it needs to make another plan."""

    tables: tuple[Matrix, ...]  # the features and any covariates as given, with labels as codes
    columns: np.ndarray  # the names of their `sampled_columns`, in turn
    is_label: np.ndarray  # for each of those
    basis: np.ndarray  # the group of each that a basis made, or -1
    latent_columns: np.ndarray  # the names of the latent's `sampled_columns`
    weights: Matrix | None
    replicates: bool
    repeated: bool


@dataclass(frozen=True)
class Resampling:
    """A plan. With an `inspection`, it is the one to take if the rows prove independent."""

    plan: Plan
    inspection: Inspection | None = None
    settled: Lazy | None = None  # the plan to take, if another sample's tasks have made it

    @property
    def n_folds(self) -> int:
        return len(self.plan.test)

    @cached_property
    def most_shards(self) -> int:
        """Of any plan that may be taken."""
        if self.inspection is None:
            return self.plan.n_shards
        plans = (
            make_plan(unit, _MANY_UNITS, self.n_folds, 0, self.inspection.replicates)
            for unit in ("row", "block")
        )
        return max(self.plan.n_shards, *(min(own.n_shards, self.plan.n_rows) for own in plans))


def settle(
    graph: Graph,
    resampling: Resampling,
    targets: Matrix,
) -> tuple[Lazy, dict[str, Quantity]]:
    """The plan, and the variables that say how it was chosen."""
    static, asked = resampling.plan, resampling.inspection
    if resampling.settled:
        return resampling.settled, {}
    if asked is None:
        return graph.constant(static), _facts(static.unit, np.nan, "")
    rows = sampled_rows(static.n_rows)
    weights = [] if asked.weights is None else [asked.weights[:, None]]
    tables, weighed, (latent,) = (
        [_excerpt(graph, matrix, rows) for matrix in own]
        for own in (asked.tables, weights, [targets])
    )
    verdict = graph.call(
        _judge, tables, asked.is_label, asked.basis, latent, weighed, static.n_rows
    )
    if len(rows) == static.n_rows:
        marks: list[Lazy] = [step(_mark_rows, verdict, tables, weighed)]
    else:
        marks = _scan(graph, verdict, asked.tables, weights)
    plan = graph.call(_choose_plan, static, asked.replicates, asked.repeated, verdict, marks)
    evidence = graph.call(_describe, verdict, plan, asked.columns, asked.latent_columns)
    return plan, _facts(attribute(plan, "unit"), attribute(verdict, "correlation"), evidence)


def _facts(unit: Value, dependence: Value, evidence: Value) -> dict[str, Quantity]:
    facts = {"resampling_unit": unit, "row_dependence": dependence, "unit_evidence": evidence}
    return {name: Quantity.of(value) for name, value in facts.items()}


def _excerpt(graph: Graph, matrix: Matrix, rows: np.ndarray) -> Lazy:
    """The sampled columns of these rows. Only the chunks that hold some are read."""
    if not isinstance(matrix, da.Array):
        return step(_take, graph.constant(matrix), rows)
    matrix = _narrowed(matrix)
    by_block = {
        block: own - at.start
        for block, at in enumerate(spans(matrix.chunks[0]))
        if len(own := rows[rows.searchsorted(at.start) : rows.searchsorted(at.stop)])
    }
    blocks = zip(read_again(graph, matrix, list(by_block)), by_block.values(), strict=True)
    return step(np.concatenate, [graph.call(_take, block, own) for block, own in blocks])


def _narrowed(matrix: da.Array) -> da.Array:
    """Its sampled columns, in one chunk."""
    columns = sampled_columns(matrix.shape[1])
    narrow = matrix if len(columns) == matrix.shape[1] else matrix[:, columns]
    return narrow.rechunk({1: -1}, method="tasks")


def _take(block: Any, rows: np.ndarray) -> np.ndarray:
    columns = sampled_columns(block.shape[1])
    if issparse(block):
        return block[rows][:, columns].toarray()
    if len(columns) < block.shape[1]:
        return block[np.ix_(rows, columns)]
    return block if len(rows) == len(block) else block[rows]


def _judge(
    tables: list[np.ndarray],
    is_label: np.ndarray,
    basis: np.ndarray,
    latent: np.ndarray,
    weights: list[np.ndarray],
    n_rows: int,
) -> Verdict:
    rows = sampled_rows(n_rows)
    whole, runs = len(rows) == n_rows, rows - np.arange(len(rows))
    table = np.hstack(tables) if len(tables) > 1 else tables[0]
    if weights:
        counted = weights[0][:, 0] > 0
        table, latent, runs = table[counted], latent[counted], runs[counted]
    if not (adjacent := np.diff(runs, prepend=-1) == 0).any():
        return Verdict()
    columns = Columns.of(np.asarray(table, float), is_label, basis)
    return judge_rows(columns, np.asarray(latent, float), adjacent, whole)


def _scan(
    graph: Graph, verdict: Lazy, tables: Sequence[Matrix], weights: Sequence[Matrix]
) -> list[Lazy]:
    """The marks of all the rows, slab by slab. Nothing is read unless subjects were found."""
    matrices = [_narrowed(own) if isinstance(own, da.Array) else own for own in (*tables, *weights)]
    sizes = slab_sizes(matrices, sum(own.shape[1] for own in matrices), 1)
    wanted = graph.call(_has_subjects, verdict)
    slabs = [
        read_again(graph, own.rechunk({0: sizes}, method="tasks"), range(len(sizes)), wanted)
        if isinstance(own, da.Array)
        else cut(graph, own, sizes)
        for own in matrices
    ]
    return [
        graph.call(_mark_rows, verdict, own[: len(tables)], own[len(tables) :])
        for own in map(list, zip(*slabs, strict=True))
    ]


def _has_subjects(verdict: Verdict) -> bool:
    return verdict.unit == "subject"


def _mark_rows(
    verdict: Verdict, tables: list[np.ndarray], weights: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray] | None:
    """These rows' subjects as they first appear, and each row's place among them, from 1.

    A row of no weight has place 0, so that it makes no subject of its own.
    """
    if not _has_subjects(verdict):
        return None
    counted = weights[0][:, 0] > 0 if weights else np.ones(len(tables[0]), bool)
    marks = verdict.copies
    if marks is None:
        columns = [own[:, j] for own in tables for j in sampled_columns(own.shape[1])]
        marks = fingerprints([columns[j] for j in verdict.tied])[counted]
    _, first, codes = np.unique(marks, return_index=True, return_inverse=True)
    places = np.zeros(len(counted), np.min_scalar_type(len(first)))
    places[counted] = 1 + dense(first)[codes]
    return marks[np.sort(first)], places


def _choose_plan(
    static: Plan,
    replicates: bool,
    repeated: bool,
    verdict: Verdict,
    marks: list[tuple[np.ndarray, np.ndarray]],
) -> Plan:
    n_rows, n_folds, seed = static.n_rows, len(static.test), static.seed
    if verdict.unit == "row":
        return static
    if verdict.unit == "block":
        return make_plan("block", n_rows, n_folds, seed, replicates)
    # The plan is made for the slabs' lists of subjects, so that a row costs only its position.
    codes = dense(np.concatenate([subjects for subjects, _ in marks]))
    positions, count = subject_positions(codes, seed, shuffle=True), int(codes.max()) + 1
    plan = make_plan("subject", n_rows, min(n_folds, count), seed, replicates, positions, repeated)
    by_slab = np.split(np.asarray(plan.subjects), np.cumsum([len(own) for own, _ in marks])[:-1])
    by_row = [np.insert(own, 0, 0)[at] for own, (_, at) in zip(by_slab, marks, strict=True)]
    return replace(plan.with_folds(n_folds), subjects=np.concatenate(by_row))


def _describe(verdict: Verdict, plan: Plan, columns: np.ndarray, latent: np.ndarray) -> str:
    if verdict.unit == "row":
        return ""
    if verdict.copies is not None:
        return f"The rows are copies of {plan.n_units:,} rows, in all features and the latent"
    alike = f"(correlation {verdict.correlation:.2f}, most in {_listed(latent[verdict.targets])})"
    if verdict.unit == "block":
        return f"Neighbouring rows are alike in the latent {alike}"
    return (
        f"The rows fall into {plan.n_units:,} sets with equal values of "
        f"{_listed(columns[verdict.tied])}, and a set's rows are alike in the latent {alike}"
    )


def _listed(names: np.ndarray) -> str:
    distinct = list(dict.fromkeys(names.tolist()))
    shown = ", ".join(f"'{name[:_NAME_LENGTH]}'" for name in distinct[:_NAMED])
    return shown + (" and others" if len(distinct) > _NAMED else "")
