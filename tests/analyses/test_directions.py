import dask.array as da
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy.linalg import eigh
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import KFold, TimeSeriesSplit

import fvax
from fvax import views
from fvax.kernels.inference.resampling import Halves, make_plan
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

PROBES = np.array([[1.0, 0, 0, 0, 0], [0.8, 0.6, 0, 0, -2]])
KINDS = ["aligned", "unexplained", 2, pytest.param(PROBES, id="matrix")]


def fit(*data, **options):
    return fvax.decompose(*data, **{"cv": "shuffled"} | options).compute()


def cosines(first, second):
    first, second = (np.asarray(own) for own in (first, second))
    return np.abs((first * second).sum(1)) / np.prod(np.linalg.norm([first, second], axis=2), 0)


def halves(n):
    judging = Halves.of(make_plan("row", n, 5, 0), False, False).judging
    return ~judging, judging


def best_directions(y, shares_of, group):
    """The generalised eigenvectors, with the group's quadratic form had by polarisation."""
    d = y.shape[1]
    pairs = (y[:, :, None] + y[:, None]).reshape(len(y), -1)
    form = (shares_of(pairs)[:, group] * pairs.var(0)).reshape(d, d)
    form = (form - np.diag(form) / 4 - np.diag(form)[:, None] / 4) / 2
    ridge = np.median(y.var(0)) * d / len(y)
    return eigh(form, np.cov(y.T, ddof=0) + ridge * np.eye(d))[1].T[::-1]


@pytest.mark.parametrize("n", [600, 30_000])
@pytest.mark.parametrize("with_covariates", [False, True])
def test_aligned_directions_maximise_the_share_on_one_half_and_are_judged_on_the_other(
    n, with_covariates
):
    y, x, labels = oracles.correlated(n, 5, [4, 1, 2])
    fixed = (x[:, :1] + np.random.default_rng(1).normal(size=(n, 1)))[:, : int(with_covariates)]
    ds = fit(y, x, labels, directions="aligned", covariates=fixed)
    assert list(ds.direction) == ["0 0", "0 1", "0 2", "1 0", "2 0", "2 1"]
    assert list(ds.direction_group) == list("000122")
    choosing, judging = halves(n)
    for group in range(3):
        own = ds.loading[ds.direction_group == str(group)]
        rest = x[choosing], labels, fixed[choosing]
        best = best_directions(y[choosing], lambda t, r=rest: oracles.shares(t, *r), group)
        assert_allclose(cosines(own, best[: len(own)]), 1, atol=1e-8)
    scores, rest = (y @ ds.loading.values.T)[judging], (x[judging], labels, fixed[judging])
    assert_allclose(ds.share, oracles.shares(scores, *rest), atol=1e-10)
    assert_allclose(ds.share_adj, oracles.shares(scores, *rest, adjusted=True), atol=1e-10)
    assert ds.n_samples == n and ds.judged_fraction == judging.mean()
    assert ds.correlation.sel(direction="1 0", feature="4") > 0


@pytest.mark.parametrize("shapley", ["exact", "sampled"])
@pytest.mark.parametrize("nested", [False, True])
def test_a_vocabulary_gets_the_directions_of_its_indicators(shapley, nested):
    rng = np.random.default_rng(0)
    word = np.append(np.arange(300), rng.integers(300, size=5700))
    x = pd.DataFrame(rng.normal(size=(6000, 3)) + (word % 7 / 7)[:, None], columns=list("abc"))
    x["word"], x["c"] = pd.Categorical(word), word % 5 if nested else x["c"]
    y = rng.normal(size=(300, 4))[word] + x[list("abc")].values @ rng.normal(size=(3, 4))
    y += rng.normal(size=y.shape)
    groups = {"a": "a", "b": "word", "c": "c", "word": "word"}
    ds = fit(y, x, groups, directions="aligned", shapley=shapley)
    choosing, _ = halves(6000)

    def shares(targets):
        own = fvax.decompose(targets, x[choosing], groups, directions="axes", cv="shuffled")
        return own.share.values

    for group, name in enumerate(ds.group.values):
        best = best_directions(y[choosing], shares, group)[:1]
        own = ds.loading.sel(direction=[f"{name} 0"])
        assert_allclose(cosines(own, best), 1, atol=1e-7 if shapley == "exact" else 2e-3)


def test_each_groups_leading_direction_beats_its_best_principal_one_on_the_digits():
    data = fvax.datasets.digits()
    aligned, principal = (fvax.decompose(*data, directions=k).share for k in ("aligned", "pca"))
    leading = [aligned.sel(direction=f"{group} 0", group=group) for group in aligned.group.values]
    assert np.mean(leading) > 1.5 * principal.max("direction").mean()


