import asyncio

import pytest

from stream_app.errors import ServerError
from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.kafka.topics import admin_client, create_topics, partition_counts, require_topics


async def test_no_client_brings_a_deleted_topic_back(strict):
    await create_topics(strict, partitions=2)
    consumer = new_consumer(strict, strict.consumer_group)
    consumer.subscribe([strict.scans])
    async with Sender.connected(strict) as sender, reading_with(consumer):
        await sender.send(strict.positions, [(b"key", b"before")])
        async with admin_client(strict) as admin:
            await admin.delete_topics([strict.scans, strict.positions])
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(sender.send(strict.positions, [(b"key", b"after")]), 3)
        with pytest.raises(ServerError, match="has no topic"):
            await require_topics(strict, strict.scans)
        await asyncio.sleep(1)
        assert [*(await partition_counts(strict)).values()] == [0, 0, 2, 2, 2]
