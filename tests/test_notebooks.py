"""The notebooks run, and their stored outputs read well without a kernel."""

import os
import re
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest

from notebooks.refresh import STATIC, run

ROOT = Path(__file__).parents[1]


@pytest.fixture(params=sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def path(request):
    return request.param


def outputs(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


def pictures(notebook):
    return sum("image/png" in output.get("data", ()) for output in outputs(notebook))


def complaints(notebook):
    return [output.text for output in outputs(notebook) if output.get("name") == "stderr"]


def test_a_notebook_runs_without_a_warning_and_draws_its_figures(path, monkeypatch):
    if path.stem == "sentences" and not find_spec("transformers"):
        pytest.skip("It needs the models extra.")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT), str(ROOT / "widgets")]))
    fresh = run(path)
    # A busy machine makes dask log; only Python's warnings are the notebook's own.
    assert [text for text in complaints(fresh) if "Warning:" in text] == []
    assert pictures(fresh) == pictures(nbformat.read(path, as_version=4)) > 0


def test_a_stored_notebook_is_small_static_and_from_one_run(path):
    stored = nbformat.read(path, as_version=4)
    counts = [cell.execution_count for cell in stored.cells if cell.cell_type == "code"]
    assert counts == list(range(1, len(counts) + 1)), "Run: python notebooks/refresh.py"
    assert path.stat().st_size < 250_000
    assert "widgets" not in stored.metadata and not complaints(stored)
    for output in outputs(stored):
        data = output.get("data", {})
        assert set(data) <= set(STATIC)
        text = output.get("text", "") + data.get("text/plain", "")
        assert not re.search(r"(?<!\w)/\w+/|0x[0-9a-f]{6}|127\.0\.0\.1", text)
