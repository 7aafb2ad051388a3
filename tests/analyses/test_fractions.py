"""What each set of groups shares, the adjusted ends of a game, and the adjusted ceiling."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


def test_fractions_rebuild_the_r2_of_every_set_of_groups():
    y, x, labels = oracles.correlated(300, 3, [2, 1, 3, 2])
    fixed = np.random.default_rng(1).normal(size=(300, 1)) + x[:, :1]
    ds = fvax.decompose(y, x, labels, covariates=fixed, directions="axes")
    found = fvax.fractions(ds.isel(group=[2, 0, 3, 1]))
    assert found.fraction.chunks is not None
    found, base = found.compute(), oracles.least_squares(y, fixed)[0]
    for own in found.member.values[1:]:
        columns = np.isin(labels.astype(str), found.group.values[own].astype(str))
        r2, rank = oracles.least_squares(y, np.hstack([fixed, x[:, columns]]))
        touched = found.isel(coalition=(found.member & own).any("group")).sum("coalition")
        assert_allclose(touched.fraction, r2 - base, atol=1e-10)
        adjusted = (1 - base) * 299 / 298 - (1 - r2) * 299 / (299 - rank)
        assert_allclose(touched.fraction_adj, adjusted, atol=1e-10)
    assert_allclose(found.global_fraction, (found.fraction * ds.variance_fraction).sum("direction"))
    with pytest.raises(ValueError, match="every set of groups"):
        fvax.fractions(fvax.decompose(y, x, labels, shapley="sampled"))


@pytest.mark.parametrize("options", [{}, {"subjects": np.arange(300) // 3}])
def test_adjusted_ends_are_differences_of_adjusted_fits(options):
    y, x, labels = oracles.correlated(300, 3, [2, 1, 3, 20])
    x[:, labels == 3] = np.random.default_rng(1).normal(size=(300, 20))
    options = options | {"directions": "axes", "cv": "shuffled"}

    def r2_adj(*groups):
        return fvax.decompose(y, x[:, np.isin(labels, groups)], **options).r2_adj.values

    ds = fvax.decompose(y, x, labels, **options).compute()
    assert_allclose(ds.alone_adj[:, 3], r2_adj(3), atol=1e-10)
    assert_allclose(ds.unique_adj[:, 3], ds.r2_adj - r2_adj(0, 1, 2), atol=1e-10)
    assert ds.alone_adj.min() < 0
    assert_allclose(ds.global_unique_adj, ds.variance_fraction @ ds.unique_adj)
    drawn = fvax.decompose(y, x, labels, shapley="sampled", tolerance=1, after={0: 1}, **options)
    assert_allclose(drawn.alone_adj[:, 0], r2_adj(0, 1) - r2_adj(1), atol=1e-8)


@pytest.mark.parametrize("options", [{}, {"subjects": np.arange(600) % 300 // 5}])
def test_two_repeats_give_the_noise_ceiling(options):
    rng = np.random.default_rng(5)
    stimulus = np.tile(np.arange(300), 2)
    y = 0.3**0.5 * rng.normal(size=(300, 30))[stimulus] + 0.7**0.5 * rng.normal(size=(600, 30))
    ds = fvax.ceilings(
        y, {"stimulus": stimulus}, categorical=["stimulus"], cv="shuffled", **options
    )
    assert ds.global_ceiling > 0.6
    assert ds.global_ceiling_adj.values == pytest.approx(0.3, abs=0.03)
