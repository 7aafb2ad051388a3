"""The least-squares coefficients of the whole fit, for the design's columns in their own units."""

from dataclasses import dataclass

import numpy as np

from fvax.kernels.directions.projection import along
from fvax.kernels.regression import centred_norms
from fvax.kernels.summary.conditioning import Origin
from fvax.kernels.summary.levels import References
from fvax.kernels.summary.shards import Summary


@dataclass(frozen=True)
class Coefficients:
    """(direction, ...) for scores of mean 0. In order: columns, references, coded levels."""

    intercept: np.ndarray
    covariates: np.ndarray
    features: np.ndarray


def coefficients(
    summary: Summary, origin: Origin, references: References, loadings: np.ndarray | None = None
) -> Coefficients:
    """Of the summary's targets, or of these (encoder, latent, direction) mixtures of them.

    `origin` is the design's. A label's first level has the coefficient 0.
    """
    gram, (products, _), mix = summary.gram(), summary.products(), summary.conditioning.mix
    solved = gram.solve(products if loadings is None else along(products, loadings))
    dense, levels = solved[1 : len(gram.xx)], solved[len(gram.xx) :]
    means = gram.xx[0] / summary.total.weight
    if mix is not None:
        dense, means = _shortest(summary, mix[1:, 1:], dense), means @ mix
    intercept, n_fixed = -(means + origin.shift)[1:] @ dense, 0
    if summary.levels:
        coding = summary.levels.coding
        levels = levels - levels[np.cumsum([0, *coding.sizes])[coding.label]]
        intercept -= gram.zx[:, 0] / summary.total.weight @ levels
        n_fixed = sum(coding.sizes[: coding.n_covariates])
    parts = zip(
        np.split(dense, [references.n_covariates]),
        (references.of_covariates, references.of_features),
        np.split(levels, [n_fixed]),
        strict=True,
    )
    blocks = [
        np.vstack([own, np.zeros((len(first), len(intercept))), coded]).T
        for own, first, coded in parts
    ]
    return Coefficients(intercept, *blocks)


def _shortest(summary: Summary, mix: np.ndarray, in_basis: np.ndarray) -> np.ndarray:
    """Of all the coefficients with this fit, the shortest for standardised columns."""
    norms = centred_norms(summary, summary.total)
    live = norms > summary.conditioning.noise[1:]
    orthonormal, upper = np.linalg.qr((mix[:, live] / norms[live]).T)
    found = np.zeros((len(norms), in_basis.shape[1]))
    found[live] = orthonormal @ np.linalg.solve(upper.T, in_basis) / norms[live, None]
    return found
