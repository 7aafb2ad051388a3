"""The tasks behind the variables that take rows to scores, and scores and features back."""

from operator import getitem

import numpy as np

from fvax.graph.covariances import covariances
from fvax.graph.sample import Design, Sample
from fvax.graph.scores import Scores
from fvax.graph.tasks import Lazy, Quantity, attribute, step
from fvax.kernels.coefficients import coefficients
from fvax.kernels.directions.erasure import components
from fvax.kernels.directions.projection import Axes
from fvax.kernels.directions.readouts import COINCIDE, Readouts, overlaps

# Axes get a loading and a pattern, and can be erased from, up to so many numbers in each.
_MOST_AXES = 2**20


def by_chunk(sample: Sample, values: Lazy) -> Quantity:
    """From (encoder, direction, ...) values of all the directions."""
    return Quantity.of(*(step(getitem, values, (slice(None), at)) for at in sample.targets.chunks))


def axes_quantities(sample: Sample) -> dict[str, Quantity]:
    return {
        f"latent_{name}": Quantity.of(step(np.hstack, [attribute(a, name) for a in sample.axes]))
        for name in ("mean", "sd")
    }


def own_covariances(sample: Sample, design: Design) -> Lazy | None:
    """Those of a sample that lists its own directions; None for very many axes."""
    targets = sample.targets
    if sample.covariances or targets.n_encoders * targets.directions.count**2 > _MOST_AXES:
        return sample.covariances
    return covariances(sample, sample.unmixed(design).axes).whole


def principal_quantities(sample: Sample, variances: list[Lazy]) -> dict[str, Quantity]:
    """`variances` are each chunk's sums of squares."""
    axes, loadings = sample.whole.axes[0], principal_loadings(sample)
    return {
        "pattern": Quantity.of(*sample.steps(_own_pattern, loadings, axes)),
        "score_sd": Quantity.of(*sample.steps(_sd, variances, axes)),
    }


def principal_loadings(sample: Sample) -> list[Lazy]:
    """Each chunk's, on the latent's own columns."""
    if isinstance(sample, Scores):
        return sample.steps(np.matmul, sample.readouts, sample.loadings)
    return sample.loadings


def readout_quantities(sample: Sample, readouts: Lazy) -> dict[str, Quantity]:
    vectors = {
        name: by_chunk(sample, step(np.swapaxes, attribute(readouts, name), 1, 2))
        for name in ("loading", "pattern")
    }
    return vectors | {"score_sd": by_chunk(sample, attribute(readouts, "score_sd"))}


def overlap_quantities(sample: Sample, readouts: Lazy, owner: np.ndarray) -> dict[str, Quantity]:
    """`owner` is each direction's group."""
    labels = np.array(sample.targets.directions.labels, object)
    found = sample.graph.call(_overlaps, readouts, owner, sample.graph.constant(labels))
    names = "overlap", "overlap_with", "well_separated"
    chunks = (by_chunk(sample, step(getitem, found, i)).blocks[0] for i in range(len(names)))
    # A check takes a variable's chunks end to end.
    return {
        name: Quantity.of(*(step(np.ravel, block) for block in own))
        for name, own in zip(names, chunks, strict=True)
    }


def coefficient_quantities(
    sample: Sample, design: Design, summaries: list[Lazy], loadings: list[Lazy] | None
) -> dict[str, Quantity]:
    """From each chunk's summary or, given their `loadings`, from the whole sample's of the axes."""
    how: tuple[object, ...]
    if loadings is None:
        origins = [own.design_origin for own in sample.reductions(design)]
        how = summaries, origins * (len(summaries) // len(origins)), design.references.listed
    else:
        reduced = sample.whole.unmixed(design)
        how = reduced.summary, reduced.design_origin, design.references.listed, loadings
    fits = sample.each(coefficients, *how)
    fields = {
        "intercept": "intercept",
        "coefficient": "features",
        "covariate_coefficient": "covariates",
    }
    return {name: Quantity.of(*sample.steps(getattr, fits, own)) for name, own in fields.items()}


def component_quantities(
    sample: Sample, design: Design, group_of: np.ndarray, spread: Lazy
) -> dict[str, Quantity]:
    """`spread` holds the covariances."""
    reduced = sample.unmixed(design)
    how = design.n_covariates, group_of, spread, reduced.axes
    found = sample.graph.call(components, reduced.summary, *how)
    names = "component_covariance", "component_probe"
    return {name: Quantity.of(step(getitem, found, i)) for i, name in enumerate(names)}


def _own_pattern(loadings: np.ndarray, axes: Axes) -> np.ndarray:
    return loadings.mT / axes.scale[:, None] ** 2


def _sd(variance: np.ndarray, axes: Axes) -> np.ndarray:
    return np.sqrt(np.maximum(variance, 0) / axes.weight)


def _overlaps(readouts: Readouts, owner: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, ...]:
    largest, nearest = overlaps(readouts, owner)
    apart = (largest < COINCIDE) & (readouts.score_sd > 0)
    return largest, np.where(largest > 0, labels[nearest], ""), apart
