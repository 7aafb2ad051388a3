"""Every level of a label is a feature, and no figure depends on which is spelled first."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from sklearn.linear_model import Ridge

import fvax

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.mark.parametrize("analysis", [fvax.decompose, fvax.ladder])
def test_the_first_level_can_be_named(analysis):
    rng = np.random.default_rng(5)
    word = rng.choice(["and", "of", "the", "to"], 3000, p=[0.1, 0.1, 0.7, 0.1])
    table = {"word": word, "capital": rng.random(3000) < 0.3}
    y = np.transpose([word == "and", table["capital"]]) + 0.05 * rng.normal(size=(3000, 2))
    named = fvax.names(analysis(y, table, directions="axes")).values.reshape(-1, 2)
    assert all("(word=and +" in first and "(capital=True +)" in second for first, second in named)


def test_features_list_the_levels_in_their_own_order():
    rng = np.random.default_rng(0)
    dose = pd.Categorical(rng.choice(["low", "mid", "high", None], 300), ["low", "mid", "high"])
    table = pd.DataFrame({"dose": dose, "size": rng.normal(size=300), "on": rng.random(300) < 0.5})
    y = rng.normal(size=300) + (dose == "low")
    ds = fvax.compute(fvax.decompose(y, table, directions="axes"))
    levels = ["dose=low", "dose=mid", "dose=high", "dose=<missing>"]
    assert ds.feature.values.tolist() == [*levels, "size", "on=True"]
    assert ds.n_features == fvax.encode_features(table)[0].shape[1] == ds.feature_rank == 5
    assert ds.correlation[0, 0] == pytest.approx(np.corrcoef(y, dose == "low")[0, 1])
    assert not ds.dependent.any() and fvax.diagnostics(ds) == []

    x = np.column_stack([pd.get_dummies(dose, dummy_na=True), table[["size", "on"]]]).astype(float)
    left, singular, right = np.linalg.svd(
        (x - x.mean(0)) / x.std(0) / 300**0.5, full_matrices=False
    )
    left, singular, right = left[:, :5], singular[:5], right[:5]
    on_closest = (left @ right).T @ (y - y.mean()) / y.std() / 300**0.5
    np.testing.assert_allclose(ds.johnson[0], (right.T * singular @ right) ** 2 @ on_closest**2)


ANALYSES = {
    "budget": lambda *given, **rows: fvax.decompose(*given, cv_shares=True, n_bootstrap=20, **rows),
    "ladder": lambda *given, **rows: fvax.ladder(*given, levels=(1, 3), **rows),
    "ridge": fvax.contributions,
    "reduced": lambda *given, **rows: fvax.contributions(
        *given, method="permute_current", pca=3, **rows
    ),
    "model": lambda *given, **rows: fvax.contributions(*given, model=Ridge(30), **rows),
    "ceilings": lambda *given, covariates, **rows: fvax.ceilings(*given, **rows),
}


@pytest.mark.parametrize("analysis", ANALYSES.values(), ids=ANALYSES)
def test_no_figure_depends_on_spelling(analysis):
    rng = np.random.default_rng(1)
    subject = rng.integers(60, size=600)
    kind = np.where(subject == 0, "a", rng.choice(list("bcdef"), 600))
    site = np.where(subject == 1, "a", rng.choice(list("bc"), 600))
    size = rng.normal(size=600) + (kind == "b")
    y = np.transpose([size + 2 * (kind == "a") + (site == "b"), kind == "c"])
    y = y + rng.normal(size=(600, 2))
    first, second = (
        fvax.compute(
            analysis(
                y,
                {"kind": np.where(kind == "a", name, kind), "size": size},
                covariates={"site": np.where(site == "a", name, site)},
                subjects=subject,
            )
        )
        for name in "az"
    )
    # Coefficients are measured from the first level.
    first = first.drop_vars(["coefficient", "covariate_coefficient", "intercept"], errors="ignore")
    for name, own in first.data_vars.items():
        other = second[name]
        for dim in {"feature", "term"} & set(own.dims):
            other = other.sel({dim: [text.replace("=a", "=z") for text in own[dim].values]})
        xr.testing.assert_allclose(own.variable, other.variable, atol=1e-8)
