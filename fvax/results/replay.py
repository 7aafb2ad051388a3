"""What `regroup` can do with a variable. Each row of the table of variables names one rule."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import xarray as xr

from fvax.kernels.inference.adjustment import noise_floor
from fvax.kernels.shapley import coalitions
from fvax.kernels.shapley.coalitions import Coalitions
from fvax.kernels.shapley.precedence import Precedence


@dataclass(frozen=True)
class Change:
    """New groups, in terms of the old."""

    made_of: np.ndarray  # (new group, old group) booleans
    positions: np.ndarray  # (new coalition,) where each stands among the old ones
    stored: Coalitions
    after: xr.Variable  # (..., group, earlier group) the order among them

    @property
    def drops(self) -> bool:
        return not self.made_of.any(0).all()


@dataclass(frozen=True)
class Step:
    """`function(change, *values)`: of the new values of `sources`, or else of the old variable."""

    function: Callable[..., xr.Variable]
    sources: tuple[str, ...] = ()
    old: tuple[str, ...] = ()  # variables whose old values stand in for its own, if they are held


@dataclass(frozen=True)
class Rule:
    """The steps when groups are only merged, and when some are dropped. None leaves it out."""

    merged: Step | None
    dropped: Step | None

    def reading(self, rename: Callable[[str], str]) -> "Rule":
        """The same rule for other sources."""
        merged, dropped = (
            step and replace(step, sources=tuple(map(rename, step.sources)))
            for step in (self.merged, self.dropped)
        )
        return Rule(merged, dropped)


def _by_group(
    function: Callable[..., np.ndarray], change: Change, table: xr.Variable
) -> xr.Variable:
    return xr.apply_ufunc(
        partial(_in_each_order, function, change.stored),
        table if table.chunks is None else table.chunk({"coalition": -1}),
        change.after,
        input_core_dims=[["coalition"], ["group", "earlier_group"]],
        output_core_dims=[["group"]],
        dask="parallelized",
        output_dtypes=[float],
    )


def _in_each_order(
    function: Callable[..., np.ndarray], stored: Coalitions, values: np.ndarray, after: np.ndarray
) -> np.ndarray:
    """Levels and joined fits may each have their own order."""
    shape = np.broadcast_shapes(values.shape[:-1], after.shape[:-2])
    values, found = (
        np.broadcast_to(values, (*shape, len(stored))),
        np.empty((*shape, stored.n_groups)),
    )
    for index in np.ndindex(after.shape[:-2]):
        at = (i if size > 1 else slice(None) for i, size in zip(index, after.shape, strict=False))
        own = (..., *at, slice(None))
        found[own] = function(values[own], stored, Precedence.of(after[index]))
    return found


def _summed(change: Change, by_group: xr.Variable) -> xr.Variable:
    parts = xr.Variable(("new", "group"), change.made_of)
    summed = (by_group * parts).sum("group", skipna=False)
    return xr.Variable([*summed.dims[:-1], "group"], summed.data)


def _of_parts(change: Change, *tests: xr.Variable) -> xr.Variable:
    """Bonferroni's p-value that none of a new group's parts adds anything."""
    stacked = xr.Variable.concat(tests, "end") if len(tests) > 1 else tests[0]
    return xr.apply_ufunc(
        _bonferroni,
        stacked,
        kwargs={"made_of": change.made_of},
        input_core_dims=[["group", "end"]],
        output_core_dims=[["group", "end"]],
        exclude_dims={"group"},
        dask="parallelized",
        output_dtypes=[float],
        dask_gufunc_kwargs={"output_sizes": {"group": len(change.made_of)}, "allow_rechunk": True},
    )


def _bonferroni(p: np.ndarray, made_of: np.ndarray) -> np.ndarray:
    least = [np.fmin.reduce(p[..., own, :], axis=-2) * own.sum() for own in made_of]
    return np.minimum(np.stack(least, axis=-2), 1)


def _floor(_: Change, *facts: xr.Variable) -> xr.Variable:
    rho, rho_adj, ranks, n_samples, adjustment = facts
    arguments = rho, rho_adj, ranks.isel(coalition=-1), n_samples, adjustment == "formula"
    return xr.apply_ufunc(noise_floor, *arguments, dask="parallelized", output_dtypes=[float])


_SAME = Step(lambda _, old: old)
_SELECTED = Step(lambda change, table: table.isel(coalition=change.positions))
_PARTS = Step(_of_parts, old=("alone_p", "unique_p"))
_ORDER = Step(lambda change, _: change.after)

KEPT = Rule(_SAME, _SAME)
KEPT_IF_MERGED = Rule(_SAME, None)
NEEDS_A_REFIT = Rule(None, None)
SELECTED = Rule(_SELECTED, _SELECTED)
SELECTED_IF_MERGED = Rule(_SELECTED, None)
PARTS = Rule(_PARTS, _PARTS)
ORDER = Rule(_ORDER, _ORDER)
SUMMED = Rule(Step(_summed), Step(_summed))


def by_group(function: Callable[..., np.ndarray], table: str) -> Rule:
    """`function(values, stored, order)` of a table of coalitions."""
    step = Step(partial(_by_group, function), (table,))
    return Rule(step, step)


def if_dropped(function: Callable[..., xr.Variable], *sources: str) -> Rule:
    """A figure of the whole bank, which a drop changes to `function(*sources)`."""
    return Rule(_SAME, Step(lambda _, *values: function(*values), sources))


def shares_of(table: str) -> Rule:
    return by_group(coalitions.shapley_values, table)


def last_of(table: str) -> Rule:
    return if_dropped(lambda values: values.isel(coalition=-1), table)


FLOOR = Rule(_SAME, Step(_floor, ("rho", "rho_adj", "coalition_rank", "n_samples", "adjustment")))
