"""A broker can hold a fetch until enough records have gathered, which spares the client all work.

Aiokafka fixes how much and how long for a consumer's whole life, so a lone record would always
wait. Here they are chosen for each fetch.
"""

import math
import time
from typing import Any

from aiokafka import AIOKafkaConsumer
from aiokafka.consumer import consumer as consumer_module
from aiokafka.consumer.fetcher import Fetcher

MAX_HELD_BYTES = 512 * 1024
"""Half of what one partition gives a fetch, so that a backlog is never held."""


def patch() -> None:
    consumer_module.Fetcher = _HoldingFetcher


def hold_fetches(consumer: AIOKafkaConsumer, until_s: float, enough_bytes: int) -> None:
    """Brokers answer the coming fetches at that monotonic time, or once they have enough."""
    consumer._fetcher.hold = until_s, min(enough_bytes, MAX_HELD_BYTES)


def is_fetching(consumer: AIOKafkaConsumer) -> bool:
    """Just after one broker has answered, this says whether another has yet to."""
    return bool(consumer._fetcher._in_flight)


class _HoldingFetcher(Fetcher):  # type: ignore[misc]
    _fetch_min_bytes: int
    _fetch_max_wait_ms: int

    def __init__(self, *arguments: Any, **options: Any) -> None:  # noqa: ANN401
        super().__init__(*arguments, **options)
        self.hold = 0.0, 0
        self._usual = self._fetch_min_bytes, self._fetch_max_wait_ms

    def _get_actions_per_node(self, assignment: object) -> object:
        until_s, enough_bytes = self.hold
        left_ms = math.ceil(1000 * (until_s - time.monotonic()))
        limits = (enough_bytes, left_ms) if left_ms > 0 else self._usual
        self._fetch_min_bytes, self._fetch_max_wait_ms = limits
        return super()._get_actions_per_node(assignment)
