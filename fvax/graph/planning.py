"""Settle the resampling unit and the folds: at once, or in a task when the rows must tell."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fvax.graph.slabs import Matrix, cut
from fvax.graph.tasks import Graph, Lazy, Quantity, Value, attribute
from fvax.kernels.inference.dependence import LEADING_ROWS, dependence_limit, row_dependence
from fvax.kernels.inference.resampling import Plan

# Of a wide latent space or bank, only about this many evenly spaced columns are inspected.
_PROBED_TARGETS, _PROBED_FEATURES = 1024, 10_000


@dataclass(frozen=True)
class Resampling:
    """A plan, and another to take in its place if the leading rows prove dependent."""

    plan: Plan
    if_dependent: Plan | None = None

    @property
    def n_folds(self) -> int:
        return len(self.plan.test)

    @property
    def most_shards(self) -> int:
        return max(plan.n_shards for plan in (self.plan, self.if_dependent) if plan)


def settle(
    graph: Graph,
    resampling: Resampling,
    design: Sequence[Matrix],
    codes: Sequence[Matrix],
    targets: Matrix,
) -> tuple[Lazy, dict[str, Quantity]]:
    """The plan, and the variables that say how it was chosen."""
    if resampling.if_dependent is None:
        return graph.constant(resampling.plan), _facts(resampling.plan.unit, np.nan, "")
    leading = (min(targets.shape[0], LEADING_ROWS),)

    def probed(matrix: Matrix, most: int) -> Lazy:
        stride = -(-matrix.shape[1] // most)
        return cut(graph, matrix[: leading[0], ::stride] if stride > 1 else matrix, leading)[0]

    x, y = [probed(part, _PROBED_FEATURES) for part in design], probed(targets, _PROBED_TARGETS)
    dependence = graph.call(_inspect_rows, x, [cut(graph, own, leading)[0] for own in codes], y)
    plan = graph.call(_choose_plan, resampling, dependence)
    return plan, _facts(attribute(plan, "unit"), dependence, "")


def _facts(unit: Value, dependence: Value, evidence: Value) -> dict[str, Quantity]:
    facts = {"resampling_unit": unit, "row_dependence": dependence, "unit_evidence": evidence}
    return {name: Quantity.of(value) for name, value in facts.items()}


def _inspect_rows(design: list[np.ndarray], codes: list[np.ndarray], targets: np.ndarray) -> float:
    design = design + [own[:, None] == np.unique(own)[1:] for part in codes for own in part.T]
    return row_dependence(np.hstack(design) if len(design) > 1 else design[0], targets)


def _choose_plan(resampling: Resampling, dependence: float) -> Plan | None:
    dependent = dependence > dependence_limit(resampling.plan.n_rows)
    return resampling.if_dependent if dependent else resampling.plan
