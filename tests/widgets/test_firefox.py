"""The exported page in Firefox, with the numbers on screen compared with fresh fits."""

import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from numpy.testing import assert_allclose

import fvax
from tests.widgets.examples import HOSTILE, data, hostile, many, refit

pytestmark = pytest.mark.filterwarnings("ignore::fvax.FvaxWarning")

CHART = "document.querySelector('.fvax-chart')?.fvax"


class Page:
    def __init__(self, driver, path):
        self.driver = driver
        driver.set_window_rect(width=1366, height=1000)
        driver.navigate(path.as_uri())
        Wait(driver, timeout=60).until(lambda _: self.read(f"!!{CHART}") and self.rows())

    def read(self, expression):
        return self.driver.execute_script(f"return {expression}", sandbox=None)

    def find(self, selector):
        return self.driver.find_element("css selector", selector)

    def rows(self):
        return self.read("[...document.querySelectorAll('[data-label]')].map(r => r.dataset.label)")

    def heights(self, label):
        cells = self.read(f"({{...{CHART}.named('cells').data}})")
        rows = zip(cells["label"], cells["low"], cells["high"], strict=True)
        return [high - low for own, low, high in rows if own == label]

    def tap(self, bar):
        frame = f"{CHART}.plotView.frame"
        corner = self.read(f"{CHART}.plotView.el.getBoundingClientRect().toJSON()")
        x = corner["left"] + self.read(f"{frame}.x_scale.compute({bar})")
        y = corner["top"] + self.read(f"{frame}.y_scale.compute(0.5)")
        mouse = self.driver.actions.sequence("pointer", "mouse", {"pointerType": "mouse"})
        mouse.pointer_move(round(x), round(y)).click().perform()


@pytest.fixture
def exported(firefox, explore, tmp_path):
    return lambda ds: Page(firefox, explore(ds).to_html(tmp_path / "page.html"))


def test_a_toggle_a_tap_and_the_keyboard(exported):
    page = exported(fvax.decompose(*data()))
    page.find(".fvax-chip[title=colour]").click()
    expected = refit(["size", "shape"])
    assert_allclose(page.heights("size"), expected.share.sel(group="size"), atol=1e-5)
    assert page.heights("colour") == []
    page.tap(1)
    assert page.find(".fvax-heading b").text == "PC1"
    page.find(".fvax-bars").send_keys(Keys.HOME, Keys.ARROW_RIGHT, Keys.ARROW_DOWN, Keys.ENTER)
    assert page.find(".fvax-heading b").text == "PC2"


def test_the_table_sorts_and_searches(exported):
    ds = fvax.decompose(*many(), directions="axes").compute()
    page = exported(ds)
    page.find("[aria-label='Sort by weak']").click()
    assert page.rows()[0] == ds.share.sel(group="weak").idxmax()
    page.find("[type=search]").send_keys("rare")
    assert page.rows() == [ds.direction[-1]]


def test_names_stay_text(exported):
    page = exported(hostile())
    for bar, name in enumerate(HOSTILE):
        page.tap(bar)
        assert page.find(".fvax-heading b").get_property("textContent") == name
    assert page.read("document.querySelectorAll('img[src=x]').length") == 0
    assert page.read("window.broken") is None
