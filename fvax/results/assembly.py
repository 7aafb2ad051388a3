"""Label lazy quantities as the Dataset that the schema declares, and attach its warnings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike, DTypeLike

from fvax._version import __version__
from fvax.exceptions import Warn
from fvax.graph.notices import notice
from fvax.graph.sample import Sample
from fvax.graph.tasks import Lazy, Quantity, Value, step
from fvax.inputs import Study
from fvax.results.checks import Settings
from fvax.results.declaring import Check, Kind, Variable
from fvax.results.diagnostics import applicable, located, run
from fvax.results.finding_checks import FINDINGS
from fvax.results.findings import finding_quantities
from fvax.results.variables import AT_THE_CALL, OWN_DIMS, SCHEMA, VARIABLES

Quantities = Mapping[str, Quantity]


@dataclass(frozen=True)
class Notice:
    """The task that raises what a check finds."""

    task: Lazy
    spans_directions: bool  # it needs every chunk of them


def labels(names: Sequence[str] | np.ndarray) -> np.ndarray:
    """Strings as objects, the one text dtype that survives every file format."""
    return np.array(names, dtype=object)


def group_coords(groups: Sequence[str], colors: ArrayLike | None = None) -> dict[str, Any]:
    return {
        "group": labels(groups),
        "group_key": ("group", labels(groups)),
        "group_color": ("group", np.arange(len(groups)) if colors is None else np.array(colors)),
    }


def feature_coords(names: Sequence[str] | np.ndarray, groups: np.ndarray) -> dict[str, Any]:
    return {
        "feature": labels(names),
        "feature_key": ("feature", labels(names)),
        "feature_group": ("feature", groups),
    }


def coalition_coords(member: np.ndarray) -> dict[str, Any]:
    """Sets are numbered, so that results with different numbers of them can be joined."""
    return {"coalition": pd.RangeIndex(len(member)), "member": (("coalition", "group"), member)}


def with_totals(
    kind: Kind, quantities: Quantities, sample: Sample, variances: list[Lazy]
) -> dict[str, Quantity]:
    """The quantities, and each declared total that they do not hold yet."""
    table = VARIABLES[kind]
    totals = {
        table[name].total: Quantity.of(sample.total(variances, quantity.blocks[0]))
        for name, quantity in quantities.items()
        if name in table and table[name].total and table[name].total not in quantities
    }
    return totals | dict(quantities)


def assemble(
    kind: Kind,
    study: Study,
    sample: Sample,
    coords: dict[str, Any],
    settings: Settings,
    shared: Quantities,
    levels: Sequence[Quantities] = ({},),
    *,
    warn: Warn,
) -> xr.Dataset:
    """The Dataset of the `shared` quantities and, along any `level` dimension, those of `levels`.

    `coords` is as xarray takes them. `warn` gets the warnings that are known at the call.
    """
    table, encoders = VARIABLES[kind], study.latent.encoders
    coords = _common_coords(sample, table) | coords
    if any("latent" in row.dims and name in shared for name, row in table.items()):
        coords["latent"] = labels(study.latent.columns)
    if clashes := sorted({*table, *coords, *OWN_DIMS} & set(encoders)):
        raise ValueError(
            f"The latent's dimension {clashes[0]!r} has a name that results use for something "
            f"else. Rename it: latent.rename({{{clashes[0]!r}: 'encoder'}})."
        )
    labelled = xr.Coordinates(
        {name: _coordinate(name, own) for name, own in (encoders | coords).items()}
    )
    shared = {**shared, "n_dropped": Quantity.of(study.n_dropped)}
    # Ceilings and ladders exist to go beyond lines, and a model of the user's own may do so too.
    lines = kind != "ladder" and not settings.get("model")
    shared |= finding_quantities(
        study, sample, shared["variance_fraction"], features=kind != "ceilings", lines=lines
    )
    for warning in study.warnings:
        warn(warning)
    notices = _attach_warnings(kind, study, sample, labelled, settings, shared, levels, warn)

    variables: dict[str, xr.Variable] = {}
    for name, row in table.items():
        stack = [own[name] for own in ([shared] if name in shared else levels) if name in own]
        if stack:
            by_level = "level" in coords and name not in shared
            dims = [*(["level"] if by_level else []), *(encoders if row.per_encoder else ())]
            variables[name] = _variable(sample, labelled, row, [*dims, *row.dims], stack, notices)
    attrs = {
        "fvax_schema": SCHEMA,
        "fvax_version": __version__,
        "fvax_kind": kind,
        "fvax_settings": json.dumps(settings | {"encoders": list(encoders)}),
    }
    facts = {name: variables.pop(name) for name in list(variables) if table[name].coordinate}
    return xr.Dataset(
        variables, xr.Coordinates({**labelled.variables, **facts}, labelled.xindexes), attrs
    )


def _coordinate(name: str, given: Any) -> Any:
    """Spare xarray its search of text for dates, which costs more than a small fit's game."""
    if isinstance(given, tuple):
        return xr.Variable(given[0], given[1], fastpath=True)
    return pd.Index(given, object) if given.dtype == object else given


