"""The API beside a worker and an empty handler, each on one core."""

import asyncio
import itertools
import json
import os
import re
import secrets
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import psutil
import uvloop

from benchmarks.common import medians, print_table
from benchmarks.mosquitto import DURABLE, Mosquitto, MqttDevice
from benchmarks.speed.sites import DEVICES, Site
from benchmarks.speed.stream import LONE_PAUSE_S, beside, running
from stream_app.engine.model.files import Model
from stream_app.kafka.backlog import Backlog
from stream_app.ports import LOOPBACK, free_port
from stream_app.registry import Registry
from wayfix.stack import Stack
from wayfix.stack.child import Child

ROUNDS = 3
"""The API and the empty handler take turns, and each figure is the median."""
LOAD_S = 2
LONE_REQUESTS = 100
MQTT_MESSAGES = 40_000
TOKEN = secrets.token_hex(16)
_REFUSED = re.compile(rb'"invalid"|"index":\d+,"reason":"(?!not_named)')
_LENGTH = re.compile(rb"content-length: (\d+)")


class HttpLoad:
    """Clients that each send a request once their last is answered, as cheaply as Python can."""

    def __init__(self, port: int, process: psutil.Process) -> None:
        self.port, self.process = port, process

    def cpu_s(self) -> float:
        return sum(self.process.cpu_times()[:2])

    async def rates(self, requests: Sequence[bytes], clients: int) -> np.ndarray:
        """Requests per second, and per CPU-second of the server."""
        cpu_s, started, turns = self.cpu_s(), time.perf_counter(), itertools.cycle(requests)
        for_a_while = itertools.takewhile(lambda _: time.perf_counter() < started + LOAD_S, turns)
        times = await asyncio.gather(*(self.send(for_a_while) for _ in range(clients)))
        elapsed_s = time.perf_counter() - started, self.cpu_s() - cpu_s
        return sum(map(len, times)) / np.array(elapsed_s)

    async def lone_ms(self, requests: Sequence[bytes]) -> np.ndarray:
        times_s = await self.send(iter(requests[:LONE_REQUESTS]), LONE_PAUSE_S)
        return 1000 * np.quantile(times_s, [0.5, 0.95])

    async def send(self, requests: Iterator[bytes], pause_s: float = 0) -> list[float]:
        reader, writer = await asyncio.open_connection(LOOPBACK, self.port, limit=1 << 24)
        times_s = []
        for request in requests:
            if pause_s:
                await asyncio.sleep(pause_s)
            started = time.perf_counter()
            writer.write(request)
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(_LENGTH.search(head)[1]))
            if not head.startswith(b"HTTP/1.1 20") or _REFUSED.search(body):
                raise RuntimeError(head + body)
            times_s.append(time.perf_counter() - started)
        writer.close()
        return times_s


def request_for(path: str, body: object) -> bytes:
    content = json.dumps(body, separators=",:").encode()
    head = (
        f"POST {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\nAuthorization: Bearer {TOKEN}\r\n"
        f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
    )
    return head.encode() + content


@contextmanager
def serving(
    command: list[str], ready: str, work: Path, core: int, variables: dict[str, str]
) -> Iterator[HttpLoad]:
    port = free_port(0, "the API")
    variables = variables | {"WAYFIX_API_PORT": str(port), "PYTHONPATH": str(Path.cwd())}
    pinned = ["taskset", "-c", str(core), sys.executable, "-m", *command]
    child = Child(command[-1], pinned, work, os.environ | variables)
    try:
        child.wait_for_log(ready)
        yield HttpLoad(port, psutil.Process(child.pid).children()[0])
    finally:
        child.stop()


async def _worker_rate(site: Site, stack: Stack, core: int) -> np.ndarray:
    async with running("Wayfix", site, stack, core) as (load, worker, _):
        return np.array(await load.top_rate(worker))


