"""The joint part of two columns: their tensor product, less what either explains alone."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from fvax.bases.basis import RUN_ROWS, Basis, evaluate
from fvax.kernels.linalg import pivoted_root
from fvax.kernels.tolerances import DEPENDENT_AFTER_ELIMINATION, EXHAUSTED


@dataclass(frozen=True, eq=False)
class Joint:
    """Products of two standardised bases, residualised on both."""

    columns: tuple[str, ...]
    centre: np.ndarray  # (main, 1), over the left basis and then the right
    scale: np.ndarray  # (main, 1)
    factors: np.ndarray  # (2, column) which two main columns each product multiplies
    coefficients: np.ndarray  # (column, main + 1), with the intercept last
    kind = "interaction"

    def fill(self, mains: np.ndarray, out: np.ndarray) -> None:
        """Write the joint columns of both bases' values (main, sample) into `out`."""
        design = _design(mains, self.centre, self.scale)
        np.multiply(design[self.factors[0]], design[self.factors[1]], out=out)
        out -= self.coefficients @ design


def fit_joint(
    left: Basis, right: Basis, x: np.ndarray, y: np.ndarray, weights: np.ndarray | None
) -> Joint:
    """Fit on rows (x, y). Products that add nothing, such as empty cells, are left out."""
    usable = np.isfinite(x) & np.isfinite(y)
    x, y = x[usable], y[usable]
    weights = np.ones(len(x)) if weights is None else weights[usable]
    names = left.columns + right.columns
    factors = np.indices((len(left.columns), len(right.columns))).reshape(2, -1)
    factors[1] += len(left.columns)
    if not factors.size or not weights.any():
        zeros = np.zeros((len(names), 1))
        return Joint((), zeros, zeros + 1, factors[:, :0], np.empty((0, len(names) + 1)))
    weights = weights / weights.sum()

    def blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start in range(0, len(x), RUN_ROWS):
            rows = slice(start, start + RUN_ROWS)
            yield np.vstack([evaluate(left, x[rows]), evaluate(right, y[rows])]), weights[rows]

    centre = np.sum([mains @ w for mains, w in blocks()], axis=0)[:, None]
    scale = np.sqrt(np.sum([(mains - centre) ** 2 @ w for mains, w in blocks()], axis=0))[:, None]
    scale[scale == 0] = 1

    def weighted() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for mains, w in blocks():
            design = _design(mains, centre, scale)
            scaled = design * np.sqrt(w)
            yield scaled, scaled[factors[0]] * design[factors[1]]

    gram = np.zeros((len(names) + 1,) * 2)
    cross = np.zeros((factors.shape[1], len(gram)))
    for design, products in weighted():
        gram += design @ design.T
        cross += products @ design.T
    coefficients = np.linalg.lstsq(gram, cross.T, rcond=EXHAUSTED)[0].T

    # Formed from the residuals: a difference of moments would bury small ones in rounding.
    residual = np.zeros((len(cross),) * 2)
    for design, products in weighted():
        products -= coefficients @ design
        residual += products @ products.T
    kept = _independent(residual)
    columns = tuple(f"{names[i]} x {names[j]}" for i, j in factors[:, kept].T)
    return Joint(columns, centre, scale, factors[:, kept], coefficients[kept])


def _design(mains: np.ndarray, centre: np.ndarray, scale: np.ndarray) -> np.ndarray:
    """(main + 1, sample): the standardised main effects, then ones."""
    return np.vstack([(mains - centre) / scale, np.ones(mains.shape[1])])


def _independent(covariance: np.ndarray) -> np.ndarray:
    """The columns that a pivoted Cholesky factorisation keeps, in their own order."""
    largest = max(covariance.diagonal().max(), 1)
    return np.sort(pivoted_root(covariance, DEPENDENT_AFTER_ELIMINATION * largest)[1])