@pytest.mark.parametrize("design", ["rows", "found subjects", "subjects", "series"])
def test_noise_stays_unexplained_with_more_columns_than_rows(design):
    found = []
    for seed in range(4):
        rng, options = np.random.default_rng(seed), {}
        y, x = rng.normal(size=(400, 500)), rng.normal(size=(400, 12))
        if "subjects" in design:
            y, x, subjects = oracles.repeated_measures(rng, [4] * 100, 12, 500)
            options = {"subjects": subjects} if design == "subjects" else {}
        elif design == "series":
            y, x = np.hsplit(oracles.ar1(rng, 400, 512, 0.6), [500])
        ds = fvax.decompose(y, x, np.arange(12) // 3, directions="aligned", **options)
        found.append(ds[["r2_adj", "r2_p"]].assign(name=fvax.names(ds)).reset_coords(drop=True))
    found = xr.concat(found, "seed").compute()
    assert (found["name"] != "unexplained").sum() <= 1
    assert abs(found.r2_adj.mean()) < 0.05 and (found.r2_p < 0.05).mean() < 0.13


def test_a_series_that_is_sorted_by_a_label_has_its_levels_in_both_halves():
    wine = load_wine(as_frame=True)
    features = {"cultivar": wine.target.astype("category")}
    ds = fit(wine.data, features, directions="aligned", standardize=True, cv="blocked")
    assert (ds.r2 > 0.6).all()


def test_a_sham_condition_is_not_named_for_the_samples_that_chose_its_direction():
    rng = np.random.default_rng(0)
    for count, real in ((12, 0), (200, 0), (200, 2)):
        sample = np.arange(4000) % count
        x = {"condition": sample % 2 == 0, "sample": pd.Categorical(sample)}
        y = rng.normal(size=(count, 40))[sample] + rng.normal(size=(4000, 40))
        y[:, 0] += 2 * real * x["condition"]
        ds = fit(y, x, directions="aligned")
        assert ("condition" in fvax.names(ds)[0].item()) == bool(real)
        assert np.isnan(ds.alone_p[0, 0]) == (count < 40)
        assert ("subjects=" in str(fvax.diagnostics(ds))) == (count < 40)


def test_directions_that_nearly_coincide_say_so():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(2000, 3)), columns=["a", "b", "c"])
    y = np.column_stack([x.a + x.b, x.c, np.zeros(2000)]) + 0.3 * rng.normal(size=(2000, 3))
    with pytest.warns(fvax.OverlapWarning, match="'b 0', 'a 0'"):
        ds = fvax.compute(fvax.decompose(y, x, directions="aligned"))
    assert list(ds.well_separated) == [False, False, True]
    assert_allclose(ds.overlap[0], abs(np.corrcoef(fvax.transform(ds, y).T)[0, 1]))
    assert "coincides" in " ".join(views.budget(ds).notes)
    assert np.isnan(views.scree(ds).cumulative).all()
    floor = views.budget(ds, null_line=True).floor
    assert_allclose(floor, 3 / 999, rtol=0.01)


@pytest.mark.parametrize("n", [400, 30_000])
def test_unexplained_directions_are_the_principal_ones_of_the_residuals(n):
    y, x, labels = oracles.correlated(n, 5, [2, 2])
    site = np.arange(n) % 3
    y = y + site[:, None]
    ds = fit(y, x, labels, directions="unexplained", covariates=pd.Categorical(site))
    design = np.hstack([np.eye(3)[site], x])
    residuals = y - design @ np.linalg.lstsq(design, y)[0]
    assert_allclose(cosines(ds.loading, PCA().fit(residuals).components_), 1)
    expected = oracles.shares(y @ ds.loading.values.T, x, labels, design[:, 1:3])
    assert_allclose(ds.share, expected, atol=1e-10)


@pytest.mark.parametrize("d", [6, 150, 400])
def test_residual_directions_of_noise_are_not_named(d):
    rng = np.random.default_rng(d)
    ds = fit(rng.normal(size=(200, d)), rng.normal(size=(200, 10)), directions="unexplained")
    assert (fvax.names(ds) == "unexplained").all()