async def _mqtt_rate(api: HttpLoad, stack: Stack, port: int, scans: list[dict]) -> np.ndarray:
    """The API is held until they all wait at the broker."""

    async def on_topic() -> int:
        async with Backlog.of(stack.settings(), "wayfix.scans", None) as backlog:
            return await backlog.size()

    bodies = [json.dumps({"wifi": scan["wifi"]}, separators=",:").encode() for scan in scans]
    topics = (f"wayfix/scans/default/device-{n % DEVICES}" for n in range(MQTT_MESSAGES))
    wanted = await on_topic() + MQTT_MESSAGES
    api.process.suspend()
    try:
        with MqttDevice(port) as device:
            device.publish(zip(topics, itertools.cycle(bodies)))
    finally:
        api.process.resume()
    cpu_s, started = api.cpu_s(), time.perf_counter()
    while await on_topic() < wanted:  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    return MQTT_MESSAGES / np.array([time.perf_counter() - started, api.cpu_s() - cpu_s])


async def _measure(
    site: Site, api: HttpLoad, empty: HttpLoad, stack: Stack, mqtt_port: int
) -> dict:
    scans = [
        {"device_id": f"device-{number}", "wifi": scan["wifi"]}
        for number, scan in zip(range(DEVICES), itertools.cycle(site.scans))
    ]
    batches = [scans[first : first + 100] for first in range(0, len(scans), 100)]
    ones, hundreds = ([request_for("/v1/scans", one) for one in part] for part in (scans, batches))
    asks, long_asks = (
        [request_for("/v1/locate", one) for one in part] for part in (scans, batches)
    )
    await api.rates(ones, 128)  # Until the JVM is warm.
    memory_mb = [api.process.memory_info().rss / 1e6]
    rounds = []
    for _ in range(ROUNDS):
        figures = {"/v1/scans, 100 in a request, 8 clients": 100 * await api.rates(hundreds, 8)}
        for clients in 16, 64, 256:
            figures[f"Empty handler, {clients} clients"] = await empty.rates(ones, clients)
            figures[f"/v1/scans, one in a request, {clients} clients"] = await api.rates(
                ones, clients
            )
        figures["MQTT, one in a message"] = await _mqtt_rate(api, stack, mqtt_port, scans)
        rounds.append(figures)
    (first_s,) = await api.send(iter(asks[:1]))
    for figures in rounds:
        figures["/v1/locate, one in a request, 128 clients"] = await api.rates(asks, 128)
        figures["/v1/locate, 100 in a request, 8 clients"] = 100 * await api.rates(long_asks, 8)
    lone = [
        {
            "Empty handler": await empty.lone_ms(ones),
            "/v1/scans": await api.lone_ms(ones),
            "/v1/locate": await api.lone_ms(asks),
        }
        for _ in range(ROUNDS)
    ]
    memory_mb.append(api.process.memory_info().rss / 1e6)
    return {"rates": medians(rounds), "lone": medians(lone), "first_s": first_s, "mb": memory_mb}


def over_http_and_mqtt(site: Site, core: int, other_cores: set[int]) -> None:
    with beside(core, other_cores) as stack:
        worker = uvloop.run(_worker_rate(site, stack, core))
        model, registry = Model.read(site.model()), Registry(stack.settings())
        registry.publish("default", model)
        registry.activate("default", model.version, None)
        (tokens := site.work / "tokens").write_text(f"send {TOKEN}")
        broker = Mosquitto(site.work / "mosquitto", DURABLE[1])
        variables = stack.environment() | {
            "WAYFIX_API_TOKENS_FILE": str(tokens),
            "WAYFIX_API_MAX_REQUESTS_PER_S": "1000000",  # The load is many devices at one address.
            "WAYFIX_MQTT": broker.url,
            "WAYFIX_DEVICE": "cpu",
        }
        broker.start()
        broker.wait()
        with (
            serving(["wayfix", "api"], "Taking scans", site.work, core, variables) as api,
            serving(["benchmarks.speed.empty_api"], "running", site.work, core, {}) as empty,
        ):
            found = uvloop.run(_measure(site, api, empty, stack, broker.port))
        broker.stop()
    rates = {"A worker, on a backlog": worker} | found["rates"]
    rows = [[name, *(f"{one:,.0f}" for one in pair)] for name, pair in rates.items()]
    print_table(f"{site.name}: scans, on one core", ["", "A second", "A CPU-second"], rows)
    rows = [[name, *(f"{one:.1f}" for one in pair)] for name, pair in found["lone"].items()]
    print_table("A lone request (ms)", ["", "Median", "95th percentile"], rows)
    print(f"The first request to locate took {found['first_s']:.1f} s.")
    print("Memory: {:,.0f} MB taking scans in, and {:,.0f} MB at the end.".format(*found["mb"]))
