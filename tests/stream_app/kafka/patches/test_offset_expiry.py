import asyncio

from aiokafka import TopicPartition
from aiokafka.protocol.commit import OffsetCommitRequest

from schemas import InvalidReason
from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.kafka.dead_letters import replay_letters
from stream_app.kafka.topics import admin_client, create_topics
from tests.support import letter_of


async def test_letters_stay_replayed_when_the_broker_would_have_expired_their_offsets(
    strict, strict_broker, monkeypatch
):
    async def has_offsets(group):
        async with admin_client(strict) as admin:
            return bool(await admin.list_consumer_group_offsets(group))

    await create_topics(strict, partitions=1)
    async with Sender.connected(strict) as sender:
        await sender.send(strict.dead_letters, [letter_of(strict)])
    # The first commit is as a release without the patch made it, and the second renews it.
    with monkeypatch.context() as usual_lifetime:
        usual_lifetime.setattr(OffsetCommitRequest, "DEFAULT_RETENTION_TIME", -1)
        assert await replay_letters(strict, InvalidReason.UNKNOWN_SITE) == (1, 0)
    assert await replay_letters(strict, InvalidReason.UNKNOWN_SITE) == (0, 0)
    with monkeypatch.context() as usual_lifetime:
        usual_lifetime.setattr(OffsetCommitRequest, "DEFAULT_RETENTION_TIME", -1)
        async with reading_with(new_consumer(strict, witness := "witness")) as consumer:
            consumer.assign([partition := TopicPartition(strict.dead_letters, 0)])
            await consumer.commit({partition: 1})

    for step in strict_broker.stop, strict_broker.start, strict_broker.wait:
        await asyncio.to_thread(step)
    async with reading_with(new_consumer(strict, witness)) as consumer:
        await consumer.committed(partition)  # It waits until the broker has loaded its groups.
    async with asyncio.timeout(120):
        while await has_offsets(witness):  # noqa: ASYNC110
            await asyncio.sleep(1)
    assert await replay_letters(strict, InvalidReason.UNKNOWN_SITE) == (0, 0)
