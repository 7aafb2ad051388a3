import warnings
from collections import Counter

import dask
import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

import fvax

GROUPS = {"a": "size", "b": "size", "c": "hue", "kind": "label"}


def data(n=300):
    rng = np.random.default_rng(0)
    features = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    latent = pd.DataFrame(features.to_numpy() @ rng.normal(size=(3, 4)) + rng.normal(size=(n, 4)))
    features["kind"] = rng.choice(list("xyz"), n)
    return latent + np.outer(features["kind"] == "x", [1, 0, 0, 1]), features


def use_everything(decomp):
    decomp.scree(), decomp.r2, decomp.rho_cv, decomp.r2_cv
    decomp.global_budget(), decomp.shap(), decomp.shap(cv=True), decomp.johnson()


@pytest.fixture
def calls(monkeypatch):
    """Counts the Shapley games played, and the Johnson fits."""
    from fvax.graph import budget, games
    from fvax.kernels import by_feature

    counts = Counter()

    def count(module, name):
        function = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *args: counts.update([name]) or function(*args))

    count(games, "play_exact")
    count(by_feature, "relative_weights")
    count(budget, "score_fold")
    return counts


@pytest.mark.parametrize("covariates", [None, pd.DataFrame({"age": np.arange(300) % 7})])
def test_tables_equal_the_dataset(covariates):
    decomp = fvax.FeatureGroundedDecomposition(*data(), GROUPS, covariates=covariates)
    ds = fvax.decompose(*data(), GROUPS, covariates=covariates, cv_shares=True).compute()
    first = [] if covariates is None else ["covariates"]
    for (table, rho, figure), name, total, expected_rho in [
        (decomp.shap(), "share", "global_share", ds.rho),
        (decomp.shap(cv=True), "share_cv", "global_share_cv", ds.rho_cv),
        (decomp.johnson(), "johnson", "global_johnson", ds.rho),
    ]:
        labels = list(ds[ds[total].dims[0]].values)
        assert list(table.index) == ["PC0", "PC1", "PC2", "PC3", "weighted_sum"]
        assert list(table) == [*first, *labels, "noise"]
        assert_array_equal(table[labels], np.vstack([ds[name], ds[total]]))
        assert_allclose(table.sum(axis=1), 1)
        assert rho == expected_rho and figure.axes
    pd.testing.assert_frame_equal(decomp.global_budget()[0], decomp.shap()[0].tail(1))
    for name in ("rho", "rho_cv", "r2", "r2_cv", "variance_fraction"):
        assert_array_equal(getattr(decomp, name), ds[name])


@pytest.mark.parametrize("options", [{}, {"cv_shares": True, "n_bootstrap": 20, "seed": 3}])
def test_the_dataset_is_the_lazy_result_of_decompose(options):
    decomp = fvax.FeatureGroundedDecomposition(*data(), GROUPS, **options)
    decomp.shap()
    assert decomp.dataset.share.chunks
    expected = fvax.decompose(*data(), GROUPS, **options).compute()
    xr.testing.assert_identical(decomp.dataset.compute(), expected)


def test_intervals_need_replicates():
    decomp = fvax.FeatureGroundedDecomposition(*data(), GROUPS, n_bootstrap=20)
    assert_array_equal(decomp.r2_ci, decomp.dataset.r2_ci)
    with pytest.raises(ValueError, match="n_bootstrap"):
        _ = fvax.FeatureGroundedDecomposition(*data(), GROUPS).r2_ci


def test_only_what_is_asked_is_computed(calls):
    decomp = fvax.FeatureGroundedDecomposition(*data(), GROUPS)
    decomp.scree(), decomp.r2
    assert not calls
    decomp.global_budget(null_line=False)
    assert set(calls) == {"play_exact"}
    decomp.shap(null_line=False)
    assert calls["play_exact"] == 1


def test_piece_by_piece_costs_no_more_than_all_at_once(calls):
    latent, features = data()
    rows = da.from_array(latent.to_numpy(), chunks=(100, -1))
    rows = rows.map_blocks(lambda block: calls.update(["read"]) or block, meta=rows._meta)
    fvax.decompose(rows, features, GROUPS, cv_shares=True).compute()
    at_once = calls.copy()
    calls.clear()
    decomp = fvax.FeatureGroundedDecomposition(rows, features, GROUPS)
    use_everything(decomp)
    assert calls <= at_once and calls["read"] == at_once["read"]
    with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed again")):
        use_everything(decomp)


def test_a_warning_fires_once():
    latent, features = data()
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        use_everything(
            fvax.FeatureGroundedDecomposition(latent, features.assign(b=features.a), GROUPS)
        )
    assert [warning.category for warning in caught] == [fvax.RankDeficientWarning]


