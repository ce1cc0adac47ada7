import asyncio

from aiokafka.structs import BrokerMetadata

from stream_app.kafka.clients import Sender, new_consumer, reading_with
from stream_app.kafka.topics import create_topics
from stream_app.ports import LOOPBACK, free_port


def lose_every_known_broker(client):
    port, known = free_port(0, "a test"), client.cluster._brokers
    for node in known:
        known[node] = BrokerMetadata(node, LOOPBACK, port, None)
    for connection in [*client._conns.values()]:
        connection.close()


async def test_clients_go_back_to_the_configured_brokers(settings):
    await create_topics(settings, partitions=1)
    consumer = new_consumer(settings, settings.consumer_group)
    consumer.subscribe([settings.scans])
    async with asyncio.timeout(60), Sender.connected(settings) as sender, reading_with(consumer):
        for value in b"before", b"after":
            await sender.send(settings.scans, [(b"key", value)])
            assert (await consumer.getone()).value == value
            lose_every_known_broker(sender._producer.client)
            lose_every_known_broker(consumer._client)
