from base64 import b64decode

import pytest
from aiokafka import AIOKafkaProducer

from benchmarks.common import peak_bytes
from benchmarks.faults.bombs import CODECS, Bomb, record
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import connection
from stream_app.kafka.patches.fetching import OversizedBatch
from stream_app.kafka.topics import create_topics


async def read_around(settings, *bombs):
    """What comes of them, with a plain record before and after, by call of `getmany`."""
    await create_topics(settings, partitions=1)
    async with AIOKafkaProducer(**connection(settings)) as producer:
        await producer.send_and_wait(settings.scans, b"before")
        for bomb in bombs:
            await bomb.send(producer, settings.scans, 0)
        await producer.send_and_wait(settings.scans, b"after")
    async with Backlog.of(settings, settings.scans, None) as backlog:
        return [
            [(one.offset, type(one) is OversizedBatch, len(one.value)) for one in records]
            async for records in backlog.batches()
        ]


@pytest.mark.parametrize("codec", CODECS)
async def test_a_batch_over_the_limit_stands_as_one_record_and_costs_no_other(settings, codec):
    calls = await read_around(settings, *[Bomb.of_mebibytes(codec, 70)] * 2)
    assert [one[:2] for call in calls for one in call] == [
        (0, False),
        (70, True),
        (140, True),
        (141, False),
    ]


@pytest.mark.parametrize(
    "records",
    [
        lambda: [record(0, b"", empty_headers=10_000_000)],
        lambda: [record(number, b"", empty_headers=100_000) for number in range(100)],
    ],
    ids=["in one record", "in many"],
)
async def test_headers_count_as_the_objects_that_they_would_become(settings, records):
    calls = await read_around(settings, Bomb.of("zstd", records()))
    assert [one[1] for call in calls for one in call] == [False, True, False]


async def test_batches_under_the_limit_all_arrive_but_not_at_once(settings):
    calls = await read_around(settings, *[Bomb.of_mebibytes("zstd", 40)] * 10)
    assert [one[:2] for call in calls for one in call] == [(at, False) for at in range(402)]
    assert max(sum(size for *_, size in call) for call in calls) < 41 << 20


async def test_a_worker_dead_letters_a_bomb_commits_past_it_and_stays_small(
    stream, settings, start_worker, go_live, model, scan
):
    go_live(model)
    worker = await start_worker(fresh=True).ready()
    before = peak_bytes(worker.process.pid)
    await stream.send(scan(0), partition=0)
    async with AIOKafkaProducer(**connection(settings)) as producer:
        await (bomb := Bomb.of_mebibytes("zstd", 1000)).send(producer, settings.scans, 0)
    await stream.send(scan(1), partition=0)
    await stream.expect(positions=2, dead_letters=1)
    (letter,) = stream.dead_letters
    assert (letter["reason"], letter["offset"]) == ("too_large", 1000)
    assert "offsets 1 to 1000" in letter["detail"]
    assert b64decode(letter["value_base64"]).endswith(bomb.packed)
    assert peak_bytes(worker.process.pid) - before < 200 << 20
    worker.process.terminate()
    assert await worker.exit_code() == 0
    assert await stream.committed() == 1002
