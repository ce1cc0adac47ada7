"""How batches are cut from a real topic."""

import asyncio

import pytest
from aiokafka import TopicPartition

from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.kafka.topics import create_topics
from stream_app.service.worker import batching as module
from stream_app.service.worker.batching import Batching
from stream_app.service.worker.handler import BatchCost
from stream_app.settings import Settings

FROM_MANY_SITES = BatchCost(records=2048, sites=200, seconds=0.1)


class Topic:
    """One partition, of records that are about a kilobyte each."""

    def __init__(self, settings, sender, consumer):
        self.settings, self.sender, self.consumer = settings, sender, consumer

    def batching(self, **changes):
        self.consumer.assign([TopicPartition(self.settings.scans, 0)])
        return Batching(self.settings.model_copy(update=changes), self.consumer)

    async def send(self, count):
        await self.sender.send(self.settings.scans, [(b"cart", b"x" * 1000)] * count)


@pytest.fixture
async def topic(settings):
    await create_topics(settings, partitions=1)
    async with (
        Sender.connected(settings) as sender,
        reading_with(new_consumer(settings, group=None)) as consumer,
    ):
        yield Topic(settings, sender, consumer)


async def next_offsets(batching):
    while not (records := await batching.gather()):
        pass
    return [record.offset for part in records.values() for record in part]


async def test_a_lone_record_goes_at_once_and_the_next_wait_until_there_are_enough(
    topic, monkeypatch
):
    monkeypatch.setattr(module, "PACE_S", 10)
    batching = topic.batching()
    await topic.send(1)
    assert await next_offsets(batching) == [0]
    for _ in range(3):
        await topic.send(1)
        assert not await batching.gather()
    await topic.send(module.WORTHWHILE_RECORDS)
    assert await next_offsets(batching) == [*range(1, 4 + module.WORTHWHILE_RECORDS)]


async def test_a_batch_has_all_that_came_while_the_last_was_in_hand(topic):
    batching = topic.batching()
    await topic.send(1)
    assert await next_offsets(batching) == [0]
    for _ in range(2):
        await topic.send(1)
        await asyncio.sleep(2 * module.PACE_S)
    assert await next_offsets(batching) == [1, 2]


async def test_a_batch_waits_to_fill_if_it_is_told_to(topic):
    gathering = asyncio.create_task(
        next_offsets(topic.batching(batch_wait_ms=10_000, batch_size=3))
    )
    for _ in range(4):
        await topic.send(1)
        await asyncio.sleep(2 * module.PACE_S)
    assert await gathering == [0, 1, 2]


async def test_a_grown_batch_takes_several_fetches_up_to_its_bytes(topic, monkeypatch):
    monkeypatch.setattr(module, "MAX_CALL_BYTES", 3_000_000)
    monkeypatch.setattr(module, "IDLE_BATCH_S", 10)
    await topic.send(5500)
    batching = topic.batching()
    batching.resize(FROM_MANY_SITES)
    first, rest = await next_offsets(batching), await next_offsets(batching)
    assert 3000 < len(first) < 4100
    assert first + rest == [*range(5500)]


async def test_what_was_gathered_before_a_rebalance_is_dropped(topic):
    batching = topic.batching(batch_wait_ms=10_000)
    await topic.send(1)
    gathering = asyncio.create_task(next_offsets(batching))
    while not await topic.consumer.position(TopicPartition(topic.settings.scans, 0)):  # noqa: ASYNC110
        await asyncio.sleep(0.01)
    batching.drop_gathered()
    await topic.send(1)
    assert await gathering == [1]


@pytest.mark.parametrize(
    ("options", "last", "size"),
    [
        ({}, FROM_MANY_SITES, 51_200),
        ({}, FROM_MANY_SITES._replace(sites=1), 2048),
        ({}, FROM_MANY_SITES._replace(sites=2000, seconds=0.05), 65_536),
        ({}, FROM_MANY_SITES._replace(seconds=1), 6144),
        ({"stuck_after_s": 1}, FROM_MANY_SITES, 5120),
        ({"batch_size": 2048}, FROM_MANY_SITES, 2048),
        ({"batch_size": 7}, FROM_MANY_SITES, 7),
    ],
)
def test_a_batch_grows_with_its_sites_within_limits_unless_its_size_is_set(options, last, size):
    batching = Batching(Settings(**options), consumer=None)
    batching.resize(last)
    batching.resize(BatchCost(records=0, sites=0, seconds=0.001))
    assert batching.size == size
