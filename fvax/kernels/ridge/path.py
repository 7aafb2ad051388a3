"""Ridge regression from moments, with its penalty chosen for each target on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.linalg import diagonal, stand_in

# On the correlation matrix, so n times these on standardised columns. Infinity fits nothing.
PENALTIES = np.array([1e-6, 1e-5, 1e-4, *np.logspace(-3, 1, 9), 1e2, np.inf])
# Eigenvalues this close, relatively, count as tied. On either side of it the error is about 1e-11.
_TIED = 1e-5


@dataclass(frozen=True)
class Products:
    """Products of scaled columns x and targets y, both centred as on the training rows."""

    xx: np.ndarray  # (column, column)
    xy: np.ndarray  # (column, target)
    yy: np.ndarray  # (target,)

    def errors(self, coefficients: np.ndarray) -> np.ndarray:
        """(target,) squared errors of (column, target) coefficients."""
        return self.yy + np.einsum("ij,ij->j", coefficients, self.xx @ coefficients - 2 * self.xy)


@dataclass(frozen=True)
class Ridge:
    """Fits to the training products. One eigendecomposition scores every penalty."""

    train: Products
    unit: float = 1.0  # what a penalty of 1 means: the squared norm of a typical column

    @cached_property
    def _path(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        spectrum, vectors = np.linalg.eigh(self.train.xx)
        return np.maximum(spectrum, 0), vectors, vectors.T @ self.train.xy

    def coefficients(self, penalty: np.ndarray) -> np.ndarray:
        """(column, target) coefficients, under each target's own penalty."""
        # Targets share few penalties, and a solve for each costs less than an eigendecomposition.
        fitted = np.zeros(self.train.xy.shape)
        for value in np.unique(penalty[np.isfinite(penalty)]):
            gram = self.train.xx.copy()
            diagonal(gram)[:] += self.unit * value
            fitted[:, penalty == value] = np.linalg.solve(gram, self.train.xy[:, penalty == value])
        return fitted

    def path_errors(self, test: Products) -> np.ndarray:
        """(penalty, target) squared errors on the test rows."""
        spectrum, vectors, scores = self._path
        # Test rows are often fewer than the columns, and then so are those that stand in for them.
        rows = stand_in(test.xx, np.abs(diagonal(test.xx) + diagonal(self.train.xx))) @ vectors
        xx, xy = rows.T @ rows, vectors.T @ test.xy
        return test.yy + along_path(spectrum, self.unit * PENALTIES, scores, xx, xy)


def along_path(
    spectrum: np.ndarray, penalties: np.ndarray, scores: np.ndarray, xx: np.ndarray, xy: np.ndarray
) -> np.ndarray:
    """(penalty, m) values of b'(xx b - 2 xy), where b = scores / (spectrum + penalty) is (k, m).

    With f = 1 / (spectrum + penalty), f_i f_j = (f_i - f_j) / (spectrum_j - spectrum_i). That
    divisor is free of the penalty, so one (k, k) by (k, m) product serves the whole path. Where
    two eigenvalues are tied, f_i f_j is the mean of their squares instead.
    """
    gap, size = spectrum - spectrum[:, None], _TIED * (spectrum + penalties.min())
    apart = np.abs(gap) > np.maximum(size, size[:, None])
    first = np.divide(xx, gap, out=np.zeros_like(xx), where=apart) @ scores
    first -= xy
    first *= scores
    second = diagonal(xx)[:, None] * scores
    tied = np.flatnonzero(apart.sum(1) < len(spectrum) - 1)
    among = np.ix_(tied, tied)
    second[tied] = (xx[among] * ~apart[among]) @ scores[tied]
    second *= scores
    inverse = 1 / (spectrum + penalties[:, None])
    return 2 * inverse @ first + inverse**2 @ second


def best_penalty(errors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """(target,) penalties, from (penalty, target) errors. Of near ties, the largest wins."""
    errors = np.asarray(errors)[::-1]
    close = errors <= errors.min(0) + 1e-12 * errors[0]
    return PENALTIES[::-1][close.argmax(0)]
