"""Checking Kafka independently: whether it answers, whether the topics are there, and the lag."""

import asyncio
import logging
import math
import time

from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import create_conn
from aiokafka.errors import KafkaError, LeaderNotAvailableError

from stream_app.errors import ServerError
from stream_app.kafka.clients import connection
from stream_app.kafka.diagnosis import denied
from stream_app.kafka.security import security
from stream_app.kafka.topics import is_denied
from stream_app.service import metrics
from stream_app.service.health import Health
from stream_app.service.worker.reader import BatchReader
from stream_app.settings import Settings

log = logging.getLogger(__name__)

POLL_S = 1
"""Between checks, which is as often as the lag's metric changes."""
CHECK_TIMEOUT_S = 4
"""Two checks fit in the time after which a worker turns unready."""
TOPIC_LOST_AFTER_S = 10
"""A broker that has just started may not yet know of every topic."""


class Watchdog:
    def __init__(self, settings: Settings, reader: BatchReader, health: Health) -> None:
        self._settings, self._reader, self._health = settings, reader, health
        self._missing_since = math.inf
        self._is_in_reach, self._records_read = True, 0
        self._admin: AIOKafkaAdminClient | None = None

    async def run(self) -> None:
        try:
            while True:
                await self._reader.started.wait()
                try:
                    await asyncio.wait_for(self._check(), CHECK_TIMEOUT_S)
                except (KafkaError, TimeoutError, OSError):
                    self._missing_since = math.inf
                    self._log_reachability(is_in_reach=False)
                    await self._disconnect()
                await asyncio.sleep(POLL_S)
        finally:
            await self._disconnect()

    async def _check(self) -> None:
        """Over connections of its own, so that it can tell an outage from a client that hangs."""
        settings = self._settings
        if self._admin is None:
            self._admin = AIOKafkaAdminClient(**connection(settings))
            await self._admin.start()
        needed = [settings.scans, settings.positions, settings.dead_letters]
        topics = await self._admin.describe_topics(needed)
        if missing := [topic for topic in topics if not topic["partitions"]]:
            self._missing_since = min(self._missing_since, time.monotonic())
            if time.monotonic() - self._missing_since > TOPIC_LOST_AFTER_S:
                name = missing[0]["topic"]
                if is_denied(missing[0]):
                    raise denied("Describe", f"topic {name}")
                raise ServerError(f"Kafka no longer has the topic {name}.")
            return
        self._missing_since = math.inf
        partitions = [part for topic in topics for part in topic["partitions"]]
        if any(part["leader"] < 0 for part in partitions):
            raise LeaderNotAvailableError
        try:
            lags = await asyncio.wait_for(self._reader.lags(), CHECK_TIMEOUT_S / 2)
        except (KafkaError, TimeoutError):
            lags = None
            # A broker that has lost its controllers goes on naming leaders that are dead.
            await self._reach({part["leader"] for part in partitions}, self._admin)
        self._log_reachability(is_in_reach=True)
        # With most replicas out of sync, Kafka may take no writes, and no restart would help.
        is_degraded = any(2 * len(part["isr"]) <= len(part["replicas"]) for part in partitions)
        self._health.saw_broker(could_work=not is_degraded and (lags is None or any(lags.values())))
        # Under steady load there is always some lag, but less than is read between two checks.
        read, self._records_read = self._reader.records - self._records_read, self._reader.records
        if lags is not None and sum(lags.values()) <= read:
            self._health.caught_up()
        for partition, lag in (lags or {}).items():
            metrics.CONSUMER_LAG.labels(*partition).set(lag)

    async def _reach(self, nodes: set[int], admin: AIOKafkaAdminClient) -> None:
        for broker in (await admin.describe_cluster())["brokers"]:
            if broker["node_id"] in nodes:
                options = security(self._settings)
                (await create_conn(broker["host"], broker["port"], **options)).close()

    async def _disconnect(self) -> None:
        if admin := self._admin:
            self._admin = None
            await admin.close()

    def _log_reachability(self, *, is_in_reach: bool) -> None:
        if not is_in_reach:
            metrics.DEPENDENCY_ERRORS.labels("kafka_fetch").inc()
        if is_in_reach and not self._is_in_reach:
            log.info("Kafka is in reach again.")
        elif self._is_in_reach and not is_in_reach:
            log.warning("Kafka, or a partition's leader, is out of reach. Retrying.")
        self._is_in_reach = is_in_reach
