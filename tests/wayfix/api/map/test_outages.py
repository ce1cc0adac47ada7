"""The page at the API's address, with tokens and a real recorder, as each part stops."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from stream_app.registry import Registry
from tests.intake import ApiProcess
from tests.recording import RecorderProcess, publish
from tests.support import make_live
from tests.wayfix.api.map.sites import heard, own_topics, with_rooms, worker_heartbeat

READ, SEND = "read-0123456789abcdef", "send-0123456789abcdef"
STALE = r"Positions are stale since \d\d:\d\d \(\d+ (s|min) ago\)\. "


@pytest.fixture
def served(stack, paper_model, tmp_path):
    env, settings = own_topics(stack, tmp_path)
    make_live(Registry(settings), "depot", with_rooms(paper_model))
    (tokens := tmp_path / "tokens").write_text(f"read {READ}\nsend {SEND}\n")
    api = ApiProcess(env | {"WAYFIX_API_TOKENS_FILE": str(tokens)}, settings, tmp_path)
    processes = [api.process]

    def start_recorder():
        processes.append(RecorderProcess(env | {"WAYFIX_SILENT_AFTER_S": "1"}, tmp_path).process)

    try:
        api.wait_for("/readyz")
        yield SimpleNamespace(api=api, settings=settings, start_recorder=start_recorder)
    finally:
        for process in processes:
            process.kill()
            process.wait()
    assert "Traceback" not in api.log.read_text()


def all_say(screens, selector, words):
    for screen in screens:
        screen.says(selector, words)


def test_the_page_asks_for_a_token_and_leaves_none_in_its_address(screens, served):
    desk, phone = screens
    for path in "changes", "basemap?site=depot", "plans/0":
        assert served.api.get(f"/map/{path}").status_code == 401
        assert served.api.get(f"/map/{path}", auth=("", SEND)).status_code == 403
    for screen in screens:
        screen.page.goto(served.api.url)
        for token, answer in ("wrong", "is not known"), (SEND, "may not read"), (READ, None):
            screen.page.get_by_role("textbox", name="Token").fill(token)
            screen.press_button("Open the map")
            if answer:
                screen.says("#refusal", answer)
        # The only site is shown, though it is not the default one and has no recorder yet.
        screen.label("West")
        screen.says("#notices", "start `wayfix recorder`")
        screen.says("#welcome", "POST /v1/scans")
        link = screen.page.get_by_role("link", name="Survey")
        expect(link).to_have_attribute("href", "survey?site=depot")
    phone.page.goto(f"{served.api.url}/?site=a%26b")
    expect(phone.page.locator("#welcome a:visible").first).to_have_attribute(
        "href", "survey?site=a%26b"
    )

    for screen, path in (desk, f"/t/{READ}"), (phone, f"/?site=depot#token={READ}"):
        screen.page.evaluate("sessionStorage.clear()")
        screen.page.goto(served.api.url + path)
        screen.label("West")
        assert READ not in screen.page.url
        screen.page.reload()
        screen.label("West")


def test_a_silence_and_each_outage_are_shown_for_what_they_are(screens, served, frozen_kafka):
    with worker_heartbeat(served.settings, "depot"):
        served.start_recorder()
        publish(served.settings, [heard("tag", site="depot")])
        for screen in screens:
            screen.page.goto(f"{served.api.url}/#token={READ}")
            screen.find("tag")
        all_say(screens, "#caution", "Silent since")
        all_say(screens, "#status", "Live")
        publish(served.settings, [heard("tag", site="depot", building="B", floor=1, x=70)])
        for screen in screens:
            screen.is_on("Building B, floor 1")
            screen.label("tag")

    all_say(screens, "#notices", re.compile(STALE + "No worker"))
    all_say(screens, "#status", "Stale")
    with worker_heartbeat(served.settings, "depot"):
        all_say(screens, "#status", "Live")
        with frozen_kafka():
            all_say(screens, "#notices", re.compile(STALE + "Kafka"))

    served.api.process.kill()
    all_say(screens, "#notices", re.compile(STALE + "This page cannot reach the server"))
    for screen in screens:
        expect(screen.page.locator("#status")).to_have_text("Stale")
        screen.label("tag")