def test_own_directions_keep_their_labels_and_their_length():
    y, x, labels = oracles.correlated(300, 5, [2, 1])
    frame = pd.DataFrame(y, columns=list("abcde"))
    named = pd.DataFrame(PROBES, ["first", "second"], list("abcde"))
    ds = fit(frame, x, labels, directions=named[list("edcba")])
    assert list(ds.direction) == ["first", "second"]
    assert_allclose(ds.loading, PROBES)
    assert_allclose(ds.share, oracles.shares(y @ PROBES.T, x, labels), atol=1e-10)
    images = PROBES @ np.cov(y.T)
    variance = (images * PROBES).sum(1)
    assert_allclose(ds.pattern, images / variance[:, None])
    assert_allclose(ds.variance_fraction, (images**2).sum(1) / variance / y.var(0, ddof=1).sum())
    for same in (
        dict(named.T),
        ds.loading,
        ds.loading.T,
        fvax.decompose(frame, x, directions=named).loading,
    ):
        oracles.assert_same(fit(frame, x, labels, directions=same), ds)
    for one in (PROBES[1], PROBES[1].tolist(), named.iloc[1], ds.loading[1]):
        assert_allclose(fit(frame, x, labels, directions=one).share, ds.share[1:])


@pytest.mark.parametrize(
    ("directions", "message"),
    [
        (PROBES.T, r"2 columns, and must have 5.*directions\.T"),
        (pd.DataFrame(PROBES, columns=list("abcdz")), "lacks 'e'.*unknown 'z'"),
        (pd.DataFrame(PROBES, ["a", "a"]), "duplicate labels"),
        (PROBES * [[1], [np.nan]], "missing or infinite values in '1'"),
        (PROBES[:0], "no rows"),
        (xr.DataArray(PROBES[None], dims=("layer", "direction", "latent")), "dimension 'layer'"),
        ({"a": PROBES}, "one vector for each name"),
        (["PC0", "PC1"], "not labels"),
        ({"a": 1, "b": -1}, "one vector for each name"),
        (2.5, "must be one of"),
        (None, "must be one of"),
    ],
)
def test_bad_directions_are_refused_at_the_call(directions, message):
    y, x, _ = oracles.correlated(100, 5, [2])
    with pytest.raises((ValueError, TypeError), match=message):
        fvax.decompose(pd.DataFrame(y, columns=list("abcde")), x, directions=directions)


@pytest.mark.parametrize("directions", KINDS)
@pytest.mark.parametrize("option", ["plain", "covariates", "weights", "subjects", "splits"])
def test_totals_are_those_of_the_whole_space(directions, option):
    rng, (y, x, labels) = np.random.default_rng(0), oracles.correlated(400, 5, [2, 1])
    options = {"n_bootstrap": 20, "cv_shares": True} | {
        "plain": {},
        "covariates": {"covariates": rng.normal(size=400)},
        "weights": {"weights": rng.gamma(4, size=400)},
        "subjects": {"subjects": np.arange(400) % 50, "cv": "auto"},
        "splits": {"cv": TimeSeriesSplit(4)},
    }[option]
    ds, whole = (fit(y, x, labels, directions=own, **options) for own in (directions, "pca"))
    oracles.assert_same(ds.drop_dims("direction"), whole.drop_dims("direction"))
    assert_allclose(ds.share.sum("group") + ds.covariate_r2 + ds.noise, 1)
    assert_allclose(ds.share_cv.sum("group") + ds.covariate_r2_cv, ds.r2_cv, atol=1e-9)
    assert (abs(ds.r2_cv - ds.r2_adj) < 0.15).all() and np.isfinite(ds.share_ci).all()


@pytest.mark.parametrize("directions", [*KINDS, "axes"])
@pytest.mark.parametrize("standardize", [False, True])
def test_encoders_lazy_rows_and_chunks_change_nothing(directions, standardize, monkeypatch):
    y, x, labels = oracles.correlated(6000, 10, [2, 1])
    options = {"directions": directions, "standardize": standardize, "n_bootstrap": 10}
    options |= {"weights": np.linspace(1, 2, 6000)}
    alone = [fit(own, x, labels, **options) for own in np.hsplit(y, 2)]
    monkeypatch.setattr("fvax.graph.slabs._SLAB", 20_000)
    layers = xr.DataArray(y.reshape(-1, 2, 5), dims=("sample", "layer", "latent")).chunk(sample=700)
    both = fit(layers, da.from_array(x, 900), labels, chunks={"direction": 2}, **options)
    for layer, expected in enumerate(alone):
        oracles.assert_same(both.isel(layer=layer), expected, atol=1e-7)
        assert_allclose(both.component_probe[layer], expected.component_probe, atol=1e-7)


@pytest.mark.parametrize("directions", KINDS)
def test_a_ladders_levels_share_the_directions_of_its_lowest(directions):
    y, x, labels = oracles.correlated(400, 5, [2, 1])
    ladder = fvax.ladder(y, x, labels, levels=(3, 1), directions=directions, cv="shuffled")
    ds = fit(y, x, labels, directions=directions)
    same = ["loading", "pattern", "share", "share_adj", "r2_p", "rho"]
    oracles.assert_same(ladder[same].sel(level=1), ds[same])
    assert (ladder.r2.sel(level=3) > ladder.r2.sel(level=1)).all()
    assert_allclose(fvax.erase(ladder, y, "0"), fvax.erase(ds, y, "0"), atol=1e-10)


