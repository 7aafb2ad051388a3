"""Ridge regression from moments, with its penalty chosen for each target on training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fvax.kernels.factors import reciprocal

# On the correlation matrix, so n times these on standardised columns. Infinity fits nothing.
PENALTIES = np.array([1e-6, 1e-5, 1e-4, *np.logspace(-3, 1, 9), 1e2, np.inf])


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
    """Every penalty's fit to the training products, from one eigendecomposition."""

    train: Products

    @cached_property
    def _path(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        spectrum, vectors = np.linalg.eigh(self.train.xx)
        return np.maximum(spectrum, 0), vectors, vectors.T @ self.train.xy

    def coefficients(self, penalty: np.ndarray) -> np.ndarray:
        """(column, target) coefficients, under each target's own penalty."""
        spectrum, vectors, scores = self._path
        return vectors @ (scores / (spectrum[:, None] + penalty))

    def path_errors(self, test: Products) -> np.ndarray:
        """(penalty, target) squared errors on the test rows."""
        spectrum, vectors, scores = self._path
        turned = Products(vectors.T @ test.xx @ vectors, vectors.T @ test.xy, test.yy)
        finite = [turned.errors(scores / (spectrum[:, None] + p)) for p in PENALTIES[:-1]]
        return np.array([*finite, test.yy])

    def generalised_errors(self, freedom: float) -> np.ndarray:
        """(penalty, target) generalised cross-validation scores; `freedom` is n less the unpenalised."""
        spectrum, _, scores = self._path
        inverse = 1 / (spectrum + PENALTIES[:, None])
        kept = spectrum * inverse
        residual = np.maximum(self.train.yy - (inverse * (2 - kept)) @ scores**2, 0)
        return residual * reciprocal(spare := freedom - kept.sum(1), spare > 0)[:, None] ** 2


def best_penalty(errors: Sequence[np.ndarray] | np.ndarray) -> np.ndarray:
    """(target,) penalties, from (penalty, target) errors. Of near ties, the largest wins."""
    errors = np.asarray(errors)[::-1]
    close = errors <= errors.min(0) + 1e-12 * errors[0]
    return PENALTIES[::-1][close.argmax(0)]
