"""The directions that features decide: those that a group explains best, and that none does."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fvax.kernels.directions.covariance import Covariance
from fvax.kernels.directions.principal import separated, with_fixed_signs
from fvax.kernels.directions.projection import Axes
from fvax.kernels.linalg import diagonal, reciprocal, squares, upper_root
from fvax.kernels.regression import Regression, regress
from fvax.kernels.shapley.game import Game, Players, operator_games
from fvax.kernels.summary.rows import by_encoder
from fvax.kernels.summary.shards import Summary
from fvax.kernels.tolerances import DEPENDENT, NO_SHARE

# A game's (group, coordinate, coordinate) operators, and each group's part in its labels' gain.
Operators = Callable[[Game], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Found:
    loadings: np.ndarray  # (encoder, latent, direction), for the columns in their own units
    apart: np.ndarray | bool = True  # (encoder, direction) another sample would not mix them


def aligned(
    summary: Summary,
    n_covariates: int,
    chosen: np.ndarray,
    covariances: list[Covariance],
    axes: Axes,
    players: Players,
    operators: Operators,
    counts: np.ndarray,
) -> Found:
    """For each group, the `counts` directions v with the largest v'Φv / v'(Σ + λI)v.

    v'Φv / v'Σv is the group's share of v. The summary is of the latent's axes. Only the `chosen`
    shards count, and the covariances are theirs.
    """
    fit = regress(summary, n_covariates, chosen, with_fixed=True)
    n_encoders, n_latent = axes.mean.shape
    sd = np.sqrt(np.maximum(fit.variance, 0) / summary.subset(chosen).weight)
    games = operator_games(fit, players, sd)
    played, last = list(map(operators, games)), games[-1].fit
    assert last is not None and last.fixed is not None
    loadings = np.zeros((n_encoders, n_latent, counts.sum()))
    for encoder, (covariance, out) in enumerate(zip(covariances, loadings, strict=True)):
        at = slice(encoder * n_latent, (encoder + 1) * n_latent)
        reach = np.vstack([last.y[:, at], last.fixed[:, at]])
        basis = _whitened(covariance, np.nan_to_num(reach * sd[at]), fit.n_rows)
        forms = _forms(games, played, at, sd[at], basis)
        for group, own in enumerate(np.split(out, counts.cumsum()[:-1], axis=1)):
            shares, vectors = (part[..., ::-1] for part in np.linalg.eigh(forms[group]))
            best = basis @ vectors[:, : min(own.shape[1], np.count_nonzero(shares > NO_SHARE))]
            own[:, : best.shape[1]] = _signed(best, fit, players.group_of == group, at, sd[at])
    norms = np.sqrt(squares(loadings))[:, None]
    return Found(loadings * reciprocal(norms, norms > 0) * axes.scale[..., None])


def unexplained(
    summary: Summary, n_covariates: int, covariances: list[Covariance], axes: Axes, count: int
) -> Found:
    """The leading principal directions of what the whole fit leaves of the latent's axes."""
    fit = regress(summary, n_covariates, with_fixed=True)
    last, total = fit.given[-1] if fit.given else fit, summary.total
    assert last.fixed is not None
    fitted = np.nan_to_num(np.vstack([last.y, last.fixed]) * np.sqrt(fit.variance / total.weight))
    pairs = zip(covariances, by_encoder(fitted, len(covariances)), strict=True)
    spectra, vectors = zip(*(c.less(own.T).leading(count + 1) for c, own in pairs), strict=True)
    loadings = with_fixed_signs(np.stack(vectors)[..., :count]) * axes.scale[..., None]
    return Found(loadings, separated(np.stack(spectra), total.effective_count)[:, :count])


def _whitened(covariance: Covariance, reach: np.ndarray, n_rows: int) -> np.ndarray:
    """(latent, .) read-outs of all that the features reach, orthonormal under Σ + λI.

    `reach` holds the (coordinate, latent) covariances with an orthonormal basis of the design.
    """
    reach, own = upper_root(reach), diagonal(covariance.matrix)
    # The median, since a few huge columns would otherwise set the penalty for all.
    typical = np.median(own[own > 0]) if own.any() else 0.0
    probes = covariance.solve(reach.T, typical * np.count_nonzero(own) / n_rows)
    spectrum, vectors = np.linalg.eigh(reach @ probes)
    live = spectrum > DEPENDENT
    return probes @ (vectors[:, live] / np.sqrt(spectrum[live]))


def _forms(
    games: list[Game],
    played: list[tuple[np.ndarray, np.ndarray]],
    at: slice,
    sd: np.ndarray,
    basis: np.ndarray,
) -> np.ndarray:
    """(group, ., .) each Φ in this basis of one encoder's columns."""
    forms = np.zeros((len(games[0].order), *[basis.shape[1]] * 2))
    for game, (operators, weights) in zip(games, played, strict=True):
        assert game.targets is not None and game.fit is not None and game.fit.fixed is not None
        own = game.targets[:, at] @ basis
        forms += own.T @ operators @ own
        fixed = np.nan_to_num(game.fit.fixed[:, at] * sd) @ basis
        if not game.given.bits:
            bare = fixed.T @ fixed
        else:
            forms += weights[:, None, None] * (fixed.T @ fixed - bare)
    return forms


def _signed(
    vectors: np.ndarray, fit: Regression, columns: np.ndarray, at: slice, sd: np.ndarray
) -> np.ndarray:
    """Turned to rise with the one of the group's `columns` that each follows most closely."""
    vectors, bare = with_fixed_signs(vectors[None])[0], fit.given[0] if fit.given else fit
    if not (columns.any() and vectors.size):
        return vectors
    links = bare.x[:, columns].T @ (np.nan_to_num(bare.y[:, at] * sd) @ vectors)
    return np.where((with_fixed_signs(links[None])[0] == links).all(0), vectors, -vectors)
