import asyncio
import os
import socket
from contextlib import contextmanager, nullcontext

import pytest
from hypothesis import given
from hypothesis import strategies as st

from stream_app.errors import InputError, ServerError
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import Sender
from stream_app.kafka.topics import create_topics, partition_counts
from stream_app.ports import free_port
from stream_app.settings import Settings
from tests.support import make_live, run_apart
from wayfix.stack import workers
from wayfix.stack.workers import add_partitions, partitions_for, worker_ports


@pytest.mark.parametrize("count", [0, -1, 1000])
def test_a_number_of_workers_that_the_machine_cannot_run_is_refused(count, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 4)
    with pytest.raises(InputError, match="a number from 1 to 4"):
        worker_ports(count, Settings())


def test_a_port_that_is_set_is_the_first_workers():
    assert worker_ports(2, Settings()) == [0, 0]
    port = free_port(0, "a test")
    assert worker_ports(1, Settings(http_port=port)) == [port]
    with socket.create_server(("127.0.0.1", port)), pytest.raises(ServerError, match="a worker"):
        worker_ports(2, Settings(http_port=port - 1))
    with pytest.raises(InputError, match="too high"):
        worker_ports(2, Settings(http_port=65535))


@given(st.integers(1, 200), st.integers(1, 200))
def test_every_worker_gets_a_fair_share_and_the_next_start_adds_no_more(count, present):
    partitions = partitions_for(count, present)
    assert partitions >= max(count, present)
    assert -(-partitions // count) <= 1.25 * partitions / count
    assert partitions_for(count, partitions) == partitions


async def test_partitions_are_added_only_once_no_scan_waits(settings, registry, model, monkeypatch):
    async def answer_all():
        async with Backlog.of(settings, settings.scans, settings.consumer_group) as backlog:
            async for _ in backlog.batches():
                pass
            await backlog.commit()

    @contextmanager
    def serving():
        run_apart(answer_all())
        yield

    async def partitions_after(run_workers):
        await asyncio.to_thread(add_partitions, settings, 2, run_workers)
        return (await partition_counts(settings))[settings.scans]

    monkeypatch.setattr(workers, "STALLED_AFTER_S", 0)
    await create_topics(settings, partitions=1)
    async with Sender.connected(settings) as sender:
        await sender.send(settings.scans, [(b"cart", b"{}")])
    assert await partitions_after(lambda: pytest.fail("there is no model to serve")) == 1
    make_live(registry, "default", model)
    assert await partitions_after(nullcontext) == 1
    assert await partitions_after(serving) == 2
