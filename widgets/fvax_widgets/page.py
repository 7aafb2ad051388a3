"""The exported page: every view that its controls can reach, precomputed, in one offline file."""

import base64
import gzip
from html import escape
from itertools import product
from typing import Any

import numpy as np

from fvax import views
from fvax_widgets import panels, showing
from fvax_widgets.background import Job
from fvax_widgets.chart import bokeh_script, empty_figure, scripts, static
from fvax_widgets.computations import Computations
from fvax_widgets.controls import chip_styles, sort_choices, text, tip
from fvax_widgets.detail import details
from fvax_widgets.markup import alerts, plain
from fvax_widgets.scene import (
    Scene,
    compose,
    drawn,
    figure_of,
    in_view,
    never_pooled,
    shown,
    to_json,
    wire_key,
)
from fvax_widgets.state import LAST_GROUP, NULL_LINES

# Of the packed views. BokehJS and the picture add under 2 MB.
MOST_BYTES, MOST_VIEWS = 8e6, 1280

_TOO_MANY = "there are too many sets of groups to store"
_NO_SAMPLES = "This page has samples only of the directions that were in view when it was made."
_NO_DETAILS = "To stay small, this page has no details of this direction in this view."


def page(work: Computations, current: Scene, samples: bool) -> str:
    """The page, opening on the `current` scene."""
    state, result = work.state, work.result
    order, span = in_view(current, state)
    few = np.sort(order[slice(*span)])
    packed, levels, replays = _views(work, current, few)
    notices = []
    if not replays:
        reason = _TOO_MANY if result.replays else "the result cannot be replayed without them"
        notices.append(
            f"On this page the toggles only hide groups, because {reason}. The figures stay those "
            "of the groups that it opened with."
        )
    strips = {}
    if samples and len(few):
        labels = [result.directions[i] for i in few]
        work.rank_samples(Job.here(), current.view.ds, labels, state.encoder)
        strips = {label: work.strip(label) for label in labels}
    content = {
        "figure": empty_figure(),
        "groups": result.groups,
        "levels": levels,
        "exported": _bits(work, state.groups),
        "no_details": alerts(notice=[_NO_DETAILS]),
        "last_group": alerts(notice=[LAST_GROUP]),
        "samples": strips,
        "no_samples": alerts(notice=[_NO_SAMPLES]) if samples else "",
        "state": shown(state)
        | {
            "on": [own in state.groups for own in result.groups],
            "level": levels.index(state.level),
        },
    }
    picture = showing.image(showing.picture(figure_of(current, state, or_all=True)))
    stored = "".join(
        f'<script data-view="{k}" type="text/plain">{v}</script>' for k, v in packed.items()
    )
    return f"""<!doctype html>
<html lang="en"><head><meta charset="utf-8"><title>fvax explorer</title>
<meta name="viewport" content="width=device-width, initial-scale=1"><link rel="icon" href="data:,">
<style>{static("explorer.css")}</style>{chip_styles(result.colors)}</head>
<body class="fvax-page"><div id="still">{picture}
<noscript><p>This is a picture. With JavaScript, you can explore it.</p></noscript></div>
<main id="explorer" class="fvax" hidden>
<div id="header"></div><div class="fvax-controls">{_controls(work, current, levels, replays)}</div>
<div id="refusal"></div>{alerts(notice=notices)}<div id="alerts"></div>
<div class="fvax-body"><div id="caption" class="fvax-above"></div><div id="view"></div>
<div id="key" class="fvax-key-panel"></div><div id="samples" class="fvax-samples-panel"></div>
<div id="detail" class="fvax-side"></div></div></main>
<script id="content" type="text/plain">{_pack(content)}</script>{stored}
<script>{bokeh_script()}</script>
<script type="module">{scripts("page.js")}</script>
</body></html>
"""


