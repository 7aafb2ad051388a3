"""Inputs are read for what they mean: names, order and chunks decide nothing."""

import json
import warnings

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("error::fvax.FvaxWarning")


@pytest.fixture
def rng():
    return np.random.default_rng(11)


def rho(*args, **options):
    return float(fvax.decompose(*args, **options).rho)


@pytest.mark.parametrize(
    "levels", [[" the", "the", "\n", " "], ["AA", "Aa", "aa"], ["\u00e9", "e\u0301", "e"]]
)
@pytest.mark.parametrize("lazy", [False, True])
def test_near_twins_are_never_merged(rng, levels, lazy):
    table = pd.DataFrame({"token": rng.choice(levels, 300)})
    y = (table.token == levels[1]).to_numpy(float)
    given = (lambda frame: dd.from_pandas(frame, npartitions=4)) if lazy else lambda frame: frame
    with pytest.raises(ValueError, match=r"differ only.*categorical=\['token'\]"):
        rho(y, given(table))
    with pytest.warns(fvax.BasisWarning, match="'token'.*kept apart"):
        assert rho(y, given(table.astype("category"))) == pytest.approx(1)
    for same in (table, table.astype("category")):
        assert rho(y, given(same), categorical=["token"]) == pytest.approx(1)


def test_new_rows_are_spelled_as_the_bank_was():
    table = pd.DataFrame({"token": [" a", "a", "b"] * 20, "site": [" x", " y"] * 30})
    frame, _, spec = fvax.expand_features(table, categorical="token")
    assert list(frame) == ["token=a", "token=b", "site=y"]
    pd.testing.assert_frame_equal(spec.transform(table), frame)


def test_tuples_that_join_alike_are_different_subjects(rng):
    subjects = [("a_b", "c"), ("a", "b_c"), ("d", "e")] * 20
    ds = fvax.decompose(*rng.normal(size=(2, 60)), subjects=subjects, n_folds=3)
    assert ds.n_units == 3


def test_categorical_reaches_every_analysis_and_the_covariates(rng):
    code, x = rng.integers(6, size=400), rng.normal(size=400)
    y = rng.normal(size=(6, 3))[code] + rng.normal(size=(400, 3))
    want = np.average(oracles.least_squares(y, np.eye(6)[code])[0], weights=y.var(0))
    donors, named = {"donor_id": code}, {"categorical": ["donor_id"]}
    assert rho(y, donors, **named) == pytest.approx(want)
    assert fvax.ceilings(y, donors, **named).global_alone == pytest.approx(want)
    for analysis in (fvax.decompose, fvax.ladder):
        ds = analysis(y, {"x": x}, covariates=donors, **named)
        assert_allclose(ds.covariate_rho, want)
        assert json.loads(ds.attrs["fvax_settings"])["categorical"] == ["donor_id"]
    assert fvax.FeatureGroundedDecomposition(y, donors, **named).rho == pytest.approx(want)
    explorer = fvax.explore(y, {"x": x}, covariates=donors, levels=[1], **named)
    assert_allclose(explorer.selection().covariate_rho, want)
    explorer.close()
    with pytest.raises(ValueError, match=r"categorical names unknown columns.*'donor_id'"):
        rho(y, donors, categorical=["donor"])


def test_two_codes_are_no_identifier(rng):
    case = rng.integers(2, size=100)
    assert rho(case * 2.0, {"case": case}) == pytest.approx(1)


def test_a_default_index_beside_a_permutation_is_refused_with_both_ways_out(rng):
    table = pd.DataFrame(rng.normal(size=(200, 2))).add_prefix("x")
    shuffled = table.sample(frac=1, random_state=0)
    made_after, made_before = pd.DataFrame(shuffled.to_numpy()), pd.DataFrame(table.to_numpy())
    for pair in ((made_after, shuffled), (shuffled, made_after)):
        with pytest.raises(ValueError, match=r"reset_index\(drop=True\).*sort_index\(\)"):
            rho(*pair)
    assert rho(made_after, shuffled.reset_index(drop=True)) == pytest.approx(1)
    assert rho(made_before, shuffled.sort_index()) == pytest.approx(1)
    assert rho(made_before.rename_axis("row"), shuffled) == pytest.approx(1)
    with pytest.raises(ValueError, match="default index"):
        rho(made_after.to_numpy(), {"a": shuffled.x0, "b": made_after[1]})


@pytest.mark.parametrize("role", ["covariates", "weights", "subjects"])
def test_an_array_beside_tables_in_different_orders_is_refused(rng, role):
    table = pd.DataFrame(rng.normal(size=(200, 2))).add_prefix("x").rename(index="s{}".format)
    array = {role: 1.0 + np.arange(200) % 50}
    with pytest.raises(ValueError, match=f"{role} has no row labels"):
        rho(table.x0, table.sort_values("x1"), **array)
    assert rho(table.x0, table, **array) == pytest.approx(1)


def test_the_columns_dimension_is_not_guessed(rng):
    latent = xr.DataArray(rng.normal(size=(100, 4, 3)), dims=("sample", "unit", "checkpoint"))
    x = rng.normal(size=100)
    with pytest.raises(ValueError, match=r"'unit', 'checkpoint'.*'latent'"):
        fvax.decompose(latent, x)
    for named in (latent.rename(unit="latent"), latent.rename(checkpoint="layer")):
        assert fvax.decompose(named, x).r2.shape == (3, 4)


