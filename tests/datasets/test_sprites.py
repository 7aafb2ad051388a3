import numpy as np
import pandas as pd
from sklearn.decomposition import PCA

from fvax.datasets import sprites
from fvax.datasets.sprites import render


def draw(**factors):
    default = {"posX": 0.5, "posY": 0.5, "scale": 1.0, "orientation": 0.0, "shape": "wedge"}
    return render(pd.DataFrame([default | factors]))[0]


def test_each_factor_does_what_its_name_says():
    np.testing.assert_allclose(draw(posX=0.55), np.roll(draw(), 1, axis=1), atol=1e-12)
    np.testing.assert_allclose(draw(posY=0.55), np.roll(draw(), -1, axis=0), atol=1e-12)
    np.testing.assert_allclose(draw(orientation=np.pi / 2), np.rot90(draw()), atol=1e-12)
    assert abs(draw(scale=0.5).sum() / draw().sum() - 0.25) < 0.03


def test_no_shape_is_the_same_after_half_a_turn():
    for shape in sprites()[1]["shape"].cat.categories:
        assert np.abs(draw(shape=shape) - draw(shape=shape, orientation=np.pi)).sum() > 5


def test_the_latent_is_the_principal_components_of_the_pixels():
    latent, factors, groups = sprites()
    scores = PCA(12, svd_solver="full").fit_transform(render(factors).reshape(len(factors), -1))
    np.testing.assert_allclose(latent.abs(), np.abs(scores), atol=1e-8)
    assert list(groups) == list(factors)


def test_the_seed_changes_the_factors():
    assert not sprites(seed=1)[1].equals(sprites()[1])
