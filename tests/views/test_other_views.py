import numpy as np
import pytest
from numpy.testing import assert_allclose

import fvax
from fvax import views
from tests.views import made_up


def test_the_global_bar_describes_the_whole_space_after_a_selection_too():
    ds = made_up.budget(covariates=0.1)
    bars = views.global_budget(ds.sel(direction="PC1"))
    assert_allclose([s.value[0] for s in bars.segments], [0.1, *ds.global_share, 1 - ds.rho])
    assert_allclose(bars.segments[1].interval[0], ds.global_share_ci[0])


@pytest.mark.parametrize("dim", ["layer", "level"])
def test_an_open_dimension_gives_one_global_bar_for_each_label(dim):
    ds = made_up.along(dim, [1, 2, 4])
    bars = views.global_budget(ds)
    assert bars.labels == ("1", "2", "4") and bars.x_label == dim
    assert_allclose(bars.total, ds.rho)
    assert_allclose(bars.floor, ds.null_r2)
    assert_allclose(views.global_budget(ds, select={dim: 2}).total, ds.rho[[1]])


def test_the_scree_adds_up_to_one_with_the_pooled_rest():
    ds = made_up.budget(100)
    view = views.scree(ds, max_directions=5)
    assert_allclose(view.variance[:5], ds.variance_fraction[:5])
    assert_allclose(view.cumulative[-1], 1)


def test_johnson_shows_the_leading_features_by_group():
    ds = made_up.budget(6, 8)
    view = views.johnson(ds, max_features=7)
    shown = [s for s in view.bars.segments if s.kind == "feature"]
    largest = ds.johnson.dot(ds.variance_fraction).to_series().nlargest(7).index
    assert {s.label for s in shown} == set(largest)
    assert list(view.groups) == sorted(view.groups) == [s.label[:2] for s in shown]
    assert len({(s.color, s.hatch) for s in shown}) == 7
    colors = {s.label: s.color for s in views.budget(ds).segments}
    for segment, group in zip(shown, view.groups, strict=True):
        assert_allclose(segment.value, ds.johnson.sel(feature=segment.label))
        assert segment.color == colors[group]
    assert_allclose(sum(s.value for s in view.bars.segments), 1)


def test_the_ladder_rises_by_level_and_does_without_held_out_figures():
    ds = made_up.along("level", [4, 1, 2])
    view = views.ladder(ds)
    assert view.levels.tolist() == [1, 2, 4]
    assert_allclose(view.rho_cv, ds.rho_cv.sortby("level"))
    assert_allclose(views.ladder(ds.sel(level=2)).rho, ds.rho[[2]])
    assert views.ladder(ds.drop_vars("rho_cv")).rho_cv is None


def test_ceilings_of_the_whole_space_and_of_one_direction():
    ds = made_up.ceilings()
    assert_allclose(views.ceilings(ds).ceiling, ds.global_ceiling)
    assert_allclose(views.ceilings(ds, measure="held-out").alone, ds.global_alone_cv)
    for view in (views.ceilings(ds, direction="PC1"), views.ceilings(ds.sel(direction="PC1"))):
        assert_allclose(view.ceiling, ds.ceiling[1])
        assert "PC1" in view.axis_label and "continuous" in view.notes[0]


def test_shortened_names_stay_distinct():
    names = [f"wavelet-{band}_glszm_LargeAreaHighGrayLevelEmphasis" for band in ("LLH", "LLL")]
    short = views.shorten([*names, "area"], 20)
    assert len(set(short)) == 3 and short[2] == "area" and len(short[0]) < len(names[0])
    assert views.shorten(["x" * 99] * 2, 20) == ["x" * 99] * 2


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (0.401, "40%"),
        (0.0123, "1.2%"),
        (1e-5, "<0.1%"),
        (0, "0%"),
        (-0.02, "-2.0%"),
        (np.nan, "n/a"),
    ],
)
def test_percentages(value, text):
    assert views.percent(value) == text


def test_the_ladder_says_where_the_floor_is_unknown():
    ds = fvax.ladder(*fvax.datasets.sprites(), levels=(4, 1))[["rho", "rho_cv", "null_r2"]]
    ds = ds.compute()
    partly = views.ladder(ds.assign(null_r2=ds.null_r2.where(ds.level == 1)))
    assert np.isnan(partly.floor).tolist() == [False, True]
    assert partly.notes[0].startswith("Level 4: The noise floor is unknown")
    wholly = views.ladder(ds.assign(null_r2=ds.null_r2.where(False)))
    assert wholly.floor is None
    assert wholly.notes[0].startswith("The noise floor is unknown")
