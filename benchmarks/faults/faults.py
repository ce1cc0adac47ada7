"""The faults. Each breaks something and repairs it, and raises if a worker takes it wrongly."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http import HTTPStatus
from random import Random

from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaError

from benchmarks.faults.bombs import Bomb
from benchmarks.faults.brittle import SHORT_OF_MEMORY
from benchmarks.faults.ledger import Kind
from benchmarks.faults.rig import Rig, until
from benchmarks.faults.servers import signal_to, start, stop
from stream_app.kafka.clients import connection, new_consumer
from stream_app.kafka.topics import PARTITIONS, create_topics, partition_counts

Fault = Callable[[Rig, Random], Awaitable[None]]

BURST = 500
"""Scans at once: several times as many as fit in memory under `out_of_memory`."""
FLOOD = 20_000
"""Records of garbage at once."""
BOMB_MEBIBYTES = 1000
PAUSE_S = (10, 13)
"""Longer than the group's session."""


class WrongReactionError(Exception):
    pass


def expect(holds: object, what: str) -> None:
    if not holds:
        raise WrongReactionError(what)


async def sigkill(rig: Rig, rng: Random) -> None:
    await rng.choice(rig.running_workers()).end(signal.SIGKILL)
    rig.add_worker()
    await asyncio.sleep(1)  # So that some scans are waiting for the dead worker.


async def sigterm(rig: Rig, rng: Random) -> None:
    repeats = rig.ledger.account.repeats
    expect(await rng.choice(rig.running_workers()).end(signal.SIGTERM) == 0, "a clean exit")
    rig.add_worker()
    await rig.caught_up()
    expect(rig.ledger.account.repeats == repeats, "no repeats")


async def long_pause(rig: Rig, rng: Random) -> None:
    child = rng.choice(rig.running_workers()).child
    signal_to(child, signal.SIGSTOP)
    await asyncio.sleep(rng.uniform(*PAUSE_S))
    signal_to(child, signal.SIGCONT)


async def join_and_leave(rig: Rig, rng: Random) -> None:
    rig.add_worker()
    await rig.all_ready()
    expect(await rng.choice(rig.running_workers()).end(signal.SIGTERM) == 0, "a clean exit")


async def swap(rig: Rig, _: Random) -> None:
    rig.swap()
    await asyncio.sleep(1)


async def broker_restart(rig: Rig, rng: Random) -> None:
    broker = rng.choice(rig.servers.brokers)
    await stop(broker)
    await start(broker)
    await wait_in_sync(rig)


async def leader_death(rig: Rig, rng: Random) -> None:
    async with rig.admin() as admin:
        (topic,) = await admin.describe_topics([rig.settings.positions])
    broker = rig.servers.brokers[rng.choice(topic["partitions"])["leader"]]
    await stop(broker, gently=False)
    await asyncio.sleep(1)
    if len(rig.servers.brokers) > 1:
        await rig.caught_up()
    await start(broker)
    await wait_in_sync(rig)


async def kafka_outage(rig: Rig, rng: Random) -> None:
    await stop(*rig.servers.brokers, gently=False)
    await asyncio.sleep(rng.uniform(1, 20))
    await start(*rig.servers.brokers)
    await wait_in_sync(rig)


async def wait_in_sync(rig: Rig) -> None:
    """Or the next fault could take a second copy away, which no client could survive."""
    while True:
        await asyncio.sleep(0.5)
        with suppress(KafkaError):
            async with rig.admin() as admin:
                parts = [
                    part for one in await admin.describe_topics() for part in one["partitions"]
                ]
            if parts and all(len(part["isr"]) == len(part["replicas"]) for part in parts):
                return


async def connections_cut(rig: Rig, rng: Random) -> None:
    for _ in range(rng.randint(1, 4)):
        for proxy in rig.servers.proxies:
            proxy.cut()
        await asyncio.sleep(rng.random())


async def connections_stall(rig: Rig, rng: Random) -> None:
    rng.choice(rig.servers.proxies).stall()
    await asyncio.sleep(1)


async def sends_refused(rig: Rig, _: Random) -> None:
    async def limit_positions_to(size: int) -> None:
        limit = {"max.message.bytes": str(size)}
        topic = ConfigResource(ConfigResourceType.TOPIC, rig.settings.positions, limit)
        async with rig.admin() as admin:
            await admin.alter_configs([topic])

    restarts = len(rig.restarts)
    await limit_positions_to(100)
    await until(lambda: len(rig.restarts) > restarts)
    await limit_positions_to(1 << 20)
    expect("MessageSizeTooLarge" in rig.restarts[restarts], "an exit that names the refusal")


async def redis_down(rig: Rig, rng: Random) -> None:
    await stop(rig.servers.redis, gently=rng.random() < 1 / 2)
    await asyncio.sleep(1)
    await rig.caught_up()
    await start(rig.servers.redis)


