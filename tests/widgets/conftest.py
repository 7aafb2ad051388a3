import os

import pytest
from playwright.sync_api import sync_playwright

import fvax
from tests.widgets import browsing


@pytest.fixture
def explore():
    """`fvax.explore`, closing what it opens."""
    opened = []

    def call(*args, **options):
        opened.append(fvax.explore(*args, **options))
        return opened[-1]

    yield call
    for explorer in opened:
        explorer.close()


@pytest.fixture(scope="module")
def playwright():
    with sync_playwright() as driver:
        yield driver


def require(found, package):
    if found is None:
        stop = pytest.fail if os.environ.get("FVAX_REQUIRE_BROWSER") else pytest.skip
        stop(f"No {package} on PATH. On Debian, get it with: apt-get install {package}")


@pytest.fixture(scope="module")
def chromium(playwright):
    require(browsing.CHROMIUM, "chromium")
    with browsing.chromium(playwright) as launched:
        yield launched


@pytest.fixture(scope="module")
def firefox(playwright):
    require(browsing.FIREFOX, "firefox-esr")
    with browsing.firefox(playwright) as launched:
        yield launched
