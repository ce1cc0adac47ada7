"""Listing and creating Wayfix's topics. A worker never creates one."""

import asyncio
import logging
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from datetime import timedelta
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewPartitions, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    IncompatibleBrokerVersion,
    TopicAlreadyExistsError,
    TopicAuthorizationFailedError,
)

from schemas.times import DAY_MS
from stream_app.errors import ServerError
from stream_app.kafka.clients import connection
from stream_app.kafka.diagnosis import denied, kafka_errors
from stream_app.settings import Settings

log = logging.getLogger(__name__)

PARTITIONS = 12
"""They divide evenly among 1, 2, 3, 4, 6 or 12 workers."""
RETENTION = timedelta(days=7)
"""Kafka's own default."""
FOR_EVER_MS = 40_000 * DAY_MS
"""Some write the largest number that there is for no limit."""
BROKER_DEFAULT = -1
NO_LIMIT = -1
UNTIL_GATHERED = {"retention.ms": str(NO_LIMIT), "retention.bytes": str(NO_LIMIT)}
"""Labels never expire. `retrain` deletes those that it has gathered."""
CONFIG_DELAY_S = 0.5
"""For brokers to hear of a changed setting from their controller, so that a listing shows it."""
SET_ON_THE_TOPIC = 1
"""Among the sources of a setting in Kafka's protocol."""


@asynccontextmanager
async def admin_client(settings: Settings) -> AsyncIterator[AIOKafkaAdminClient]:
    admin = AIOKafkaAdminClient(**connection(settings))
    async with kafka_errors(settings):
        try:
            async with asyncio.timeout(settings.kafka_request_timeout_s):
                await admin.start()
                yield admin
        finally:
            await admin.close()


def is_denied(described: Mapping[str, Any]) -> bool:
    return bool(described["error_code"] == TopicAuthorizationFailedError.errno)


async def partition_counts(settings: Settings) -> dict[str, int | None]:
    """For each of Wayfix's topics: 0 if it is missing, and None if this login may not see it."""
    async with admin_client(settings) as admin:
        described = {one["topic"]: one for one in await admin.describe_topics(settings.topics)}
    return {
        topic: None if is_denied(described[topic]) else len(described[topic]["partitions"])
        for topic in settings.topics
    }


async def require_topics(settings: Settings, *topics: str) -> dict[str, int]:
    """The number of partitions of each."""
    counts, found = await partition_counts(settings), {}
    for topic in topics:
        if (count := counts[topic]) is None:
            raise denied("Describe", f"topic {topic}")
        if not count:
            raise ServerError(f"Kafka has no topic {topic}: run `wayfix topics --create`.")
        found[topic] = count
    return found


async def describe_topics(settings: Settings) -> dict[str, str]:
    """Each topic's partitions and retention, in words."""
    counts, found = await partition_counts(settings), {}
    async with admin_client(settings) as admin:
        configs = {topic: await _configs(admin, topic) for topic, count in counts.items() if count}
    for topic, count in counts.items():
        if not count:
            found[topic] = "missing" if count == 0 else "hidden from this login by Kafka's ACLs"
            continue
        found[topic] = f"{count} partitions"
        if retention := configs[topic].get("retention.ms"):
            days = int(retention["config_value"]) / DAY_MS
            endless = "until gathered" if topic == settings.labels else "for ever"
            kept = endless if days < 0 else f"for {days:g} day" + "s" * (days != 1)
            found[topic] += f", kept {kept}"
    return found


