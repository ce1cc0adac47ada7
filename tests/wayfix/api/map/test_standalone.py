"""What `wayfix map` reads, and who may see it."""

import asyncio

from aiohttp import ClientSession

from stream_app.kafka.topics import create_topics
from stream_app.ports import free_port
from tests.recording import position, publish, with_database
from wayfix.api.map import standalone
from wayfix.api.map.routes import MapOptions


def serving(settings):
    return standalone.serving_map(
        settings.model_copy(update={"api_port": 0}), MapOptions("default")
    )


async def test_beyond_loopback_it_makes_a_token(settings, sqlite_url, monkeypatch):
    await create_topics(settings, partitions=1)
    monkeypatch.setattr(standalone, "is_loopback", lambda _: False)
    async with serving(with_database(settings, sqlite_url)) as printed, ClientSession() as client:
        address, token = printed.split("/#token=")
        for given, status in ("", 401), (token, 200):
            async with client.get(f"{address}/map/changes", params={"token": given}) as reply:
                assert reply.status == status


async def test_it_reads_a_running_recorders_database_and_needs_no_kafka_then(
    settings, start_recorder, sqlite_url
):
    publish(settings, [position(0)])
    await asyncio.to_thread(lambda: start_recorder().has_read(1))
    nowhere = f"127.0.0.1:{free_port(0, 'a test')}"
    own = with_database(settings, sqlite_url).model_copy(update={"kafka": nowhere})
    async with (
        serving(own) as address,
        ClientSession() as client,
        client.get(f"{address}/map/changes") as reply,
    ):
        assert [row[0] for row in (await reply.json())["devices"]] == ["cart"]
