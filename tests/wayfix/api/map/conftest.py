"""One browser for each module, and its pages at the sizes of a desk and a phone."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.wayfix.api.map.screens import SIZES, TIMEOUT_MS, Screen


@pytest.fixture(scope="module")
def browser():
    chromium = next(filter(None, map(shutil.which, ["chromium", "google-chrome"])), None)
    if not chromium:
        pytest.skip("there is no chromium or google-chrome on PATH")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])


@pytest.fixture(params=SIZES)
def screen(request, browser):
    with Screen.opened(browser, request.param) as one:
        yield one


@pytest.fixture
def screens(browser):
    """Both sizes at once, for a test that waits on the servers."""
    with Screen.opened(browser, "desk") as desk, Screen.opened(browser, "phone") as phone:
        yield desk, phone
