"""The Bokeh figure, and the small widget that shows it with no set-up call and no network."""

from functools import cache
from importlib.resources import files
from typing import Any
from uuid import uuid4

import anywidget
import traitlets
from bokeh import models
from bokeh.embed import json_item
from bokeh.plotting import figure
from bokeh.util.paths import static_path

from fvax.views.colors import HATCHES
from fvax_widgets.scene import to_json

_FONT = "system-ui, -apple-system, 'Segoe UI', Helvetica, Arial, sans-serif"
_CELLS = "low high start end color value label"


@cache
def static(name: str) -> str:
    """The text of one of the package's scripts or styles."""
    return (files("fvax_widgets") / "static" / name).read_text(encoding="utf-8")


def scripts(last: str) -> str:
    """One module of all that the widget and the page share, and then this script."""
    return "".join(map(static, ("window.js", "chart.js", "pointing.js", "table.js", last)))


@cache
def bokeh_script() -> str:
    """BokehJS, from the installed package."""
    return (static_path() / "js" / "bokeh.min.js").read_text(encoding="utf-8")


@cache
def empty_figure() -> str:
    """The serialised figure. It has no data: static/chart.js fills its named models."""
    layout = models.Column(children=[_overall(), _directions()], sizing_mode="stretch_width")
    return to_json(json_item(layout))


def _source(name: str, columns: str) -> Any:
    return models.ColumnDataSource({column: [] for column in columns.split()}, name=name)


def _frame(name: str, height: int) -> Any:
    """Long labels make the figure taller, and leave the bars their height."""
    plot: Any = figure(
        name=name,
        frame_height=height,
        height_policy="min",
        sizing_mode="stretch_width",
        x_range=models.Range1d(start=0, end=1),
        y_range=models.Range1d(start=0, end=1),
        toolbar_location=None,
        background_fill_color=None,
        border_fill_color=None,
        outline_line_color=None,
        min_border_left=56,
        min_border_right=6,
        context_menu=None,
    )
    plot.grid.visible = False
    for axis in plot.axis:
        axis.update(
            axis_line_color=None,
            minor_tick_line_color=None,
            major_tick_line_color=None,
            major_tick_out=0,
            major_label_text_font=_FONT,
            axis_label_text_font=_FONT,
            axis_label_text_font_size="11px",
            axis_label_text_font_style="normal",
        )
    plot.toolbar.tools = []
    return plot


def _cells(plot: Any, name: str, **edges: str) -> None:
    plot.quad(**edges, fill_color="color", line_color=None, source=_source(name, _CELLS))
    # A layer for each pattern: given a column of patterns, BokehJS makes a canvas for each row.
    for hatch in filter(None, HATCHES):
        style = {"hatch_pattern": {"value": hatch}, "hatch_scale": 12, "hatch_alpha": 0.22}
        source = _source(f"{name} {hatch}", "low high start end")
        plot.quad(**edges, **style, fill_color=None, line_color=None, source=source)


def _rules(plot: Any, name: str, **style: Any) -> None:
    """Lines in the theme's ink, over a halo that keeps them visible on any fill."""
    source = _source(name, "x0 y0 x1 y1")
    plot.segment(source=source, line_width=3.5, line_alpha=0.8, name="halo")
    plot.segment(source=source, line_width=1.5, name="ink", **style)


def _overall() -> Any:
    plot = _frame("overall", 32)
    plot.update(min_border_top=0, min_border_bottom=0)
    plot.axis.visible = False
    _cells(plot, "overall_cells", left="low", right="high", bottom="start", top="end")
    _rules(plot, "overall_floor", line_dash="4 3")
    plot.text(
        text_color="color",
        text_align="center",
        text_baseline="middle",
        text_font={"value": _FONT},
        text_font_size="11px",
        source=_source("overall_text", "x y text color"),
    )
    return plot


def _directions() -> Any:
    plot = _frame("directions", 230)
    plot.update(min_border_top=10, min_border_bottom=20)
    plot.ygrid.update(visible=True, grid_line_color="#808080", grid_line_alpha=0.18)
    _cells(plot, "cells", left="start", right="end", bottom="low", top="high")
    _rules(plot, "floor", line_dash="6 4")
    _rules(plot, "whiskers")
    _rules(plot, "scree")
    plot.scatter(source=_source("dots", "x y"), size=7, name="dot")
    for name, dash in (("chosen", "solid"), ("cursor", "3 3")):
        source = _source(name, "left right bottom top")
        plot.quad(source=source, fill_color=None, line_width=2, line_dash=dash, name="ink")
    # Labels from a formatter stay text, where Bokeh would read "$$x$$" in an override as maths.
    ticks = _source("ticks", "text")
    plot.xaxis.ticker = models.FixedTicker(ticks=[])
    plot.xaxis.formatter = models.CustomJSTickFormatter(
        args={"labels": ticks}, code="return labels.data.text[tick] ?? ''"
    )
    plot.yaxis.formatter = models.NumeralTickFormatter(format="0%")
    return plot


class Chart(anywidget.AnyWidget):
    """Each view embeds `figure` and applies all of `scene` and `state`, so a reload loses nothing.

    What a reader changes arrives as the message `{"change": {...}, "token": ...}`, and a point of
    the scatter as `{"point": position}`. A live view hides the picture that has the class `still`.
    """

    _esm = scripts("widget.js")
    _css = static("explorer.css")

    bokeh = traitlets.Unicode().tag(sync=True)
    figure = traitlets.Unicode().tag(sync=True)
    scene = traitlets.Unicode("null").tag(sync=True)
    state = traitlets.Unicode("{}").tag(sync=True)
    still = traitlets.Unicode().tag(sync=True)

    def __init__(self) -> None:
        super().__init__(bokeh=bokeh_script(), figure=empty_figure(), still=f"fvax-{uuid4().hex}")
