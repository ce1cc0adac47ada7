"""The map in headless Chromium: its frame rate as 5,000 devices move, and a search of 50,000."""

import asyncio
import json
import multiprocessing
import shutil
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import count

import numpy as np
from playwright.sync_api import Page, expect, sync_playwright

from benchmarks.common import hardware
from schemas.times import now_ms, rfc3339
from stream_app.kafka.clients import Sender
from stream_app.settings import Settings
from wayfix.stack import Stack
from wayfix.stack.child import WAYFIX

SITES = {5000: 2, 50_000: 60}
"""Numbers of devices, and the seconds between each one's scans."""
TICK_S = 0.2
FLOOR_M = (200, 120)
TIMEOUT_MS = 120_000
FRAME_TIMES = """async () => {
    const times = [];
    while (times.length < 600) times.push(await new Promise(requestAnimationFrame));
    return times;
}"""
SEARCH_TIME = """async () => {
    const [search, started] = [document.getElementById("search"), performance.now()];
    search.value = "cart-1";
    search.dispatchEvent(new Event("input"));
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return performance.now() - started;
}"""


async def _wander(settings: Settings, devices: int) -> None:
    rng, ticks = np.random.default_rng(0), round(SITES[devices] / TICK_S)
    xy = rng.random((devices, 2)) * FLOOR_M
    same = {"site": "default", "scan_id": "1", "status": "located", "model": "m"}
    same |= {"building": "", "floor": 0, "accuracy_m": 3}

    def messages(numbers: Iterable[int]) -> Iterator[tuple[bytes, bytes]]:
        for number in numbers:
            (x, y), name = xy[number].round(2), f"cart-{number}"
            position = same | {"device_id": name, "time": rfc3339(now_ms()), "x": x, "y": y}
            yield name.encode(), json.dumps(position).encode()

    async with Sender.connected(settings) as sender:
        await sender.send(settings.positions, messages(range(devices)))
        for tick in count():
            moving = np.arange(tick % ticks, devices, ticks)
            xy[moving] += rng.normal(0, 1, (len(moving), 2))
            sending = sender.send(settings.positions, messages(moving))
            await asyncio.gather(sending, asyncio.sleep(TICK_S))


@contextmanager
def _busy_map(devices: int) -> Iterator[str]:
    with Stack.running() as stack:
        wander = multiprocessing.get_context("fork").Process(
            target=lambda: asyncio.run(_wander(stack.settings(), devices))
        )
        wander.start()
        command = [*WAYFIX, "map", f"--kafka={stack.kafka.address}", f"--redis={stack.redis.url}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
            try:
                yield server.stdout.readline().strip()
            finally:
                wander.kill()
                server.terminate()


def _open(page: Page, address: str, devices: int) -> float:
    """The seconds until it shows them all."""
    started = time.monotonic()
    page.goto(address)
    expect(page.locator("#groups .value").first).to_have_text(f"{devices:,}", timeout=TIMEOUT_MS)
    return time.monotonic() - started


def _measure(devices: int) -> str:
    with _busy_map(devices) as address, sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        _open(page, address, devices)  # The recorder catches up meanwhile.
        page.goto("about:blank")
        opening_s = _open(page, address, devices)
        gaps = np.diff(page.evaluate(FRAME_TIMES))
        search_ms = page.evaluate(SEARCH_TIME)
    return (
        f"{devices:,} devices that each move every {SITES[devices]} s: opens in {opening_s:.1f} s;"
        f" {1000 / gaps.mean():.0f} frames a second, 95% within {np.quantile(gaps, 0.95):.0f} ms;"
        f" a search takes {search_ms:.0f} ms."
    )


if __name__ == "__main__":
    print(hardware())
    for number_of_devices in SITES:
        print(_measure(number_of_devices))
