"""What the explorer shows, as traits that are checked against the result."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import traitlets

from fvax.views.labels import position
from fvax.views.pooling import MAX_DIRECTIONS
from fvax_widgets.result import Result

NULL_LINES = {"auto": "auto", "on": True, "off": False}


class Refusal(traitlets.TraitError, ValueError):
    """A value that the result does not support. Traitlets rolls a batch of changes back on it."""


class State(traitlets.HasTraits):
    """The traits of `Explorer`, which documents them."""

    groups: Any = traitlets.Any()
    null_line: Any = traitlets.Any("auto")
    scree: Any = traitlets.Bool(False)
    level: Any = traitlets.Any()
    measure: Any = traitlets.Any()
    direction: Any = traitlets.Any()
    sort: Any = traitlets.Any()
    span: Any = traitlets.Any()
    encoder: Any = traitlets.Any()
    feature: Any = traitlets.Any()

    _result: Result
    _columns: tuple[str, ...]

    def _start(self, result: Result, columns: tuple[str, ...], given: dict[str, Any]) -> None:
        self._result, self._columns = result, columns
        if unknown := sorted(given.keys() - State.class_trait_names()):
            raise TypeError(
                f"The explorer of a result has no option {unknown[0]!r}. Its options are "
                f"ceilings, {', '.join(State.class_trait_names())}."
            )
        many = len(result.directions) > MAX_DIRECTIONS
        first = {
            "groups": result.groups,
            "level": result.levels[0] if result.levels else None,
            "measure": result.measures[0],
            "sort": "score" if many and not result.is_budget else None,
            "span": (0, min(len(result.directions), MAX_DIRECTIONS)),
            "encoder": {dim: labels[0] for dim, labels in result.encoders.items()},
        }
        for name, value in (*first.items(), *given.items()):
            setattr(self, name, value)

    @property
    def _sort_keys(self) -> list[str]:
        keys = ["variance", "explained", "noise"] if self._result.is_budget else ["score"]
        return list(dict.fromkeys([*keys, *self._result.groups]))

    @property
    def _null_word(self) -> str:
        """`null_line` as "auto", "on" or "off"."""
        return {True: "on", False: "off"}.get(self.null_line, self.null_line)

    @traitlets.validate("groups")
    def _check_groups(self, proposal: Any) -> tuple[str, ...]:
        asked, known = proposal.value, self._result.groups
        if isinstance(asked, Mapping):
            raise Refusal("groups lists the groups that are on. To merge some, use fvax.regroup.")
        if isinstance(asked, str) or not isinstance(asked, Iterable):
            asked = [asked]
        if not (kept := {_among(name, known, "group") for name in asked}):
            raise Refusal("groups is empty. Keep at least one group switched on.")
        return tuple(name for name in known if name in kept)

    @traitlets.validate("null_line")
    def _check_null_line(self, proposal: Any) -> Any:
        if proposal.value not in (*NULL_LINES, True, False):
            raise Refusal(f"null_line is {proposal.value!r}. Pass 'auto', 'on' or 'off'.")
        return proposal.value

    @traitlets.validate("level")
    def _check_level(self, proposal: Any) -> int | None:
        if self._result.levels:
            return _among(proposal.value, self._result.levels, "level")
        if proposal.value is not None:
            raise Refusal("This result has no levels. Explore the result of fvax.ladder.")
        return None

    @traitlets.validate("measure")
    def _check_measure(self, proposal: Any) -> str:
        if proposal.value == "held-out" and "held-out" not in self._result.measures:
            raise Refusal("The result has no held-out shares. Fit it with cv_shares=True.")
        return _among(proposal.value, self._result.measures, "measure")

    @traitlets.validate("direction")
    def _check_direction(self, proposal: Any) -> str | None:
        asked = proposal.value
        return None if asked is None else _among(asked, self._result.directions, "direction")

    @traitlets.validate("sort")
    def _check_sort(self, proposal: Any) -> str | None:
        asked = proposal.value
        return None if asked is None else _among(asked, self._sort_keys, "sort key or group")

    @traitlets.validate("span")
    def _check_span(self, proposal: Any) -> tuple[int, int]:
        n = len(self._result.directions)
        match proposal.value:
            case (Integral() as start, Integral() as stop) if 0 <= int(start) < min(int(stop), n):
                return int(start), min(int(stop), n)
        raise Refusal(
            f"span is {proposal.value!r}. Pass two rising positions from 0 to {n}, as in a slice."
        )

    @traitlets.validate("encoder")
    def _check_encoder(self, proposal: Any) -> dict[str, Any]:
        asked, known = proposal.value, self._result.encoders
        if not isinstance(asked, Mapping) or asked.keys() - known.keys():
            example = {dim: labels[0] for dim, labels in known.items()}
            raise Refusal(f"encoder is {asked!r}. For this result, pass a dict like {example}.")
        asked = {**(self.encoder or {}), **asked}
        return {dim: _among(asked[dim], labels, dim) for dim, labels in known.items()}

    @traitlets.validate("feature")
    def _check_feature(self, proposal: Any) -> str | None:
        if proposal.value is None:
            return None
        if not self._columns:
            raise Refusal("A scatter needs the data: fvax.explore(latent, raw_features, groups).")
        return _among(proposal.value, self._columns, "feature")


def _among(label: Any, labels: Iterable[Any], what: str) -> Any:
    labels = list(labels)
    try:
        return labels[position(label, labels, what)]
    except ValueError as error:
        raise Refusal(str(error)) from None
