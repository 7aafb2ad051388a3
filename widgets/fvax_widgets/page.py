"""The exported page: every view that its controls can reach, precomputed, in one offline file."""

import base64
import gzip
from html import escape
from itertools import product
from typing import Any

from fvax import views
from fvax_widgets import panels
from fvax_widgets.chart import bokeh_script, empty_figure, static
from fvax_widgets.computations import Computations
from fvax_widgets.controls import chip_styles, text
from fvax_widgets.detail import detail
from fvax_widgets.result import View
from fvax_widgets.scene import chart_state, compose, to_json
from fvax_widgets.state import NULL_LINES

MOST_BYTES = 20e6

_TOO_MANY = "there are too many sets of groups to store"
_NO_DETAILS = "This page has no details for this set of groups. Switch every group on to see them."


def page(work: Computations, current: View) -> str:
    """The page, opening on the `current` view."""
    state, result = work.state, work.result
    levels: list[Any] = sorted(result.levels) or [None]

    def bits(groups: tuple[str, ...]) -> str:
        return "".join(str(int(group in groups)) for group in result.groups)

    def drawn(groups: tuple[str, ...], level: int | None, details: bool) -> dict[str, Any]:
        view, cut = current, result.cut(level, state.encoder)
        if cut is not None and (groups, level) != (state.groups, state.level):
            view = result.view(cut, groups)
        scene = compose(view, state.measure, state.sort, state.span)
        stored: dict[str, Any] = {
            "scene": chart_state(scene),
            "panels": panels.around(work, scene, groups, level),
        }
        if details:
            shown = [result.directions[i] for i in scene.bars.index if i >= 0]
            stored["details"] = [detail(view, label, work.ceilings()) for label in shown]
        return stored

    # A view of all groups is the largest, so this errs on the side of a small page.
    size = len(to_json(drawn(result.groups, levels[0], False))) * len(levels)
    replays = result.replays and size * (2 ** len(result.groups) - 1) <= MOST_BYTES
    detailed = {state.groups, result.groups}
    subsets, notice = [state.groups], ""
    if replays:
        subsets = [
            tuple(group for group, on in zip(result.groups, choice, strict=True) if on)
            for choice in product((False, True), repeat=len(result.groups))
        ][1:]
    else:
        reason = _TOO_MANY if result.replays else "the result cannot be replayed without them"
        notice = (
            f"On this page the toggles only hide groups, because {reason}. The figures stay those "
            "of the groups that it opened with."
        )
    content = {
        "figure": empty_figure(),
        "groups": result.groups,
        "levels": levels,
        "exported": bits(state.groups),
        "no_details": panels.alerts(notice=[_NO_DETAILS]),
        "state": {
            "on": [group in state.groups for group in result.groups],
            "level": levels.index(state.level),
            "null_line": state._null_word,
            "scree": state.scree,
            "direction": state.direction,
        },
        "views": {
            f"{i} {bits(groups)}": drawn(groups, level, groups in detailed)
            for i, level in enumerate(levels)
            for groups in subsets
        },
    }
    # Packed, no name can end the script element that holds it.
    packed = base64.b64encode(gzip.compress(to_json(content).encode(), 6, mtime=0)).decode()
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>fvax explorer</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>{static("explorer.css")}</style>{chip_styles(result.colors)}</head>
<body class="fvax-page"><main id="explorer" class="fvax">
<div id="header"></div><div class="fvax-controls">{_controls(work, levels, replays)}</div>
{panels.alerts(notice=[notice] * bool(notice))}<div id="alerts"></div>
<div id="caption" class="fvax-above"></div><div id="chart" class="fvax-chart"></div>
<div id="key"></div><div id="detail"></div></main>
<script id="views" type="text/plain">{packed}</script>
<script>{bokeh_script()}</script>
<script type="module">{static("chart.js")}{static("page.js")}</script>
</body></html>
"""


def _controls(work: Computations, levels: list, replays: bool) -> str:
    state, result = work.state, work.result
    chips = "".join(
        f'<button class="fvax-chip fvax-color-{color}" title="{escape(group)}"'
        f"{'' if replays or group in state.groups else ' disabled'}>{escape(label)}</button>"
        for group, label, color in zip(
            result.groups, views.shorten(result.groups, 28), result.colors, strict=True
        )
    )
    fields = []
    if "null_r2" in result.whole.variables:
        buttons = "".join(f'<button data-null-line="{w}">{w}</button>' for w in NULL_LINES)
        fields.append(f'{text("Null line")}<div class="fvax-switch">{buttons}</div>')
    if result.is_budget:
        fields.append('<button id="scree" class="fvax-button">Scree</button>')
    slider = (
        f'{text("Level")}<input id="level" type="range" aria-label="Level" max="{len(levels) - 1}" '
        f'value="{levels.index(state.level)}" autocomplete="off"><span id="level-shown"></span>'
    )
    fields.append(slider * (len(levels) > 1) + '<div id="curve"></div>')
    rows = [[f'{text("Groups")}<div class="fvax-chips">{chips}</div>'], fields]
    return "".join(
        '<div class="fvax-row">'
        + "".join(f'<div class="fvax-field">{f}</div>' for f in row)
        + "</div>"
        for row in rows
    )
