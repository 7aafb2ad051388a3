"""The tasks behind the variables that describe the sample and its directions."""

import numpy as np

from fvax.graph.sample import Chunk, Sample
from fvax.graph.tasks import Quantity, attribute, step
from fvax.graph.vectors import by_chunk, principal_loadings
from fvax.kernels.directions.principal import separated
from fvax.kernels.directions.projection import Axes, part_variances, variances
from fvax.kernels.inference.resampling import Plan
from fvax.kernels.summary.shards import Summary


def sample_facts(sample: Sample, chunks: list[Chunk]) -> dict[str, Quantity]:
    graph, targets = sample.graph, sample.targets
    spread = sample.steps(_variances, [chunk.whole for chunk in chunks], targets.n_encoders)
    if sample.whole is sample:
        in_all = graph.call(_total_variance, spread)
    else:
        in_all = step(_of_axes, sample.whole.axes[0])
    facts = {
        "n_samples": Quantity.of(attribute(attribute(chunks[0].whole, "total"), "count")),
        "n_units": Quantity.of(attribute(sample.plan, "n_units")),
        **sample.unit_facts,
        "variance_fraction": Quantity.of(*sample.steps(np.divide, spread, in_all)),
        "well_separated": Quantity.of(*sample.steps(np.greater, spread, 0)),
    }
    if targets.directions.principal:
        apart = graph.call(_separated, spread, [chunk.by_shard for chunk in chunks], sample.plan)
        facts["well_separated"] = by_chunk(sample, apart)
        facts["loading"] = Quantity.of(*sample.steps(np.swapaxes, principal_loadings(sample), 1, 2))
    return facts


def _variances(summary: Summary, n_encoders: int) -> np.ndarray:
    return variances(summary).reshape(n_encoders, -1)


def _total_variance(spread: list[np.ndarray]) -> np.ndarray:
    return np.concatenate(spread, axis=1).sum(1, keepdims=True)


def _of_axes(axes: Axes) -> np.ndarray:
    return axes.total_variance * axes.weight


def _separated(spread: list[np.ndarray], summaries: list[Summary], plan: Plan) -> np.ndarray:
    variance, total = np.concatenate(spread, axis=1), summaries[0].total
    shape = len(plan.parts), len(variance), -1
    left_out = [part_variances(summary, plan.parts).reshape(shape) for summary in summaries]
    return separated(
        variance / total.weight, total.effective_count, np.concatenate(left_out, axis=2)
    )
