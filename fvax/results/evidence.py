"""Which directions, and which groups in them, stand clear of noise. Arrays are of one fit."""

from collections.abc import Mapping

import numpy as np
from scipy.special import fdtrc

from fvax.kernels.tolerances import NO_SHARE

Arrays = Mapping[str, np.ndarray]

# Strict, since a result has many directions, and each has many groups.
_LEVEL = 1e-3


def significant(figures: Arrays, ranks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """(direction,) whether the features explain anything, and (direction, group) whether each does.

    `ranks` are those of each group alone.
    """
    whole = figures["r2_p"] if "r2_p" in figures else _implied_whole(figures)
    if "alone_p" in figures and "unique_p" in figures:
        own = np.fmin(figures["alone_p"], figures["unique_p"])
    elif "parts_p" in figures:
        own = np.fmin.reduce(figures["parts_p"], axis=2)
    else:
        own = _implied_by_group(figures, ranks)
    passed = own < _LEVEL
    if "parts_p" in figures and "r2_p" not in figures:
        whole = np.where(passed.any(1), whole, 1)
    # A narrow group can stand out where wide ones drown the test of the whole bank.
    real = (whole < _LEVEL) | (own < _LEVEL / (2 * len(ranks))).any(1)
    return real, passed & real[:, None]


def covariates_explain(figures: Arrays) -> np.ndarray:
    """(direction,)."""
    gain, rank = figures["covariate_r2"], figures["coalition_rank"][0]
    return _implied(figures, gain, 1 - gain, rank, rank) < _LEVEL


def _implied_whole(figures: Arrays) -> np.ndarray:
    ranks, r2 = figures["coalition_rank"], figures["r2"]
    return _implied(figures, r2 - figures["covariate_r2"], 1 - r2, ranks[-1] - ranks[0], ranks[-1])


def _implied_by_group(figures: Arrays, ranks: np.ndarray) -> np.ndarray:
    before, after = figures["coalition_rank"][[0, -1]]
    alone, left = figures["alone"], 1 - figures["covariate_r2"][:, None]
    first = _implied(figures, alone, left - alone, ranks, before + ranks)
    return np.fmin(
        first, _implied(figures, figures["unique"], 1 - figures["r2"][:, None], ranks, after)
    )


def _implied(
    figures: Arrays, gain: np.ndarray, left: np.ndarray, rank: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Where a result has no p-value: the F test, on as many rows as its noise floor implies."""
    implied = figures["coalition_rank"][-1] / max(float(figures["null_r2"]), NO_SHARE)
    spare = np.minimum(implied, figures["n_samples"] - 1) * figures.get("judged_fraction", 1) - used
    ratio = np.maximum(gain, 0) / np.maximum(left, NO_SHARE) * spare / np.maximum(rank, 1)
    return np.where(rank > 0, fdtrc(rank, spare, ratio), 1)
