"""The ipywidgets controls, tied both ways to the explorer's traits."""

from collections.abc import Callable, Container, Iterable, Iterator
from typing import Any

import ipywidgets as w

from fvax import views
from fvax.views.pooling import MAX_DIRECTIONS
from fvax_widgets.markup import plain
from fvax_widgets.state import NULL_LINES, Key, Refusal, State

_KINDS = {"pca": "principal"}
# ipywidgets sets this class. The rule is not in the chart's styles, since the chart may not load.
_NO_KERNEL = """<style>
.fvax.jupyter-widgets-disconnected > * { display: none !important; }
.fvax.jupyter-widgets-disconnected::before {
  content: "The explorer has no kernel. Run its cell again to use it.";
  display: block; font: inherit; color: inherit; padding: 0;
}
</style>"""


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
    return f'<span class="fvax-label">{plain(label)}</span>'


def chip_styles(colors: Iterable[int]) -> str:
    """A style sheet that gives each group's toggle its colour."""
    rules = (f".fvax-color-{c}{{--fvax-fill:{views.group_fill(c).color}}}" for c in colors)
    return f"<style>{''.join(rules)}.fvax-pooled{{--fvax-fill:{views.POOLED.color}}}</style>"


def tip(group: str, pooled: bool) -> str:
    return group + " (pooled with the other small groups)" * pooled


def sort_choices(state: State, groups: Iterable[str]) -> list[tuple[str, Key]]:
    """The options of the sort menu, with only these groups."""
    offered = {None, *groups}
    keys = {key: words for key, words in state._keys.items() if state._group_of(key) in offered}
    return list(zip(views.shorten(keys.values(), 32), keys, strict=True))


def choices(labels: Iterable[Any]) -> list[tuple[str, Any]]:
    """The options of a dropdown."""
    labels = list(labels)
    return list(zip(views.shorten(map(str, labels), 32), labels, strict=True))


class Controls:
    """Rows of the controls that the result supports. `refused` hears why one was not heeded."""

    def __init__(self, state: State, curve: w.HTML, refused: Callable[[str], None]) -> None:
        self._state, self._refused, self._showing = state, refused, False
        self._ties: list[tuple[w.Widget, Callable[[], Any]]] = []
        result = state._result
        settings, places = [], []
        if state._data:
            kinds = [(_KINDS.get(kind, kind), kind) for kind in state._data.kinds]
            places.append(field("Directions", self._switch("directions", kinds)))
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
        self.sort = self._menu("sort", "own order", ())
        settings.append(sorting := field("Sort", self.sort))
        for dim, labels in result.encoders.items():
            places.append(field(dim, self._encoder(dim, labels)))
        if len(result.levels) > 1:
            slider = w.SelectionSlider(options=sorted(result.levels))
            places.append(field("Level", self._tie(slider, "level"), curve))
        self._span = styled(w.IntRangeSlider(continuous_update=False), "fvax-span")
        settings.append(ranging := field("Range", self._tie(self._span, "span")))
        self._from_count = [(sorting, 1), (ranging, MAX_DIRECTIONS)]
        self.feature = self._menu("feature", "its leading feature", state._columns)
        rows = [[field("Groups", self._chips())], places, settings]
        self.box = styled(
            w.VBox([styled(w.HBox(row), "fvax-row") for row in rows if row]), "fvax-controls"
        )
        self.show()

    def show(self) -> None:
        """Set each control to the state."""
        state, self._showing = self._state, True
        try:
            self._span.max = n = len(state._result.directions)
            for box, least in self._from_count:
                box.layout.display = None if n > least else "none"
            if self.sort.options != (
                options := (("own order", False), *sort_choices(state, state.groups))
            ):
                self.sort.options = options
            for control, read in self._ties:
                control.value = read()
        finally:
            self._showing = False

    def mark_pooled(self, pooled: Container[str], only_hides: bool) -> None:
        """A pooled group has no colour in the bars, and nothing there that a toggle could hide."""
        for group, chip in zip(self._state._result.groups, self.chips, strict=True):
            if (group in pooled) != ("fvax-pooled" in chip._dom_classes):
                (chip.add_class if group in pooled else chip.remove_class)("fvax-pooled")
                chip.disabled, chip.tooltip = (
                    only_hides and group in pooled,
                    tip(group, group in pooled),
                )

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
            except Refusal as refusal:
                self.show()
                self._refused(
                    "A range needs at least one direction." if trait == "span" else str(refusal)
                )

        control.observe(changed, "value")
        self._ties.append((control, read or (lambda: getattr(self._state, trait))))
        return control

    def _switch(
        self, trait: str, options: Iterable[Any], read: Callable[[], Any] | None = None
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

        self.chips = chips = list(
            map(chip, result.groups, views.shorten(result.groups, 28), result.colors)
        )
        every = styled(w.Button(description="all", tooltip="Switch every group on"), "fvax-link")
        every.on_click(lambda _: setattr(state, "groups", result.groups))
        return styled(
            w.HBox([*chips, every, w.HTML(chip_styles(result.colors) + _NO_KERNEL)]), "fvax-chips"
        )


def within(widget: w.Widget) -> Iterator[w.Widget]:
    """Every widget that this one holds, with their layouts and styles."""
    held = [
        *getattr(widget, "children", ()),
        *(getattr(widget, n, None) for n in ("layout", "style")),
    ]
    for part in filter(None, held):
        yield from within(part)
        yield part
