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


def test_the_explorer_and_the_layers_never_import_the_package_itself():
    files = [*PACKAGE.glob("*/**/*.py"), *(PACKAGE.parent / "widgets").rglob("*.py")]
    packages = {f"fvax.{layer}" for layer in (*LAYERS, "exceptions")}
    for path in files:
        through = [n for n in imported(path) if n.split(".")[0] == "fvax" and n.count(".") < 2]
        assert set(through) <= packages, path


def test_only_the_graph_layer_builds_tasks():
    inner = ("dask.task_spec", "dask._", "dask.highlevelgraph", "dask.optimization", "distributed")
    files = [*PACKAGE.rglob("*.py"), *(PACKAGE.parent / "widgets").rglob("*.py")]
    found = {p.parent.name for p in files for name in imported(p) if name.startswith(inner)}
    assert found == {"graph"}
