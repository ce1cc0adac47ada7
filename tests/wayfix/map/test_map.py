import asyncio
import json
import os
import subprocess
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import pytest

from schemas.forms.output import OutputFormat
from stream_app.kafka.clients import Sender
from stream_app.kafka.topics import create_topics
from tests.support import WAYFIX, eventually, make_live, refusal
from wayfix.map.feed import Feed

NAME = "<img src=x onerror=alert(1)>"


def position(device, x=5.0, floor=0, **more):
    return {
        "device_id": device,
        "site": "default",
        "scan_id": "1",
        "time": None,
        "status": "located",
        "building": "A",
        "floor": floor,
        "x": x,
        "y": 10.0,
        "accuracy_m": 2.0,
        "model": "m",
    } | more


@pytest.fixture
def address(env, settings, registry, model, tmp_path):
    asyncio.run(create_topics(settings))
    make_live(registry, "default", model)
    (plan := tmp_path / "plan.svg").write_text(
        '<svg xmlns="http://www.w3.org/2000/svg" width="8" height="5">'
        '<rect width="8" height="5" fill="#0f0"/></svg>'
    )
    command = [WAYFIX, "map", "--plan", f"A:1={plan}@0,0,32,20"]
    with subprocess.Popen(
        command, env=os.environ | env, stdout=subprocess.PIPE, text=True
    ) as process:
        yield process.stdout.readline().strip()
        process.terminate()
    assert process.returncode == 0


@pytest.fixture
def publish(settings):
    async def send(positions):
        async with Sender.connected(settings) as sender:
            await sender.send(
                settings.positions,
                [(one["device_id"].encode(), json.dumps(one).encode()) for one in positions],
            )

    with ThreadPoolExecutor(1) as beside_the_browsers_loop:
        yield lambda *positions: beside_the_browsers_loop.submit(
            asyncio.run, send(positions)
        ).result()


def shows(page, red, green, blue):
    """Waits until the canvas has a pixel of this colour."""
    count = """colour => {
        const canvas = document.querySelector("canvas");
        const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
        return new Uint32Array(data.buffer).includes(colour);
    }"""
    return eventually(lambda: page.evaluate(count, 255 << 24 | blue << 16 | green << 8 | red), 30)


def test_the_page_follows_devices_and_finds_one_among_thousands(address, publish, page):
    publish(position("cart"))
    page.goto(address)
    page.get_by_text("1 live").wait_for()
    assert shows(page, 0x1F, 0x6F, 0x8B)
    assert shows(page, 0xC5, 0xCC, 0xD4)
    assert page.locator("#floors button").count() == 4

    publish(
        *(position(f"tag-{n}", n % 32) for n in range(4998)), position(NAME, floor=1, zone="Ward 4")
    )
    page.get_by_text("5,000 live").wait_for()
    page.get_by_role("searchbox").fill("ward")
    page.locator("#matches").get_by_text(NAME).click()
    assert page.inner_text("#chosen").startswith(f"{NAME}\nBuilding A, floor 1\nWard 4")
    assert shows(page, 0xD9, 0x82, 0x2B)
    assert shows(page, 0, 255, 0)
    assert page.locator("img").count() == 0

    publish(position(NAME, floor=0))
    page.locator("#floors [aria-pressed=true]").get_by_text("Building A, floor 0").wait_for()

    assert address.startswith("http://127.0.0.1:")
    with pytest.raises(urllib.error.HTTPError, match="421"):
        urllib.request.urlopen(
            urllib.request.Request(f"{address}/site", headers={"Host": "other.example"})
        )


def test_the_feed_takes_each_form_and_keeps_a_trail_on_one_floor():
    feed = Feed()
    for x, form in enumerate(OutputFormat):
        feed.add(json.dumps(form.of(position("cart", x, lon=1, lat=2))).encode(), time.time())
    for noise in None, b"{", b"[]", json.dumps(position("cart", None, status="no_fix")).encode():
        feed.add(noise, time.time())
    assert [row[-1] for row in feed.since(0, "default")] == [[(0, 10), (1, 10), (2, 10)]]
    assert feed.since(feed.count, "default") == feed.since(0, "depot") == []
    feed.add(json.dumps(position("cart", floor=1)).encode(), time.time())
    assert feed.since(3, "default")[0][-1] == [(5, 10)]


def test_a_plan_needs_its_edges():
    assert "LEFT,BOTTOM,RIGHT,TOP" in refusal("map", "--plan", "1=plan.png")
