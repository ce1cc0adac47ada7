"""The same rig with the API in front: half of the devices send over HTTP, and half over MQTT.

A device sends a scan again until it is acknowledged, and then never again. So a scan that gets no
position was lost after its acknowledgement.
"""

import asyncio
import os
import signal
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from random import Random

import aiohttp

from benchmarks.faults.faults import (
    Fault,
    broker_restart,
    expect,
    kafka_outage,
    leader_death,
    wait_in_sync,
)
from benchmarks.faults.rig import Rig, until
from benchmarks.faults.servers import signal_to, start, stop
from benchmarks.mosquitto import DURABLE, Mosquitto, MqttDevice
from stream_app.ports import LOOPBACK, free_port
from stream_app.records import Message
from wayfix.stack.child import WAYFIX, Child

HTTP_CLIENTS = 8
MQTT_MESSAGES_AT_ONCE = 500
SCANS_IN_A_REQUEST = 10
"""Few, so that a kill is likely to find requests under way."""


class IntakeRig(Rig):
    # The API would refuse garbage, where a worker makes a dead letter.
    sends_garbage = sends_sightings = False

    @asynccontextmanager
    async def in_front(self) -> AsyncIterator[None]:
        self.mosquitto = Mosquitto(self.folder / "mosquitto", *DURABLE)
        self._port, self._queues = free_port(0, "the API"), [deque() for _ in range(HTTP_CLIENTS)]
        self._mqtt_queue = deque()
        await start(self.mosquitto)
        try:
            await self.start_api()
            async with aiohttp.ClientSession(f"http://{LOOPBACK}:{self._port}") as session:
                for number, queue in enumerate(self._queues):
                    self._tasks[f"http-{number}"] = asyncio.create_task(_post(session, queue))
                with MqttDevice(self.mosquitto.port) as device:
                    self._tasks["mqtt"] = asyncio.create_task(_publish(device, self._mqtt_queue))
                    yield
        finally:
            await asyncio.to_thread(self.api.stop)
            await stop(self.mosquitto)

    async def start_api(self) -> None:
        variables = {
            "WAYFIX_KAFKA": self.settings.kafka,
            "WAYFIX_REDIS": self.servers.redis.url,
            "WAYFIX_MQTT": self.mosquitto.url,
        }
        command = [*WAYFIX, "api", f"--port={self._port}"]
        self.api = Child("API", command, self.folder, os.environ | variables)
        await asyncio.to_thread(self.api.wait_for_log, "Taking scans")

    async def end_api(self, number: signal.Signals) -> int | None:
        signal_to(self.api, number)
        await until(lambda: self.api.exit_code() is not None)
        return self.api.exit_code()

    async def send(self, messages: list[Message]) -> None:
        for key, value in messages:
            client, is_mqtt = divmod(int(key.rpartition(b"-")[2]), 2)
            if is_mqtt:
                self._mqtt_queue.append((f"wayfix/scans/default/{key.decode()}", value))
            else:
                self._queues[client % HTTP_CLIENTS].append(value)


async def _publish(device: MqttDevice, queue: deque[tuple[str, bytes]]) -> None:
    """It waits for acknowledgements, since as Paho reconnects, new messages overtake old ones."""
    while True:
        await until(lambda: queue)
        messages = [queue.popleft() for _ in range(min(len(queue), MQTT_MESSAGES_AT_ONCE))]
        await asyncio.to_thread(device.publish, messages)


async def _post(session: aiohttp.ClientSession, queue: deque[bytes]) -> None:
    while True:
        await until(lambda: queue)
        body = b"\n".join(queue.popleft() for _ in range(min(len(queue), SCANS_IN_A_REQUEST)))
        while not await _is_accepted(session, body):  # noqa: ASYNC110
            await asyncio.sleep(0.1)


async def _is_accepted(session: aiohttp.ClientSession, body: bytes) -> bool:
    with suppress(aiohttp.ClientError):
        async with session.post("/v1/scans", data=body) as response:
            is_told_to_retry = "Retry-After" in response.headers
            expect(response.status == HTTPStatus.ACCEPTED or is_told_to_retry, "202 or a retry")
            return response.status == HTTPStatus.ACCEPTED
    return False


async def api_sigkill(rig: IntakeRig, rng: Random) -> None:
    await asyncio.sleep(rng.random())
    await rig.end_api(signal.SIGKILL)
    await rig.start_api()


async def api_sigterm(rig: IntakeRig, rng: Random) -> None:
    await asyncio.sleep(rng.random())
    expect(await rig.end_api(signal.SIGTERM) == 0, "a clean exit")
    await rig.start_api()


async def mosquitto_restart(rig: IntakeRig, rng: Random) -> None:
    await stop(rig.mosquitto)
    await asyncio.sleep(rng.uniform(0, 3))
    await start(rig.mosquitto)


async def api_sigkill_in_outage(rig: IntakeRig, _: Random) -> None:
    """Whatever the API had acknowledged but only held in memory would now be lost."""
    await stop(*rig.servers.brokers, gently=False)
    await asyncio.to_thread(rig.api.wait_for_log, "Refusing scans")
    await rig.end_api(signal.SIGKILL)
    await rig.start_api()
    await start(*rig.servers.brokers)
    await wait_in_sync(rig)


INTAKE_FAULTS: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (
        *(api_sigkill, api_sigterm, api_sigkill_in_outage, mosquitto_restart),
        *(broker_restart, leader_death, kafka_outage),
    )
}
