"""The manual builds without a warning, its examples run, and its reference is complete."""

import re
import runpy
import subprocess
import sys
import warnings
from pathlib import Path

import dask
import numpy as np
import pytest

import fvax

ROOT = Path(__file__).parents[1]
DOCS = ROOT / "docs"
BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(path):
    return path.read_text(encoding="utf-8")


PAGES = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in read(page)], ids=lambda page: page.name
)
def test_the_examples_of_a_page_run_without_an_fvax_warning(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = read(page), {"__name__": "__main__"}
    blocks = list(BLOCK.finditer(text))
    assert len(blocks) == text.count("```python"), "A block is indented or not closed."
    # A page may set warning filters or start a cluster; neither should outlast it.
    with warnings.catch_warnings(), dask.config.set(scheduler=None):
        warnings.simplefilter("error", fvax.FvaxWarning)
        for block in blocks:
            # Blank lines first, so that a traceback points at the line in the page.
            source = "\n" * text.count("\n", 0, block.start(1)) + block[1]
            exec(compile(source, page, "exec"), namespace)


def test_the_readme_links_to_files_that_exist():
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", read(ROOT / "README.md"))
    assert targets
    assert [target for target in targets if not (ROOT / target).exists()] == []


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "-f", ".mkdocs.yml", "-d", folder]
    built = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return folder


def test_the_manual_builds_strictly(site):
    assert {page.stem for page in DOCS.glob("*.md")} <= {page.stem for page in site.glob("*.html")}


def test_the_api_page_documents_every_public_name(site):
    documented = set(re.findall(r'<h3 id="[\w.]+\.(\w+)"', read(site / "api.html")))
    public = {*fvax.__all__, *fvax.datasets.__all__} - {"__version__", "datasets", "plot"}
    assert public <= documented
    for name in fvax.plot.__all__:
        assert f'<h3 id="fvax.plot.{name}.{name}"' in read(site / "api.html")


def test_the_budget_page_explains_every_warning():
    explained = set(re.findall(r"^\| `(\w+Warning)` \|", read(DOCS / "budget.md"), re.MULTILINE))
    assert explained | {"FvaxWarning"} == {name for name in fvax.__all__ if "Warning" in name}


def test_the_variables_page_matches_the_schema():
    expected = runpy.run_path(str(DOCS / "write_variables.py"))["page"]()
    assert read(DOCS / "variables.md") == expected, "Run: python docs/write_variables.py"


def test_the_variables_page_lists_every_coordinate_and_attribute():
    latent, features = np.random.default_rng(0).integers(2, size=(2, 200, 2))
    results = [
        fvax.ladder(latent, features, levels=[1], n_bootstrap=20, categorical=[0]),
        fvax.decompose(latent, features, directions="aligned", covariates=np.arange(200.0)),
        *(make(latent, features) for make in (fvax.decompose, fvax.ceilings, fvax.contributions)),
    ]
    listed = read(DOCS / "variables.md").partition("## Coordinates")[2]
    assert set(re.findall(r"^\| `(\w+)` \|", listed, re.MULTILINE)) == {
        name for ds in results for name in (*ds.coords, *ds.attrs)
    } - set(re.findall(r"^\| `(\w+)` \|.*a coordinate", read(DOCS / "variables.md"), re.MULTILINE))
