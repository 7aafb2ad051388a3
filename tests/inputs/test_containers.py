"""The containers of other libraries give the arrays that they hold."""

import dask.array as da
import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_array_equal

import fvax
from tests.inputs.reading import read

N = 60
RNG = np.random.default_rng(0)
Z = RNG.normal(size=(N, 4)).clip(0)
X = pd.DataFrame(RNG.normal(size=(N, 2)), [f"cell{i}" for i in range(N)], ["a", "b"])


class Annotated:
    """What fvax sees of an AnnData."""

    obs_names, var_names = X.index, pd.Index(["g0", "g1", "g2", "g3"])

    def __init__(self, values, filename=None):
        self.X, self.filename = values, filename


class Foreign:
    """An array that xarray wraps as it is, as it does JAX's."""

    def __init__(self, values):
        self.values, self.shape, self.dtype = values, values.shape, values.dtype
        self.ndim = values.ndim

    def __array_namespace__(self, api_version=None):
        return np

    def __array__(self, dtype=None, copy=None):
        return self.values


class Scattered(Foreign):
    """Like pydata/sparse's arrays, it becomes dense only when asked to."""

    def __array__(self, dtype=None, copy=None):
        raise RuntimeError("Cannot convert a sparse array to dense automatically.")

    def todense(self):
        return self.values


class Brain:
    """A torch tensor of bfloat16, which keeps 8 significant bits."""

    dtype = "torch.bfloat16"

    def __init__(self, values):
        fraction, exponent = np.frexp(values)
        self.values = np.ldexp(np.round(fraction * 256) / 256, exponent).astype("float32")
        self.ndim = values.ndim

    def float(self):
        return self

    def detach(self):
        return self.values


@pytest.mark.parametrize(
    "latent",
    [
        scipy.sparse.dok_array(Z),
        scipy.sparse.dok_matrix(Z),
        Foreign(Z),
        Scattered(Z),
        xr.DataArray(Foreign(Z), dims=("sample", "latent")),
        xr.DataArray(Scattered(Z), dims=("sample", "latent")),
        {j: Foreign(Z[:, j]) for j in range(4)},
    ],
    ids=lambda latent: type(latent).__name__,
)
def test_arrays_of_other_libraries(latent):
    values = read(latent, X).latent.values
    assert type(values) is np.ndarray
    assert_array_equal(values, Z)


@pytest.mark.parametrize("form", ["dense", "sparse", "large", "backed"])
def test_an_anndata_keeps_its_names(form, tmp_path, monkeypatch):
    if form != "sparse":
        monkeypatch.setattr("fvax.inputs.arrays._CHUNK_ENTRIES", 100)
    with h5py.File(path := tmp_path / "cells.h5", "w") as file:
        stored = {"dense": Z, "backed": file.create_dataset("X", data=Z)}
        data = Annotated(stored.get(form, scipy.sparse.csc_matrix(Z)), path)
        study = read(data, X.sort_values("a"))
        assert isinstance(study.latent.values, da.Array) == (form in ("large", "backed"))
        assert_array_equal(study.latent.values, Z)
    assert study.latent.columns == tuple(Annotated.var_names)
    assert_array_equal(study.bank.values, X)


@pytest.mark.parametrize("second", [Z, da.from_array(Z, 25), scipy.sparse.csr_array(Z)])
@pytest.mark.parametrize("first", [X, X.to_numpy()])
def test_each_feature_space_is_a_group(first, second):
    study = read(Z, {"sound": first, "words": second, "rate": Z[:, 0]})
    assert study.groups == ("sound", "words", "rate")
    assert study.bank.columns[-3:] == ("words_2", "words_3", "rate")
    assert_array_equal(study.bank.values, np.column_stack([X, Z, Z[:, 0]]))
    assert read(Z, [first, second]).group_of.tolist() == [0, 0, 1, 1, 1, 1]


def test_feature_spaces_are_matched_by_label_and_may_hold_labels():
    sites = pd.DataFrame({"site": ["p", "q"] * (N // 2)}, X.index)
    bank = read(Z, {"shape": X, "batch": sites.sort_values("site")}).bank
    assert bank.columns == ("shape_a", "shape_b", "batch_site=q")
    assert_array_equal(bank.values, np.column_stack([X, sites.site == "q"]))
    with pytest.raises(ValueError, match=r"features\['a'\] has 60 rows and features\['b'\] has 59"):
        read(Z, {"a": Z, "b": Z[1:]})


def test_bfloat16_rounding_makes_no_directions():
    low = RNG.normal(size=(N, 3)) @ RNG.normal(size=(3, 8))
    for latent in (Brain(low), fvax.stack_tokens(Brain(low.reshape(6, 10, 8)))):
        assert fvax.decompose(latent, X).r2.notnull().sum() == 3


@pytest.mark.parametrize("given", [list, np.stack, lambda own: da.from_array(np.stack(own), 2)])
def test_tokens_are_stacked_without_their_padding(given):
    layers = list(RNG.normal(size=(2, 3, 4, 5)))
    mask = np.array([[1, 1, 1, 1], [1, 1, 0, 0], [0, 0, 0, 1]])
    latent = fvax.stack_tokens(given(layers), mask)
    assert latent.dims == ("layer", "sample", "latent")
    assert (latent.chunks is not None) == isinstance(given(layers), da.Array)
    assert latent.sequence.values.tolist() == [0, 0, 0, 0, 1, 1, 2]
    assert latent.position.values.tolist() == [0, 1, 2, 3, 0, 1, 3]
    assert_array_equal(latent, [layer[mask == 1] for layer in layers])
    assert fvax.stack_tokens(layers[0]).shape == (1, 12, 5)


def test_hidden_states_are_pointed_to_stack_tokens():
    hidden = np.zeros((N, 4, 5))
    for latent in (hidden, (hidden, hidden)):
        with pytest.raises(ValueError, match=r"fvax\.stack_tokens"):
            read(latent, X)
    with pytest.raises(ValueError, match=r"attention_mask.*\(60, 4\)"):
        fvax.stack_tokens(hidden, np.ones((4, N)))
    with pytest.raises(ValueError, match="different widths"):
        fvax.stack_tokens([hidden, hidden[..., :2]])
    with pytest.raises(TypeError, match="output_hidden_states"):
        fvax.stack_tokens(None)