@pytest.mark.parametrize("directions", ["pca", "axes", "aligned", "unexplained", 2])
@pytest.mark.parametrize("n", [300, 30_000])
def test_standardize_is_dividing_each_column_by_its_spread(directions, n):
    y, x, labels = oracles.correlated(n, 4, [2, 1])
    y = np.column_stack([y * [1e6, 1, 1e-4, 30] + 5, np.full(n, 0.1)])
    sd = np.append(y.std(0)[:4], 1)
    ds = fit(y, x, labels, directions=directions, standardize=True)
    plain = fit(y / sd, x, labels, directions=directions)
    in_units = ["loading", "pattern", "latent_mean", "latent_sd"]
    oracles.assert_same(ds, plain, 1e-7, in_units)
    assert_allclose(ds.loading * sd, plain.loading, atol=1e-8)
    assert_allclose(ds.pattern / sd, plain.pattern, atol=1e-8)


@pytest.mark.parametrize("directions", ["pca", "axes", pytest.param(PROBES, id="matrix")])
def test_ceilings_take_the_same_options(directions):
    y, x, _ = oracles.correlated(500, 5, [2])
    labels, y = x > 0, y * np.geomspace(1, 100, 5)
    ds = fvax.ceilings(y, labels, directions=directions, standardize=True).compute()
    budget = fit(y, labels, directions=directions, standardize=True)
    scores = fvax.ceilings(fvax.transform(budget, y).values, labels, directions="axes")
    whole = fvax.ceilings(y / y.std(0), labels)
    for name in ("ceiling", "ceiling_adj", "ceiling_cv"):
        assert_allclose(ds[name], scores[name], atol=1e-10)
        assert_allclose(ds[f"global_{name}"], whole[f"global_{name}"], atol=1e-10)
    assert_allclose(ds.variance_fraction, budget.variance_fraction)
    with pytest.raises(ValueError, match=r"ds\.loading"):
        fvax.ceilings(y, labels, directions="aligned")


@pytest.mark.parametrize("rank", [8, 1100])
def test_the_leading_directions_of_a_wide_latent_are_scikit_learns(rank):
    y, x, labels = oracles.correlated(1500, rank, [3, 3])
    y = y @ np.random.default_rng(0).normal(size=(8, 1100)) if rank == 8 else y
    ds, reference = fit(y, x, labels, directions=12), PCA(12, svd_solver="full").fit(y)
    live = slice(min(rank, 12))
    assert_allclose(ds.loading[live], reference.components_[live], atol=5e-6)
    assert_allclose(ds.variance_fraction, reference.explained_variance_ratio_, atol=1e-12)
    assert_allclose(ds.share[live], oracles.shares(y @ ds.loading.values[live].T, x, labels))
    assert_allclose(ds.rho, oracles.least_squares(y, x)[0] @ y.var(0) / y.var(0).sum())
    assert list(fvax.names(ds) == "constant") == [i >= rank for i in range(12)]
    assert ds.well_separated[0] and ds.well_separated[-1].item() is False


@pytest.mark.parametrize("directions", ["aligned", "unexplained", 3])
def test_a_latent_far_wider_than_its_sample_needs_no_square_matrix(directions):
    y, x, labels = oracles.correlated(120, 30, [2, 1])
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(5000, 30))).Q
    wide, narrow = (fit(own, x, labels, directions=directions) for own in (y @ turn.T, y))
    assert cosines(wide.loading[:3].values @ turn, narrow.loading[:3]).min() > 0.9
    assert_allclose(
        fvax.erase(wide, y @ turn.T, "0").values @ turn, fvax.erase(narrow, y, "0"), atol=1e-7
    )


def test_a_single_target_keeps_its_name():
    y, x, _ = oracles.correlated(100, 1, [2])
    assert list(fvax.decompose(pd.Series(y[:, 0], name="yield"), x).direction) == ["yield"]
    assert list(fvax.decompose(y, x).direction) == ["PC0"]


@pytest.mark.parametrize("n", [4, 7, 12])
def test_a_tiny_study_gets_aligned_directions_or_a_reason(n):
    y, x, _ = oracles.correlated(n, 3, [1])
    assert np.isfinite(fit(y, x, directions="aligned", cv=KFold(2)).r2).all()
    assert np.isfinite(fit(y, x, directions="aligned").r2).all()
    with pytest.raises(ValueError, match="at least 4"):
        fvax.decompose(y[:3], x[:3], directions="aligned")
