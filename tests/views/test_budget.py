import numpy as np
import pytest
from numpy.testing import assert_allclose

from fvax import views
from tests.views import made_up


def segments(bars):
    return {segment.label: segment for segment in bars.segments}


def says(view, words):
    return any(words in note for note in view.notes)


@pytest.mark.parametrize(
    ("measure", "end"), [("in-sample", ""), ("adjusted", "_adj"), ("held-out", "_cv")]
)
def test_segments_are_the_results_numbers(measure, end):
    ds = made_up.budget(covariates=0.1)
    bars = views.budget(ds, measure=measure)
    assert [s.kind for s in bars.segments] == ["covariates", "group", "group", "group", "noise"]
    assert_allclose(np.transpose([s.value for s in bars.segments[1:-1]]), ds["share" + end])
    assert_allclose(bars.segments[-1].value, 1 - ds["r2" + end])
    assert_allclose(sum(s.value for s in bars.segments), 1)
    assert measure in bars.y_label


def test_negative_shares_hang_below_zero_and_nothing_overlaps():
    ds = made_up.budget(1)
    ds["share_cv"][0] = [-0.1, 0.5, -0.2]
    ds["r2_cv"][0] = 0.2
    bars = views.budget(ds, measure="held-out")
    edges = [(s.bottom[0], s.top[0]) for s in bars.segments]
    assert_allclose(edges, [(-0.1, 0), (0, 0.5), (-0.3, -0.1), (0.5, 1.3)], atol=1e-12)
    assert_allclose(bars.limits, (-0.3, 1.3))
    assert says(bars, "below zero")


@pytest.mark.parametrize(
    ("floor", "null_line", "measure", "drawn"),
    [
        (0.049, "auto", "in-sample", False),
        (0.05, "auto", "in-sample", True),
        (0.05, None, "in-sample", True),
        (0.001, True, "in-sample", True),
        (0.5, False, "in-sample", False),
        (0.5, True, "adjusted", False),
        (0.5, True, "held-out", False),
        (np.nan, True, "in-sample", False),
    ],
)
@pytest.mark.parametrize("view", [views.budget, views.global_budget])
def test_the_floor_rule(view, floor, null_line, measure, drawn):
    bars = view(made_up.budget(floor=floor), null_line=null_line, measure=measure)
    assert (bars.floor == floor).all() if drawn else bars.floor is None
    assert says(bars, "noise floor") == (null_line is True and not drawn)


def test_pooled_directions_and_groups_keep_the_whole_budget():
    ds = made_up.budget(768, 40)
    bars = views.budget(ds, scree=True)
    assert len(bars.labels) == 33 and bars.labels[-1] == "736 more" and bars.index[-1] == -1
    assert_allclose(bars.variance.sum(), 1)
    assert_allclose(sum(s.value for s in bars.segments), 1)
    for segment in bars.segments[:12]:
        assert_allclose(bars.variance @ segment.value, ds.global_share.sel(group=segment.label))
    largest = ds.global_share.to_series().nlargest(12).index
    assert {s.label for s in bars.segments[:12]} == set(largest)
    assert bars.segments[12].label == "28 other groups"
    assert np.isnan(bars.scree[-1]) and np.isnan(bars.interval[-1]).all()
    assert says(bars, "32 of 768") and says(bars, "12 of 40")


def test_raw_axes_keep_their_order_and_those_with_most_variance_are_shown():
    ds = made_up.budget(5).isel(direction=[4, 1, 3, 0, 2])
    assert views.budget(ds, max_directions=2).labels == ("PC1", "PC0", "3 more")


def test_sorting_comes_before_the_span():
    ds = made_up.budget(20)
    keys = {"explained": ds.r2, "noise": -ds.r2, "site": ds.share.sel(group="site")}
    for sort, key in keys.items():
        bars = views.budget(ds, sort=sort, span=(3, 8), pool=False)
        assert list(bars.labels) == list(key.to_series().nlargest(8).index[3:])
        assert list(ds.direction.values[bars.index]) == list(bars.labels)
        assert says(bars, "left out")


def test_a_group_named_like_a_sort_key_is_reached_through_a_list():
    ds = made_up.budget(9, ["variance", "noise"])
    assert views.budget(ds, sort=["variance"]).index[0] == ds.share.values[:, 0].argmax()
    assert [s.kind for s in views.budget(ds).segments] == ["group", "group", "noise"]


def test_selected_groups_keep_their_colours_and_the_others_are_not_called_noise():
    ds = made_up.budget()
    whole = segments(views.budget(ds))
    for selection in ("site", ["site"]):
        part = segments(views.budget(ds.sel(group=selection)))
        assert part["site"].color == whole["site"].color
        assert_allclose(part["other groups"].value, whole["shape"].value + whole["texture"].value)
        assert_allclose(part["noise"].value, whole["noise"].value)


def test_rounding_error_is_not_a_covariate_segment():
    bars = views.budget(made_up.budget(covariates=1e-16))
    assert "covariates" not in segments(bars)


def test_a_scalar_direction_is_one_bar():
    ds = made_up.budget()
    bars = views.budget(ds.sel(direction="PC2"), share_intervals=True)
    assert bars.labels == ("PC2",) and bars.marked.tolist() == [True]
    assert_allclose(bars.interval, ds.r2_ci[[2]])
    assert_allclose(bars.segments[1].interval, ds.share_ci[[2], 1])
    assert says(bars, "Not well separated")


def test_a_dead_direction_is_blank_and_does_not_spoil_the_pooled_bar():
    ds = made_up.budget()
    for name in ("share", "r2", "covariate_r2"):
        ds[name][2] = np.nan
    ds["variance_fraction"][2] = 0
    bars = views.budget(ds)
    assert all(s.top[2] == s.bottom[2] == 0 for s in bars.segments)
    assert says(bars, "without variance") and not bars.marked.any()
    assert_allclose(views.budget(ds, max_directions=2).total[-1], ds.r2[3])


def test_adjusted_figures_that_do_not_exist_are_explained():
    ds = made_up.budget()
    ds = ds.assign({name: ds[name] * np.nan for name in ds if name.endswith(("_adj", "_ci"))})
    for view in (views.budget, views.global_budget):
        bars = view(ds, measure="adjusted")
        assert says(bars, "No adjusted figures") and says(bars, "No intervals")
        assert bars.limits == (0, 1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "held-out"}, "cv_shares=True"),
        ({"measure": "cv"}, "Unknown measure 'cv'"),
        ({"null_line": "yes"}, "null_line"),
        ({"sort": "shap"}, "'shap'.*shape"),
        ({"span": (9, 12)}, "has 4"),
        ({"max_groups": 0}, "max_groups"),
        ({"level": 2}, "no 'level'"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        views.budget(made_up.budget().drop_vars("share_cv"), **options)
