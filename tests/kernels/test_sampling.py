"""Draws of orderings are balanced."""

import numpy as np
import pytest

from fvax.kernels.shapley.sampled import orderings


@pytest.mark.parametrize("g", [1, 2, 5, 8, 300])
def test_a_draw_holds_permutations_and_their_reversals(g):
    square = orderings(g, seed=0, draw=3)
    assert (np.sort(square) == np.arange(g)).all()
    assert {tuple(row) for row in square} == {tuple(row) for row in square[:, ::-1]}
    if g == 8:
        assert (np.sort(square, axis=0) == np.arange(g)[:, None]).all()
