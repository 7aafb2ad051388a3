"""Real clicks in Chromium, with the numbers on screen compared with fits from scratch."""

from pathlib import Path

import pytest
from fvax_widgets import page as export
from numpy.testing import assert_allclose
from playwright.sync_api import expect

import fvax
from tests.widgets.browsing import Shown, command, jupyterlab, run_notebook, watched_page
from tests.widgets.examples import HOSTILE, data, hostile, refit

expect.set_options(timeout=90_000)


def check_against(shown, expected):
    expect(shown.root.locator(".fvax-figure b").first).to_have_text(f"{expected.rho.item():.1%}")
    noise = 1 - expected.rho.item()
    shown.until(f"Math.abs(data('overall_cells').value.at(-1) - {noise}) < 1e-5")
    for group in expected.group.values:
        assert_allclose(shown.heights(group), expected.share.sel(group=group), atol=1e-5)
    assert_allclose(shown.heights("noise"), expected.noise, atol=1e-5)


def use_every_toggle(shown):
    """Leaves the colour group off, the null line and scree on, level 4, and PC1 tapped."""
    check_against(shown, refit(["size", "colour", "shape"]))
    assert shown.data("floor")["y0"] == shown.data("dots")["y"] == []
    shown.tap(1)
    expect(shown.root.locator(".fvax-heading b")).to_have_text("PC1")
    alone = refit(["size"]).r2.sel(direction="PC1").item()
    expect(shown.root.locator(".fvax-meter").first).to_have_text(f"{alone:.1%}")

    shown.press("colour")
    expected = refit(["size", "shape"])
    check_against(shown, expected)
    assert shown.heights("colour") == []
    shown.press("on")
    shown.until("data('floor').y0.length")
    assert_allclose(shown.data("floor")["y0"], [expected.null_r2])
    expect(shown.root.locator(".fvax-if-floor")).to_be_visible()
    shown.press("Scree")
    shown.until("data('dots').y.length")
    assert_allclose(shown.data("dots")["y"], expected.variance_fraction, atol=1e-5)
    shown.root.get_by_role("slider").press("ArrowRight")
    check_against(shown, refit(["size", "shape"], level=4))


def check_names_are_text(shown):
    shown.until("data('cells').label.length")
    assert shown.root.locator(".fvax-chip").evaluate_all("all => all.map(c => c.title)") == HOSTILE
    for bar, name in enumerate(HOSTILE):
        shown.point(bar, 0.5)
        expect(shown.page.locator(".bk-tooltip-content b").first).to_contain_text(name)
        shown.tap(bar)
        expect(shown.root.locator(".fvax-heading b")).to_have_text(name)
    assert shown.data("ticks")["text"][2].startswith("$$x$$")
    assert shown.page.locator("img[src=x], .fvax mjx-container").count() == 0
    assert shown.page.evaluate("window.broken") is None


def test_in_jupyterlab_with_a_second_display_a_second_explorer_and_a_reload(browser, tmp_path):
    cells = [
        f"import sys; sys.path.insert(0, {str(Path(__file__).parents[2])!r})\n"
        "import fvax; from tests.widgets.examples import data, hostile\n"
        "explorer = fvax.explore(*data(), levels=(1, 4)).wait()\nexplorer",
        "explorer",
        "fvax.explore(hostile())",
    ]
    with jupyterlab(tmp_path) as address, watched_page(browser, width=1080) as page:
        run_notebook(page, address, tmp_path, "explore.ipynb", *cells)
        first, again, other = (Shown(page, index) for index in range(3))
        other.until("data('cells').label.length")
        use_every_toggle(first)
        expected = refit(["size", "shape"], level=4)
        check_against(again, expected)
        expect(first.root.locator(".fvax-header")).to_contain_text(f"{expected.rho_cv.item():.1%}")
        expect(first.root.locator(".fvax-scatter circle")).to_have_count(400)
        assert first.root.evaluate(
            "el => el.scrollWidth <= el.clientWidth && el.clientWidth <= 900"
        )
        check_names_are_text(other)

        command(page, "docmanager:save")
        assert '"image/png"' in (tmp_path / "explore.ipynb").read_text()
        page.reload()
        check_against(first, expected)
        first.until("data('floor').y0.length && data('dots').y.length && data('chosen').top.length")
        first.press("colour")
        check_against(first, refit(["size", "colour", "shape"], level=4))
        assert page.locator(".jp-OutputArea [data-mime-type*=stderr]").count() == 0
        assert page.evaluate("window.Bokeh") is None


@pytest.fixture
def exported(browser, explore, tmp_path):
    with watched_page(browser, width=900, offline=True) as page:

        def open_page(ds, **state):
            page.goto(explore(ds, **state).to_html(tmp_path / "page.html").as_uri())
            return Shown(page)

        yield open_page


def test_the_exported_page_works_offline_and_after_a_reload(exported):
    shown = exported(fvax.ladder(*data(), levels=(1, 4)))
    use_every_toggle(shown)
    shown.page.reload()
    check_against(shown, refit(["size", "colour", "shape"]))


def test_the_exported_page_keeps_names_as_text(exported):
    check_names_are_text(exported(hostile()))


def test_past_its_limit_the_page_only_hides_groups_and_says_so(exported, monkeypatch):
    monkeypatch.setattr(export, "MOST_BYTES", 1000)
    shown = exported(fvax.decompose(*data()))
    expect(shown.root).to_contain_text("only hide groups")
    shown.until("data('cells').label.includes('colour')")
    before = shown.heights("size")
    shown.press("colour")
    shown.until("!data('cells').label.includes('colour')")
    assert shown.heights("size") == before


def test_the_chart_follows_a_dark_theme(exported):
    shown = exported(fvax.decompose(*data()))
    ink = "host.fvax.named('directions').left[0].major_label_text_color"
    shown.until(f"{ink}.startsWith('rgba(0, 0, 0')")
    shown.page.emulate_media(color_scheme="dark")
    shown.until(f"{ink}.startsWith('rgba(255, 255, 255')")
