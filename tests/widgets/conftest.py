import os
import socket

import pytest
from marionette_driver.marionette import Marionette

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


def require(found, package):
    if found is None:
        stop = pytest.fail if os.environ.get("FVAX_REQUIRE_BROWSER") else pytest.skip
        stop(f"No {package} on PATH. On Debian, get it with: apt-get install {package}")


@pytest.fixture(scope="module")
def chromium():
    require(browsing.CHROMIUM, "chromium")
    with browsing.chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """The system's own build, offline. Playwright drives only its patched one."""
    require(browsing.FIREFOX, "firefox-esr")
    folder = str(tmp_path_factory.mktemp("firefox"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    driver = Marionette(
        port=port,
        bin=browsing.FIREFOX,
        headless=True,
        app_args=["--offline"],
        workspace=folder,
        gecko_log=folder,
    )
    driver.start_session()
    yield driver
    driver.cleanup()
