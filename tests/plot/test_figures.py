import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose

from fvax import plot
from tests.views import made_up

ODD = ["$$x$$", "_x", "a}b <img src=x>"]
LONG = [f"wavelet-LLH_gldm_LargeDependenceHighGrayLevelEmphasis_{i}" for i in range(40)]

FIGURES = {
    "budget": lambda d, g, **k: plot.budget(made_up.budget(d, g, floor=0.1), scree=True, **k),
    "global": lambda d, g, **k: plot.global_budget(made_up.budget(d, g), **k),
    "scree": lambda d, g, **k: plot.scree(made_up.budget(d, g), **k),
    "heatmap": lambda d, g, **k: plot.johnson(made_up.budget(d, g), **k),
    "weights": lambda d, g, **k: plot.johnson(made_up.budget(d, g), kind="bars", **k),
    "ladder": lambda d, g, **k: plot.ladder(made_up.along("level", [1, 2], d=d, groups=g), **k),
    "ceilings": lambda d, g, **k: plot.ceilings(made_up.ceilings(d, g), **k),
    "encoders": lambda d, g, **k: plot.encoders(made_up.along(ODD[0], ODD, d=d, groups=g), **k),
}


def texts(figure):
    return [text.get_text() for text in figure.findobj(Text)]


def lines(figure):
    return {line.get_label(): line for line in figure.axes[0].lines}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("d", "groups"), [(2, 1), (768, LONG)], ids=["least", "most"])
@pytest.mark.parametrize("name", FIGURES)
def test_all_of_an_extreme_figure_is_on_the_page_and_no_labels_overlap(name, d, groups):
    figure = FIGURES[name](d, groups)
    figure.draw_without_rendering()
    assert figure.bbox.padded(2).count_contains(figure.get_tightbbox().corners() * figure.dpi) == 4
    for axis in (figure.axes[0].xaxis, figure.axes[0].yaxis):
        boxes = [label.get_window_extent() for label in axis.get_ticklabels()]
        assert not any(box.count_overlaps(boxes[:i]) for i, box in enumerate(boxes))


@pytest.mark.parametrize("name", FIGURES)
def test_names_are_plain_text_on_the_callers_axes(name):
    figure = Figure((9, 4))
    left, right = figure.subfigures(1, 2)[0].subplots(1, 2)
    assert FIGURES[name](3, ODD, ax=right) is figure
    assert right.has_data() and not left.has_data()
    figure.draw_without_rendering()
    if name not in ("scree", "ladder"):
        assert all(any(text.startswith(odd) for text in texts(figure)) for odd in ODD)


@pytest.mark.parametrize(
    ("kind", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("pdf", b"%PDF")]
)
def test_formats(kind, start):
    buffer = io.BytesIO()
    plot.budget(made_up.budget(3, ODD).assign_coords(direction=ODD)).savefig(buffer, format=kind)
    assert buffer.getvalue().startswith(start)


def test_the_drawn_bars_are_the_shares():
    ds = made_up.budget(6)
    figure = plot.budget(ds, measure="held-out", scree=True, intervals=False)
    drawn = {bars.get_label(): [p.get_height() for p in bars] for bars in figure.axes[0].containers}
    assert (ds.share_cv < 0).any()
    assert_allclose([drawn[group] for group in ds.group.values], ds.share_cv.T)
    assert_allclose(drawn["noise"], 1 - ds.r2_cv)
    assert figure.axes[0].get_ylim()[0] < ds.share_cv.min()
    assert_allclose(lines(figure)["scree"].get_ydata(), ds.variance_fraction)
    assert "PC0\n41%" in texts(figure) and "PC2*\n14%" in texts(figure)


def test_whiskers_span_the_intervals():
    ds = made_up.budget()
    (whiskers,) = plot.budget(ds).axes[0].collections
    assert_allclose(np.array(whiskers.get_segments())[:, :, 1], ds.r2_ci)


@pytest.mark.parametrize("draw", [plot.budget, plot.global_budget, plot.johnson])
def test_the_floor_is_a_dashed_line_at_its_height(draw):
    ds = made_up.budget(floor=0.02)
    line = lines(draw(ds, null_line=True))["noise floor"]
    assert line.get_linestyle() == "--" and line.get_ydata()[0] == 0.02
    assert "noise floor" not in lines(draw(ds))


def test_the_heatmap_holds_the_weights_of_its_rows():
    ds = made_up.budget()
    ax = plot.johnson(ds).axes[0]
    rows = [label.get_text() for label in ax.get_yticklabels()]
    assert_allclose(ax.collections[0].get_array(), ds.johnson.sel(feature=rows).T)


def test_the_ladder_draws_three_curves():
    ds = made_up.along("level", [1, 2, 4])
    drawn = lines(plot.ladder(ds))
    curves = {"rho, in-sample": ds.rho, "rho, held-out": ds.rho_cv, "noise floor": ds.null_r2}
    for label, values in curves.items():
        assert_allclose(drawn[label].get_xydata(), np.column_stack([ds.level, values]))


def test_a_ceiling_and_its_losses_fill_the_row():
    ds = made_up.ceilings()
    first = {bars.get_label(): bars[0] for bars in plot.ceilings(ds).axes[0].containers}
    assert_allclose(first["alone"].get_width(), ds.global_alone[0])
    assert_allclose(first["ceiling"].get_width(), first["within-cell"].get_x())
    assert_allclose(first["unlabeled"].get_bbox().intervalx, [1 - ds.global_unlabeled_loss[0], 1])


def test_pooling_is_said_on_the_figure():
    words = " ".join(texts(plot.budget(made_up.budget(50, 20), max_directions=3)))
    assert "3 of 50 directions" in words and "12 of 20 groups" in words


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="global_budget"):
        plot.encoders(made_up.budget())
    with pytest.raises(ValueError, match="along is 'group'"):
        plot.encoders(made_up.along("layer", [0, 1]), "group")
    with pytest.raises(ValueError, match="'heatmap' or 'bars'"):
        plot.johnson(made_up.budget(), kind="bar")
    with pytest.raises(TypeError, match="one matplotlib Axes"):
        plot.scree(made_up.budget(), ax=Figure().subplots(2))


def test_a_notebook_shows_a_figure_without_pyplot(pytestconfig):
    code = """
import sys
from IPython.core.formatters import DisplayFormatter
from fvax import plot
from tests.views import made_up
bundle, _ = DisplayFormatter().format(plot.scree(made_up.budget()))
assert "image/png" in bundle and "matplotlib.pyplot" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=pytestconfig.rootpath)
