import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from numpy.testing import assert_allclose
from sklearn.linear_model import LinearRegression

import fvax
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
    "lines": lambda d, g, **k: plot.encoders(
        made_up.along(ODD[0], ODD, d=d, groups=g), kind="lines", **k
    ),
    "distribution": lambda d, g, **k: plot.distribution(made_up.budget(d, g), **k),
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


def fitted(n_groups):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, n_groups)) + rng.normal(size=(200, 1))
    latent = x @ rng.normal(size=(n_groups, 3)) + rng.normal(size=(200, 3))
    return latent, x, fvax.decompose(latent, x, [*ODD, "d", "e"][:n_groups], directions="axes")


def test_a_venn_diagram_has_the_fractions_of_separate_regressions():
    latent, x, ds = fitted(2)
    a, b = (np.corrcoef(own, latent[:, 0])[0, 1] ** 2 for own in x.T)
    both = LinearRegression().fit(x, latent[:, 0]).score(x, latent[:, 0])
    shown = texts(plot.fractions(ds, direction=ds.direction.values[0]))
    assert {f"{own:z.1%}" for own in (both - b, both - a, a + b - both)} | {*ODD[:2]} <= {*shown}


def test_the_bars_of_an_upset_plot_add_up_to_rho():
    ds = fitted(5)[2].compute()
    (bars,) = plot.fractions(ds, max_sets=None).axes[0].containers
    assert len(bars) == 31
    assert_allclose(sum(bar.get_height() for bar in bars), ds.rho)


def test_a_distribution_has_each_groups_quartiles_and_best_direction():
    ds = made_up.budget(500)
    figure = plot.distribution(ds)
    boxes = [(box.get_x(), box.get_x() + box.get_width()) for (box,) in figure.axes[0].containers]
    assert_allclose(boxes, ds.share.quantile([0.25, 0.75], "direction").T)
    assert set(ds.share.idxmax("direction").values) <= set(texts(figure))


def test_lines_stand_at_the_numbers_of_the_layers():
    ds = made_up.along("layer", [0, 2, 12])
    figure = plot.encoders(ds, kind="lines")
    drawn = [line.get_xydata() for line in figure.axes[0].lines if len(line.get_xdata()) == 3]
    for own in (ds.rho, *ds.global_share.transpose("group", "layer")):
        assert any(np.allclose(line, np.c_[ds.layer, own]) for line in drawn)
    assert len(figure.axes[0].collections) == 4


def test_bars_can_carry_their_names():
    ds = fitted(2)[2].compute()
    shown = " ".join(" ".join(texts(plot.budget(ds, names=True))).split())
    assert all(name[:20] in shown for name in fvax.names(ds).values)


def test_a_wild_bar_is_cut_off_and_named():
    ds = made_up.budget(6)
    ds["share_cv"][2, 0] = ds["r2_cv"][2] = -140
    figure = plot.budget(ds, measure="held-out", intervals=False)
    assert figure.axes[0].get_ylim()[0] > -0.3
    assert "PC2 (-14,000% in all)" in " ".join(" ".join(texts(figure)).split())


def test_a_star_that_most_bars_would_have_becomes_a_note():
    ds = made_up.budget(8)
    ds["well_separated"][1:] = False
    shown = " ".join(texts(plot.budget(ds)))
    assert "*" not in shown and "No direction here but PC0" in shown
