"""The widget in JupyterLab, Notebook 7, Voila, nbconvert and marimo."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

import fvax
from tests.widgets import steps
from tests.widgets.browsing import (
    Shown,
    command,
    jupyterlab,
    run_notebook,
    watched_page,
    write_notebook,
)
from tests.widgets.examples import data, many, refit

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

ROOT = Path(__file__).parents[2]
START = (
    f"import sys; sys.path[:0] = {[str(ROOT), str(ROOT / 'widgets')]!r}\n"
    "import fvax; from tests.widgets.examples import *\n"
)
EXPLORE = START + "fvax.explore(fvax.decompose(*data())).wait()"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("notebooks")
    with jupyterlab(folder) as address:
        yield address, folder


def still(page):
    return page.get_by_role("img", name="Stacked bars").first


def test_in_jupyterlab_with_a_second_display_a_reload_and_a_lost_kernel(chromium, server):
    samples = "samples=[f'text {i}' for i in range(400)]"
    cells = [
        START + f"explorer = fvax.explore(*data(), levels=(1, 4), {samples}).wait()\nexplorer",
        "explorer",
        "fvax.explore(hostile())",
    ]
    with watched_page(chromium, width=1080) as page:
        run_notebook(page, *server, "explore.ipynb", *cells)
        first, again, other = (Shown(page, index) for index in range(3))
        other.until("data('cells').label.length")
        steps.use_every_toggle(first)
        expected = refit(["size", "shape"], level=4)
        steps.check_against(again, expected)
        expect(first.root.locator(".fvax-header")).to_contain_text(f"{expected.rho_cv.item():.1%}")
        expect(first.root.locator(".fvax-strip figure")).to_have_count(12)
        dots = first.root.locator(".fvax-scatter circle")
        expect(dots).to_have_count(400)
        rightmost = int(data()[1]["hue"].argmax())
        first.root.locator(".fvax-side select").select_option(label="hue")
        expect(first.root.locator(".fvax-scatter")).to_contain_text("hue")
        dots.nth(rightmost).hover(force=True)
        expect(first.root.locator(".fvax-point")).to_contain_text(f"text {rightmost}")
        expect(still(page)).to_be_hidden()
        steps.check_fits(first)
        for shown in (first, again, other):
            key, table = (shown.root.locator(own) for own in (".fvax-key-panel", ".fvax-table"))
            assert key.bounding_box()["y"] < table.bounding_box()["y"]
        steps.check_names_are_text(other)

        command(page, "docmanager:save")
        assert '"image/png"' in (server[1] / "explore.ipynb").read_text()
        page.reload()
        steps.check_against(first, expected)
        first.until("data('floor').y0.length && data('dots').y.length && data('chosen').top.length")
        first.press("colour")
        steps.check_against(first, refit(["size", "colour", "shape"], level=4))
        first.press("aligned")
        first.until("data('ticks').text[0].startsWith('size 0')")
        assert page.locator(".jp-OutputArea [data-mime-type*=stderr]").count() == 0
        assert page.evaluate("window.Bokeh") is None

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
        expect(still(page)).to_be_visible()
        expect(first.root.get_by_role("button")).to_have_count(0)
        page.reload()
        expect(still(page)).to_be_visible()


def test_in_notebook_7_with_the_keyboard_the_table_a_narrow_pane_and_a_shutdown(chromium, server):
    cells = [
        EXPLORE,
        'explorer = fvax.explore(fvax.decompose(*many(), directions="axes")).wait()\nexplorer',
        "print(sorted(label.split('_')[-2] for label in in_view(explorer)[:32]))",
    ]
    with watched_page(chromium, width=1200) as page:
        run_notebook(page, *server, "seven.ipynb", *cells, app="notebooks")
        few, lots = Shown(page, 0), Shown(page, 1)
        lots.until("data('cells').label.length")
        menu = few.root.get_by_role("combobox").first
        steps.use_the_keyboard(few, menu)
        menu.press("ArrowDown")
        expect(menu).to_have_value("variance")
        expect(menu).to_be_focused()

        steps.use_the_table(lots, fvax.decompose(*many(), directions="axes").compute())
        page.locator(".jp-InputPrompt").nth(2).click()
        command(page, "notebook:run-cell")
        numbers = sorted(label.split("_")[-2] for label in lots.rows())
        expect(page.locator(".jp-OutputArea-output").last).to_contain_text(str(numbers))
        page.set_viewport_size({"width": 420, "height": 1500})
        lots.until("host.fvax.plotView.el.clientWidth < 400")
        steps.check_fits(lots)

        page.evaluate("jupyterapp.shell.currentWidget.sessionContext.shutdown()")
        expect(few.root.get_by_role("button")).to_have_count(0)
        expect(still(page)).to_be_visible()


def test_in_voila(chromium, server):
    address, folder = server
    write_notebook(folder / "voila.ipynb", EXPLORE)
    with watched_page(chromium, foreign=("fontawesome", "mathjax")) as page:
        page.goto(address("voila.ipynb", "voila/render"))
        shown = Shown(page)
        shown.until("data('cells').label.length")
        shown.press("colour")
        steps.check_against(shown, refit(["size", "shape"]))
        expect(still(page)).to_be_hidden()


def test_nbconvert_shows_the_picture_and_no_controls(chromium, tmp_path):
    write_notebook(tmp_path / "static.ipynb", EXPLORE)
    convert = [sys.executable, "-m", "nbconvert", "--to=html", "--execute", "static.ipynb"]
    # The page then asks for nothing beyond its own folder.
    urls = "require_js_url", "jupyter_widgets_base_url", "mathjax_url", "mermaid_js_url"
    convert += [f"--HTMLExporter.{name}=absent.js" for name in urls]
    subprocess.run(convert, cwd=tmp_path, check=True, capture_output=True)
    with chromium.new_context(offline=True) as context:
        (page := context.new_page()).goto((tmp_path / "static.html").as_uri())
        expect(still(page)).to_be_visible()
        expect(page.get_by_role("button")).to_have_count(0)


def test_marimo_gets_the_offline_page():
    code = (
        START + "import marimo; print(marimo.as_html(fvax.explore(fvax.decompose(*data()))).text)"
    )
    shown = subprocess.run([sys.executable, "-c", code], check=True, capture_output=True, text=True)
    assert shown.stdout.startswith("<iframe") and "fvax explorer" in shown.stdout
