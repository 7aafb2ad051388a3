"""Imports point down the layers."""

import ast
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "fvax"
LAYERS = ["kernels", "graph", "inputs", "bases", "results", "analyses", "views", "plot", "tables"]
UNKNOWN_TO = {"kernels": {"dask", "pandas", "xarray"}, "graph": {"pandas", "xarray"}}


def imported(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_imports_nothing_above_it(layer):
    above = {f"fvax.{name}" for name in LAYERS[LAYERS.index(layer) + 1 :]}
    barred = tuple(f"{name}." for name in above | {"fvax_widgets"} | UNKNOWN_TO.get(layer, set()))
    files = sorted((PACKAGE / layer).rglob("*.py"))
    assert files
    assert [
        (p.name, name) for p in files for name in imported(p) if f"{name}.".startswith(barred)
    ] == []