async def redis_down_at_start(rig: Rig, rng: Random) -> None:
    leaving = rng.choice(rig.running_workers())
    await stop(rig.servers.redis)
    worker = rig.add_worker()
    await until(lambda: b"Cannot use Redis" in worker.child.log.read_bytes())
    expect(await worker.status("readyz") != HTTPStatus.OK, "unready with no model")
    await start(rig.servers.redis)
    await leaving.end(signal.SIGTERM)


async def inference_raises(rig: Rig, rng: Random) -> None:
    await _send(rig, rng.randint(1, 5), Kind.POISON)


async def flood_of_garbage(rig: Rig, _: Random) -> None:
    sizes = [worker.child.log.stat().st_size for worker in rig.running_workers()]
    await _send(rig, FLOOD, Kind.GARBAGE)
    await rig.caught_up()
    grown = sum(worker.child.log.stat().st_size for worker in rig.running_workers()) - sum(sizes)
    expect(grown < FLOOD / 10, "a quiet log")


async def out_of_memory(rig: Rig, _: Random) -> None:
    (rig.folder / SHORT_OF_MEMORY).touch()
    await _send(rig, BURST, Kind.SCAN)
    await rig.caught_up()
    (rig.folder / SHORT_OF_MEMORY).unlink()


async def _send(rig: Rig, count: int, kind: Kind) -> None:
    async with rig.sending:
        await rig.send(rig.ledger.make(count, kind))


async def compressed_transactions(rig: Rig, rng: Random) -> None:
    codec = rng.choice(["gzip", "snappy", "lz4", "zstd"])
    options = {"compression_type": codec, "transactional_id": "faults", "linger_ms": 20}
    async with AIOKafkaProducer(**connection(rig.settings), **options) as producer, rig.sending:
        for kind in Kind.ABORTED, Kind.SCAN:
            await producer.begin_transaction()
            for key, value in rig.ledger.make(BURST, kind):
                await producer.send(rig.settings.scans, value, key)
            await producer.flush()
            is_aborted = kind is Kind.ABORTED
            await (producer.abort_transaction if is_aborted else producer.commit_transaction)()


async def compression_bomb(rig: Rig, rng: Random) -> None:
    peaks = {worker: worker.peak_bytes() for worker in rig.running_workers()}
    bomb = await asyncio.to_thread(Bomb.of_mebibytes, "zstd", BOMB_MEBIBYTES)
    partition = rng.randrange(PARTITIONS)
    async with AIOKafkaProducer(**connection(rig.settings), acks="all") as producer:
        offset = await bomb.send(producer, rig.settings.scans, partition)
    await until(lambda: (partition, offset + bomb.records - 1) in rig.ledger.oversized_batches)
    grown = max(worker.peak_bytes() - peak for worker, peak in peaks.items())
    expect(grown < (BOMB_MEBIBYTES << 20) / 4, "bounded memory")


async def topic_missing(rig: Rig, _: Random) -> None:
    topic, restarts = rig.settings.dead_letters, len(rig.restarts)
    async with rig.sending, rig.admin() as admin:
        await rig.caught_up()
        await rig.cancel(topic)
        await admin.delete_topics([topic])
    await until(lambda: len(rig.restarts) > restarts)
    expect(topic in rig.restarts[restarts], "an exit that names the topic")
    is_missing = not (await partition_counts(rig.settings))[topic]
    await create_topics(rig.settings)
    rig.listen(topic)
    expect(is_missing, "no worker to create the topic")


async def offset_expired(rig: Rig, _: Random) -> None:
    """The group's offsets are left pointing at records that retention has deleted."""
    count, group = len(rig.running_workers()), rig.settings.consumer_group
    async with rig.sending:  # Or the deletion would take the starts of open windows.
        await rig.windows_closed()
        await asyncio.gather(*(worker.end(signal.SIGTERM) for worker in rig.running_workers()))
    async with rig.admin() as admin, new_consumer(rig.settings, group) as consumer:
        done: dict[TopicPartition, int] = {
            partition: committed.offset
            for partition, committed in (await admin.list_consumer_group_offsets(group)).items()
        }
        await admin.delete_records({one: RecordsToDelete(offset) for one, offset in done.items()})
        consumer.assign([*done])
        await consumer.commit(dict.fromkeys(done, 0))
    for _worker in range(count):
        rig.add_worker()


FAULTS: dict[str, Fault] = {
    fault.__name__: fault
    for fault in (
        *(sigkill, sigterm, long_pause, join_and_leave, swap),
        *(broker_restart, leader_death, kafka_outage, connections_cut, connections_stall),
        *(sends_refused, redis_down, redis_down_at_start, inference_raises, out_of_memory),
        *(flood_of_garbage, compressed_transactions, compression_bomb),
        *(topic_missing, offset_expired),
    )
}
ENDING_WORKERS = frozenset({"sends_refused", "topic_missing"})
"""After any other fault, a worker that exits or turns unhealthy has failed."""
QUICK = (
    *("swap", "connections_cut", "redis_down", "inference_raises", "out_of_memory"),
    *("flood_of_garbage", "compressed_transactions"),
)
"""These restart no worker and no broker."""
