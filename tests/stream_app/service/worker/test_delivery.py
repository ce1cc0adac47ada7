"""Nothing is lost, reordered or mixed up, whatever happens to a worker."""

import asyncio
import signal
from collections import defaultdict
from unittest.mock import AsyncMock

import pytest
from aiokafka import TopicPartition
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import KafkaConnectionError, MessageSizeTooLargeError, OutOfOrderSequenceNumber

from stream_app.engine.engine import Engine
from stream_app.service.merging import Bookmark
from stream_app.service.worker import delivery
from stream_app.service.worker.delivery import Delivery
from stream_app.service.worker.handler import BatchCost, HandledBatch
from stream_app.settings import Settings
from tests.support import same_place
from wayfix import Locator


@pytest.fixture
async def traffic(stream, scan):
    """Scans that flow until the test has seen what it wants."""

    class Traffic:
        sent = 0
        flowing = True

        async def flow(self):
            while self.flowing and self.sent < 200_000:
                await stream.send(*(scan(self.sent + step) for step in range(25)))
                self.sent += 25
                await asyncio.sleep(0.01)

        async def finish(self):
            self.flowing = False
            await task
            await stream.receive(lambda: len({p["scan_id"] for p in stream.positions}) == self.sent)

    traffic = Traffic()
    task = asyncio.create_task(traffic.flow())
    yield traffic
    task.cancel()


def assert_first_deliveries_are_in_order(positions):
    by_device = defaultdict(dict)
    for position in positions:
        by_device[position["device_id"]].setdefault(int(position["scan_id"]))
    assert all(list(numbers) == sorted(numbers) for numbers in by_device.values())


async def test_every_scan_is_answered_through_a_swap_and_a_sigkill(
    stream, traffic, start_worker, go_live, model, paper_model, walk_scans
):
    go_live(model)
    doomed, survivor = start_worker(), start_worker()
    for worker in doomed, survivor:
        await worker.until(lambda worker: worker.metric("wayfix_scans_total") > 0)

    go_live(paper_model)
    await stream.receive(
        lambda: stream.positions and stream.positions[-1]["model"] != model.version
    )
    doomed.process.send_signal(signal.SIGKILL)
    rebalances = survivor.metric("wayfix_consumer_rebalances_total")
    await survivor.until(
        lambda worker: worker.metric("wayfix_consumer_rebalances_total") > rebalances
    )
    await traffic.finish()

    assert {int(position["scan_id"]) for position in stream.positions} == set(range(traffic.sent))
    assert_first_deliveries_are_in_order(stream.positions)
    expected = {
        one.version: [
            answer.model_dump() for answer in Locator(Engine(one), track=False).locate(walk_scans)
        ]
        for one in (model, paper_model)
    }
    assert {position["model"] for position in stream.positions} == set(expected)
    agreeing = sum(
        same_place(
            position | position["single"],
            expected[position["model"]][int(position["scan_id"]) % len(walk_scans)],
        )
        for position in stream.positions
    )
    assert agreeing >= 0.999 * len(stream.positions)
    assert not stream.dead_letters


async def test_joining_and_sigterm_repeat_nothing(stream, traffic, start_worker, go_live, model):
    go_live(model)
    first = await start_worker(fresh=True).ready()
    second = await start_worker().until(lambda worker: worker.metric("wayfix_scans_total") > 0)
    first.process.terminate()
    assert await first.exit_code() == 0
    await traffic.finish()
    second.process.terminate()
    assert await second.exit_code() == 0
    assert len(stream.positions) == traffic.sent == await stream.committed()
    assert_first_deliveries_are_in_order(stream.positions)


async def test_nothing_is_committed_that_kafka_refused(
    stream, settings, start_worker, go_live, model, scan
):
    async def limit_positions_to(size):
        limit = {"max.message.bytes": str(size)}
        topics = [ConfigResource(ConfigResourceType.TOPIC, settings.positions, limit)]
        await stream.admin.alter_configs(topics)
        while True:  # A broker learns of it a moment after the controller.
            (response,) = await stream.admin.describe_configs(topics)
            (entry,) = response.to_object()["resources"][0]["config_entries"]
            if entry["config_value"] == str(size):
                return
            await asyncio.sleep(0.05)

    go_live(model)
    await limit_positions_to(100)
    await stream.send(*map(scan, range(50)))
    refused = start_worker()
    assert await refused.exit_code() == 1
    assert "MessageSizeTooLarge" in refused.log.read_text()
    assert "Traceback" not in refused.log.read_text()
    assert await stream.committed() == 0

    await limit_positions_to(1_000_000)
    start_worker()
    await stream.expect(positions=50)
    assert {position["scan_id"] for position in stream.positions} == set(map(str, range(50)))


async def test_a_worker_outlasts_its_broker(stack, stream, start_worker, go_live, model, scan):
    go_live(model)
    worker = await start_worker().ready()
    await asyncio.to_thread(stack.kafka.stop)
    try:
        await worker.until(lambda worker: worker.get("/readyz")[0] == 503)
        assert worker.get("/healthz")[0] == 200
    finally:
        await asyncio.to_thread(stack.kafka.start)
        await asyncio.to_thread(stack.kafka.wait)
    await stream.send(*map(scan, range(20)))
    await stream.expect(positions=20)
    await worker.ready()


async def test_a_send_is_retried_on_a_new_producer_until_it_is_taken_or_refused(monkeypatch):
    monkeypatch.setattr(delivery, "MAX_BACKOFF_S", 0)
    sender, consumer, partition = AsyncMock(), AsyncMock(), TopicPartition("scans", 0)
    bookmarks = {partition: Bookmark.of(1, "")}
    batch = HandledBatch([(b"cart", b"{}")], [], [None], bookmarks, BatchCost(1, 1, 0.001))
    deliver = Delivery(Settings(), sender, consumer).deliver

    sender.send.side_effect = [TimeoutError, MessageSizeTooLargeError]
    with pytest.raises(MessageSizeTooLargeError):
        await deliver(batch, last=True)
    assert (sender.connect.await_count, consumer.commit.await_count) == (1, 0)

    sender.send.side_effect = [OutOfOrderSequenceNumber, None]
    sender.connect.side_effect = [KafkaConnectionError, None]
    await deliver(batch, last=True)
    assert sender.connect.await_count == 3
    consumer.commit.assert_awaited_once_with({partition: (1, "")})
