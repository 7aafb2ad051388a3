"""The tasks behind the variables that describe the sample and its directions."""

from operator import getitem

import numpy as np

from fvax.graph.sample import Chunk, Sample
from fvax.graph.slabs import spans
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.directions import part_variances, variances, well_separated
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.summary.shards import Summary


def sample_facts(sample: Sample, n_samples: Lazy) -> dict[str, Quantity]:
    values = {
        "n_samples": n_samples,
        "n_units": attribute(sample.plan, "n_units"),
        "resampling_unit": attribute(sample.plan, "unit"),
        "row_dependence": sample.dependence,
    }
    return {name: Quantity.of(value) for name, value in values.items()}


def direction_facts(sample: Sample, chunks: list[Chunk]) -> dict[str, Quantity]:
    graph, targets = sample.graph, sample.targets
    spread = [step(_by_encoder, step(variances, c.whole), targets.n_encoders) for c in chunks]
    variance = graph.call(np.concatenate, spread, -1, name="variances")
    facts = {"variance_fraction": step(_fractions, variance)}
    if targets.principal:
        left_out = [
            graph.call(_left_out, c.by_shard, sample.plan, targets.n_encoders) for c in chunks
        ]
        facts["well_separated"] = graph.call(_separation, variance, left_out, chunks[0].whole)
    else:
        facts["well_separated"] = step(np.greater, variance, 0)
    slices = [(slice(None), at) for at in spans(targets.direction_chunks)]
    if targets.principal:
        facts["loading"] = step(np.swapaxes, sample.loadings, 1, 2)
    return {
        name: Quantity.of(*(step(getitem, v, at) for at in slices)) for name, v in facts.items()
    }


def counted_rows(chunk: Chunk) -> Lazy:
    """The number of rows that have weight."""
    return attribute(attribute(chunk.whole, "total"), "count")


def _by_encoder(values: np.ndarray, n_encoders: int) -> np.ndarray:
    return values.reshape(*values.shape[:-1], n_encoders, -1)


def _fractions(variance: np.ndarray) -> np.ndarray:
    return variance / variance.sum(1, keepdims=True)


def _left_out(summary: Summary, plan: Plan, n_encoders: int) -> np.ndarray:
    return _by_encoder(part_variances(summary, plan.parts), n_encoders)


def _separation(variance: np.ndarray, left_out: list[np.ndarray], summary: Summary) -> np.ndarray:
    total = summary.total
    return well_separated(
        variance / total.weight, np.concatenate(left_out, -1), total.effective_count
    )
