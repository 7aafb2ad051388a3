"""The plot data and the figure of ordered contributions."""

import io

import numpy as np
import pytest
import xarray as xr

import fvax
from fvax import views
from tests.oracles import correlated


@pytest.fixture(scope="module")
def many():
    y, x, labels = correlated(200, 150, [2, 2, 2])
    y[:, 4] = 1
    names = np.array(["$a^$", "_b", "c"])[labels]
    return fvax.contributions(y, x, names, order=["c", "$a^$", "_b"], pca=1).compute()


def test_few_targets_keep_their_order_and_groups_their_colours(many):
    ds = many.isel(direction=slice(6))
    bars = views.contributions(ds)
    assert bars.labels == tuple(ds.direction.values)
    assert [segment.label for segment in bars.segments] == ["c", "$a^$", "_b"]
    assert bars.segments[0].color == views.group_fill(2).color
    np.testing.assert_array_equal([segment.value for segment in bars.segments], ds.contribution.T)
    assert all(any(word in note for note in bars.notes) for word in ("blank", "PCA", "Order"))


def test_many_targets_show_the_best_and_average_the_rest(many):
    bars = views.contributions(many, max_groups=1)
    ranked = np.sort(many.score.dropna("direction").values)[::-1]
    np.testing.assert_allclose(bars.total, [*ranked[:32], ranked[32:].mean()])
    np.testing.assert_allclose(sum(segment.value for segment in bars.segments), bars.total)
    assert bars.labels[-1] == "118 more" and bars.segments[-1].label == "2 other groups"
    by_group = views.contributions(many, sort="_b", pool=False).segments[2].value
    assert (np.diff(by_group) <= 0).all() and by_group[0] == many.contribution[:, 2].max()


def test_the_figure_holds_the_contributions(many):
    ds = many.isel(direction=slice(3))
    (ax,) = fvax.plot.contributions(ds).axes
    heights = [[patch.get_height() for patch in bars] for bars in ax.containers]
    np.testing.assert_allclose(heights, ds.contribution.T)


def test_selections_and_all_targets_at_once_can_be_drawn(many):
    for ds in (many, many.isel(direction=4), many.isel(direction=0, group=1)):
        figure = fvax.plot.contributions(ds, max_directions=None)
        figure.savefig(io.BytesIO(), format="png", dpi=30)
        low, high = figure.axes[0].get_ylim()
        assert low <= 0 and high >= ds.score.fillna(0).max()


def test_an_encoder_is_chosen_from_a_lazy_result():
    y, x, labels = correlated(100, 4, [2, 2])
    stacked = xr.DataArray(y.reshape(100, 2, 2), dims=("sample", "layer", "latent"))
    ds = fvax.contributions(stacked, x, labels)
    np.testing.assert_allclose(views.contributions(ds, select={"layer": 1}).total, ds.score[1])
    with pytest.raises(ValueError, match=r"fvax\.contributions"):
        views.contributions(fvax.decompose(y, x))
