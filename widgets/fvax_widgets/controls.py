"""The ipywidgets controls, tied both ways to the explorer's traits."""

from collections.abc import Callable, Iterable
from html import escape
from typing import Any

import ipywidgets as w

from fvax import views
from fvax.views.pooling import MAX_DIRECTIONS
from fvax_widgets.state import NULL_LINES, Refusal, State


def styled(widget: Any, *classes: str) -> Any:
    """The widget, with these CSS classes."""
    for name in classes:
        widget.add_class(name)
    return widget


def field(label: str, *controls: w.Widget) -> w.HBox:
    """Controls after a label. It is no `description`, where Jupyter would typeset "$x$"."""
    return styled(w.HBox([w.HTML(text(label)), *controls]), "fvax-field")


def text(label: str) -> str:
    """A control's label, as HTML."""
    return f'<span class="fvax-label">{escape(label)}</span>'


def chip_styles(colors: Iterable[int]) -> str:
    """A style sheet that gives each group's toggle its colour."""
    rules = (f".fvax-color-{c}{{--fvax-fill:{views.group_fill(c).color}}}" for c in colors)
    return f"<style>{''.join(rules)}</style>"


def choices(labels: Iterable[Any]) -> list[tuple[str, Any]]:
    """The options of a dropdown."""
    labels = list(labels)
    return list(zip(views.shorten(map(str, labels), 32), labels, strict=True))


class Controls:
    """ScatterRows of the controls that the result supports."""

    def __init__(self, state: State, curve: w.HTML) -> None:
        self._state, self._showing = state, False
        self._ties: list[tuple[w.Widget, Callable[[], Any]]] = []
        result = state._result
        settings, places = [], []
        if len(result.measures) > 1:
            settings.append(field("Shares", self._switch("measure", result.measures)))
        if "null_r2" in result.whole.variables:
            self.null_line = self._switch("null_line", NULL_LINES, lambda: state._null_word)
            settings.append(field("Null line", self.null_line))
        if result.is_budget:
            scree = w.ToggleButton(
                description="Scree", tooltip="Each direction's share of all variance"
            )
            settings.append(self._tie(styled(scree, "fvax-button"), "scree"))
        if (n := len(result.directions)) > 1:
            settings.append(field("Sort", self._menu("sort", "own order", state._sort_keys)))
        for dim, labels in result.encoders.items():
            places.append(field(dim, self._encoder(dim, labels)))
        if len(result.levels) > 1:
            slider = w.SelectionSlider(options=sorted(result.levels))
            places.append(field("Level", self._tie(slider, "level"), curve))
        if n > MAX_DIRECTIONS:
            span = styled(w.IntRangeSlider(max=n, continuous_update=False), "fvax-span")
            places.append(field("Range", self._tie(span, "span"), self._pager(-1), self._pager(1)))
        self.feature = self._menu("feature", "its leading feature", state._columns)
        rows = [[field("Groups", self._chips())], settings, places]
        self.box = styled(
            w.VBox([styled(w.HBox(row), "fvax-row") for row in rows if row]), "fvax-controls"
        )
        self.show()

    def show(self) -> None:
        """Set each control to the state."""
        self._showing = True
        try:
            for control, read in self._ties:
                control.value = read()
        finally:
            self._showing = False

    def _tie(
        self,
        control: w.Widget,
        trait: str,
        read: Callable[[], Any] | None = None,
        write: Callable[[Any], Any] = lambda value: value,
    ) -> w.Widget:
        def changed(change: Any) -> None:
            if self._showing:
                return
            try:
                setattr(self._state, trait, write(change.new))
            except Refusal:  # the last group switched off, or a range of no width
                self.show()

        control.observe(changed, "value")
        self._ties.append((control, read or (lambda: getattr(self._state, trait))))
        return control

    def _switch(
        self, trait: str, options: Iterable[str], read: Callable[[], Any] | None = None
    ) -> w.Widget:
        return self._tie(w.ToggleButtons(options=list(options)), trait, read)

    def _menu(self, trait: str, default: str, labels: Iterable[str]) -> w.Widget:
        """A dropdown whose first entry sets None. It holds False, since None would blank it."""
        return self._tie(
            w.Dropdown(options=[(default, False), *choices(labels)]),
            trait,
            lambda: False if (label := getattr(self._state, trait)) is None else label,
            lambda label: None if label is False else label,
        )

    def _pager(self, step: int) -> w.Button:
        """A button that moves the range by its own width."""
        state, word = self._state, "next" if step > 0 else "previous"

        def turn(_button: w.Button) -> None:
            start, stop = state.span
            width = stop - start
            start = min(max(start + step * width, 0), len(state._result.directions) - width)
            state.span = start, start + width

        button = w.Button(description=word, tooltip=f"Show the {word} directions")
        button.on_click(turn)
        return button

    def _encoder(self, dim: str, labels: list) -> w.Widget:
        return self._tie(
            w.Dropdown(options=choices(labels)),
            "encoder",
            lambda: self._state.encoder[dim],
            lambda label: {dim: label},
        )

    def _chips(self) -> w.HBox:
        state, result = self._state, self._state._result
        # Shared, since each is a widget of its own and there may be hundreds of groups.
        shared = {"layout": w.Layout(), "style": w.ToggleButton.style.klass()}

        def chip(group: str, label: str, color: int) -> w.Widget:
            button = w.ToggleButton(description=label, tooltip=group, **shared)
            return self._tie(
                styled(button, "fvax-chip", f"fvax-color-{color}"),
                "groups",
                lambda: group in state.groups,
                lambda on: {*state.groups, group} if on else set(state.groups) - {group},
            )

        chips = list(map(chip, result.groups, views.shorten(result.groups, 28), result.colors))
        every = styled(w.Button(description="all", tooltip="Switch every group on"), "fvax-link")
        every.on_click(lambda _: setattr(state, "groups", result.groups))
        return styled(w.HBox([*chips, every, w.HTML(chip_styles(result.colors))]), "fvax-chips")