@pytest.mark.parametrize("directions", ["pca", "axes"])
@pytest.mark.parametrize("spread", [0.5, 2])
def test_half_precision_with_a_large_mean_stays_in_the_totals(rng, directions, spread):
    x = rng.normal(size=(2000, 2))
    y = ((x + 0.5 * rng.normal(size=x.shape)) * [spread, 1] + [3000, 0]).astype("float16")
    full = y.astype(float)
    want = np.average(oracles.least_squares(full, x)[0], weights=full.var(0))
    assert rho(y, x, directions=directions) == pytest.approx(want)


@pytest.mark.parametrize("given", [np.asarray, lambda values: da.from_array(values, (25, 40))])
def test_distances_and_similarities_are_refused(rng, given):
    points = rng.normal(size=(60, 3))
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    for latent in (distances, np.exp(-distances), points @ points.T):
        with pytest.raises(ValueError, match="distances or similarities"):
            rho(given(latent), points)
    with pytest.raises(ValueError, match="features is square"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rho(points, given(distances))
    assert rho(given(points @ rng.normal(size=(3, 60))), points) == pytest.approx(1)


@pytest.mark.parametrize(
    "given", [np.asarray, lambda y: da.from_array(y, (70, 30)), lambda y: dd.from_array(y, 70)]
)
def test_gaps_scattered_over_targets_are_explained(rng, given):
    y, x = rng.normal(size=(200, 50)), rng.normal(size=200)
    y[np.arange(150), np.arange(150) % 50] = np.nan
    with pytest.warns(fvax.DroppedRowsWarning) as caught:
        fvax.decompose(given(y), x, missing="drop")
    assert "(150 of 200), though no column lacks more than 3. Impute" in str(caught[0].message)
    y[150:, :] = np.where(np.eye(50), np.nan, 0)
    for latent, missing in ((given(y), "drop"), (y, "raise")):
        with pytest.raises(ValueError, match=r"scattered.*200 of 200"):
            fvax.decompose(latent, x, missing=missing)


def test_messages_stay_short(rng):
    y, long = rng.normal(size=100), "a long header " * 100
    for features, options in [
        ({long: [long, long.upper()] * 50}, {}),
        ({long: [f"{i}.5 {long}" for i in range(100)]}, {}),
        ({long + "id": np.arange(100) % 9}, {}),
        ({f"{long}{i}": np.append(y[1:], np.nan) for i in range(9)}, {}),
        ({long: y}, {"categorical": y}),
        *((y, {name: y}) for name in ("ci", "tolerance", "directions", "chunks", "seed")),
    ]:
        with pytest.raises((ValueError, TypeError)) as caught:
            fvax.decompose(y, features, **options)
        assert len(str(caught.value)) < 600 and "array([" not in str(caught.value)


def outcome(latent, features, groups):
    """Figures that need no folds, and what was found; or that the inputs were refused."""
    warnings.simplefilter("ignore", fvax.FvaxWarning)  # pytest restores the filters
    try:
        budget, bounds = (
            analysis(latent, features, groups, cv="shuffled")
            for analysis in (fvax.decompose, fvax.ceilings)
        )
        figures = budget.share, budget.r2_adj, budget.finding_size, bounds.global_ceiling
        return np.concatenate([own.values.ravel() for own in figures])
    except ValueError:
        return None


@pytest.mark.parametrize("seed", range(12))
def test_names_row_order_and_chunks_change_no_number_and_decide_no_refusal(seed):
    rng = np.random.default_rng(seed)
    n, fault = (
        int(rng.integers(150, 400)),
        [None, "twins", None, "codes", "outlier", "gap"][seed % 6],
    )
    code = rng.integers(4, size=n)
    table = pd.DataFrame(
        {
            "size": rng.normal(size=n),
            "old": rng.integers(2, size=n),
            "older": rng.integers(2, size=n),
            "site": np.array(["a", "b", "c", "A" if fault == "twins" else "d"])[code],
        },
        [f"s{i}" for i in range(n)],
    )
    signal = np.column_stack([table["size"], table.old ^ table.older, code == 1])
    latent = pd.DataFrame(signal @ rng.normal(size=(3, 3)) + rng.normal(size=(n, 3)), table.index)
    groups = ["size", "age", "age", "site"]
    if fault == "codes":
        table["patient"], groups = rng.integers(n // 3, size=n), [*groups, "site"]
    if fault in ("outlier", "gap"):
        table.iloc[rng.integers(n), 0] = -999 if fault == "outlier" else np.nan
    want = outcome(latent, table, groups)
    assert (want is None) == (fault in ("twins", "codes", "gap"))

    columns = rng.permutation(["age>=65", "age>=80", "a=<missing>", "1.5 %"])
    levels = dict(zip("bcd", rng.permutation(["10_T", "08:00", "5%"]), strict=True))
    renamed = table.replace({"site": levels}).rename(
        columns=dict(zip(table, columns, strict=False))
    )
    order, cut = rng.permutation(n), n - int(rng.integers(1, 9))
    for pair in [
        (latent.add_prefix("z="), renamed),
        (latent, table.iloc[order]),
        (latent.iloc[order], table),
        (latent, dd.from_pandas(table.iloc[order], chunksize=cut, sort=False)),
        (da.from_array(latent.to_numpy(), (int(rng.integers(20, n)), 2)), table),
    ]:
        got = outcome(*pair, groups)
        assert (got is None) == (want is None)
        if want is not None:
            assert_allclose(got, want, atol=1e-9)
