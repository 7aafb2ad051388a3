"""Least squares on the intercept and the covariates, in a design that has coded labels."""

import numpy as np

from fvax.kernels.absorption import Factored, Gram
from fvax.kernels.linalg import reciprocal, whitener
from fvax.kernels.summary.levels import Coding, References
from fvax.kernels.tolerances import WEAK

_REFINEMENTS = 2


class Covariates:
    """Of all the solutions, a fit is the shortest in standardised columns.

    So a level that these rows lack gets the typical effect of the others, whatever its spelling.
    """

    def __init__(
        self, design: Gram, norms: np.ndarray, references: References, coding: Coding
    ) -> None:
        """`norms` are the design's `centred_squares`, with 0 for a column that does not vary."""
        self.coded = coding.n_covariates > 0
        dense = np.arange(len(design.xx)) <= references.n_fixed
        fixed = np.append(dense, coding.label < coding.n_covariates)
        self.features, self.columns = np.flatnonzero(~fixed), np.flatnonzero(fixed & (norms > 0))
        self.gram, self.norms = design.block(self.columns, self.columns), norms[self.columns]
        if self.coded:
            self._nearly = Factored(self.gram, WEAK * np.append(0, self.norms[1:]))
        else:
            xx = self.gram.xx
            centre = np.eye(len(xx))
            centre[0, 1:] = -xx[0, 1:] / xx[0, 0]
            centre *= np.sqrt(reciprocal(self.norms, self.norms > 0))
            whiten = whitener((centre.T @ xx @ centre)[None], len(xx))[0][0] @ centre.T
            self._inverse = whiten.T @ whiten

    def fit(self, products: np.ndarray) -> np.ndarray:
        """(column, target) coefficients, from these columns' products with the targets."""
        if not self.coded:
            return self._inverse @ products
        # Steps under a slight penalty converge on the shortest solution.
        fitted = self._nearly.solve(products)
        for _ in range(_REFINEMENTS):
            fitted += self._nearly.solve(products - self.gram @ fitted)
        return fitted

    def shortest(self, coefficients: np.ndarray) -> np.ndarray:
        """The shortest coefficients that give these rows the same values."""
        return self.fit(self.gram @ coefficients) if len(self.columns) > 1 else coefficients
