"""From an empty `wayfix up` to a live answer, by the page alone."""

import json
import math
import subprocess

import pytest

from tests.support import WAYFIX, eventually, wayfix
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


@pytest.fixture
def up(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path))
    command = [WAYFIX, "up", "--dir", tmp_path, "--kafka-port=0", "--redis-port=0", "--port=0"]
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


@pytest.mark.usefixtures("shorter_training")
def test_a_plan_and_taps_lead_to_a_live_dot_in_the_right_place(phone, up, tag):
    def metres_off():
        shares = phone.page.evaluate(DOT_ON_PLAN)
        return math.dist(tag.at, (shares[0] * EDGES[2], shares[1] * EDGES[3])) if shares else 99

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
        eventually(lambda: metres_off() < 3)
        eventually(lambda zone=zone: zone in wayfix("where", tag.name, check=False).stdout)


@pytest.mark.usefixtures("shorter_training")
def test_room_names_alone_lead_to_a_live_room(phone, up, tag):
    rooms = {"Kitchen": (4, 4), "Hall": (13, 12), "Store": (22, 4)}
    phone.open_site(up)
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
