"""Sightings and receivers' forms through the API, against scans: `python -m` this module."""

import asyncio
import json
import os
import random
import re
import tempfile
from collections.abc import Callable
from pathlib import Path

import uvloop

from benchmarks.common import hardware, medians, peak_bytes, print_table
from benchmarks.mosquitto import DURABLE, Mosquitto, MqttDevice
from benchmarks.speed.api import HttpLoad, request_for, serving
from benchmarks.speed.stream import beside
from stream_app.ports import LOOPBACK

ROUNDS = 3
TAGS = 10_000
PATTERNS = 1000
READINGS = 18
"""In a scan, as UJIIndoorLoc's have on average."""
MESSAGES = 6000
"""For each figure by MQTT."""
REQUESTS = 1500
"""For each figure with one record in a request. With 100 in each there are a tenth as many."""
MERAKI_CLIENTS = 2000, 20_000
RNG = random.Random(0)  # noqa: S311
NAMED = [RNG.randbytes(6).hex(":") for _ in range(TAGS)]
_COUNTED = re.compile(rb"^wayfix_api_scans_total\{.*\} (\S+)$", re.MULTILINE)


def _tag(named_share: float = 1) -> str:
    return RNG.choice(NAMED) if RNG.random() < named_share else RNG.randbytes(6).hex(":")


def _signals(key: str) -> list[dict]:
    return [{key: name, "rssi": RNG.randint(-95, -40)} for name in NAMED[:6]]


def _scan() -> dict:
    return {"device_id": _tag(), "wifi": {name: RNG.randint(-95, -40) for name in NAMED[:READINGS]}}


def _sighting() -> dict:
    return {"device_id": _tag(), "receiver": "hall", "rssi": RNG.randint(-95, -40)}


def _raddec(named_share: float) -> dict:
    tag = _tag(named_share).replace(":", "")
    return {"transmitterId": tag, "rssiSignature": _signals("receiverId"), "timestamp": 1.7e12}


def _espresense(named_share: float) -> tuple[str, dict]:
    tag = _tag(named_share).replace(":", "")
    body = {"mac": tag, "id": tag, "rssi@1m": -71, "rssi": -80.25, "distance": 2.1, "int": 950}
    return f"espresense/devices/{tag}/hall", body


def _meraki(clients: int) -> dict:
    location = {
        "time": "2026-01-15T08:00:00Z",
        "x": 1.5,
        "y": 2.5,
        "rssiRecords": _signals("apMac"),
    }
    observations = [{"clientMac": _tag(0.01), "locations": [location] * 4} for _ in range(clients)]
    return {"version": "3.0", "type": "WiFi", "data": {"observations": observations}}


BY_HTTP: dict[str, Callable[[], dict]] = {
    "Scans": _scan,
    "Wayfix's sightings": _sighting,
    "Raddecs": lambda: _raddec(1),
    "Raddecs, 99% passers-by": lambda: _raddec(0.01),
}
BY_MQTT: dict[str, Callable[[], tuple[str, dict]]] = {
    "Scans": lambda: ("wayfix/scans/default/cart", _scan()),
    "Wayfix's sightings": lambda: ("wayfix/scans/default/tag", _sighting()),
    "ESPresense": lambda: _espresense(1),
    "ESPresense, 99% passers-by": lambda: _espresense(0.01),
}


async def _cpu_s(api: HttpLoad, requests: list[bytes], clients: int) -> float:
    cpu_s, turns = api.cpu_s(), iter(requests)
    await asyncio.gather(*(api.send(turns) for _ in range(clients)))
    return api.cpu_s() - cpu_s


async def _counted(api: HttpLoad) -> float:
    reader, writer = await asyncio.open_connection(LOOPBACK, api.port)
    writer.write(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n")
    counts = _COUNTED.findall(await reader.read())
    writer.close()
    return sum(map(float, counts))


async def _mqtt_cpu_s(api: HttpLoad, port: int, messages: list[tuple[str, dict]]) -> float:
    """With QoS 0, as receivers publish. The API is held until they all wait for it."""
    wanted = await _counted(api) + len(messages)
    *others, last = [(topic, json.dumps(body).encode()) for topic, body in messages]
    api.process.suspend()
    try:
        with MqttDevice(port) as device:
            for message in others:
                device.client.publish(*message)
            device.client.publish(*last, qos=1).wait_for_publish()
    finally:
        api.process.resume()
    cpu_s = api.cpu_s()
    while await _counted(api) < wanted:  # noqa: ASYNC110
        await asyncio.sleep(0.3)
    return api.cpu_s() - cpu_s


async def _round(api: HttpLoad, mqtt_port: int) -> dict[str, float]:
    """Microseconds of the API's CPU for each record."""
    figures = {}
    for count, requests, clients in (1, REQUESTS, 64), (100, REQUESTS // 10, 8):
        for name, make in BY_HTTP.items():
            bodies = (
                [make() for _ in range(count)] if count > 1 else make() for _ in range(requests)
            )
            cpu_s = await _cpu_s(api, [request_for("/v1/scans", one) for one in bodies], clients)
            figures[f"HTTP, {count} in a request: {name}"] = 1e6 * cpu_s / (count * requests)
    for name, make_message in BY_MQTT.items():
        cpu_s = await _mqtt_cpu_s(api, mqtt_port, [make_message() for _ in range(MESSAGES)])
        figures[f"MQTT: {name}"] = 1e6 * cpu_s / MESSAGES
    return figures


async def _measure(api: HttpLoad, mqtt_port: int) -> None:
    figures = medians([await _round(api, mqtt_port) for _ in range(ROUNDS)])
    rows = [[name, f"{microseconds:.0f}"] for name, microseconds in figures.items()]
    print_table(f"With {TAGS:,} ids and {PATTERNS:,} patterns", ["", "CPU for each (µs)"], rows)
    rows = []
    for clients in MERAKI_CLIENTS:
        request = request_for("/v1/meraki", _meraki(clients))
        cpu_s, peak_mb = await _cpu_s(api, [request], 1), peak_bytes(api.process.pid) / 1e6
        rows.append([f"{clients:,}", f"{len(request) / 1e6:.0f}", f"{cpu_s:.2f}", f"{peak_mb:.0f}"])
    print_table("A Meraki post", ["Clients", "MB", "CPU (s)", "Peak memory (MB)"], rows)


def main() -> None:
    print(hardware(), end="\n\n")
    *other_cores, core = sorted(os.sched_getaffinity(0))
    with tempfile.TemporaryDirectory() as scratch, beside(core, {*other_cores}) as stack:
        work = Path(scratch)
        patterns = [f"{RNG.randbytes(4).hex('-')}-*" for _ in range(PATTERNS)]
        (work / "tags").write_text("\n".join(NAMED + patterns))
        broker = Mosquitto(work / "mosquitto", DURABLE[1])
        variables = stack.environment() | {
            "WAYFIX_TAGS_FILE": str(work / "tags"),
            "WAYFIX_MQTT": broker.url,
            "WAYFIX_MQTT_TOPICS": "espresense/#",
        }
        broker.start()
        try:
            broker.wait()
            with serving(["wayfix", "api"], "Taking scans", work, core, variables) as api:
                uvloop.run(_measure(api, broker.port))
        finally:
            broker.stop()


if __name__ == "__main__":
    main()
