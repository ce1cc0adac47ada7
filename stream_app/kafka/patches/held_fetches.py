"""Aiokafka fetches again as soon as its records are taken, and with limits that never change.

So a trickle costs a fetch for each record, and under load the next batch is stale before it is
wanted. Here a consumer can put its fetches off, and have the brokers hold them while records
gather, which costs the client nothing.
"""

import asyncio
import math
import time
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer import consumer as consumer_module
from aiokafka.consumer.fetcher import Fetcher
from aiokafka.protocol.fetch import FetchRequest

MAX_HELD_BYTES = 512 * 1024
"""Half of what one partition gives a fetch, so that a backlog is never held."""
BROKERS_SPREAD_S = 0.003
"""Brokers that hold fetches until one moment all answer within this."""


def patch() -> None:
    consumer_module.Fetcher = _HoldingFetcher


def stop_fetching(consumer: AIOKafkaConsumer) -> None:
    """Unlike a pause, this keeps what has been fetched, and means nothing to a rebalance."""
    consumer._fetcher.may_fetch.clear()


def start_fetching(consumer: AIOKafkaConsumer) -> None:
    consumer._fetcher.may_fetch.set()


def hold_fetches(consumer: AIOKafkaConsumer, until_s: float, enough_bytes: int) -> None:
    """Brokers answer the coming fetches at that monotonic time, or once they have enough."""
    consumer._fetcher.hold = until_s, min(enough_bytes, MAX_HELD_BYTES)


class _HoldingFetcher(Fetcher):  # type: ignore[misc]
    def __init__(self, *arguments: Any, **options: Any) -> None:  # noqa: ANN401
        super().__init__(*arguments, **options)
        self.may_fetch = asyncio.Event()
        self.may_fetch.set()
        self.hold = 0.0, 0
        self._held = 0

    async def _proc_fetch_request(
        self, assignment: object, node_id: int, request: FetchRequest
    ) -> bool:
        """Whether to wake the reader. It runs for each broker."""
        try:
            await self.may_fetch.wait()
            until_s, enough_bytes = self.hold
            if (left_ms := math.ceil(1000 * (until_s - time.monotonic()))) <= 0:
                return bool(await super()._proc_fetch_request(assignment, node_id, request))
            request._min_bytes, request._max_wait_ms = enough_bytes, left_ms
            self._held += 1
            try:
                has_records = await super()._proc_fetch_request(assignment, node_id, request)
            finally:
                self._held -= 1
            if has_records and self._held:
                await asyncio.sleep(BROKERS_SPREAD_S)  # The last to answer wakes the reader sooner.
            return bool(has_records)
        except asyncio.CancelledError:
            return False  # As aiokafka's own does, when it closes or loses its partitions.
