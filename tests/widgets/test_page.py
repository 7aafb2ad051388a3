"""The exported page in Chromium, with the numbers on screen compared with fresh fits."""

from contextlib import ExitStack

import numpy as np
import pandas as pd
import pytest
from fvax_widgets import page as export
from playwright.sync_api import expect

import fvax
from fvax import views
from tests.widgets import steps
from tests.widgets.browsing import Shown, watched_page
from tests.widgets.examples import data, hostile, many, refit

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")


@pytest.fixture
def exported(chromium, explore, tmp_path):
    with ExitStack() as stack:

        def open_page(ds, screen=None, **state):
            page = stack.enter_context(watched_page(chromium, **screen or {}))
            page.goto(explore(ds, **state).to_html(tmp_path / "page.html").as_uri())
            return Shown(page)

        yield open_page


def test_the_page_works_from_a_file_and_after_a_reload(exported):
    shown = exported(fvax.ladder(*data(), levels=(1, 4)))
    steps.use_every_toggle(shown)
    shown.page.reload()
    steps.check_against(shown, refit(["size", "colour", "shape"]))
    steps.use_the_keyboard(shown, shown.root.get_by_role("slider"))
    shown.root.get_by_label("Sort", exact=True).select_option(label="colour")
    for group in ("colour", "size", "shape"):
        shown.press(group)
    expect(shown.root).to_contain_text("at least one group")
    expect(shown.root.get_by_label("Sort", exact=True)).to_have_value("")


def test_the_page_keeps_names_as_text(exported):
    steps.check_names_are_text(exported(hostile()))


def test_the_table_sorts_searches_and_filters_the_bars(exported):
    ds = fvax.decompose(*many(), directions="axes").compute()
    steps.use_the_table(exported(ds), ds)


def test_the_targets_that_a_group_helps_most_can_be_found(exported):
    ds = fvax.contributions(*many()).compute()
    shown = exported(ds)
    shown.press("Sort by rare")
    assert shown.rows()[0] == ds.direction[-1]
    shown.point(0, 0.1)
    expect(shown.root.get_by_role("tooltip")).to_contain_text("held out")


def test_a_tap_shows_its_details_on_a_small_laptop(exported):
    ds = fvax.ladder(*fvax.datasets.digits(), levels=(1, 2), shapley="sampled", tolerance=0.02)
    shown = exported(ds, {"width": 1366, "height": 700})
    shown.until("data('cells').label.length")
    shown.tap(3)
    expect(shown.root.locator(".fvax-heading b")).to_have_text("PC3")
    expect(shown.root.locator(".fvax-card").first).to_be_in_viewport(ratio=1)
    assert shown.page.evaluate("scrollY") == 0


def test_on_a_phone_a_touch_shows_a_tooltip_and_nothing_leaves_the_screen(exported):
    latent, features = many(6)
    names = [f"spectral_centroid_band_{i:02}_mean" for i in range(3)]
    ds = fvax.ladder(latent, features.set_axis(names, axis=1), levels=(1, 2), directions="axes")
    shown = exported(ds, {"width": 390, "height": 800, "has_touch": True})
    shown.until("data('cells').label.length")
    for bar in (0, 3, 5):
        shown.page.touchscreen.tap(*shown.place(bar, 0.5))
        expect(shown.root.get_by_role("tooltip")).to_contain_text(latent.columns[bar])
        expect(shown.root.get_by_role("tooltip")).to_be_in_viewport(ratio=1)
        steps.check_fits(shown)
    assert shown.page.evaluate("document.documentElement.scrollWidth") == 390
    cut = "all => all.filter(cell => cell.scrollWidth > cell.clientWidth).length"
    assert shown.root.locator(".fvax-card td").evaluate_all(cut) == 0


def test_without_scripts_the_page_shows_the_picture(exported):
    shown = exported(fvax.decompose(*data()), {"java_script_enabled": False})
    expect(shown.page.get_by_role("img", name="Stacked bars")).to_be_visible()
    expect(shown.page.get_by_role("button")).to_have_count(0)


def test_a_wild_bar_and_right_to_left_names_leave_the_rest_in_place(exported):
    latent, features = many(5)
    groups = ["\u05e6\u05d1\u05e2", "weak", "rare"]
    ds = fvax.decompose(latent, features, groups, directions="axes", cv_shares=True).compute()
    ds["share_cv"][1, 0], ds["r2_cv"][1] = -140, -140
    shown = exported(ds, measure="held-out")
    shown.until("host.fvax.named('directions').y_range.start < 0")
    limits = shown.chart.evaluate(
        "({fvax}) => ['start', 'end'].map(end => fvax.named('directions').y_range[end])"
    )
    np.testing.assert_allclose(limits, views.budget(ds, measure="held-out").limits, atol=0.02)
    name = shown.root.locator("td.fvax-name", has_text=groups[0]).first
    cell, word = name.bounding_box(), name.locator("bdi").first.bounding_box()
    assert word["x"] - cell["x"] < 10


def test_past_its_limit_the_page_only_hides_groups_and_says_so(exported, monkeypatch):
    monkeypatch.setattr(export, "MOST_BYTES", 1000)
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(300, 13))).add_prefix("g")
    shown = exported(fvax.decompose(x.values[:, :12] @ rng.normal(size=(12, 3)), x))
    expect(shown.root).to_contain_text("only hide groups")
    expect(shown.root.get_by_role("button", name="g12", exact=True)).to_be_disabled()
    shown.until("data('cells').label.includes('g1')")
    before = shown.heights("g0")
    shown.press("g1")
    shown.until("!data('cells').label.includes('g1')")
    assert shown.heights("g0") == before


def test_the_chart_follows_a_dark_theme(exported):
    shown = exported(fvax.decompose(*data()))
    ink = "host.fvax.named('directions').left[0].major_label_text_color"
    shown.until(f"{ink}.startsWith('rgba(0, 0, 0')")
    shown.page.emulate_media(color_scheme="dark")
    shown.until(f"{ink}.startsWith('rgba(255, 255, 255')")
