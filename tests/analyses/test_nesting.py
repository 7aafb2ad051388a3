"""Groups that enter only after others: by default where labels are nested, or as `after` says."""

import itertools
import warnings
from functools import cache

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fvax
from fvax import views

N = 900


def cells(seed=0, n_samples=12, n=N):
    """Cells from samples, which belong to donors and conditions."""
    rng = np.random.default_rng(seed)
    sample = rng.integers(n_samples, size=n)
    table = pd.DataFrame(
        {
            "sample": pd.Categorical(sample),
            "treated": sample % 2 == 1,
            "donor": pd.Categorical(sample // 2 % 6),
            "age": 30.5 + (sample // 2 % 6) ** 2,
            "depth": rng.normal(size=n) + sample % 2,
        }
    )
    parts = [table.treated, rng.normal(size=n_samples)[sample], table.age / 9, table.depth]
    return np.transpose(parts) @ rng.normal(size=(4, 3)) + rng.normal(size=(n, 3)), table


NESTED = {"sample": {"treated", "donor", "age"}, "donor": {"age"}}


def order_of(ds):
    pairs = ds.enters_after.to_pandas()
    return {group: set(row.index[row]) for group, row in pairs.iterrows() if row.any()}


def by_brute_force(value, groups, after):
    """Each group's (ordering, direction) gains, over all admissible orderings."""
    gains = {group: [] for group in groups}
    for order in itertools.permutations(groups):
        if all(set(after.get(g, ())) <= set(order[:i]) for i, g in enumerate(order)):
            for i, group in enumerate(order):
                gains[group].append(value(frozenset(order[: i + 1])) - value(frozenset(order[:i])))
    return np.transpose([np.mean(gains[group], axis=0) for group in groups])


def least_squares(latent, table, adjusted=False):
    @cache
    def value(groups):
        x = pd.get_dummies(table[list(groups)].assign(one=1.0), dtype=float).to_numpy(float)
        fitted, _, rank, _ = np.linalg.lstsq(x, latent, rcond=1e-10)
        left = (latent - x @ fitted).var(0) / latent.var(0)
        return 1 - left * ((len(x) - 1) / (len(x) - rank) if adjusted else 1)

    return value


def stored(ds, name):
    sets = [frozenset(ds.group.values[own]) for own in ds.member.values]
    return dict(zip(sets, ds[name].transpose("coalition", ...).values, strict=True)).get


def test_a_condition_is_not_halved_by_its_samples():
    rng = np.random.default_rng(5)
    sample = rng.integers(8, size=1600)
    x = pd.DataFrame({"sample": np.array(list("abcdefgh"))[sample], "treated": sample >= 4})
    y = 4 * x.treated + rng.normal(size=1600)
    assert fvax.decompose(y, x).global_share.values == pytest.approx([0, 0.8], abs=0.02)
    assert fvax.decompose(y, x, after={}).global_share.values == pytest.approx([0.4] * 2, abs=0.02)


@pytest.mark.parametrize("n_samples", [12, 300])
@pytest.mark.parametrize("copies", [1, 400])
def test_nested_labels_average_over_admissible_orderings_and_draw_no_warning(n_samples, copies):
    latent, table = cells(1, n_samples, 3600)
    with warnings.catch_warnings(action="error"):
        lazy = fvax.decompose(np.tile(latent, copies), table, directions="axes")
        ds = fvax.compute(lazy[["share", "share_adj", "alone", "unique", "enters_after"]])
    assert order_of(ds) == NESTED
    ds, value = ds.isel(direction=slice(3)), least_squares(latent, table)
    np.testing.assert_allclose(ds.share, by_brute_force(value, list(table), NESTED), atol=1e-10)
    adjusted = by_brute_force(least_squares(latent, table, True), list(table), NESTED)
    np.testing.assert_allclose(ds.share_adj, adjusted, atol=1e-10)
    first = value(frozenset(["donor", "age"])) - value(frozenset(["age"]))
    last = value(frozenset(table) - {"sample"}) - value(frozenset(table) - {"sample", "donor"})
    np.testing.assert_allclose(ds.alone.sel(group="donor"), first, atol=1e-10)
    np.testing.assert_allclose(ds.unique.sel(group="donor"), last, atol=1e-10)


@pytest.mark.parametrize("seed", range(6))
def test_any_stated_order_equals_brute_force(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(200, 6)) @ rng.normal(size=(6, 6)), columns=[*"abcdef"])
    latent = table.to_numpy() @ rng.normal(size=(6, 2)) + rng.normal(size=(200, 2))
    names = rng.permutation(list(table)).tolist()
    after = {g: [h for h in names[:i] if rng.random() < 0.35] for i, g in enumerate(names)}
    want = by_brute_force(least_squares(latent, table), list(table), after)
    exact = fvax.compute(fvax.decompose(latent, table, directions="axes", after=after))
    np.testing.assert_allclose(exact.share, want, atol=1e-10)
    np.testing.assert_allclose(fvax.regroup(exact, list(table)).share, want, atol=1e-10)
    drawn = fvax.decompose(
        latent, table, directions="axes", after=after, shapley="sampled", tolerance=4e-3
    )
    drawn = fvax.compute(drawn[["share", "share_se", "alone", "unique"]])
    assert (abs(drawn.share - want) <= 5 * drawn.share_se + 1e-9).all()
    xr.testing.assert_allclose(drawn[["alone", "unique"]], exact[["alone", "unique"]], atol=1e-9)


def test_a_sampled_game_with_codes_has_the_intervals_of_the_exact_one():
    latent, table = cells(2, 300, 3600)
    table = table[["sample", "treated", "depth"]]
    exact, drawn = (
        fvax.decompose(latent, table, shapley=shapley, n_bootstrap=10, tolerance=3e-3).share_ci
        for shapley in ("exact", "sampled")
    )
    np.testing.assert_allclose(drawn, exact, atol=0.015)


def test_a_game_in_many_pieces_keeps_the_order(monkeypatch):
    latent, table = cells(2, 300, 3600)
    want = fvax.compute(fvax.decompose(latent, table))
    monkeypatch.setattr("fvax.graph.games._TASK_WORK", 1)
    xr.testing.assert_allclose(fvax.compute(fvax.decompose(latent, table, seed=0)), want)
    monkeypatch.setattr("fvax.kernels.shapley.coalitions.MAX_STORED", 1)
    margins = fvax.compute(fvax.decompose(latent, table))
    for name in ("share", "alone", "unique"):
        np.testing.assert_allclose(margins[name], want[name], atol=1e-8)
    value = stored(want, "coalition_r2")
    for own, found in zip(margins.member.values, margins.coalition_r2.values.T, strict=True):
        np.testing.assert_allclose(found, value(frozenset(want.group.values[own])), atol=1e-10)


@pytest.mark.parametrize("n_samples", [12, 300])
def test_held_out_jackknifed_and_replicated_shares_keep_the_order(n_samples):
    latent, table = cells(3, n_samples, 4200)
    weights = np.random.default_rng(0).uniform(1, 2, len(table))
    ds = fvax.decompose(latent, table, cv_shares=True, weights=weights, n_bootstrap=30)
    ds = fvax.compute(ds)
    for share, values in [("share_cv", "coalition_r2_cv"), ("share_adj", "coalition_r2_adj")]:
        want = by_brute_force(stored(ds, values), list(table), NESTED)
        np.testing.assert_allclose(ds[share], want, atol=1e-10)
    np.testing.assert_allclose(ds.share_cv.sum("group"), ds.r2_cv, atol=1e-10)
    np.testing.assert_allclose(ds.share_boot.mean("bootstrap"), ds.share_adj, atol=0.01)


@pytest.mark.parametrize(
    "groups",
    [
        {"sample": ["sample"], "treated": ["treated"], "depth": ["depth"]},
        {"sample": ["sample"], "design": ["treated", "age"], "depth": ["depth"]},
        {"batch": ["sample", "depth"], "donor": ["donor"], "age": ["age"]},
        {"sample": ["sample"], "mixed": ["treated", "depth"]},
    ],
)
def test_regroup_gives_the_order_and_the_shares_of_a_refit(groups):
    latent, table = cells(4)
    kept = [name for own in groups.values() for name in own]
    want = fvax.compute(fvax.decompose(latent, table[kept], groups))
    lazy = fvax.decompose(latent, table)
    for ds in (lazy, fvax.compute(lazy).isel(group=[4, 2, 0, 1, 3])):
        got = fvax.compute(fvax.regroup(ds, groups))
        assert order_of(got) == order_of(want)
        for name in ("share", "share_adj", "global_share", "alone", "unique"):
            np.testing.assert_allclose(got[name], want[name], atol=1e-10)
        assert fvax.diagnostics(got) == []


def test_a_stated_order_outlasts_merging_and_dropping():
    latent, table = cells(4)
    ds = fvax.decompose(latent, table, after={"depth": "age", "age": ["treated"]})
    assert order_of(fvax.regroup(ds, ["depth", "treated"])) == {"depth": {"treated"}}
    merged = fvax.regroup(ds, {"depth": ["depth"], "who": ["age", "donor"]})
    assert order_of(merged) == {"depth": {"who"}}
    with pytest.raises(ValueError, match="after the other"):
        fvax.regroup(ds, {"ends": ["depth", "treated"], "age": ["age"]})


def test_the_order_survives_renaming_joining_and_saving(tmp_path):
    latent, table = cells(5)
    table = table[["sample", "treated", "depth"]]
    ds = fvax.compute(fvax.decompose(latent, table))
    ds.to_netcdf(tmp_path / "saved.nc")
    renamed = xr.load_dataset(tmp_path / "saved.nc").assign_coords(group=["batch", "arm", "reads"])
    assert order_of(fvax.regroup(renamed, ["batch", "arm"])) == {"batch": {"arm"}}
    for view in (views.budget, views.global_budget):
        assert "Shares follow an order: batch enters only after arm." in view(renamed).notes
    plain = fvax.compute(fvax.decompose(latent, table, after={}))
    both = xr.concat([ds, plain], "game", data_vars="all", coords="all")
    np.testing.assert_allclose(fvax.regroup(both, list(table)).share, both.share, atol=1e-10)


def test_nesting_is_judged_on_all_the_rows_that_count(monkeypatch):
    latent, table = cells(6)
    table.loc[N - 1, "treated"] = not table.treated[N - 1]
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 1000)
    lazy = dd.from_pandas(table, npartitions=5)
    assert order_of(fvax.decompose(latent, lazy)) == NESTED | {"sample": {"donor", "age"}}
    weights = dd.from_pandas(pd.Series(np.arange(N) < N - 1, dtype=float), npartitions=2)
    assert order_of(fvax.decompose(latent, lazy, weights=weights)) == NESTED