def _views(
    work: Computations, current: Scene, few: np.ndarray
) -> tuple[dict[str, str], list, bool]:
    """The packed views by level; those levels; and whether each set of groups has a view.

    As room runs out, other views lose their details, then the sets of groups go, then the levels.
    `few` are the directions that keep their details longest.
    """
    state, result = work.state, work.result
    every, ceilings = np.arange(len(result.directions)), work.ceilings()

    def stored(groups: tuple[str, ...], level: int | None, at: np.ndarray) -> dict[str, Any]:
        scene, cut = current, result.cut(level, state.encoder)
        if cut is not None and (groups, level) != (state.groups, state.level):
            view = result.view(cut, groups)
            scene = compose(view, state.measure, never_pooled(view, state))
        scene.view.name()
        found = {"scene": drawn(scene), "panels": panels.around(work, scene, groups, level)}
        if len(at):
            index = None if len(at) == len(every) else at.tolist()
            found["details"] = details(scene.view, at, scene.measure, ceilings) | {"index": index}
        return found

    first = stored(state.groups, state.level, every)
    full, light = (len(_pack(own)) for own in (first, first | {"details": None}))
    if full > MOST_BYTES:
        first, full = first | stored(state.groups, state.level, few), light
    # A view of all groups is larger, by at most this.
    growth, room = len(result.groups) / len(state.groups), MOST_BYTES - full
    levels: list[Any] = sorted(result.levels) or [None]
    count = len(levels) * (2 ** len(result.groups) - 1)
    subsets = [state.groups]
    if replays := result.replays and count <= MOST_VIEWS and (count - 1) * light * growth <= room:
        choices = product((False, True), repeat=len(result.groups))
        subsets = [
            tuple(g for g, on in zip(result.groups, own, strict=True) if on) for own in choices
        ][1:]
    elif (len(levels) - 1) * light > room:
        levels = [state.level]
    roomy = (len(levels) * len(subsets) - 1) * full * growth <= room

    def view(groups: tuple[str, ...], level: int | None) -> dict[str, Any]:
        if (groups, level) == (state.groups, state.level):
            return first
        return stored(
            groups,
            level,
            every if roomy else few[: len(few) * (groups in (state.groups, result.groups))],
        )

    by_level = {
        str(i): _pack({_bits(work, groups): view(groups, level) for groups in subsets})
        for i, level in enumerate(levels)
    }
    return by_level, levels, replays


def _bits(work: Computations, groups: tuple[str, ...]) -> str:
    return "".join(str(int(group in groups)) for group in work.result.groups)


def _pack(value: Any) -> str:
    """Packed, no name can end the script element that holds it."""
    return base64.b64encode(gzip.compress(to_json(value).encode(), 5, mtime=0)).decode()


def _controls(work: Computations, current: Scene, levels: list, replays: bool) -> str:
    state, result, drawn_apart = work.state, work.result, current.groups
    chips = ""
    for group, label, color in zip(
        result.groups, views.shorten(result.groups, 28), result.colors, strict=True
    ):
        idle = not replays and group not in drawn_apart
        pooled = idle and group in state.groups
        chips += (
            f'<button class="fvax-chip fvax-color-{color}{" fvax-pooled" * pooled}" '
            f'title="{escape(tip(group, pooled))}"{" disabled" * idle}>{plain(label)}</button>'
        )
    fields = []
    if "null_r2" in result.whole.variables:
        buttons = "".join(f'<button data-null-line="{w}">{w}</button>' for w in NULL_LINES)
        fields.append(f'{text("Null line")}<div class="fvax-switch">{buttons}</div>')
    if result.is_budget:
        fields.append('<button id="scree" class="fvax-button">Scree</button>')
    options = "".join(
        f'<option value="{escape(wire_key(state, key))}">{escape(words)}</option>'
        for words, key in sort_choices(state, result.groups)
    )
    fields.append(
        f'{text("Sort")}<select id="sort" aria-label="Sort" autocomplete="off">'
        f'<option value="">own order</option>{options}</select>'
    )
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
