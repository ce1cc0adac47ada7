"""A real Mosquitto on loopback, and a device that publishes to it."""

import getpass
import threading
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from stream_app.ports import LOOPBACK, free_port
from wayfix.stack.child import Child
from wayfix.stack.programs import from_conda_forge
from wayfix.stack.servers import Program

DURABLE = ("persistence true", "max_queued_messages 0")
"""What the manual advises. By default Mosquitto forgets at a restart, and queues 1,000."""


class Mosquitto(Program):
    _ready_words = " running"

    def __init__(self, folder: Path, *options: str) -> None:
        self.port = free_port(0, "Mosquitto")
        self.url = f"mqtt://{LOOPBACK}:{self.port}"
        self._folder = folder
        self._options = [
            f"user {getpass.getuser()}",  # Under root it would become one who cannot read here.
            f"listener {self.port} {LOOPBACK}",
            "allow_anonymous true",
            *options,
        ]

    def start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        (config := self._folder / "mosquitto.conf").write_text("\n".join([*self._options, ""]))
        program = from_conda_forge("mosquitto") / "sbin/mosquitto"
        self.child = Child("Mosquitto", [program, "-c", config], self._folder)


class MqttDevice:
    """It sends again, after reconnecting, whatever the broker has not acknowledged."""

    def __init__(self, port: int) -> None:
        self.client = Client(CallbackAPIVersion.VERSION2)
        self.client.max_inflight_messages = 1000
        self.client.reconnect_delay_set(1, 1)
        self._acknowledged = threading.Semaphore(0)
        self.client.on_publish = lambda *_: self._acknowledged.release()
        self._port = port

    def __enter__(self) -> Self:
        self.client.connect(LOOPBACK, self._port)
        self.client.loop_start()
        return self

    def __exit__(self, *_: object) -> None:
        self.client.disconnect()
        self.client.loop_stop()

    def publish(
        self, messages: Iterable[tuple[str, bytes]], timeout_s: float = 120, *, retain: bool = False
    ) -> None:
        """Returns once the broker has acknowledged them all."""
        for _ in [self.client.publish(*message, qos=1, retain=retain) for message in messages]:
            if not self._acknowledged.acquire(timeout=timeout_s):
                raise TimeoutError
