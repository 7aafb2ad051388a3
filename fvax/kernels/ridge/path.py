"""The test error of one block of columns along all the penalties, for the cost of one."""

import numpy as np

from fvax.kernels.linalg import diagonal
from fvax.kernels.tolerances import NO_SHARE

# In units of a typical column's squared norm. Infinity fits nothing.
PENALTIES = np.array([1e-6, 1e-5, 1e-4, *np.logspace(-3, 1, 9), 1e2, np.inf])
# Eigenvalues this close, relatively, count as tied. On either side of it the error is about 1e-11.
_TIED = 1e-5


class Path:
    """Evaluates b'(xx b - 2 xy) at b = scores / (spectrum + penalty), for each penalty.

    With f = 1 / (spectrum + penalty), f_i f_j = (f_i - f_j) / (spectrum_j - spectrum_i). That
    divisor is free of the penalty, so one (k, k) by (k, m) product serves the whole path. Where
    two eigenvalues are tied, f_i f_j is the mean of their squares instead.
    """

    def __init__(self, spectrum: np.ndarray, penalties: np.ndarray, xx: np.ndarray) -> None:
        """`spectrum` ascends. All three may have a leading axis, over folds."""
        gap = spectrum[..., None, :] - spectrum[..., None]
        size = _TIED * (spectrum + penalties[..., :1])
        close = np.nonzero(np.diff(spectrum) <= size[..., 1:])[-1]
        self._tied = tied = np.union1d(close, close + 1) if len(close) else close
        self._diagonal = diagonal(xx)[..., None].copy()
        diagonal(gap)[:] = np.inf
        if len(tied):
            among, size = (..., tied[:, None], tied), size[..., tied]
            apart = np.abs(gap[among]) > np.maximum(size[..., None, :], size[..., None])
            diagonal(apart)[:] = False
            self._among, gap[among] = xx[among] * ~apart, np.where(apart, gap[among], np.inf)
        self._divided = np.divide(xx, gap, out=gap)
        inverse = 1 / (spectrum[..., None, :] + penalties[..., None])
        self._factors = np.concatenate([2 * inverse, inverse**2], axis=-1)
        self.freedom = inverse @ spectrum[..., None]  # (penalty, 1) effective degrees of freedom

    def __call__(self, scores: np.ndarray, xy: np.ndarray) -> np.ndarray:
        """(k, m) scores and products -> (penalty, m)."""
        *lead, k, m = scores.shape
        both = np.empty((*lead, 2, k, m))
        first, second = both[..., 0, :, :], both[..., 1, :, :]
        np.subtract(np.matmul(self._divided, scores, out=first), xy, out=first)
        np.multiply(self._diagonal, scores, out=second)
        if len(self._tied):
            second[..., self._tied, :] = self._among @ scores[..., self._tied, :]
        both *= scores[..., None, :, :]
        return self._factors @ both.reshape(*lead, 2 * k, m)


def best(errors: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(target,) positions of the least (penalty, target) errors. Of near ties, the last wins."""
    close = errors <= errors.min(0) + NO_SHARE * scale
    return len(errors) - 1 - close[::-1].argmax(0)
