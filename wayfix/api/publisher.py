"""Writing many callers' messages to Kafka together, and telling each once Kafka has them."""

import asyncio
import logging
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NoReturn

from stream_app.cancellation import raise_if_cancelled
from stream_app.errors import ServerError
from stream_app.kafka.clients import Sender
from stream_app.kafka.diagnosis import kafka_errors
from stream_app.kafka.topics import require_topics
from stream_app.records import Message
from stream_app.settings import Settings
from wayfix.api import metrics

log = logging.getLogger(__name__)

ACK_TIMEOUT_S = 5
"""After this, Kafka is taken to be away. A device should hear so before its own timeout."""
PROBE_EVERY_S = 2
"""While nothing is being sent, so that readiness follows an outage."""
RETRY_S = 1
"""Between connections that fail."""


@dataclass
class _Write:
    """All that was published while the write before it was under way."""

    by_topic: defaultdict[str, list[Message]] = field(default_factory=lambda: defaultdict(list))
    settled: asyncio.Event = field(default_factory=asyncio.Event)
    is_acknowledged: bool = False


class Publisher:
    """While Kafka is away it holds one write, and refuses the rest at once."""

    def __init__(self, settings: Settings, topics: list[str]) -> None:
        self.problem: str | None = None
        """Why Kafka cannot be used."""
        self.available, self.has_published = asyncio.Event(), False
        self._settings, self._topics = settings, topics
        self._next = _Write()
        self._has_work = asyncio.Event()
        metrics.CONNECTED.labels("kafka").set_function(self.available.is_set)

    async def publish(self, topic: str, messages: list[Message]) -> bool:
        """Whether Kafka has acknowledged them. If not, they may still arrive."""
        return not self.problem and (await self._join_next(topic, messages)).is_acknowledged

    async def publish_eventually(self, topic: str, messages: list[Message]) -> None:
        write = _Write()
        while messages and not write.is_acknowledged:
            await self.available.wait()
            write = await self._join_next(topic, messages)
            await self.available.wait()  # A late write may get through, and is then not repeated.

    async def _join_next(self, topic: str, messages: list[Message]) -> _Write:
        write = self._next
        write.by_topic[topic] += messages
        self._has_work.set()
        await write.settled.wait()
        return write

    async def run(self) -> NoReturn:
        settings = self._settings
        first_connection = self._give_up_later(_Write())
        while True:
            try:
                await require_topics(settings, *self._topics)
                async with kafka_errors(settings), Sender.connected(settings) as sender:
                    first_connection.cancel()
                    while True:
                        raise_if_cancelled()
                        self._become_available()
                        await self._write_next(sender)
            except ServerError as error:
                first_connection.cancel()
                self._become_unavailable(str(error))
            raise_if_cancelled()
            await asyncio.sleep(RETRY_S)

    async def _write_next(self, sender: Sender) -> None:
        if not self._next.by_topic:
            with suppress(TimeoutError):
                async with asyncio.timeout(PROBE_EVERY_S):
                    await self._has_work.wait()
        self._has_work.clear()
        write, self._next = self._next, _Write()
        # A late write goes on, since the producer would deliver it even if it were abandoned.
        timer = self._give_up_later(write)
        try:
            for topic, messages in write.by_topic.items():
                await sender.send(topic, messages)
                self.has_published = True
            if not (write.by_topic or await sender.is_in_reach()):
                raise TimeoutError
            write.is_acknowledged = True
        finally:
            timer.cancel()
            if not write.is_acknowledged:
                self.available.clear()
            write.settled.set()

    def _give_up_later(self, write: _Write) -> asyncio.TimerHandle:
        def give_up() -> None:
            address = self._settings.kafka
            self._become_unavailable(f"Kafka at {address} has not answered for {ACK_TIMEOUT_S} s.")
            write.settled.set()

        return asyncio.get_running_loop().call_later(ACK_TIMEOUT_S, give_up)

    def _become_available(self) -> None:
        if self.problem:
            log.info("Kafka is in reach again.")
        self.problem = None
        self.available.set()

    def _become_unavailable(self, problem: str) -> None:
        if problem != self.problem:
            log.warning("%s Refusing scans until that changes.", problem)
        self.problem = problem
        self.available.clear()
        self._next.settled.set()
        self._next = _Write()
