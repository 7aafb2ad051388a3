"""The tasks that find which columns each label determines, on the slabs that the fit reads."""

from collections.abc import Sequence
from operator import and_

import numpy as np

from fvax.graph.sample import Sample
from fvax.graph.slabs import Matrix
from fvax.graph.tasks import Lazy
from fvax.kernels.labels.nesting import Seen
from fvax.kernels.summary.rows import Rows


def find_determined(
    sample: Sample, parts: Sequence[Matrix], labels: np.ndarray, with_gaps: np.ndarray
) -> Lazy:
    """What is `Seen` in all the rows of these parts."""
    slabs = sample.rows(parts, sample.targets.sets[0], sample.slabs)
    found = [sample.graph.call(_determined, sample.plan, rows, labels, with_gaps) for rows in slabs]
    return sample.graph.reduce(and_, found)


def _determined(_plan: object, rows: Rows, *labels: np.ndarray) -> Seen:
    """Wait for all that the fit does, or this would run ahead and leave its slabs in memory."""
    return Seen.of(rows.design, rows.weights, *labels)
