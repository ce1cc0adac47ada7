import uuid

import pytest

from stream_app.ports import free_port
from stream_app.settings import Settings
from wayfix.stack.servers import KafkaServer

EVENT_HUBS_REQUEST_BYTES = 1_046_528


@pytest.fixture(scope="session")
def strict_broker(tmp_path_factory):
    """It creates topics, as Kafka's default is. It has Event Hubs' limit, and forgets quickly."""
    properties = {
        "auto.create.topics.enable": "true",
        "socket.request.max.bytes": EVENT_HUBS_REQUEST_BYTES,
        "offsets.retention.minutes": 1,
        "offsets.retention.check.interval.ms": 1000,
    }
    server = KafkaServer(tmp_path_factory.mktemp("kafka"), free_port(0, "a test"), properties)
    with server.started():
        yield server


@pytest.fixture
def strict(strict_broker):
    return Settings(kafka=strict_broker.address, topic_prefix=f"test-{uuid.uuid4().hex[:8]}")
