"""Correlations and Johnson weights for every feature: dense columns, then coded levels."""

from dataclasses import replace

import numpy as np

from fvax.kernels.covariates import Covariates
from fvax.kernels.johnson import relative_weights, weights_beside_block
from fvax.kernels.linalg import reciprocal
from fvax.kernels.regression import (
    Regression,
    correlations,
    partial_correlations,
    regress,
)
from fvax.kernels.summary.levels import References
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import AGREEMENT

_BATCH = 2**22  # numbers


def with_references(summary: Summary, references: References) -> Summary:
    return replace(summary, conditioning=references.conditioning(summary.conditioning))


def fit_with_references(summary: Summary, references: References) -> Regression:
    return regress(with_references(summary, references), references.n_fixed)


def all_correlations(summary: Summary, references: References) -> np.ndarray:
    """(direction, feature)."""
    dense = correlations(with_references(summary, references), references.n_fixed)
    if not summary.levels:
        return dense
    coding, total = summary.levels.coding, summary.total
    own = coding.label >= coding.n_covariates
    counts = summary.levels.design_products(None)[1][own, :1]
    products = summary.levels.target_products(None)[own] - counts * total.y_mean
    norms = counts * (1 - counts / total.weight)
    return np.hstack([dense, _correlations(products, norms, total.y_squares(total.y_mean))])


def level_correlations(summary: Summary, references: References, fit: Regression) -> np.ndarray:
    """(direction, coded level) correlations, net of the covariates."""
    assert summary.levels is not None
    gram, (products, _) = summary.design_gram(references), summary.design_products(references)
    norms = gram.centred_squares()
    covariates = Covariates(gram, norms, references, summary.levels.coding)
    fixed, own = covariates.columns, covariates.features[covariates.features >= len(gram.xx)]
    products = products[own] - gram.block(own, fixed) @ covariates.fit(products[fixed])
    left = gram.diagonal()[own]
    for at in np.array_split(np.arange(len(own)), 1 + len(own) * len(fixed) // _BATCH):
        block = gram.block(fixed, own[at])
        block_rows = np.vstack([block.xz, block.zz.toarray()])
        left[at] -= np.einsum("ij,ij->j", block_rows, covariates.fit(block_rows))
    left[left < AGREEMENT * norms[own]] = 0
    return _correlations(products, left[:, None], fit.variance * (1 - fit.covariate_r2))


def all_partial_correlations(fit: Regression, of_levels: np.ndarray | None) -> np.ndarray:
    """(direction, feature) correlations, net of the covariates."""
    dense = partial_correlations(fit.given[0] if fit.given else fit)
    return dense if of_levels is None else np.hstack([dense, of_levels])


def all_weights(fit: Regression, of_levels: np.ndarray | None) -> np.ndarray:
    """(direction, feature) Johnson weights.

    Coded labels count as one orthonormal block. Its weight goes to their levels in proportion to
    their squared correlations, as it would to orthogonal columns.
    """
    if of_levels is None:
        return relative_weights(fit)
    dense, block = weights_beside_block(fit.given[0], fit.given[-1])
    squared = np.nan_to_num(of_levels) ** 2
    squared *= (block * reciprocal(total := squared.sum(1), total > 0))[:, None]
    return np.hstack([dense, squared])


def _correlations(products: np.ndarray, norms: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """(direction, level), from (level, direction) products and their sums of squares."""
    by_level, by_direction = (np.where(own > 0, own, np.nan) ** -0.5 for own in (norms, variance))
    return np.clip(products * by_level * by_direction, -1, 1).T