def test_edits_to_inputs_and_outputs_change_nothing():
    latent, features = data()
    decomp = fvax.FeatureGroundedDecomposition(latent, features[["kind"]])
    expected = fvax.FeatureGroundedDecomposition(
        *[each.copy() for each in (latent, features[["kind"]])]
    )
    latent.iloc[:100] = 0.0
    decomp.r2[:] = 0
    # A copy of a frame may have another memory layout, and so round differently.
    assert_allclose(decomp.r2, expected.r2, rtol=0, atol=1e-12)
    pd.testing.assert_frame_equal(decomp.ceilings()[0], expected.ceilings()[0])


@pytest.mark.parametrize("cv", [False, True])
def test_ceilings_equal_the_dataset(cv):
    decomp = fvax.FeatureGroundedDecomposition(*data(), GROUPS, seed=2, n_bootstrap=10)
    *tables, coverage = decomp.ceilings(cv=cv, bins=3)
    ds = fvax.ceilings(*data(), GROUPS, seed=2, bins=3).compute()
    for table, name in zip(tables, ("ceiling", "alone", "attainment"), strict=True):
        name += "_cv" * cv
        assert list(table) == ["size", "hue", "label"] and table.index[-1] == "weighted_sum"
        assert_allclose(table, np.vstack([ds[name], ds["global_" + name]]), rtol=0, atol=1e-12)
    assert coverage["n_cells"].to_dict() == {"size": 9, "hue": 3, "label": 3}
    assert_allclose(coverage["within_cell_loss"], ds.global_within_cell_loss, rtol=0, atol=1e-12)


def test_continuous_groups_are_named_once_and_have_no_ceiling():
    decomp = fvax.FeatureGroundedDecomposition(*data(), GROUPS)
    with pytest.warns(fvax.ContinuousFamilyWarning, match="'size', 'hue'") as caught:
        ceil, held_out = decomp.ceilings()[0], decomp.ceilings(cv=True)[0]
    assert len(caught) == 1
    assert list(ceil.dropna(axis=1)) == list(held_out.dropna(axis=1)) == ["label"]


def test_names_that_a_table_needs_are_refused():
    latent, features = data()
    make = fvax.FeatureGroundedDecomposition
    with pytest.raises(ValueError, match="group is called 'noise'"):
        make(latent, features, GROUPS | {"c": "noise"})
    with pytest.raises(ValueError, match="group is called 'covariates'"):
        make(latent, features[["a"]], {"a": "covariates"}, covariates=features[["b"]])
    with pytest.raises(ValueError, match="feature is called 'noise'"):
        make(latent, features["a"].rename("noise"), {"noise": "scanner"}).johnson()
    with pytest.raises(ValueError, match="'weighted_sum'"):
        make(latent.rename(columns={0: "weighted_sum"}), features, directions="axes")
    with pytest.raises(ValueError, match="dimension 'layer'"):
        make(xr.DataArray([latent, latent], dims=("layer", "sample", "latent")), features)


def test_the_screen_gives_the_full_fits_totals_exactly_and_attributes_nothing(calls):
    groups = {"x": ["kind", "b"], "y": ["c", "a"]}
    table = fvax.direction_r2(*data(), groups)
    assert set(calls) == {"score_fold"}
    decomp = fvax.FeatureGroundedDecomposition(*data(), groups)
    assert list(table) == ["variance_fraction", "r2", "r2_cv", "noise"]
    assert list(table.loc["weighted_sum"]) == [1, decomp.rho, decomp.rho_cv, 1 - decomp.rho]
    assert_array_equal(table["r2_cv"][:-1], decomp.r2_cv)


def test_the_ladders_table_equals_the_dataset_and_plays_no_game(calls):
    table, figure = fvax.capacity_ladder(*data(), levels=(1, 3), n_bootstrap=20)
    assert "play_exact" not in calls and figure.axes
    ds = fvax.ladder(*data(), levels=(1, 3), n_bootstrap=20)
    assert list(table.index) == [1, 3]
    for name in ("n_features", "rho", "rho_cv", "null_r2"):
        assert_array_equal(table[name], ds[name])
    assert_array_equal(table[["rho_lower", "rho_upper"]], ds.rho_ci)


def test_later_edits_reach_neither_budgets_nor_ceilings():
    def inputs():
        rng = np.random.default_rng(0)
        codes = rng.integers(3, size=(2, 300))
        return codes.T + rng.normal(size=(300, 2)), {"a": codes[0], "b": codes[1]}

    latent, features = inputs()
    edited, clean = (
        fvax.FeatureGroundedDecomposition(*own) for own in ((latent, features), inputs())
    )
    latent[:], features["a"][:] = 0, 0
    pd.testing.assert_frame_equal(edited.shap()[0], clean.shap()[0])
    pd.testing.assert_frame_equal(edited.ceilings()[0], clean.ceilings()[0])
