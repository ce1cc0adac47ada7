"""The page in a real browser, served by a `wayfix map` that has only Kafka's topic to go by."""

import os
import re
import subprocess
from itertools import combinations
from types import SimpleNamespace

import pytest
import requests
from playwright.sync_api import expect

from schemas.times import now_ms
from stream_app.registry import Registry
from tests.recording import NO_FIX, publish, zone_alone
from tests.support import WAYFIX, eventually, make_live, wayfix
from tests.wayfix.api.map.sites import (
    draw_plan,
    heard,
    own_topics,
    with_rooms,
    with_zones_alone,
    worker_heartbeat,
)

MARKUP = "<img src=x onerror=alert(1)>/?#"
GREEN_PLAN = (
    '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="5"><script>alert(1)</script>'
    '<rect width="8" height="5" fill="#0f0"/></svg>'
)
DAY_MINUTES = 24 * 60


def stay(device, first_minutes_ago, last_minutes_ago, **fields):
    minutes = range(first_minutes_ago, last_minutes_ago - 1, -1)
    return [heard(device, one, **fields) for one in minutes]


def ward():
    """33 devices in the east room, of which 20 are carts that stand close together."""
    return [
        *(heard(f"cart-{n}", x=20 + n % 5, y=8 + n // 5) for n in range(20, 0, -1)),
        *(heard(f"pump-{n}", x=27, y=n + 3) for n in range(13)),
        *stay("bed", DAY_MINUTES + 30, DAY_MINUTES, x=25, floor=1),
        *stay("bed", 90, 61, x=25, floor=1),
        *stay("bed", 60, 0, x=8, y=15),
        heard(MARKUP, x=8, y=4),
        heard("lost", zone=NO_FIX),
    ]


def home():
    """With zones alone. The phone has moved, the keys are not heard, and the dog has left."""
    positions = [
        *(heard(f"tool-{n}", site="home") for n in range(14)),
        *stay("phone", 9, 5, site="home"),
        *stay("phone", 4, 0, site="home", zone="East"),
        *stay("keys", 32, 30, site="home", zone="East"),
        heard("dog", 3, site="home"),
        *stay("dog", 2, 0, site="home", zone=NO_FIX),
        heard(MARKUP, site="home", zone=MARKUP),
    ]
    return map(zone_alone, positions)


@pytest.fixture(scope="module")
def served(stack, paper_model, survey_scans, tmp_path_factory):
    env, settings = own_topics(stack, folder := tmp_path_factory.mktemp("map"))
    registry, sites = Registry(settings), ("default", "planned", "yard", "swapped")
    for site in sites:
        make_live(registry, site, with_rooms(paper_model))
    rooms = with_zones_alone(survey_scans)
    for site in "home", "flat":
        make_live(registry, site, rooms)
    busy = [heard("busy", site="yard")] * 3000
    publish(settings, [heard("quiet", 12, x=2), *busy, *ward(), *home()])
    for name in "green", "misplaced", "spoiled":
        (folder / f"{name}.svg").write_text(GREEN_PLAN)
    plans = "A:1=green.svg@0,0,32,20", "A:7=misplaced.svg@0,0,32,20", "0=spoiled.svg@0,0,32,20"
    command = [WAYFIX, "map", "--site=planned", *(f"--plan={plan}" for plan in plans)]
    with (
        worker_heartbeat(settings, *sites, "home", "flat"),
        (log := folder / "log").open("w") as errors,
        subprocess.Popen(
            command, env=os.environ | env, cwd=folder, stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        address = process.stdout.readline().decode().strip()
        (folder / "spoiled.svg").write_text(GREEN_PLAN[:70])
        yield SimpleNamespace(address=address, env=env, settings=settings, log=log)
        process.terminate()
    assert process.returncode == 0
    assert "Traceback" not in log.read_text()


@pytest.fixture
def visit(served):
    def open_site(screen, site="default"):
        screen.page.goto(f"{served.address}/?site={site}")
        screen.says("#status", "Live")
        screen.label("West")

    return open_site


def test_a_new_map_has_the_tag_of_12_minutes_ago_and_the_one_with_no_fix(screen, visit):
    # The browser's clock is wrong, so the ages must come from the server's.
    screen.page.clock.set_system_time(now_ms() / 1000 + 3 * 3600)
    visit(screen)
    screen.search("quiet")
    screen.says("#matches", re.compile(r"quiet\s+West .*\s+1[23] min ago"))
    screen.page.keyboard.press("Enter")
    screen.says("#whereabouts", re.compile(r"West\s+1[23] min ago"))
    assert screen.label("quiet")["text"].endswith("min ago")

    screen.page.keyboard.press("Escape")
    screen.press_button("Back")
    screen.says("#groups", re.compile(r"1\s+No fix"))
    screen.press_button("No fix")
    screen.press_button("lost")
    screen.says("#whereabouts", "none of its scans could be located")


def test_a_late_scan_shows_its_own_age_and_never_replaces_a_newer_one(screens, visit, served):
    publish(served.settings, [heard("late", 45, site="yard"), heard("prompt", site="yard")])
    for screen in screens:
        visit(screen, "yard")
        screen.find("late")
        screen.says("#age", "45 min ago")
    older = [heard("prompt", minutes, x=25, site="yard") for minutes in (30, 29, 28)]
    publish(served.settings, [*older, heard("late", 44, site="yard")])
    for screen in screens:
        screen.says("#age", "44 min ago")
        screen.find("prompt")
        screen.says("#whereabouts", re.compile(r"West\s+\d+ s ago"))


def test_enter_picks_the_very_name_and_a_room_lists_and_counts_all_its_devices(screen, visit):
    visit(screen)
    names = screen.page.locator("#matches .name")
    screen.search("cart-1")
    expect(names).to_have_text(["cart-1", *(f"cart-{n}" for n in range(10, 20))])
    screen.page.keyboard.press("Enter")
    expect(screen.page.locator("#device-name")).to_have_text("cart-1")

    screen.search("east")
    screen.says("#count", "33 devices")
    expect(names).to_have_count(33)
    screen.press(names.last)
    expect(screen.page.locator("#device-name")).to_have_text("pump-12")
    screen.search("nobody")
    screen.says("#count", "No device matches")


def test_what_is_typed_before_the_script_has_come_is_kept(screens, served):
    page, held = screens[0].page, []
    page.route("**/main.js", lambda route: held.append(route))  # noqa: PLW0108 - No built-ins.
    page.goto(f"{served.address}/?site=default", wait_until="commit")
    screens[0].search("pump")
    eventually(lambda: page.title() and held, 30)[0].continue_()
    screens[0].says("#count", "13 devices")


def test_zones_have_counts_and_no_name_overprints_another(screen, visit):
    visit(screen)
    screen.says("#zones-here", re.compile(r"East\s+33\s+West\s+3"))
    for is_zoomed in False, True:
        if is_zoomed:
            screen.zoom_in(1.5)
        texts = screen.texts()
        assert {"East", "West", "33", "3"} <= {one["text"] for one in texts}
        assert sum(one["text"].startswith(("cart", "pump")) for one in texts) >= 4
        assert not [
            (one["text"], other["text"])
            for one, other in combinations(texts, 2)
            if max(one["left"], other["left"]) < min(one["right"], other["right"])
            and max(one["top"], other["top"]) < min(one["bottom"], other["bottom"])
        ]


def test_it_zooms_and_pans_and_a_reload_keeps_the_floor_the_device_and_the_zoom(screen, visit):
    visit(screen)
    screen.find("bed")
    screen.press_button("floor 1")
    screen.zoom_in(2)
    before = screen.label("East")
    screen.drag(-100)
    screen.page.wait_for_timeout(500)  # The address is not written on every move.
    scale, east = screen.pixels_per_metre(), screen.label("East")["left"]
    assert east < before["left"]

    screen.page.reload()
    screen.says("#device-name", "bed")
    screen.is_on("Building A, floor 1")
    assert screen.label("East")["left"] == pytest.approx(east, abs=1)
    assert screen.pixels_per_metre() == pytest.approx(scale, rel=0.01)


def test_following_pans_after_a_device_until_the_user_drags(screens, visit, served):
    publish(served.settings, [heard("walker", x=3, site="yard")])
    for screen in screens:
        visit(screen, "yard")
        screen.find("walker")
        screen.zoom_in(4)
        assert not [one for one in screen.texts() if one["text"] == "East"]
    publish(served.settings, [heard("walker", x=29, site="yard")])
    for screen in screens:
        screen.label("East")
        screen.label("walker")
        screen.drag(60)
        expect(screen.page.get_by_role("button", name="Follow")).to_have_attribute(
            "aria-pressed", "false"
        )


def test_an_open_page_takes_the_rooms_of_a_new_version(screens, visit, served, paper_model):
    for screen in screens:
        visit(screen, "swapped")
    make_live(Registry(served.settings), "swapped", with_rooms(paper_model, "Kitchen", "Hall"))
    for screen in screens:
        screen.label("Kitchen")
        assert {one["text"] for one in screen.texts()} == {"Kitchen", "Hall"}


def test_a_plan_is_drawn_and_one_with_a_wrong_floor_or_a_broken_image_is_named(screen, served):
    screen.page.goto(served.address)
    wrong = "misplaced.svg is for floor 7 of building A, which the site lacks. It has floor 0 of"
    screen.says("#notices", wrong)
    screen.says("#notices", "spoiled.svg cannot be shown")
    assert wrong in served.log.read_text()
    assert not screen.has_green()
    screen.page.get_by_label("Building", exact=True).select_option("B")
    screen.is_on("Building B, floor 0")
    screen.page.goto(f"{served.address}/#building=A&floor=1")
    screen.is_on("Building A, floor 1")
    assert eventually(screen.has_green, 30)
    screen.page.goto(f"{served.address}/map/plans/0")  # By itself, its script must not run.


def test_the_timeline_has_each_days_stays_and_shows_where_one_was(screen, visit):
    visit(screen)
    screen.find("bed")
    rows = screen.page.locator("#stays li")
    expect(rows).to_have_text([re.compile(r"^West.* now.*1 h"), re.compile("^East.*30 min$")])
    expect(screen.page.locator("#strip i")).to_have_count(2)
    screen.press(rows.last)
    screen.is_on("Building A, floor 1")
    assert screen.label("Here at")["left"] > screen.label("West")["right"]
    screen.press_button("Follow")
    screen.is_on("Building A, floor 0")

    screen.press_button("The day before")
    screen.says("#day-name", "Yesterday")
    expect(rows).to_have_text([re.compile("^East.*floor 1")])
    screen.press_button("The day before")
    screen.says("#day-note", "no stays on this day")


def test_names_stay_text_and_a_dot_can_be_picked(screen, visit):
    visit(screen)
    screen.find(MARKUP)
    screen.says("#stays", "West")
    assert screen.page.locator("img[src=x]").count() == 0
    screen.label(MARKUP[:20])
    screen.page.evaluate("location.hash = 'building=A&floor=0&view=2,10,30'")
    screen.says("#zones-here", "West")
    eventually(lambda: round(screen.pixels_per_metre()) == 30, 30)
    screen.press(screen.page.locator("#map"))  # In the middle, where the view has put a tag.
    screen.says("#device", "quiet")
    assert screen.page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_the_keyboard_does_everything(screens, visit):
    visit(screen := screens[0])
    keyboard, scale = screen.page.keyboard, screen.pixels_per_metre()
    for key in "/", *"pump", "ArrowDown", "ArrowDown", "Enter":
        keyboard.press(key)
    expect(screen.page.locator("#device-name")).to_have_text("pump-1")
    keyboard.press("Escape")
    expect(screen.page.locator("#matches button").nth(1)).to_be_focused()
    keyboard.press("+")
    eventually(lambda: screen.pixels_per_metre() > 1.5 * scale, 30)
    screen.page.locator("#map").press("PageUp")
    screen.is_on("Building A, floor 1")


def test_a_site_with_only_a_plan_is_drawn_and_an_open_page_takes_its_changes(screens, served):
    draw_plan(served.settings, "new", GREEN_PLAN.encode(), Store=(0, 9))
    for screen in screens:
        screen.page.emulate_media(color_scheme="dark" if screen.is_phone else "light")
        screen.page.goto(f"{served.address}/?site=new")
        screen.label("Store")
        assert eventually(screen.has_green, 30)
        expect(screen.page.get_by_role("link", name="Survey")).to_have_count(0)
    draw_plan(served.settings, "new", Office=(9, 20))
    for screen in screens:
        screen.label("Office")
        assert not screen.has_green()
        assert [one["text"] for one in screen.texts()] == ["Office"]
    screen.page.goto(f"{served.address}/?site=home")
    screen.says("#sites", "new")
    sites = screen.page.request.get(f"{served.address}/v1/sites").json()["sites"]
    sites = {one["site"]: (one["version"], one["has_coordinates"], one["zones"]) for one in sites}
    assert (sites["new"], sites["home"][1]) == ((None, None, ["Office"]), False)


def test_zones_alone_are_a_board_with_search_ages_and_a_timeline(screen, served):
    screen.page.goto(f"{served.address}/?site=home")
    tiles = screen.page.locator(".tile")
    marked_up = f"^{re.escape(MARKUP)}1{re.escape(MARKUP)}"
    east, west = r"East2keys[34]\d min agophone", r"West14tool-0.*tool-11.*2 more"
    lost = r"No fix1dog\d+ min ago"
    expect(tiles).to_have_text([*map(re.compile, [marked_up, east, west, lost])])
    expect(screen.page.locator("#map:visible, #scale:visible, img[src=x]")).to_have_count(0)

    screen.search("tool-13")
    expect(tiles).to_have_text([re.compile(r"^West1tool-13")])
    screen.page.keyboard.press("Enter")
    expect(screen.page.locator(".marked .chosen")).to_be_in_viewport()
    screen.press(screen.page.locator("#board").get_by_role("button", name="phone"))
    screen.says(
        "#whereabouts", re.compile(r"East.*ago\s+Somewhere in this zone: 95% sure", re.DOTALL)
    )
    screen.press(screen.page.locator("#stays li").filter(has_text="West"))
    screen.says(".tile.marked", re.compile(r"West\s+14\s+Here at"))


def test_zones_alone_are_names_in_their_outlines_and_are_followed_to_the_board(screens, served):
    def move(zone, *minutes_ago):
        positions = [heard("tag", one, site="flat", zone=zone) for one in minutes_ago]
        publish(served.settings, map(zone_alone, positions))

    draw_plan(served.settings, "flat", West=(16, 32), Porch=(0, 16))
    move("West", 0.2)
    for screen in screens:
        screen.page.goto(f"{served.address}/?site=flat")
        screen.says("#zones-here", re.compile(r"Porch\s+not yet trained"))
        name, zone = screen.label("tag"), screen.label("West")
        assert zone["left"] < (name["left"] + name["right"]) / 2 < zone["right"] + 20
        screen.press_at(name["left"] + 3, name["top"] + 3)
        screen.says("#place", "West")
    move("East", 0.1, 0.05)
    for screen in screens:
        screen.is_on("All zones")
        screen.says(".tile.marked", re.compile(r"East\s+1\s+tag"))
    wayfix("forget", "tag", env=served.env)
    for screen in screens:
        screen.says("#place", "Not known")
        expect(screen.page.locator(".pill")).to_have_count(0)


def test_it_only_reads_and_only_for_its_own_address(served):
    with requests.Session() as session:
        session.trust_env = False

        def status(method, path, **options):
            return session.request(method, served.address + path, **options).status_code

        assert served.address.startswith("http://127.0.0.1:")
        assert eventually(lambda: status("GET", "/v1/sites/default/devices/bed") == 200)
        assert status("POST", "/v1/scans") == status("DELETE", "/v1/devices/bed") == 404
        assert status("GET", "/map/changes", headers={"Host": "other.example"}) == 403
        assert status("GET", "/map/changes?after=soon") == 400
        assert status("GET", "/map/plans/3") == status("GET", "/map/static/..%2Fpage.py") == 404
