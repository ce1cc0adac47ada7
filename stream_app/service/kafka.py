"""Connections to Kafka, with the options that Wayfix's promises rest on."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import lru_cache
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.errors import KafkaConnectionError, KafkaError
from aiokafka.partitioner import murmur2

from stream_app.errors import InputError, ServerError
from stream_app.settings import Settings

Message = tuple[bytes, bytes]
"""A key and a value."""

CONNECT_TIMEOUT_S = 15
# A broker takes batches of up to 1 MiB unless told otherwise. One record may exceed this size.
PRODUCER_BATCH_BYTES = 256 * 1024


@contextmanager
def kafka_errors(settings: Settings) -> Iterator[None]:
    try:
        yield
    except (KafkaConnectionError, TimeoutError) as error:
        raise ServerError(f"Cannot reach Kafka at {settings.kafka}.") from error
    except KafkaError as error:
        raise ServerError(f"Kafka at {settings.kafka} failed: {error}.") from error


def connection(settings: Settings) -> dict[str, Any]:
    brokers = [broker.strip() for broker in settings.kafka.split(",")]
    if not all(broker.rpartition(":")[2].isdigit() and "/" not in broker for broker in brokers):
        raise InputError("WAYFIX_KAFKA must be host:port, or several of them with commas between.")
    return {"bootstrap_servers": brokers, "client_id": "wayfix"}


def new_consumer(settings: Settings, group: str | None) -> AIOKafkaConsumer:
    return AIOKafkaConsumer(
        **connection(settings),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
        session_timeout_ms=10_000,
        heartbeat_interval_ms=1000,
    )


@lru_cache(maxsize=1 << 17)
def _key_hash(key: bytes) -> int:
    """The Java client's hash, so that a device lands where other producers put it."""
    return int(murmur2(key)) & 0x7FFFFFFF


class Sender:
    """Sends whole batches: a future for each record would cost more than locating it."""

    def __init__(self, producer: AIOKafkaProducer) -> None:
        self._producer = producer

    @classmethod
    @asynccontextmanager
    async def connected(cls, settings: Settings) -> AsyncIterator["Sender"]:
        producer = AIOKafkaProducer(
            **connection(settings),
            acks="all",
            enable_idempotence=True,
            max_batch_size=PRODUCER_BATCH_BYTES,
        )
        try:
            await asyncio.wait_for(producer.start(), CONNECT_TIMEOUT_S)
            yield cls(producer)
        finally:
            # Stopping flushes, which never ends while the broker is away.
            await asyncio.wait([asyncio.create_task(producer.stop())], timeout=2)

    async def send(self, topic: str, messages: Iterable[Message]) -> None:
        """Returns once Kafka has acknowledged them all. Those with one key keep their order."""
        partitions = len(await self._producer.partitions_for(topic))
        queues: defaultdict[int, list[Message]] = defaultdict(list)
        for message in messages:
            queues[_key_hash(message[0]) % partitions].append(message)
        await asyncio.gather(*(self._send_to(topic, *queue) for queue in queues.items()))

    async def _send_to(self, topic: str, partition: int, messages: list[Message]) -> None:
        batch = self._producer.create_batch()
        for key, value in messages:
            while batch.append(key=key, value=value, timestamp=None) is None:
                await (await self._producer.send_batch(batch, topic, partition=partition))
                batch = self._producer.create_batch()
        await (await self._producer.send_batch(batch, topic, partition=partition))

    async def broker_answers(self) -> bool:
        return bool(await self._producer.client.force_metadata_update())
