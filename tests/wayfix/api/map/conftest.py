"""One browser for each module, and its pages at the sizes of a desk and a phone."""

import pytest
from playwright.sync_api import expect

from tests.browsers import chromium
from tests.wayfix.api.map.screens import SIZES, TIMEOUT_MS, Screen


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture(params=SIZES)
def screen(request, browser):
    with Screen.opened(browser, request.param) as one:
        yield one


@pytest.fixture
def screens(browser):
    """Both sizes at once, for a test that waits on the servers."""
    with Screen.opened(browser, "desk") as desk, Screen.opened(browser, "phone") as phone:
        yield desk, phone
