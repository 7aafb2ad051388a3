"""Users' tables give the clean table's arrays, or an error that names the column and the cause."""

from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from tests.inputs.reading import read

N = 30
RNG = np.random.default_rng(0)
Z = pd.DataFrame(RNG.normal(size=(N, 3)), columns=["z0", "z1", "z2"]).rename_axis("row")
X = pd.DataFrame({"size": RNG.normal(size=N), "site": ["b", "a", "c"] * 10}, Z.index)
CLEAN = np.column_stack([X["size"], X.site == "b", X.site == "c"])
SIZE = X["size"]
SAME = {
    "pandas": X,
    "polars": pl.DataFrame(X.to_dict("list")),
    "dataset": xr.Dataset({name: ("sample", X[name].tolist()) for name in X}),
    "sorted dataset": xr.Dataset.from_dataframe(X.astype({"site": object}).sort_values("size")),
    "records": X.to_dict("records"),
    "nullable": X.convert_dtypes(),
    "arrow": X.convert_dtypes(dtype_backend="pyarrow"),
    "unused category": X.assign(site=pd.Categorical(X.site, ["z", "c", "b", "a"])),
    "text numbers": X.assign(size=SIZE.map(repr)),
    "decimals": X.assign(size=SIZE.map(Decimal)),
    "0-d arrays": X.assign(size=pd.Series([np.array(v) for v in SIZE], dtype=object)),
    "outer spaces": X.assign(site=["b ", " a", "c"] * 10),
    "sorted": X.sort_values("size"),
    "text index": X.set_axis(X.index.astype(str)).sort_index(),
}
REFUSED = {
    "'size'.*decimal=','": X.assign(size=SIZE.map(lambda v: f"{v:.2f}".replace(".", ","))),
    "NaN.*'size'": X.assign(size=["n/a", *SIZE[1:].map(repr)]),
    "'size'.*'<0.1'": X.assign(size=["<0.1", *SIZE[1:].map(repr)]),
    "infinite.*'size'": X.assign(size=[np.inf, *SIZE[1:]]),
    "'site'.*amounts or codes": X.assign(site=["1", "2", "3"] * 10),
    "'site'.*only in case": X.assign(site=["a", "A", "b"] * 10),
    "'site'.*'a' and 'a.'": X.assign(site=["a", "a.", "b"] * 10),
    "sep=';'": pd.DataFrame({"size;site": SIZE.map("{};a".format)}),
    "'site'.*' a' and 'a'": X.assign(site=["a", " a", "b"] * 10),
    "'site'.*accents": X.assign(site=["\u00e9", "e\u0301", "b"] * 10),
    "'version'.*'3.1', '3.10' would become one": X.assign(version=["3.1", "3.10", "3.9"] * 10),
    "'dose'.*decimal=','": X.assign(dose=["0,5", "1", "1,5"] * 10),
    "'donor_id'.*categorical": X.assign(donor_id=[1, 2, 3] * 10),
    "'Unnamed: 0'.*index_col": X.assign(**{"Unnamed: 0": range(N)}),
    "'patient_id'.*identifier": X.assign(patient_id=range(N)),
    "'subject'.*identifier": X.assign(subject=[0, *range(N - 1)]),
    "'dose'.*'n.d.'": X.assign(dose=["n.d.", *map(str, range(18, 32))] * 2),
    "'dose'.*amounts or codes": X.assign(dose=["1", "2", "none"] * 10),
    "'site'.*case or typing": X.assign(site=["a", "a\u200b", "b"] * 10),
    "'count'.*'<5'": X.assign(count=["<5", *map(str, range(5, 19))] * 2),
    "dict.*one length": {"a": [1, 2], "b": [1]},
    "'name'.*identifier": X.assign(name=[f"p{i}" for i in range(N)]),
    "empty columns.*'notes'": X.assign(notes=np.nan),
    "duplicate column names: 'a'": X.set_axis(["a", "a"], axis=1),
    "duplicate row labels": X.set_axis([0, *range(N - 1)]),
    "1 only in latent": X.iloc[1:],
    "no rows": X.iloc[:0],
    "1,000,000": np.broadcast_to(0.0, (N, 10**8)),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_bank(form):
    bank = read(Z, SAME[form]).bank
    assert bank.columns == ("size", "site=b", "site=c")
    assert_array_equal(bank.values, CLEAN)


@pytest.mark.parametrize("message", REFUSED)
def test_an_ambiguous_table_is_refused_by_name(message):
    with pytest.raises(ValueError, match=message) as caught:
        read(Z, REFUSED[message])
    assert len(str(caught.value)) < 600


@pytest.mark.parametrize("spelling", ["{} kg", "${}", "{}%", "2024-01-01 00:{}", "{} Jan 2024"])
def test_many_levels_that_start_with_a_number_are_refused(spelling):
    with pytest.raises(ValueError, match=r"'amount'.*numbers as text"):
        read(np.arange(240.0), {"amount": [spelling.format(i) for i in range(60)] * 4})


@pytest.mark.parametrize(
    "levels",
    [
        ("1", "2a"),
        ("1", "X"),
        ("1", "2", "3", "4+"),
        ("<50", "50-60", ">=60"),
        ("1.0.1", "1.0.2"),
        ("T1", "T2"),
        ("A+", "A-"),
        ("C", "C++"),
        ("0%", "5%", "10%"),
        ("08:00", "12:00", "16:00"),
        ("01/02/2024", "02/02/2024"),
        ("0.1", "0.3", "control"),
        (*map(str, range(1, 23)), "X", "Y"),
        tuple(f"{i}_T" for i in range(15)),
        tuple(f"{i}{seat}" for i in range(1, 9) for seat in "AB"),
    ],
)
def test_a_few_dozen_levels_that_are_not_all_numbers_are_labels(levels):
    raw = read(Z, {"stage": np.resize(levels, N)})
    assert raw.features.levels[0].names == tuple(sorted(levels))


@pytest.mark.parametrize("name", ["time", "trial_idx", "frame", "idle_time", "lipid"])
def test_a_counter_is_a_feature(name):
    assert_array_equal(read(Z, {name: range(N)}).bank.values[:, 0], range(N))


def test_a_counter_among_latent_codes_is_refused():
    with pytest.raises(ValueError, match=r"'n' of latent looks like an identifier"):
        read(Z.assign(n=np.arange(N)[::-1]), X)


@pytest.mark.parametrize("text", ["1.21.10", "(1.0, 1.0)", "2020-01-01"])
def test_constant_text_is_never_ambiguous(text):
    assert np.ptp(read(Z, {"setting": [text] * N}).bank.values) == 0


def test_row_levels_are_matched_by_name():
    grid = pd.MultiIndex.from_product([range(5)] * 2, names=["subject", "visit"])
    swapped = X[:25].set_axis(grid).swaplevel().sort_index()
    assert_array_equal(read(Z[:25].set_axis(grid), swapped).bank.values, CLEAN[:25])


def test_tuples_name_columns_and_subjects():
    nested = X.set_axis(pd.MultiIndex.from_tuples([("a", "size"), ("b", "site")]), axis=1)
    pairs = [(i // 10, i // 5 % 2) for i in range(N)]
    inputs = read(Z, nested, {"u": ("a", "size"), "v": [("b", "site")]}, subjects=pairs)
    assert inputs.bank.columns == ("a_size", "b_site=b", "b_site=c")
    assert inputs.group_of[inputs.bank.origin].tolist() == [0, 1, 1]
    assert_array_equal(inputs.subjects, np.arange(N) // 5)


class Tensor:
    """Like torch's, it gives NumPy neither a tensor with gradients nor one of bfloat16."""

    def __init__(self, values, dtype="torch.bfloat16", tracked=True):
        self.values, self.dtype, self.tracked = values, dtype, tracked

    def float(self):
        return Tensor(self.values, "torch.float32", self.tracked)

    def detach(self):
        return Tensor(self.values, self.dtype, tracked=False)

    def __array__(self, dtype=None, copy=None):
        assert self.dtype == "torch.float32"
        assert not self.tracked
        return self.values


def test_tensors_are_read_whole_or_row_by_row():
    for latent in (Tensor(Z.to_numpy()), [Tensor(row) for row in Z.to_numpy()]):
        assert_array_equal(read(latent, X).latent.values, Z)


def test_dates_become_seconds():
    days = pd.Series(pd.date_range("1970-01-02", periods=N))
    for column in (days, days.dt.tz_localize("UTC"), days.dt.date, days - pd.Timestamp(0)):
        assert_allclose(read(Z, column).bank.values[:, 0], 86400 * np.arange(1, N + 1))


def test_arrays_are_private_and_keep_their_precision():
    single = Z.to_numpy(np.float32)
    inputs = read(single, scipy.sparse.csr_array(CLEAN))
    assert not np.shares_memory(inputs.latent.values, single)
    assert inputs.latent.precision == np.finfo(np.float32).eps
    assert_array_equal(inputs.bank.values, CLEAN)


def test_a_transposed_latent_is_recognised():
    for latent in (Z.T, Z.to_numpy().T):
        with pytest.raises(ValueError, match="latent looks transposed"):
            read(latent, X)


def test_weights_and_subjects_follow_their_labels():
    weights = pd.Series(np.arange(1.0, N + 1), Z.index)
    inputs = read(Z, X, weights=weights[::-1], subjects=X.site[::-1])
    assert_array_equal(inputs.weights, weights)
    assert_array_equal(inputs.subjects, [1, 0, 2] * 10)
    with pytest.raises(ValueError, match="negative"):
        read(Z, X, weights=list(weights - 2))


def test_dropped_rows_are_counted_and_take_their_levels_with_them():
    holes = X.assign(size=SIZE.where(X.site != "a"))
    inputs = read(Z, holes, weights=[0] + [1] * (N - 1), missing="drop")
    assert (inputs.n_dropped, inputs.bank.columns) == (10, ("size", "site=c"))
    assert_array_equal(inputs.latent.values, Z[X.site != "a"][1:])
    assert np.isnan(read(Z, holes, keep_nan=True).bank.values).sum() == 10


def test_missing_labels_are_a_level_and_constant_text_keeps_its_group():
    inputs = read(Z, {"site": ["a", None, "b"] * 10, "version": ["v1"] * N})
    assert inputs.bank.columns == ("site=b", "site=<missing>", "version")
    assert inputs.group_of[inputs.bank.origin].tolist() == [0, 0, 1]


def test_groups_keep_the_users_order():
    for groups in ({"site": "b", "size": "a"}, {"b": ["site"], "a": ["size"]}):
        inputs = read(Z, X, groups)
        assert (inputs.groups, inputs.group_of[inputs.bank.origin].tolist()) == (
            ("b", "a"),
            [1, 0, 0],
        )
    for groups in (["ze", "te"], lambda name: name[2:]):
        assert read(Z, X, groups).groups == ("ze", "te")
    for message, groups in {
        "no group: 'site'": {"size": "a"},
        "'size' is in more than one": {"a": ["size"], "b": ["size", "site"]},
        "unknown columns: 'sise'": {"size": "a", "site": "a", "sise": "a"},
    }.items():
        with pytest.raises(ValueError, match=message):
            read(Z, X, groups)


def test_further_latent_dimensions_are_laid_side_by_side():
    stack = xr.DataArray(np.stack([Z, 2 * Z]), dims=("layer", "sample", "latent"))
    for latent in (stack, stack.chunk(sample=7, latent=2)):
        found = read(latent, X).latent
        assert (list(found.encoders), len(found.columns)) == (["layer"], 3)
        assert_array_equal(found.values, np.hstack([Z, 2 * Z]))
