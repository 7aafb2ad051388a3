"""What a user installs is complete, and importing it is light."""

import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest

import fvax

ROOT = Path(__file__).parents[1]
HEAVY = {
    *("bokeh", "dask.dataframe", "distributed", "fvax_widgets", "ipywidgets", "matplotlib"),
    *("scipy.interpolate", "scipy.stats", "sklearn"),
}


def python(*arguments, folder):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """The wheel that pip would build from the sdist."""
    folder = tmp_path_factory.mktemp("dist")
    python("-m", "hatchling", "build", "-t", "sdist", "-d", folder, folder=ROOT)
    with tarfile.open(folder / f"fvax-{fvax.__version__}.tar.gz") as sdist:
        sdist.extraction_filter = lambda member, _: member
        sdist.extractall(folder)
    source = folder / f"fvax-{fvax.__version__}"
    python("-m", "hatchling", "build", "-t", "wheel", "-d", folder, folder=source)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as built:
        yield built


def test_the_wheel_holds_both_packages_whole_with_their_types_and_nothing_else(wheel):
    sources = {
        path.relative_to(package.parent).as_posix()
        for package in (ROOT / "fvax", ROOT / "widgets" / "fvax_widgets")
        for path in package.rglob("*")
        if path.suffix in (".py", ".typed", ".js", ".css", ".html")
    }
    assert {"fvax/py.typed", "fvax_widgets/py.typed"} <= sources
    assert {name for name in wheel.namelist() if ".dist-info/" not in name} == sources


def test_the_changelog_has_this_version():
    changelog = (ROOT / "docs" / "changelog.md").read_text(encoding="utf-8")
    assert f"## {fvax.__version__}" in changelog


def test_importing_fvax_leaves_the_heavy_libraries_unloaded():
    loaded = set(python("-c", "import sys, fvax; print(*sys.modules)", folder=ROOT).split())
    assert "fvax" in loaded and not loaded & HEAVY


def test_every_public_name_can_be_imported():
    assert all(hasattr(fvax, name) for name in fvax.__all__)
    with pytest.raises(AttributeError, match="decompse"):
        _ = fvax.decompse