def _common_coords(sample: Sample, table: dict[str, Variable]) -> dict[str, Any]:
    coords = {"direction": labels(sample.targets.directions.labels), "finding": labels([*FINDINGS])}
    if any("fold" in row.dims for row in table.values()):
        coords["fold"] = np.arange(sample.resampling.n_folds)
    return coords


def _variable(
    sample: Sample,
    coords: xr.Coordinates,
    row: Variable,
    dims: list[str],
    stack: list[Quantity],
    notices: list[dict[Check, Notice]],
) -> xr.Variable:
    attrs, sizes = {"long_name": row.long_name}, coords.sizes
    if row.coordinate and not any(isinstance(own.blocks[0][0], Lazy) for own in stack):
        known = np.array([own.blocks[0][0] for own in stack], row.dtype)
        return xr.Variable(dims, known.reshape([sizes[dim] for dim in dims]), attrs, fastpath=True)
    leading = row.dims[0] if stack[0].leading_chunks else None
    chunked = {"level": (1,) * len(stack), "direction": sample.targets.listed_chunks}
    chunked |= {leading: stack[0].leading_chunks} if leading else {}
    chunks = tuple(chunked.get(dim) or (sizes[dim],) for dim in dims)
    axis, blocks = dims.index(leading) if leading else None, {}
    for level, quantity in enumerate(stack):
        own = [notices[level][check] for check in row.warnings if check in notices[level]]
        for i, by_chunk in enumerate(quantity.blocks):
            listed = by_chunk[: len(sample.targets.listed_chunks)]
            for j, value in enumerate(listed):
                position = {"level": level, leading: i, "direction": j}
                at = tuple(position.get(dim, 0) for dim in dims)
                shape = tuple(own[index] for own, index in zip(chunks, at, strict=True))
                # Checks wait on the first chunk of directions, and must not tie it to the others.
                after = [n.task for n in own if len(listed) == 1 or not (j or n.spans_directions)]
                blocks[at] = (_block, value, shape, axis, row.dtype, *after)
    array = sample.graph.array(row.name, blocks, chunks, row.dtype)
    return xr.Variable(dims, array, attrs, fastpath=True)


def _block(
    value: Any, shape: tuple[int, ...], axis: int | None, dtype: DTypeLike, *_: Any
) -> np.ndarray:
    """A value in a block's shape; its leading axis, if it has one, belongs at `axis`."""
    block = np.asarray(value, dtype)
    if axis is None:
        return block.reshape(shape)
    return np.moveaxis(block.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)


def _attach_warnings(
    kind: Kind,
    study: Study,
    sample: Sample,
    coords: xr.Coordinates,
    settings: Settings,
    shared: Quantities,
    levels: Sequence[Quantities],
    warn: Warn,
) -> list[dict[Check, Notice]]:
    """Raise the warnings that shapes decide, and give each level its tasks for the others."""
    totals = {row.total for row in VARIABLES[kind].values()}
    notices: list[dict[Check, Notice]] = [{} for _ in levels]
    for check, names in applicable(kind, {*shared, *levels[0], *coords}).items():
        by_level = "level" in coords and any(name in levels[0] for name in names)
        for index, level in enumerate(levels):
            if index and not by_level:
                notices[index] |= {check: notices[0][check]} if check in notices[0] else {}
                continue
            place = f"Level {coords['level'].values[index]}" if by_level else ""
            known = {**shared, **level, "n_samples": Quantity.of(study.n_rows)}
            values = [_whole(known[n]) if n in known else coords.variables[n].values for n in names]
            arguments: tuple[Any, ...] = check, place, settings, tuple(names), *values
            if check not in AT_THE_CALL:
                task = notice(sample.graph, _finding, *arguments)
                notices[index][check] = Notice(task, not totals.isdisjoint(names))
            elif found := _finding(*arguments):
                warn(found)
    return notices


def _finding(
    check: Check, place: str, settings: Settings, names: tuple[str, ...], *values: Any
) -> Warning | None:
    found = run(check, settings, dict(zip(names, values, strict=True)))
    return found and located(found, place)


def _whole(quantity: Quantity) -> Value:
    (row,) = quantity.blocks
    return row[0] if len(row) == 1 else step(np.concatenate, list(row))
