import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.producer import message_accumulator
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy

from stream_app.kafka.clients import connection
from stream_app.kafka.topics import create_topics
from tests.support import records_on


class Latin1(str):
    """A header's name, as a producer written in C might send it."""

    __slots__ = ()

    def encode(self, *_):
        return super().encode("latin-1")


@pytest.mark.parametrize("compression", [None, "gzip"])
async def test_a_header_name_that_is_not_utf_8_costs_no_record(settings, compression, monkeypatch):
    # The builder in C takes nothing but a plain str.
    monkeypatch.setattr(
        message_accumulator, "DefaultRecordBatchBuilder", _DefaultRecordBatchBuilderPy
    )
    await create_topics(settings, partitions=1)
    async with AIOKafkaProducer(**connection(settings), compression_type=compression) as producer:
        for first in 0, 3, 6:
            batch = producer.create_batch()
            for number in range(first, first + 3):
                name = Latin1("étage") if number == 4 else "floor"
                headers = [(name, b"2"), ("site", b"depot")]
                batch.append(key=None, value=b"%d" % number * 99, timestamp=None, headers=headers)
            await (await producer.send_batch(batch, settings.scans, partition=0))

    records = await records_on(settings, settings.scans)
    assert [record.value for record in records] == [b"%d" % number * 99 for number in range(9)]
    assert records[4].headers == (("\N{REPLACEMENT CHARACTER}tage", b"2"), ("site", b"depot"))
