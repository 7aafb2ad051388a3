"""The smallest edit of a latent after which no line reads some features (Belrose et al. 2023)."""

import numpy as np

from fvax.kernels.by_feature import all_correlations
from fvax.kernels.directions.covariance import Covariance
from fvax.kernels.directions.projection import Axes
from fvax.kernels.linalg import reciprocal, svd, upper_root
from fvax.kernels.summary.levels import References
from fvax.kernels.summary.rows import by_encoder
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import SINGLE_PRECISION


def component_counts(group_of: np.ndarray, n_groups: int, n_latent: int) -> np.ndarray:
    """(group,) one for each column and coded level, but no more than the latent has columns."""
    return np.minimum(np.bincount(group_of[group_of >= 0], minlength=n_groups), n_latent)


def components(
    summary: Summary,
    n_covariates: int,
    group_of: np.ndarray,
    covariances: list[Covariance],
    axes: Axes,
) -> tuple[np.ndarray, np.ndarray]:
    """(encoder, component, latent) covariances with each group's unit columns, and their probes.

    The summary is of the latent's axes. `group_of` is by column, then by coded level.
    """
    correlation = np.nan_to_num(all_correlations(summary, References(n_covariates))).T
    by_column, parts = by_encoder(correlation, len(axes.sd)), []
    order = np.argsort(group_of, kind="stable")[np.count_nonzero(group_of < 0) :]
    for at in np.split(order, np.flatnonzero(np.diff(group_of[order])) + 1):
        own = by_column[:, at]
        parts.append(upper_root(own))
    links, scale = np.hstack(parts) * axes.sd[:, None], axes.scale[:, None]
    probes = [own.solve(right.T).T for own, right in zip(covariances, links * scale, strict=True)]
    return links, np.stack(probes) * scale


def eraser(links: np.ndarray, probes: np.ndarray, sd: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(latent, k) and (k, latent) factors of what to take from centred rows.

    `links` and `probes` are some of one encoder's `components`, and `sd` is by latent column.
    """
    left, singular, right = svd(links * reciprocal(sd, sd > 0))
    kept = singular > SINGLE_PRECISION
    moves, reads = right[kept] * sd, (left[:, kept] / singular[kept]).T @ probes
    return np.linalg.solve(reads @ moves.T, reads).T, moves
