"""Label lazy quantities as the Dataset that the schema declares, and attach its warnings."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import DTypeLike

from fvax._version import __version__
from fvax.exceptions import warn_at_caller
from fvax.graph.notices import notice
from fvax.graph.tasks import Graph, Lazy, Quantity, step
from fvax.results.diagnostics import RULES, Rule, apply_rule
from fvax.results.variables import SCHEMA, VARIABLES, Variable

Quantities = Mapping[str, Quantity]


@dataclass(frozen=True)
class Layout:
    """A result's labels and chunks."""

    kind: str
    coords: dict[str, Any]  # as xarray takes them, with the labels of every dimension in use
    encoders: Mapping[str, np.ndarray]
    direction_chunks: tuple[int, ...]
    settings: dict[str, Any]


def labels(names: Sequence[str]) -> np.ndarray:
    """Strings as objects, the one text dtype that survives every file format."""
    return np.array(names, dtype=object)


def group_coords(groups: Sequence[str]) -> dict[str, Any]:
    return {"group": labels(groups), "group_color": ("group", np.arange(len(groups)))}


def assemble(
    graph: Graph,
    layout: Layout,
    shared: Quantities,
    levels: Sequence[Quantities],
    shapes: Mapping[str, Any] | None = None,
) -> xr.Dataset:
    """The Dataset of the `shared` quantities and, along any `level` dimension, those of `levels`.

    `shapes` gives facts that are known at the call but counted again in the graph.
    """
    declared = VARIABLES[layout.kind]
    taken = {*declared, *layout.coords, *(dim for v in declared.values() for dim in v.dims)}
    if clashes := sorted(taken & set(layout.encoders)):
        raise ValueError(
            f"The latent's dimension {clashes[0]!r} has a name that results use for something "
            f"else. Rename it: latent.rename({{{clashes[0]!r}: 'encoder'}})."
        )
    coords = xr.Coordinates({**layout.encoders, **layout.coords})
    notices = _attach_warnings(
        graph, layout, [{**shared, **level} for level in levels], shapes or {}
    )
    variables = {}
    for name, variable in declared.items():
        stack = (
            [shared[name]] if name in shared else [level[name] for level in levels if name in level]
        )
        if stack:
            guards = [
                [(rule, task) for rule, task in own if rule.concerns(name)] for own in notices
            ]
            by_level = "level" in layout.coords and name not in shared
            variables[name] = _variable(
                graph, layout, coords.sizes, name, variable, stack, guards, by_level
            )
    attrs = {
        "fvax_schema": SCHEMA,
        "fvax_version": __version__,
        "fvax_kind": layout.kind,
        "fvax_settings": json.dumps(layout.settings),
    }
    return xr.Dataset(variables, coords, attrs)


def _variable(
    graph: Graph,
    layout: Layout,
    sizes: Mapping[Any, int],
    name: str,
    variable: Variable,
    stack: list[Quantity],
    guards: list[list[tuple[Rule, Lazy]]],
    by_level: bool,
) -> xr.Variable:
    encoders = list(layout.encoders) * variable.per_encoder
    dims = [*["level"] * by_level, *encoders, *variable.dims]
    leading = variable.dims[0] if stack[0].leading_chunks else None
    chunked = {"level": (1,) * len(stack), "direction": layout.direction_chunks}
    chunked |= {leading: stack[0].leading_chunks} if leading else {}
    chunks = tuple(chunked.get(dim) or (sizes[dim],) for dim in dims)
    blocks = {}
    for level, quantity in enumerate(stack):
        for i, row in enumerate(quantity.blocks):
            for j, value in enumerate(row):
                position = {"level": level, leading: i, "direction": j}
                at = tuple(position.get(dim, 0) for dim in dims)
                shape = tuple(own[index] for own, index in zip(chunks, at, strict=True))
                axis = dims.index(leading) if leading else None
                # Checks wait on the first chunk of directions, and must not tie it to the others.
                after = [
                    task
                    for rule, task in guards[level]
                    if len(row) == 1 or not (j or rule.spans_directions)
                ]
                blocks[at] = (_block, value, shape, axis, variable.dtype, *after)
    array = graph.array(name, blocks, chunks, variable.dtype)
    return xr.Variable(dims, array, {"long_name": variable.long_name}, fastpath=True)


def _block(
    value: Any, shape: tuple[int, ...], axis: int | None, dtype: DTypeLike, *_: Any
) -> np.ndarray:
    """A value in a block's shape; its leading axis, if it has one, belongs at `axis`."""
    block = np.asarray(value, dtype)
    if axis is None:
        return block.reshape(shape)
    return np.moveaxis(block.reshape(shape[axis], *shape[:axis], *shape[axis + 1 :]), 0, axis)


def _attach_warnings(
    graph: Graph, layout: Layout, levels: Sequence[Quantities], shapes: Mapping[str, Any]
) -> list[list[tuple[Rule, Lazy]]]:
    """Raise the warnings that shapes decide, and give each level its tasks for the others."""
    notices: list[list[tuple[Rule, Lazy]]] = [[] for _ in levels]
    for rule in RULES:
        if not all(name in levels[0] or name in layout.coords for name in rule.needs):
            continue
        task = None
        for index, level in enumerate(levels):
            if rule.per_level or not index:
                label = layout.coords["level"][index] if "level" in layout.coords else None
                known = {**layout.coords, **shapes}
                values = [known[n] if n in known else _whole(level[n]) for n in rule.needs]
                if rule.guards is not None:
                    task = notice(graph, apply_rule, rule, label, layout.settings, *values)
                elif found := apply_rule(rule, label, layout.settings, *values):
                    warn_at_caller(found)
            notices[index].append((rule, task))
    return notices


def _whole(quantity: Quantity) -> Lazy:
    (row,) = quantity.blocks
    return row[0] if len(row) == 1 else step(np.concatenate, row)
