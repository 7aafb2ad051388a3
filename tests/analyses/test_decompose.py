"""In-sample budgets equal brute-force least squares, and ignore what should not matter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning", "error::RuntimeWarning")

# Few rows are held as they are; many are reduced to moments.
SIZES = pytest.mark.parametrize("n", [90, 4000])


def fit(*args, **options):
    return fvax.decompose(*args, **options).compute()


def check_against_brute_force(y, x, labels, atol=1e-9, **options):
    ds = fit(y, x, labels, directions="axes", **options)
    assert_allclose(ds.share, oracles.shares(y, x, labels, **options), atol=atol)
    if "weights" not in options:
        assert_allclose(
            ds.share_adj, oracles.shares(y, x, labels, adjusted=True, **options), atol=atol
        )
    assert_allclose(ds.share.sum("group") + ds.covariate_r2 + ds.noise, 1, atol=atol)
    assert_allclose(ds.johnson.sum("feature") + ds.covariate_r2 + ds.noise, 1, atol=atol)
    assert np.isfinite(ds.r2_cv).all()
    return ds


@pytest.mark.parametrize("seed", range(12))
def test_random_budgets_equal_brute_force(seed):
    rng = np.random.default_rng(seed)
    n, widths = rng.choice([60, 300, 3000]), rng.integers(1, 5, rng.integers(1, 6))
    y, x, labels = oracles.correlated(n, rng.integers(1, 6), widths, seed)
    weights = rng.lognormal(size=n) if seed % 2 else None
    base = x[:, :1] + rng.normal(size=(n, seed % 3))
    ds = fit(y, x, labels, weights=weights, covariates=base if seed % 3 else None)
    scores = oracles.principal_scores(y, weights)

    def r2(columns):
        return oracles.least_squares(scores, np.hstack([base, x[:, columns]]), weights)[0]

    assert_allclose(ds.share, oracles.shares(scores, x, labels, base, weights), atol=1e-11)
    assert_allclose(ds.coalition_r2.T, [r2(row[labels]) for row in ds.member.values], atol=1e-11)
    assert_allclose(ds.alone[:, 0], r2(labels == 0) - r2(labels < 0), atol=1e-11)
    assert_allclose(ds.unique[:, 0], r2(labels >= 0) - r2(labels != 0), atol=1e-11)
    assert_allclose(ds.share.sum("group") + ds.covariate_r2 + ds.noise, 1, atol=1e-12)
    assert_allclose(ds.johnson.sum("feature") + ds.covariate_r2 + ds.noise, 1, atol=1e-12)
    assert_allclose(ds.share_adj.sum("group") + ds.covariate_r2_adj, ds.r2_adj, atol=1e-11)
    assert (ds.share >= 0).all()
    spread = np.atleast_2d(np.cov(y @ ds.loading.values.T, x, rowvar=False, aweights=weights))
    sd, d = np.sqrt(np.diag(spread)), y.shape[1]
    assert_allclose(ds.correlation, (spread / np.outer(sd, sd))[:d, d:], atol=1e-11)
    assert_allclose(ds.variance_fraction, sd[:d] ** 2 / (sd[:d] ** 2).sum())
    assert_allclose(ds.global_share, ds.variance_fraction @ ds.share, atol=1e-12)


@SIZES
def test_order_units_and_offsets_do_not_matter(n):
    rng = np.random.default_rng(1)
    y, x, labels = oracles.correlated(n, 3, [3, 2, 2])
    x[:, 0] = np.round(1000 * x[:, 0])
    plain = fit(y, x, labels)
    rows, columns = rng.permutation(n), rng.permutation(7)
    for other in (
        fit(y[rows], x[rows], labels),
        fit(y, x[:, columns], labels[columns]).sel(group=plain.group),
        fit(y, x * np.logspace(-10, 10, 7), labels),
        fit(y + 1e4, x + 1.7e12 * (np.arange(7) == 0), labels),
    ):
        assert_allclose(other.r2, plain.r2, atol=1e-10)
        assert_allclose(other.share, plain.share, atol=1e-10)


def test_the_reference_level_does_not_matter():
    y, x, _ = oracles.correlated(200, 2, [2])
    site = pd.cut(x[:, 0], [-9, -1, 0, 1, 9], labels=list("abcd"))
    first = fit(y, pd.DataFrame({"site": site, "x": x[:, 1]}))
    other = fit(
        y, pd.DataFrame({"site": site.reorder_categories(list("cadb"), ordered=True), "x": x[:, 1]})
    )
    assert list(first.feature) != list(other.feature)
    assert_allclose(first.share, other.share, atol=1e-12)


def test_totals_do_not_change_when_the_latent_space_is_rotated():
    y, x, labels = oracles.correlated(300, 5, [2, 2, 1])
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5))).Q
    plain = fit(y, x, labels)
    for turned in (fit(y @ turn, x, labels), fit(y @ turn, x, labels, directions="axes")):
        assert_allclose(turned.rho, plain.rho)
        assert_allclose(turned.global_share, plain.global_share)


@SIZES
@pytest.mark.parametrize(
    ("extra", "group"),
    [
        (lambda x: x[:, 0], 1),
        (lambda x: x[:, 0], 0),
        (lambda x: 0 * x[:, 0] + 0.1, 3),
        (lambda x: x[:, 0] + x[:, 3] - 5 * x[:, 5], 2),
        (lambda x: x[:, 0] - 2 * x[:, 1], 3),
    ],
    ids=["duplicate", "duplicate within", "constant", "sum", "inside a span"],
)
def test_dependent_columns(n, extra, group):
    y, x, labels = oracles.correlated(n, 3, [3, 2, 2])
    ds = check_against_brute_force(y, np.column_stack([x, extra(x)]), np.append(labels, group))
    assert ds.feature_rank == 7
    assert ds.dependent[-1] and not ds.dependent[6]


@SIZES
def test_nested_factors_and_a_feature_that_is_a_covariate(n):
    y, x, _ = oracles.correlated(n, 2, [2])
    town = np.digitize(x[:, 0], np.quantile(x[:, 0], np.arange(1, 6) / 6))
    bank = np.column_stack([np.eye(6)[town], np.eye(3)[town // 2], x[:, 1]])
    labels = np.repeat([0, 1, 2], [6, 3, 1])
    assert check_against_brute_force(y, bank, labels).feature_rank == 6
    ds = check_against_brute_force(y, bank, labels, covariates=x[:, [1, 1]] * [1, 2])
    assert (ds.share.sel(group="2") == 0).all()


@pytest.mark.parametrize("q", [45, 200])
def test_more_features_than_samples(q):
    rng = np.random.default_rng(0)
    source = rng.normal(size=(40, 2))
    x = source @ rng.normal(size=(2, q)) + 0.3 * rng.normal(size=(40, q))
    y = np.column_stack([source[:, 0], rng.normal(size=40)])
    ds = fit(y, x, np.arange(q) % 4, directions="axes")
    assert_allclose(ds.r2, 1)
    assert_allclose(ds.share, oracles.shares(y, x, np.arange(q) % 4), atol=1e-8)
    assert ds.r2_adj.isnull().all() and ds.share_adj.isnull().all() and ds.null_r2 == 1
    assert ds.r2_cv[0] > 0.9 and ds.r2_cv[1] < 0.1


@pytest.mark.parametrize("d", [50, 3000])
def test_more_latent_dimensions_than_samples(d):
    y, x, labels = oracles.correlated(30, d, [1, 2])
    ds = fit(y, x, labels)
    assert ds.r2.notnull().sum() == 29
    assert_allclose(ds.rho, np.average(oracles.least_squares(y, x)[0], weights=y.var(0)))


@SIZES
@pytest.mark.parametrize("directions", ["pca", "axes"])
def test_dead_directions_are_nan_and_carry_no_weight(n, directions):
    y, x, labels = oracles.correlated(n, 3, [2, 2])
    options = {"directions": directions, "cv_shares": True, "n_bootstrap": 10}
    ds = fit(np.column_stack([y, np.full(n, 0.3)]), x, labels, **options)
    live = fit(y, x, labels, **options)
    for name, variable in ds.data_vars.items():
        if "latent" in variable.dims or name.endswith(("coefficient", "intercept", "score_sd")):
            assert np.isfinite(variable).all(), name  # these go into products with the others
        elif "direction" not in variable.dims and variable.dtype == float:
            assert_allclose(variable, live[name], atol=1e-9, err_msg=name)
        elif variable.dtype == float and name != "variance_fraction":
            assert variable.isel(direction=3).isnull().all(), name
    assert ds.variance_fraction[3] == 0


@SIZES
def test_float32_is_summed_in_float64_and_its_rounding_adds_no_rank(n):
    y, x, labels = oracles.correlated(n, 2, [3, 2])
    y, x = y.astype("float32"), (x + 10).astype("float32")
    ds = fit(y, np.column_stack([x, x[:, 0] + x[:, 4]]), [*labels, 1], directions="axes")
    assert ds.feature_rank == 5
    assert_allclose(ds.r2, oracles.least_squares(y.astype(float), x.astype(float))[0], atol=1e-6)


@SIZES
@pytest.mark.parametrize("span", [(0, 1), (0, 100), (20, 80)])
@pytest.mark.parametrize("labels", [[0] * 10 + [1], [0, 1, 2] * 3 + [0, 1]], ids=["one", "split"])
def test_a_raw_polynomial_of_degree_ten(n, span, labels):
    rng = np.random.default_rng(0)
    t, other = rng.uniform(-1, 1, n), rng.normal(size=n)
    y = np.column_stack([np.cos(10 * t), np.sin(9 * t) + other]) + 0.1 * rng.normal(size=(n, 2))
    raw = np.column_stack([np.vander(np.interp(t, [-1, 1], span), 11)[:, :10], other])
    ds = fit(y, raw, labels, directions="axes")
    stable = np.column_stack([np.polynomial.legendre.legvander(t, 10)[:, 1:], other])
    assert_allclose(ds.r2, oracles.least_squares(y, stable)[0], atol=1e-7)
    assert_allclose(ds.share, oracles.shares(y, raw, np.array(labels)), atol=1e-7)
    assert ds.feature_rank == 11


def test_a_constant_latent_gives_nan_quietly():
    assert fit(np.ones((50, 2)), np.arange(50) % 7, n_bootstrap=10).rho.isnull()


def test_rows_of_zero_weight_do_not_count():
    y, x, labels = oracles.correlated(200, 2, [2, 1])
    kept = np.arange(200) % 3 > 0
    oracles.assert_same(fit(y, x, labels, weights=2.0 * kept), fit(y[kept], x[kept], labels))


def test_the_noise_floor_of_plain_rows_is_the_rank_over_n_less_one():
    y, x, labels = oracles.correlated(101, 2, [4, 3])
    ds = fit(y, x, labels)
    assert_allclose([ds.null_r2, (ds.rho - ds.rho_adj) / (1 - ds.rho_adj)], 0.07)


def test_a_game_too_large_to_store_keeps_its_margins():
    y, x, labels = oracles.correlated(100, 40, [1] * 18)
    large = fit(y, x, labels, directions="axes")
    small = fit(y[:, :2], x, labels, directions="axes")
    assert (large.sizes["coalition"], small.sizes["coalition"]) == (38, 2**18)
    for name in ("share", "share_adj", "alone", "unique"):
        assert_allclose(large[name][:2], small[name], atol=1e-11)


def test_directions_have_a_fixed_sign_and_groups_keep_their_order():
    y, x, _ = oracles.correlated(100, 3, [2])
    ds = fit(y, pd.DataFrame(x, columns=["a", "b"]), {"z": ["b"], "m": ["a"]})
    assert list(ds.group) == ["z", "m"] and list(ds.feature_group) == ["m", "z"]
    assert list(ds.direction) == ["PC0", "PC1", "PC2"]
    assert_allclose(fit(-y, x).loading, ds.loading, atol=1e-12)
    assert (ds.loading.max("latent") == abs(ds.loading).max("latent")).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ci": 95}, "ci must lie between 0 and 1"),
        ({"directions": "ica"}, "directions must be one of"),
        ({"n_folds": 1}, "n_folds"),
        ({"cv": 5}, "n_folds=5"),
        ({"cv": "random"}, "'shuffled'"),
        ({"chunks": {"group": 2}}, "chunks"),
        ({"tolerance": 0}, "tolerance"),
        ({"shapley": "exact"}, "limit is 30 groups"),
        ({"subjects": np.arange(100) % 3}, "3 subjects for 5 folds"),
    ],
)
def test_bad_options_are_refused_at_the_call(options, message):
    y, x, _ = oracles.correlated(100, 2, [31])
    with pytest.raises(ValueError, match=message):
        fvax.decompose(y, x, **options)


@pytest.mark.parametrize("n", [200, 30_000])
def test_leading_directions_keep_the_totals_of_the_whole_space(n):
    data, options = oracles.correlated(n, 6, [2, 1]), {"n_bootstrap": 20, "cv_shares": True}
    few = fvax.decompose(*data, directions=2, **options)
    oracles.assert_same(few, fvax.decompose(*data, **options).isel(direction=slice(2)))
    labels = (data[1] > 0)[:, :2]
    few = fvax.ceilings(data[0], labels, directions=3, chunks={"direction": 2})
    oracles.assert_same(few, fvax.ceilings(data[0], labels).isel(direction=slice(3)))


def test_a_failure_of_the_fast_svd_changes_nothing(monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 4))
    data = x @ rng.normal(size=(4, 3)) + rng.normal(size=(200, 3)), x[:, [0, 1, 1, 2]], [0, 0, 1, 1]

    def fail(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    with pytest.warns(fvax.RankDeficientWarning):
        expected = fvax.compute(fvax.decompose(*data)[["share", "johnson"]])
        monkeypatch.setattr(np.linalg, "svd", fail)
        found = fvax.compute(fvax.decompose(*data)[["share", "johnson"]])
    oracles.assert_same(found, expected, atol=1e-10)
