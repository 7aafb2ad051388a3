import os

import pytest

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
def browser():
    if browsing.CHROMIUM is None:
        stop = pytest.fail if os.environ.get("FVAX_REQUIRE_BROWSER") else pytest.skip
        stop("No chromium on PATH. On Debian, get it with: apt-get install chromium")
    with browsing.chromium() as launched:
        yield launched
