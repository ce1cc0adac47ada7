"""Real workers, on the real servers."""

import asyncio
import json
import os
import urllib.error
import urllib.request

import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from prometheus_client.parser import text_string_to_metric_families

from schemas.forms.output import unwrap_position
from stream_app.kafka.clients import connection, new_consumer, reading_with
from stream_app.kafka.topics import create_topics
from stream_app.ports import free_port
from tests import forks
from tests.support import eventually, make_live

PARTITIONS = 4


def metric_in(page, name, **labels):
    return sum(
        sample.value
        for family in text_string_to_metric_families(page)
        for sample in family.samples
        if sample.name == name and labels.items() <= sample.labels.items()
    )


class WorkerProcess:
    def __init__(self, env, folder, *, fresh=False):
        self.port = free_port(0, "a test")
        self.log = folder / f"worker-{self.port}.log"
        self.log.touch()
        env = env | {"WAYFIX_HTTP_PORT": str(self.port)}
        self.process = forks.start(["serve"], env, os.devnull, self.log, folder, fresh=fresh)

    def get(self, path):
        assert self.process.poll() is None, self.log.read_text()
        try:
            with urllib.request.urlopen(f"http://127.0.0.1:{self.port}{path}") as response:
                return response.status, response.read().decode()
        except urllib.error.HTTPError as error:
            return error.code, error.read().decode()
        except OSError:
            return None, ""

    def metric(self, name, **labels):
        return metric_in(self.get("/metrics")[1], name, **labels)

    async def until(self, condition):
        await asyncio.to_thread(eventually, lambda: condition(self))
        return self

    async def ready(self):
        return await self.until(lambda worker: worker.get("/readyz")[0] == 200)

    async def serves(self, model):
        return await self.until(
            lambda worker: worker.metric("wayfix_model_info", version=model.version)
        )

    async def exit_code(self):
        return await asyncio.to_thread(self.process.wait, 60)


class Stream:
    """A device's and a tracker's view of Kafka."""

    def __init__(self, settings, producer, consumer, admin):
        self.settings, self.producer, self.consumer, self.admin = (
            settings,
            producer,
            consumer,
            admin,
        )
        self.positions, self.dead_letters = [], []

    async def send(self, *scans, **options):
        acks = []
        for scan in scans:
            value = json.dumps(scan).encode() if isinstance(scan, dict) else scan
            key = scan["device_id"].encode() if isinstance(scan, dict) else b"key"
            acks.append(await self.producer.send(self.settings.scans, value, key, **options))
        return await asyncio.gather(*acks)

    async def receive(self, until):
        async with asyncio.timeout(120):
            while not until():
                for records in (await self.consumer.getmany(timeout_ms=100)).values():
                    for record in records:
                        event = json.loads(record.value)
                        if record.topic == self.settings.positions:
                            assert record.key.decode() == unwrap_position(event)["device_id"]
                            self.positions.append(event)
                        else:
                            self.dead_letters.append(event)

    async def expect(self, positions=0, dead_letters=0):
        await self.receive(
            lambda: len(self.positions) >= positions and len(self.dead_letters) >= dead_letters
        )

    async def committed(self):
        offsets = await self.admin.list_consumer_group_offsets(self.settings.consumer_group)
        return sum(offset.offset for offset in offsets.values())


@pytest.fixture
async def stream(settings):
    await create_topics(settings, partitions=PARTITIONS)
    producer = AIOKafkaProducer(**connection(settings), enable_idempotence=True, linger_ms=2)
    consumer = new_consumer(settings, group=None)
    consumer.subscribe([settings.positions, settings.dead_letters])
    admin = AIOKafkaAdminClient(**connection(settings))
    await admin.start()
    # Or a record stamped with an old time could be deleted before a worker has read it.
    forever = ConfigResource(ConfigResourceType.TOPIC, settings.scans, {"retention.ms": "-1"})
    await admin.alter_configs([forever])
    async with producer, reading_with(consumer):
        yield Stream(settings, producer, consumer, admin)
    await admin.close()


@pytest.fixture
def start_worker(env, stream, tmp_path):  # noqa: ARG001 - The stream makes the topics.
    workers = []

    def start(*, fresh=False, **more_env):
        workers.append(WorkerProcess(env | more_env, tmp_path, fresh=fresh))
        return workers[-1]

    yield start
    for worker in workers:
        worker.process.kill()
        worker.process.wait()


@pytest.fixture
def go_live(registry):
    def publish(model, site="default"):
        make_live(registry, site, model)

    return publish


@pytest.fixture
def scan(walk_scans):
    def make(number, **fields):
        source = walk_scans[number % len(walk_scans)]
        return {
            "device_id": source["device_id"],
            "scan_id": str(number),
            "wifi": source["wifi"],
        } | fields

    return make
