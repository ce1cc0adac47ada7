"""Connections to Kafka, with the options that Wayfix's promises rest on."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager
from functools import lru_cache
from itertools import zip_longest
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import TopicAuthorizationFailedError
from aiokafka.partitioner import murmur2
from aiokafka.producer.message_accumulator import BatchBuilder

from stream_app.kafka.diagnosis import denied
from stream_app.kafka.patches import patch_aiokafka
from stream_app.kafka.patches.record_costs import fill
from stream_app.kafka.security import brokers, security
from stream_app.records import Message
from stream_app.settings import Settings

log = logging.getLogger(__name__)

REBALANCE_MARGIN_S = 2
"""A rebalance may take this much longer than a session."""
JOIN_MARGIN_S = 5
"""A request to join waits for the rebalance, so its timeout is at least this much longer again."""
HEARTBEATS_IN_A_SESSION = 8
"""A member learns of a rebalance at its next heartbeat, so by default it sends one a second."""
PRODUCER_BATCH_BYTES = 256 * 1024
"""A broker takes batches of up to 1 MiB unless told otherwise. One record may exceed this size."""
FRAMING_BYTES = 512
"""More than a request adds to each of its batches, the topic's name included."""


def connection(settings: Settings) -> dict[str, Any]:
    """The options of every client."""
    patch_aiokafka()
    joining_s = settings.kafka_session_timeout_s + REBALANCE_MARGIN_S + JOIN_MARGIN_S
    return security(settings) | {
        "bootstrap_servers": brokers(settings),
        "client_id": "wayfix",
        "request_timeout_ms": 1000 * max(settings.kafka_request_timeout_s, joining_s),
        "connections_max_idle_ms": 1000 * settings.kafka_max_idle_s,
        "metadata_max_age_ms": 1000 * settings.kafka_max_idle_s,
    }


def new_consumer(settings: Settings, group: str | None) -> AIOKafkaConsumer:
    session_ms = 1000 * settings.kafka_session_timeout_s
    return AIOKafkaConsumer(
        **connection(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=session_ms,
        rebalance_timeout_ms=session_ms + 1000 * REBALANCE_MARGIN_S,
        heartbeat_interval_ms=session_ms // HEARTBEATS_IN_A_SESSION,
    )


@asynccontextmanager
async def reading_with(consumer: AIOKafkaConsumer) -> AsyncIterator[AIOKafkaConsumer]:
    try:
        await consumer.start()
        yield consumer
    finally:
        # Stopping hangs while the broker is away, and raises CancelledError after a failed fetch.
        await asyncio.wait([asyncio.create_task(consumer.stop())], timeout=5)


@lru_cache(maxsize=1 << 17)
def _key_hash(key: bytes) -> int:
    """The Java client's hash, so that a device lands where other producers put it."""
    return int(murmur2(key)) & 0x7FFFFFFF


class Sender:
    """Sends whole batches: a future for each record would cost more than locating it."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._producer: AIOKafkaProducer = None
        self._sending = asyncio.Lock()

    @classmethod
    @asynccontextmanager
    async def connected(cls, settings: Settings) -> AsyncIterator["Sender"]:
        sender = cls(settings)
        try:
            await sender.connect()
            yield sender
        finally:
            await sender._disconnect()

    async def connect(self) -> None:
        """Afresh, which is the only way on for an idempotent producer that has lost a batch."""
        await self._disconnect()
        self._producer = AIOKafkaProducer(
            **connection(self._settings),
            acks="all",
            enable_idempotence=True,
            max_batch_size=PRODUCER_BATCH_BYTES,
        )
        await asyncio.wait_for(self._producer.start(), self._settings.kafka_request_timeout_s)

    async def _disconnect(self) -> None:
        if self._producer:
            # Stopping flushes, which never ends while the broker is away.
            await asyncio.wait([asyncio.create_task(self._producer.stop())], timeout=2)

    async def is_in_reach(self) -> bool:
        return bool(await self._producer.client.force_metadata_update())

    async def send(self, topic: str, messages: Iterable[Message]) -> None:
        """Returns once Kafka has acknowledged them all. Those with one key keep their order."""
        partitions = len(await self._producer.partitions_for(topic))
        queues: defaultdict[int, list[Message]] = defaultdict(list)
        for message in messages:
            queues[_key_hash(message[0]) % partitions].append(message)
        async with self._sending:
            for request in self._requests(queues):
                await self._send_request(topic, request)

    def _requests(self, queues: dict[int, list[Message]]) -> Iterator[dict[int, BatchBuilder]]:
        """A batch for each of some partitions. Aiokafka would send all that it holds at once."""
        for turn in zip_longest(*map(self._batches, queues.values())):
            request: dict[int, BatchBuilder] = {}
            size = 0
            for partition, batch in zip(queues, turn, strict=True):
                if batch is None:
                    continue
                size += (own_size := batch.size() + FRAMING_BYTES)
                if request and size > self._settings.kafka_max_request_bytes:
                    yield request
                    request, size = {}, own_size
                request[partition] = batch
            yield request

    def _batches(self, messages: list[Message]) -> Iterator[BatchBuilder]:
        taken = 0
        while taken < len(messages):
            taken += fill(batch := self._producer.create_batch(), messages, taken)
            yield batch

    async def _send_request(self, topic: str, batches: dict[int, BatchBuilder]) -> None:
        # An idempotent producer retries for ever, and says nothing.
        warning = asyncio.get_running_loop().call_later(
            2 * self._settings.kafka_request_timeout_s,
            log.warning,
            "Kafka has not acknowledged %d bytes for %s. Retrying. If it is up, its limit may be"
            " lower than WAYFIX_KAFKA_MAX_REQUEST_BYTES.",
            sum(batch.size() for batch in batches.values()),
            topic,
        )
        try:
            acks = [
                await self._producer.send_batch(batch, topic, partition=partition)
                for partition, batch in batches.items()
            ]
            await asyncio.gather(*acks)
        except TopicAuthorizationFailedError as error:
            raise denied("Write", f"topic {topic}") from error
        finally:
            warning.cancel()
