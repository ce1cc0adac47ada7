"""From an empty `wayfix up` to a live answer, by the page alone."""

import json
import math
import os
import subprocess
from dataclasses import replace

import pytest
import requests
from playwright.sync_api import expect

from tests.support import ROOT, WAYFIX, eventually, wayfix
from tests.wayfix.api.survey.page.sites import EDGES, LAYOUT, PICTURE
from tests.wayfix.api.survey.page.tags import Tag
from trainer.surveys.simulation import SimulatedSite

NOTE_DOT = """{
    const pen = CanvasRenderingContext2D.prototype, { arc, drawImage } = pen;
    const at = (context, x, y) => context.getTransform().transformPoint({ x, y });
    pen.arc = function (x, y, radius, ...rest) {
        if (this.canvas.id === "map" && radius === 5) window.dot = at(this, x, y);
        arc.call(this, x, y, radius, ...rest);
    };
    pen.drawImage = function (image, ...box) {
        const [x, y, width, height] = box;
        if (this.canvas.id === "floor-layer") {
            window.plan = [at(this, x, y + height), at(this, x + width, y)];
        }
        drawImage.call(this, image, ...box);
    };
}"""
DOT_ON_PLAN = """() => window.dot && window.plan
    && ["x", "y"].map((axis) => (dot[axis] - plan[0][axis]) / (plan[1][axis] - plan[0][axis]))"""
"""As shares of the plan's width and height, from its bottom left."""


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    """Each test has a site of its own there, which trains as under `shorter_training`."""
    folder = tmp_path_factory.mktemp("up")
    command = [WAYFIX, "up", "--dir", folder, "--kafka-port=0", "--redis-port=0", "--port=0"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_STATE_HOME", str(folder))
        patch.setenv("PYTHONPATH", os.pathsep.join([str(ROOT / "tests/shortened"), str(ROOT)]))
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process.stdout.readline().removeprefix("ready:").strip()
            finally:
                process.terminate()


@pytest.fixture
def tag(up):
    with Tag(up, "trolley-12", SimulatedSite(LAYOUT), period_s=0.1) as sending:
        yield sending


def move(tag, spot):
    tag.at = spot
    tag.scans_again()


def metres_off(screen, tag):
    shares = screen.page.evaluate(DOT_ON_PLAN)
    return math.dist(tag.at, (shares[0] * EDGES[2], shares[1] * EDGES[3])) if shares else 99


def test_a_plan_and_taps_lead_to_a_live_dot_in_the_right_place(phone, up, tag):
    phone.page.add_init_script(NOTE_DOT)
    phone.page.goto(up)
    phone.press(phone.page.get_by_role("link", name="Survey").filter(visible=True).last)
    phone.add_floor(PICTURE, EDGES)
    phone.set_scale((2, 2), (28, 2))
    phone.draw_zone("West ward", (1, 1), (15, 19))
    phone.draw_zone("East ward", (15, 1), (29, 19))
    phone.carry(tag.name)
    for spot in [(x, y) for x in (4, 11, 19, 26) for y in (4, 10, 16)]:
        move(tag, spot)
        phone.stand_at(spot)
    (walk,) = json.loads(wayfix("labels", "list", "--json").stdout)
    assert walk["devices"][tag.name] >= 36

    assert phone.train() == "The new model is live"
    phone.says("#figures", "mean error")
    phone.open_map()
    for spot, zone in ((5, 15), "West ward"), ((25, 5), "East ward"):
        move(tag, spot)
        eventually(lambda: metres_off(phone, tag) < 3)
        eventually(lambda zone=zone: zone in wayfix("where", tag.name, check=False).stdout)


def test_room_names_alone_lead_to_a_live_room(phone, up):
    rooms = {"Kitchen": (4, 4), "Hall": (13, 12), "Store": (22, 4)}
    with Tag(up, "collar", SimulatedSite(LAYOUT), period_s=0.1, site="home") as tag:
        phone.open_site(up, "home")
        phone.name_rooms(*rooms)
        phone.carry(tag.name)
        for name, spot in rooms.items():
            move(tag, spot)
            phone.survey_room(name)

        assert phone.train() == "The new model is live"
        phone.says("#figures", "in the right zone")
        phone.open_map()
        phone.press_button(tag.name)
        for name in "Kitchen", "Store":
            move(tag, (rooms[name][0] + 1, rooms[name][1] - 1))
            phone.says("#place", name)


def test_anchors_alone_lead_to_a_dot_near_a_tag_that_receivers_hear(phone, up):
    site = SimulatedSite(replace(LAYOUT, access_points_per_floor=5))
    first, *others = site.anchors()
    with Tag(up, "pallet", site, period_s=0.5, has_receivers=True, site="depot") as tag:
        tag.at = first.x, first.y
        phone.page.add_init_script(NOTE_DOT)
        phone.open_site(up, "depot")
        phone.add_floor(PICTURE, EDGES)
        phone.set_scale((2, 2), (28, 2))
        phone.press_button("Anchors")
        phone.page.get_by_label("The device that you hold").select_option(tag.name)
        phone.says("#anchor-list li:first-child", "dBm")
        phone.says("#anchor-list li:first-child", f"{first.name}\nReceiver")
        for anchor in *others, first:
            expect(phone.page.locator("#anchor-list li").first).to_be_in_viewport()
            phone.place_anchor(anchor.name, (anchor.x, anchor.y))

        assert phone.train() == "The new model is live"
        phone.says("#train-step", "The live model is unsurveyed")
        phone.open_map()
        phone.says("#notices", "unsurveyed")
        for anchor in first, max(others, key=lambda one: abs(one.x - first.x)):
            move(tag, (anchor.x, anchor.y + 1))
            eventually(lambda: metres_off(phone, tag) < 4)
    assert "Site 'depot' is unsurveyed" in wayfix("status", check=False).stdout
    sites = requests.get(f"{up}/v1/sites", timeout=30).json()["sites"]
    assert [one["site"] for one in sites if one["unsurveyed"]] == ["depot"]