def test_copies_constants_and_plain_numbers_get_no_order():
    latent, table = cells(7)
    odd = table[["donor", "depth"]].assign(name=table.donor.map("donor {}".format), one=1.0)
    with pytest.warns(fvax.RankDeficientWarning):
        assert order_of(fvax.compute(fvax.decompose(latent, odd))) == {}
    assert order_of(fvax.decompose(latent, *fvax.encode_features(table))) == {}


def test_a_true_dependence_is_still_reported_beside_nesting():
    latent, table = cells(7)
    table["twice"] = 2 * table.depth
    with pytest.warns(fvax.RankDeficientWarning, match="'depth', 'twice'\\."):
        fvax.compute(fvax.decompose(latent, table).r2)
    with warnings.catch_warnings(action="error"):
        fvax.compute(fvax.decompose(latent, table[["sample"]], covariates=table[["treated"]]).r2)


@pytest.mark.filterwarnings("ignore::fvax.BasisWarning")
def test_each_level_of_a_ladder_orders_the_groups_that_it_has():
    latent, table = cells(8)
    ds = fvax.compute(fvax.ladder(latent, table, levels=(1, 2), interactions=[("treated", "age")]))
    assert order_of(ds.sel(level=1)) == NESTED
    assert order_of(ds.sel(level=2))["sample"] == NESTED["sample"] | {"treated x age"}
    plain = fvax.decompose(latent, table).share
    np.testing.assert_allclose(ds.share.sel(level=1, group=list(table)), plain, atol=1e-10)
    np.testing.assert_allclose(fvax.regroup(ds, list(ds.group.values)).share, ds.share, atol=1e-10)


