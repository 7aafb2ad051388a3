"""The tasks that find which columns each label determines, on the slabs that the fit reads."""

from collections.abc import Sequence

import numpy as np

from fvax.graph.sample import Sample
from fvax.graph.slabs import Matrix
from fvax.graph.tasks import Lazy
from fvax.kernels.labels.nesting import Determined, determined_in, in_both
from fvax.kernels.summary.shards import Rows


def find_determined(sample: Sample, parts: Sequence[Matrix], labels: np.ndarray) -> Lazy:
    """`determined_in` over all the rows of these parts."""
    slabs = sample.rows(parts, sample.targets.sets[0], sample.slabs)
    found = [sample.graph.call(_determined, sample.plan, rows, labels) for rows in slabs]
    return sample.graph.reduce(in_both, found)


def _determined(_plan: object, rows: Rows, labels: np.ndarray) -> list[Determined]:
    """Wait for all that the fit does, or this would run ahead and leave its slabs in memory."""
    return determined_in(rows.design, rows.weights, labels)
