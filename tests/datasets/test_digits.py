import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits

from fvax.datasets import digits
from fvax.datasets.autoencoder import encode
from fvax.datasets.digits import describe


def r2(features, targets):
    design = np.column_stack([np.ones(len(targets)), features])
    residual = targets - design @ np.linalg.lstsq(design, targets)[0]
    return 1 - residual.var(axis=0).sum() / targets.var(axis=0).sum()


def test_rows_are_the_real_digits_in_a_shuffled_order():
    latent, features, groups = digits()
    source = load_digits()
    assert latent.index.equals(features.index)
    assert sorted(latent.index) == list(range(1797)) != list(latent.index)
    assert list(features["digit"]) == list(source.target[features.index].astype(str))
    np.testing.assert_allclose(features["ink"], source.data[features.index].sum(axis=1) / 16)
    assert list(groups) == list(features)


def test_codes_keep_most_of_the_pixels_variance():
    latent = digits()[0]
    assert r2(latent, load_digits().data[latent.index]) > 0.7


def test_the_bank_has_full_rank():
    bank = pd.get_dummies(digits()[1], drop_first=True).astype(float)
    assert np.linalg.cond(bank.corr()) < 1e3


def test_training_is_seeded_and_silent():
    pixels = np.random.default_rng(0).random((100, 6))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        first, again, other = (encode(pixels, 2, seed) for seed in (0, 0, 1))
    np.testing.assert_array_equal(first, again)
    assert not np.allclose(first, other)


def test_descriptors_of_known_figures():
    ring, slash = np.zeros((8, 8)), np.eye(8)[::-1]
    ring[0:4, 2:6] = 1
    ring[1:3, 3:5] = 0
    found = {k: v for group in describe(np.array([ring, slash])).values() for k, v in group.items()}
    expected = {
        "ink": [12, 8],
        "center_x": [0, 0],
        "center_y": [2, 0],
        "shear": [0, 1],
        "mirror_left_right": [1, 0],
        "hole_area": [4, 0],
    }
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=1e-12, err_msg=name)


def test_editing_what_was_returned_does_not_reach_the_next_call():
    latent, features, groups = digits()
    latent.iloc[:] = 0
    del features["ink"], groups["ink"]
    latent, features, groups = digits()
    assert latent.to_numpy().any() and "ink" in features and "ink" in groups
