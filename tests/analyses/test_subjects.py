"""The subjects' part, against known truth and a mixed model; and uneven weights."""

import warnings

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from statsmodels.regression.mixed_linear_model import MixedLM

import fvax
from tests import oracles

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


def study(design, m=12, seed=0):
    """A dose that is crossed with the subjects, or that they are nested in."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(2, 15, 60) if design == "unbalanced" else [6] * 60
    who = rng.permutation(np.repeat(np.arange(60), sizes))
    dose = rng.normal(size=60)[who] if design == "nested" else rng.normal(size=len(who))
    y = 0.5**0.5 * rng.normal(size=(60, m))[who] + 0.3**0.5 * rng.normal(size=(len(who), m))
    return y + 0.2**0.5 * dose[:, None], dose, who


@pytest.mark.parametrize("design", ["crossed", "nested", "unbalanced"])
def test_mean_shares_are_those_of_a_mixed_model(design):
    y, dose, who = study(design)
    parts = []
    for target in y.T:
        with warnings.catch_warnings(action="ignore"):
            fit = MixedLM(target, np.column_stack([dose**0, dose]), who).fit()
        parts.append([fit.fe_params[1] ** 2 * dose.var(), np.asarray(fit.cov_re).item(), fit.scale])
    want = (np.array(parts) / np.sum(parts, axis=1, keepdims=True)).mean(0)[:2]

    options = {"subjects": who, "directions": "axes"}
    apart = fvax.decompose(y, {"dose": dose}, **options).compute()
    assert_allclose([apart.r2_adj.mean(), apart.subject_r2_adj.mean()], want, atol=0.03)
    grouped = fvax.decompose(y, {"dose": dose, "who": pd.Categorical(who)}, **options).compute()
    assert_allclose(grouped.share_adj.mean("direction"), want, atol=0.03)
    assert_allclose(grouped.share_adj.sel(group="who"), grouped.subject_r2_adj, atol=1e-10)
    assert_allclose(grouped.share.sel(group="who"), apart.subject_r2, atol=1e-10)
    assert grouped.enters_after.values.tolist() == [[False, False], [True, False]]
    assert (grouped.unique_p.sel(group="who") < 1e-6).all()
    within = oracles.least_squares(y, np.column_stack([dose, np.eye(60)[who]]))[0]
    assert_allclose(apart.r2 + apart.subject_r2, within, atol=1e-10)


def test_intervals_hold_the_subjects_own_share():
    y, dose, who = study("crossed", m=60)
    x = {"dose": dose, "who": pd.Categorical(who)}
    bounds = fvax.decompose(y, x, subjects=who, directions="axes", n_bootstrap=50).share_ci.values
    assert ((bounds[..., 0] < [0.2, 0.5]) & (bounds[..., 1] > [0.2, 0.5])).mean(0).min() >= 0.9


@pytest.mark.parametrize("count", [100, 400])
@pytest.mark.parametrize("spelled", [False, True])
def test_pairs_compared_within_each_person_show_nothing_in_noise(count, spelled):
    rng = np.random.default_rng(5)
    who = pd.Series(np.repeat(np.arange(count), 2), dtype="category", name="who")
    ds = fvax.decompose(
        rng.normal(size=(2 * count, 20)),
        {"dose": rng.normal(size=2 * count)},
        covariates=pd.get_dummies(who, dtype=float) if spelled else who,
        subjects=who,
    )
    ds = ds[["rho_adj", "covariate_rho_adj", "null_r2", "subject_rho_adj"]].compute()
    assert abs(ds.rho_adj) < 0.06 and abs(ds.covariate_rho_adj) < 0.06 and ds.subject_rho_adj == 0
    assert ds.null_r2 == pytest.approx(0.5, abs=0.05)


def test_uneven_weights_give_possible_figures_or_nan_and_a_reason():
    blank = 0
    for rng in map(np.random.default_rng, range(20)):
        x = rng.normal(size=(300, 3))
        y = 2 * x[:, :1] + rng.standard_t(2, size=(300, 5))
        weights = np.exp(rng.uniform(1, 2.5) * rng.normal(size=300))
        ds = fvax.decompose(y, x, weights=weights, directions="axes", cv="shuffled")
        ds = ds[["r2_adj", "null_r2", "enough_units"]].compute()
        assert not (ds.r2_adj > 1).any() and not (ds.null_r2 < 0 or ds.null_r2 > 1)
        assert ds.r2_adj.isnull().all() == (weights.sum() ** 2 / (weights**2).sum() < 23)
        blank += not ds.enough_units
    assert 0 < blank < 20
    with pytest.warns(fvax.TooFewUnitsWarning, match="most of the weight"):
        fvax.decompose(y, x, weights=np.exp(np.arange(300) / 2)).rho_adj.compute()
