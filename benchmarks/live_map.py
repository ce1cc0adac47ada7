"""The map's frame rate in headless Chromium, with 5,000 devices that each move every 2 s."""

import asyncio
import json
import shutil
from itertools import count

import numpy as np
from playwright.async_api import async_playwright

from benchmarks.common import hardware
from stream_app.kafka.clients import Sender
from stream_app.settings import Settings
from wayfix.map.server import LiveMap
from wayfix.stack import Stack

DEVICES = 5000
TICKS_IN_A_ROUND = 10
TICK_S = 0.2
FLOOR_M = (200, 120)
FRAME_TIMES = """async () => {
    const times = [];
    while (times.length < 300) times.push(await new Promise(requestAnimationFrame));
    return times;
}"""


async def _wander(settings: Settings) -> None:
    rng = np.random.default_rng(0)
    xy = rng.random((DEVICES, 2)) * FLOOR_M
    same = {"site": "default", "scan_id": "1", "time": None, "status": "located", "model": "m"}
    same |= {"building": "", "floor": 0, "accuracy_m": 3}
    async with Sender.connected(settings) as sender:
        for tick in count():
            moving = np.arange(tick % TICKS_IN_A_ROUND, DEVICES, TICKS_IN_A_ROUND)
            xy[moving] += rng.normal(0, 1, (len(moving), 2))
            positions = (same | {"device_id": str(n), "x": xy[n, 0], "y": xy[n, 1]} for n in moving)
            messages = [(one["device_id"].encode(), json.dumps(one).encode()) for one in positions]
            await asyncio.gather(sender.send(settings.positions, messages), asyncio.sleep(TICK_S))


async def _frame_times_ms(settings: Settings) -> np.ndarray:
    async with LiveMap(settings, "default").serving() as (address, _), async_playwright() as driver:
        wandering = asyncio.create_task(_wander(settings))
        browser = await driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = await browser.new_page()
        await page.goto(address)
        await page.get_by_text(f"{DEVICES:,} live").wait_for()
        times = await page.evaluate(FRAME_TIMES)
        wandering.cancel()
        await asyncio.wait([wandering])
    return np.diff(times)


if __name__ == "__main__":
    with Stack.running() as stack:
        gaps = asyncio.run(_frame_times_ms(stack.settings()))
    print(hardware())
    print(f"{1000 / gaps.mean():.0f} frames a second; 95% within {np.quantile(gaps, 0.95):.0f} ms.")
