"""Which directions, groups and features are shown, and how the rest are pooled."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral

import numpy as np

from fvax.inputs.options import whole_number
from fvax.kernels.tolerances import AGREEMENT
from fvax.views.labels import count, percent, position

MAX_DIRECTIONS = 32
MAX_GROUPS = 12


def leading(size: np.ndarray, limit: int | None, option: str) -> np.ndarray:
    """Positions of the `limit` largest entries, in their own order. NaN counts as smallest."""
    if limit is not None:
        whole_number(f"{option}, unless it is None to show all,", limit)
    return np.sort(np.argsort(-size, kind="stable")[:limit])


def weighted_sum(values: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """Sum (direction, ...) by variance. A dead direction has no weight, so its NaN is skipped."""
    live = variance > 0
    return variance[live] @ values[live]


@dataclass(frozen=True)
class DirectionsInView:
    """The directions in view, left to right, and those in the pooled last bar, by position."""

    names: list[str]
    variance: np.ndarray
    shown: np.ndarray
    pooled: np.ndarray
    notes: tuple[str, ...]

    def _with_last(self, values: np.ndarray, last: object) -> np.ndarray:
        values = values[self.shown]
        if not self.pooled.size:
            return values
        return np.concatenate([values, np.full((1, *values.shape[1:]), last, values.dtype)])

    def mean(self, values: np.ndarray) -> np.ndarray:
        """(direction, ...) -> (bar, ...); the pooled bar holds the variance-weighted mean."""
        weight = self.variance[self.pooled]
        if not weight.sum() > 0:
            return self._with_last(values, np.nan)
        return self._with_last(values, weighted_sum(values[self.pooled], weight) / weight.sum())

    def each(self, values: np.ndarray, blank: object = np.nan) -> np.ndarray:
        """(direction, ...) -> (bar, ...), for what cannot be pooled."""
        return self._with_last(values, blank)

    @property
    def index(self) -> np.ndarray:
        return self._with_last(np.arange(len(self.names)), -1)

    @property
    def bar_variance(self) -> np.ndarray:
        return self._with_last(self.variance, min(self.variance[self.pooled].sum(), 1))

    @property
    def labels(self) -> tuple[str, ...]:
        last = [f"{self.pooled.size:,} more"] if self.pooled.size else []
        return (*(self.names[i] for i in self.shown.tolist()), *last)


def choose_directions(
    names: list[str],
    variance: np.ndarray,
    *,
    key: np.ndarray | None = None,
    span: tuple[int, int] | None = None,
    limit: int | None = MAX_DIRECTIONS,
    pool: bool = True,
) -> DirectionsInView:
    """Sort by falling `key`, cut to `span`, and keep the `limit` leading directions.

    Without a key they stay in their own order, and those with most variance lead.
    """
    order = np.arange(len(names)) if key is None else np.argsort(-key, kind="stable")
    if span is not None:
        if np.shape(span) != (2,) or not all(isinstance(end, Integral) for end in span):
            raise TypeError(f"span is {span!r}. Pass two positions, such as span=(32, 64).")
        order = order[span[0] : span[1]]
    if not order.size:
        raise ValueError(
            f"No direction is in view: the result has {len(names)}, and span is {span}. "
            "Select at least one; positions count from 0."
        )
    shown = order[leading((variance if key is None else key)[order], limit, "max_directions")]
    hidden = np.ones(len(names), bool)
    hidden[shown] = False
    rest = np.flatnonzero(hidden)
    notes = []
    if rest.size:
        fate = "pooled in the last column, by variance" if pool else "left out"
        # Oblique directions share variance, so theirs can sum to more than there is.
        held = f" ({percent(variance[rest].sum())} of the latent variance)"
        notes.append(
            f"Showing {shown.size:,} of {count(len(names), 'direction')}; the rest"
            f"{held if variance.sum() < 1 + AGREEMENT else ''} are {fate}."
        )
    return DirectionsInView(names, variance, shown, rest if pool else rest[:0], tuple(notes))


def sort_key(
    sort: str | Sequence[str] | None,
    keys: Mapping[str, tuple[np.ndarray, str]],
    values: np.ndarray,
    groups: list[str],
    quantity: str,
) -> tuple[np.ndarray | None, list[int], str]:
    """What to sort by, the groups that this names, and the words for it.

    `keys` gives the (direction,) values and the words of each key that is no group.
    """
    if sort is None:
        return None, [], ""
    if isinstance(sort, str) and sort in keys:
        return keys[sort][0], [], keys[sort][1]
    what = f"sort key ({', '.join(keys)}) or group"
    named = [position(each, groups, what) for each in ([sort] if isinstance(sort, str) else sort)]
    words = f"the {quantity} of {' + '.join(groups[i] for i in named)}"
    return values[:, named].sum(axis=1), named, words
