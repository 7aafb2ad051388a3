"""The batched solvers agree with LAPACK on each of their routes."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from fvax.kernels.linalg import factor_and_solve, invert_lower, whitener


def grams(stack, k, rng):
    rows = rng.normal(size=(stack, 3 * k, k)) / np.sqrt(k)
    return rows.mT @ rows


@pytest.mark.parametrize("stack", [1, 70])
@pytest.mark.parametrize("k", [1, 7, 19, 30, 45])
def test_triangular_inverses_and_solves(stack, k):
    rng = np.random.default_rng(0)
    gram = grams(stack, k, rng)
    lower = np.linalg.cholesky(gram)
    assert_allclose(invert_lower(lower), np.linalg.inv(lower), atol=1e-12)
    for m in (2, 80):
        right = rng.normal(size=(stack, k, m))
        factor, solved = factor_and_solve(gram, right)
        assert_allclose(factor, lower, atol=1e-12)
        assert_allclose(solved, np.linalg.solve(lower, right), atol=1e-11)


def test_whitening_drops_the_tied_columns_that_depend_on_others():
    rows = np.random.default_rng(0).normal(size=(2, 20, 5))
    rows[1, :, 4] = rows[1, :, 0] - rows[1, :, 3]
    whiten, rank = whitener(rows.mT @ rows, tied=2)
    basis = rows @ whiten.mT
    assert rank.tolist() == [5, 4]
    assert_allclose(basis @ basis.mT, rows @ np.linalg.pinv(rows), atol=1e-10)