def test_a_token_with_a_hundred_traits_is_sampled_within_its_order():
    rng = np.random.default_rng(9)
    token = rng.integers(150, size=3000)
    traits = rng.normal(size=(150, 100))
    table = pd.DataFrame(traits[token]).add_prefix("trait ").assign(token=pd.Categorical(token))
    y = (traits[:, 0] + rng.normal(size=150))[token] + rng.normal(size=3000)
    ds = fvax.decompose(y, table, tolerance=0.01)[["share", "unique"]].sel(group="token")
    ds = fvax.compute(ds)
    assert ds.share.item() == pytest.approx(ds.unique.item(), abs=1e-6)


@pytest.mark.parametrize(
    ("after", "words"),
    [
        ({"sample": ["condition"]}, "unknown groups: 'condition'"),
        ({"age": ["depth"], "depth": ["age"]}, "circle"),
        (["age", "depth"], "a dict such as"),
    ],
)
def test_an_order_that_cannot_hold_is_refused(after, words):
    with pytest.raises(ValueError, match=words):
        fvax.decompose(*cells(), after=after)


@pytest.mark.parametrize("analysis", [fvax.decompose, fvax.ladder])
@pytest.mark.parametrize("n_samples", [8, 300])
def test_the_finer_group_is_named_by_the_level_that_stands_out_within_the_coarser(
    analysis, n_samples
):
    rng = np.random.default_rng(0)
    sample = np.append(rng.integers(n_samples, size=4000), [1] * 300)
    table = pd.DataFrame({"sample": pd.Categorical(sample), "treated": sample >= n_samples // 2})
    gene = 4 * table.treated + 3 * (sample == 1) + rng.normal(size=len(sample))
    ds = fvax.compute(analysis(gene, table, directions="axes", cv="shuffled"))
    assert "(sample=1 +)" in fvax.names(ds).values.ravel()[0]
    if analysis is fvax.decompose:
        net = fvax.decompose(gene, table[["sample"]], covariates=table.treated, directions="axes")
        np.testing.assert_allclose(ds.added_correlation[:, :-1], net.partial_correlation, atol=1e-8)


@pytest.mark.parametrize("column", ["sample", "treated"])
def test_a_few_missing_labels_do_not_undo_the_nesting(column, monkeypatch):
    latent, table = cells(10)
    table = table[["sample", "treated"]].astype("category")
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 500)
    for count, order in [(10, {"sample": {"treated"}}), (200, {})]:
        table[column] = table[column].where(table.index > count)
        assert order_of(fvax.decompose(latent, table)) == order
