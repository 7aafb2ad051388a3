"""What the explorer shows, as traits that are checked against the result."""

import math
from collections.abc import Iterable, Mapping
from functools import cached_property
from numbers import Integral, Real
from typing import Any, TypeAlias

import traitlets
import xarray as xr

from fvax.views.labels import position
from fvax.views.pooling import MAX_DIRECTIONS
from fvax_widgets.data import Data, Fit
from fvax_widgets.result import Result

NULL_LINES = {"auto": "auto", "on": True, "off": False}
LAST_GROUP = "Keep at least one group switched on."

# A sort key. A group's is its name or, if another key has that, the name in a tuple.
Key: TypeAlias = str | tuple[str]


class Refusal(traitlets.TraitError, ValueError):
    """A value that the result does not support. Traitlets rolls a batch of changes back on it."""


class State(traitlets.HasTraits):
    """The traits of `Explorer`, which documents them."""

    groups: Any = traitlets.Any()
    null_line: Any = traitlets.Any("auto")
    scree: Any = traitlets.Bool(False)
    level: Any = traitlets.Any()
    measure: Any = traitlets.Any()
    directions: Any = traitlets.Any()
    direction: Any = traitlets.Any()
    sort: Any = traitlets.Any()
    reverse: Any = traitlets.Bool(False)
    search: Any = traitlets.Unicode("")
    filters: Any = traitlets.Any({})
    span: Any = traitlets.Any()
    encoder: Any = traitlets.Any()
    feature: Any = traitlets.Any()

    _result: Result
    _data: Data | None
    _fits: dict[str, Fit]  # by kind of directions, once it has been asked for

    def _start(self, source: xr.Dataset | Data, given: dict[str, Any]) -> None:
        if unknown := sorted(given.keys() - State.class_trait_names()):
            raise TypeError(
                f"The explorer of a result has no option {unknown[0]!r}. Its options are "
                f"ceilings, {', '.join(State.class_trait_names())}."
            )
        self._data, self._fits = source if isinstance(source, Data) else None, {}
        if isinstance(source, Data):
            self._fits[source.first_kind] = source.fit(source.first_kind)
            self.directions, source = source.first_kind, self._fits[source.first_kind].result
        self._result = result = Result(source)
        many = len(result.directions) > MAX_DIRECTIONS
        first = {
            "groups": result.groups,
            "level": result.levels[0] if result.levels else None,
            "measure": result.measures[0],
            "sort": "score" if many and not result.is_budget else None,
            "span": (0, MAX_DIRECTIONS),
            "encoder": {dim: labels[0] for dim, labels in result.encoders.items()},
        }
        for name, value in (first | given).items():
            setattr(self, name, value)

    @property
    def _columns(self) -> tuple[str, ...]:
        return self._data.columns if self._data else ()

    @cached_property
    def _keys(self) -> dict[Key, str]:
        """The words for all that the directions can be sorted or filtered by."""
        held = self._result.whole.variables
        keys: dict[Key, str] = {"score": "score"}
        if self._result.is_budget:
            keys = {name: name for name in ("variance", "explained", "noise")}
            later = {"r2_adj": "adjusted R²", "r2_p": "p-value", "names": "name"}
            # A group of such a name has always been what it means.
            keys |= {
                key: words
                for key, words in later.items()
                if (key in held or key == "names") and key not in self._result.groups
            }
        return keys | {
            (name,) if name in keys else name: name + " (group)" * (name in keys.values())
            for name in self._result.groups
        }

    def _group_of(self, key: Key | None) -> str | None:
        """The group that a key stands for, if any."""
        if isinstance(key, tuple):
            return key[0]
        return key if key in self._result.groups and (key,) not in self._keys else None

    def _is_on(self, key: Key | None) -> bool:
        return self._group_of(key) in (None, *self.groups)

    def _key(self, asked: Any) -> Key:
        """In a list, a group's name cannot be taken for another key."""
        keys = self._keys
        if isinstance(asked, list | tuple) and len(asked) == 1:
            group = _among(asked[0], self._result.groups, "group")
            return (group,) if (group,) in keys else group
        return _among(asked, keys, "sort key or group")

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
            raise Refusal(LAST_GROUP)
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

    @traitlets.validate("directions")
    def _check_directions(self, proposal: Any) -> str | None:
        if self._data is None:
            raise Refusal("Other directions need the data: fvax.explore(latent, raw_features).")
        kind = _among(proposal.value, self._data.kinds, "kind of directions")
        if kind not in self._fits:
            try:
                self._fits[kind] = self._data.fit(kind)
            except ValueError as error:
                raise Refusal(str(error)) from None
        return kind

    @traitlets.validate("sort")
    def _check_sort(self, proposal: Any) -> Key | None:
        """A group that is off cannot order the bars."""
        key = None if proposal.value is None else self._key(proposal.value)
        return key if self._is_on(key) else None

    @traitlets.validate("filters")
    def _check_filters(self, proposal: Any) -> dict[Key, float]:
        asked = proposal.value
        if (
            not isinstance(asked, Mapping)
            or "names" in asked
            or not all(isinstance(bound, Real) and math.isfinite(bound) for bound in asked.values())
        ):
            raise Refusal(
                f"filters is {asked!r}. Pass numbers by sort key, as in {{'r2_p': 0.01}}."
            )
        bounds = {self._key(key): float(bound) for key, bound in asked.items()}
        return {key: bound for key, bound in bounds.items() if self._is_on(key)}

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
