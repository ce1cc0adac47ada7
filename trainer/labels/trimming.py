"""Deleting labels from their topic once their site has gathered them."""

import logging
import time
from collections import defaultdict

from aiokafka import TopicPartition
from aiokafka.admin import RecordsToDelete
from aiokafka.errors import TopicAuthorizationFailedError

from stream_app.errors import ServerError
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.diagnosis import denied
from stream_app.kafka.records import from_kafka
from stream_app.kafka.topics import RETENTION, admin_client
from stream_app.registry import Registry
from stream_app.settings import Settings
from stream_app.text import some_of
from trainer.labels.gathering import group_of, labels_by_site

log = logging.getLogger(__name__)


async def trim_labels(settings: Settings, now_s: float | None = None) -> None:
    """Kafka deletes only from a partition's start, so this stops at the first that must stay.

    A gathered label stays for the usual retention too, in case the labels' disk is lost.
    """
    old_before_ms = 1000 * ((now_s or time.time()) - RETENTION.total_seconds())
    gathered_to: dict[str, defaultdict[TopicPartition, int]] = {}
    delete_to, waiting_sites, sites = {}, set(), Registry(settings).sites()
    try:
        async with Backlog.of(settings, settings.labels, None) as backlog:
            async for records in backlog.batches():
                for record in records:
                    partition = TopicPartition(record.topic, record.partition)
                    if backlog.has_finished(partition) or record.timestamp > old_before_ms:
                        backlog.finish(partition)
                        continue
                    site, _ = next(labels_by_site(from_kafka(record), settings.default_site, sites))
                    if site not in gathered_to:
                        gathered_to[site] = await _gathered_to(settings, site)
                    if record.offset < gathered_to[site][partition]:
                        delete_to[partition] = RecordsToDelete(record.offset + 1)
                    else:
                        waiting_sites.add(site)
                        backlog.finish(partition)
        if delete_to:
            async with admin_client(settings) as admin:
                try:
                    await admin.delete_records(delete_to)
                except TopicAuthorizationFailedError:
                    raise denied("Delete", f"topic {settings.labels}") from None
    except ServerError as error:
        log.warning(
            "Gathered labels stay on %s, since they cannot be deleted. %s", settings.labels, error
        )
    if waiting_sites:
        log.info("Labels of %s wait on their topic for `retrain`.", some_of(sorted(waiting_sites)))


async def _gathered_to(settings: Settings, site: str) -> defaultdict[TopicPartition, int]:
    async with admin_client(settings) as admin:
        committed = await admin.list_consumer_group_offsets(group_of(settings, site))
    return defaultdict(int, {partition: one.offset for partition, one in committed.items()})
