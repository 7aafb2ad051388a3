"""Whether a direction, and each group's share of it, stands clear of what noise would give."""

import numpy as np
from scipy.special import betaincc, chdtri

from fvax.kernels.tolerances import NO_SHARE

# Strict, since a result has many directions and each has many groups.
_DIRECTION_ALPHA, _GROUP_ALPHA = 1e-3, 1e-4


def above_noise(
    gain: np.ndarray, gain_adj: np.ndarray, rank: np.ndarray, floor: np.ndarray
) -> np.ndarray:
    """Whether the features' in-sample `gain`, as a share of what covariates leave, is real.

    Without signal the gain has a beta distribution whose mean is the noise `floor`. This is the
    F test, with the sample size that the floor, or this direction's own bias, implies.
    """
    mean = np.fmax(floor, (gain - gain_adj) / np.maximum(1 - gain_adj, NO_SHARE))
    mean = np.clip(mean, NO_SHARE, 1 - NO_SHARE)
    half = np.maximum(rank, 1) / 2
    return betaincc(half, half / mean - half, np.clip(gain, 0, 1)) < _DIRECTION_ALPHA


def share_threshold(group_rank: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """The adjusted share that a noise group seldom passes, given its `expected` in-sample share."""
    rank = np.maximum(group_rank, 1)
    return expected * (chdtri(rank, _GROUP_ALPHA) / rank - 1)