async def longest_kept_ms(settings: Settings) -> dict[str, int | None]:
    """For each topic that exists, or None if there is no limit or this login may not see it.

    Kafka deletes whole segments, so a record may outlast its retention by a segment's span.
    """
    topics = [topic for topic, count in (await partition_counts(settings)).items() if count != 0]
    found: dict[str, int | None] = dict.fromkeys(topics)
    async with admin_client(settings) as admin:
        for topic in topics:
            own = {
                name: one["config_value"] for name, one in (await _configs(admin, topic)).items()
            }
            retention_ms = int(own.get("retention.ms", NO_LIMIT))
            longest_ms = retention_ms + int(own.get("segment.ms", 0))
            is_deleted = retention_ms >= 0 and "delete" in own.get("cleanup.policy", "delete")
            if is_deleted and longest_ms < FOR_EVER_MS:
                found[topic] = longest_ms
    return found


async def create_topics(
    settings: Settings,
    partitions: int | None = None,
    replicas: int | None = None,
    retention: timedelta | None = None,
) -> None:
    """Creates those that are missing. The others keep their partitions and their own settings."""
    counts = await partition_counts(settings)
    usual = {"retention.ms": str((retention or RETENTION) // timedelta(milliseconds=1))}
    missing = []
    for name in (topic for topic, count in counts.items() if not count):
        configs = UNTIL_GATHERED if name == settings.labels else usual
        missing.append(NewTopic(name, partitions or PARTITIONS, 1, topic_configs=configs))
        missing[-1].replication_factor = replicas or BROKER_DEFAULT  # NewTopic() refuses -1.
    if missing:
        await _create(settings, missing)
    if counts[settings.labels]:
        await stop_labels_expiring(settings)


async def _create(settings: Settings, topics: list[NewTopic]) -> None:
    async with admin_client(settings) as admin:
        for name, code, message in (await admin.create_topics(topics)).topic_errors:
            if code == TopicAuthorizationFailedError.errno:
                raise denied("Create", f"topic {name}")
            if code and code != TopicAlreadyExistsError.errno:
                raise ServerError(f"Kafka refused to create {name}: {str(message).rstrip('.')}.")
        # A broker learns of a topic a moment after the controller has made it.
        while not {one.name for one in topics} <= set(await admin.list_topics()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def grow_topic(settings: Settings, topic: str, partitions: int) -> None:
    """Most keys then go to another partition than before."""
    async with admin_client(settings) as admin:
        await admin.create_partitions({topic: NewPartitions(partitions)})
        while (await require_topics(settings, topic))[topic] < partitions:  # noqa: ASYNC110
            await asyncio.sleep(0.05)


async def stop_labels_expiring(settings: Settings) -> None:
    """For a labels topic that has the broker's retention. One that someone chose for it stands."""
    topic = settings.labels
    async with admin_client(settings) as admin:
        configs = await _configs(admin, topic)
        own = {
            name: entry["config_value"]
            for name, entry in configs.items()
            if entry.get("config_source") == SET_ON_THE_TOPIC
        }
        if "retention.ms" in own:
            return
        # The request replaces all of a topic's settings, so they must be known.
        if configs and await _alter(admin, topic, UNTIL_GATHERED | own):
            await asyncio.sleep(CONFIG_DELAY_S)
            log.info("Labels now stay on %s until they have been gathered.", topic)
            return
    log.warning("Labels may expire from %s: this login cannot set retention.ms=-1 on it.", topic)


async def _configs(admin: AIOKafkaAdminClient, topic: str) -> dict[str, dict[str, Any]]:
    """Empty if this login may not see them, or the broker has no such request."""
    with suppress(IncompatibleBrokerVersion):
        resource = ConfigResource(ConfigResourceType.TOPIC, topic)
        (response,) = await admin.describe_configs([resource])
        entries = response.to_object()["resources"][0]["config_entries"]
        return {entry["config_names"]: entry for entry in entries}
    return {}


async def _alter(admin: AIOKafkaAdminClient, topic: str, configs: dict[str, str]) -> bool:
    with suppress(IncompatibleBrokerVersion):
        resource = ConfigResource(ConfigResourceType.TOPIC, topic, configs)
        (response,) = await admin.alter_configs([resource])
        return not response.to_object()["resources"][0]["error_code"]
    return False
