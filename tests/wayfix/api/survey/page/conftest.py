"""For each module a browser and a real API, and for each test a site of its own."""

import uuid

import pytest
from playwright.sync_api import expect

from tests.browsers import chromium
from tests.intake import ApiProcess
from tests.wayfix.api.map.screens import TIMEOUT_MS
from tests.wayfix.api.map.sites import own_topics
from tests.wayfix.api.survey.page.sites import ADMIN, READ, ServedSite
from tests.wayfix.api.survey.page.surveyor import Surveyor


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=TIMEOUT_MS)
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def api(stack, tmp_path_factory):
    folder = tmp_path_factory.mktemp("api")
    env, settings = own_topics(stack, folder)
    (tokens := folder / "tokens").write_text(f"admin,send {ADMIN}\nread {READ}\n")
    api = ApiProcess(env | {"WAYFIX_API_TOKENS_FILE": str(tokens)}, settings, folder)
    api.session.headers["Authorization"] = f"Bearer {ADMIN}"
    try:
        api.wait_for("/readyz")
        yield api
    finally:
        api.process.kill()
        api.process.wait()
    assert "Traceback" not in api.log.read_text()


@pytest.fixture
def site(api):
    return ServedSite(api, f"site {uuid.uuid4().hex[:8]}")


@pytest.fixture
def phone(browser):
    with Surveyor.opened(browser, "phone") as surveyor:
        yield surveyor


@pytest.fixture
def desk(browser):
    with Surveyor.opened(browser, "desk") as surveyor:
        yield surveyor


@pytest.fixture
def tag(site):
    with site.tag() as sending:
        yield sending
