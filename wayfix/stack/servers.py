"""Starting and stopping one Kafka node and one Redis."""

import asyncio
import subprocess
import tempfile
import uuid
from abc import ABC, abstractmethod
from base64 import urlsafe_b64encode
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock, Timeout

from stream_app.errors import InputError, ServerError
from stream_app.kafka.topics import create_topics
from stream_app.ports import LOOPBACK, free_port
from stream_app.settings import Settings
from wayfix.stack import programs
from wayfix.stack.child import Child, failure_cause

JAVA_OPTIONS = (
    *("-Xmx1g", "-Djava.net.preferIPv4Stack=true", "-Djava.awt.headless=true"),
    # On one core, Java would choose a collector that stops the broker for a whole collection.
    *("-XX:+UseG1GC", "-XX:MaxGCPauseMillis=20"),
)


class Program(ABC):
    child: Child
    _ready_words: str

    @abstractmethod
    def start(self) -> None: ...

    def wait(self) -> None:
        self.child.wait_for_log(self._ready_words)

    def stop(self) -> None:
        self.child.stop()

    @contextmanager
    def started(self) -> Iterator[Self]:
        """It is ready within the block, and stopped after it."""
        self.start()
        try:
            self.wait()
            yield self
        finally:
            self.stop()


class RedisServer(Program):
    _ready_words = "Ready to accept connections"

    def __init__(self, folder: Path, port: int, *options: str) -> None:
        self.url = f"redis://{LOOPBACK}:{port}/0"
        self._folder = folder
        self._options = ["--bind", LOOPBACK, "--port", str(port), "--appendonly", "yes", *options]

    def start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        self.child = Child("Redis", [programs.redis_server(), *self._options], self._folder)


class KafkaServer(Program):
    """One node in KRaft mode that is both broker and controller."""

    _ready_words = "Kafka Server started"

    def __init__(self, folder: Path, port: int, more: Mapping[str, object] | None = None) -> None:
        """`more` adds to the broker's properties, or overrides them."""
        self.address = f"{LOOPBACK}:{port}"
        self.cluster_id = urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        self.java_options = [*JAVA_OPTIONS]
        self.format_options: list[str] = []
        self._folder, self._more = folder, more or {}

    def start(self) -> None:
        self._folder.mkdir(parents=True, exist_ok=True)
        config = self._folder / "server.properties"
        config.write_text("".join(f"{name}={value}\n" for name, value in self._config().items()))
        java: list[str | Path] = [
            programs.java(),
            *self.java_options,
            "-cp",
            programs.kafka_jars() / "*",
        ]
        if not (self._folder / "data/meta.properties").exists():
            tool = ["kafka.tools.StorageTool", "format", f"--cluster-id={self.cluster_id}"]
            done = subprocess.run(  # noqa: S603
                [*java, *tool, *self.format_options, "--config", config],
                cwd=self._folder,
                capture_output=True,
                check=False,
            )
            if done.returncode:
                raise ServerError(
                    f"Cannot set Kafka up: {failure_cause(done.stderr + done.stdout)}"
                )
        self.child = Child("Kafka", [*java, "kafka.Kafka", config], self._folder)

    def _config(self) -> dict[str, object]:
        controller = f"{LOOPBACK}:{free_port(0, 'Kafka')}"
        return {
            "process.roles": "broker,controller",
            "node.id": 1,
            "listeners": f"PLAINTEXT://{self.address},CONTROLLER://{controller}",
            "advertised.listeners": f"PLAINTEXT://{self.address}",
            "controller.listener.names": "CONTROLLER",
            # A fixed quorum is not written to disk, so the port may differ at the next start.
            "controller.quorum.voters": f"1@{controller}",
            "log.dirs": "data",
            "auto.create.topics.enable": "false",
            "group.initial.rebalance.delay.ms": 0,
            "offsets.topic.num.partitions": 1,
            "offsets.topic.replication.factor": 1,
            "transaction.state.log.num.partitions": 1,
            "transaction.state.log.replication.factor": 1,
            "transaction.state.log.min.isr": 1,
            **self._more,
        }


class Stack:
    def __init__(self, folder: Path, kafka_port: int, redis_port: int) -> None:
        self.kafka = KafkaServer(folder / "kafka", free_port(kafka_port, "Kafka"))
        self.redis = RedisServer(folder / "redis", free_port(redis_port, "Redis"))

    @classmethod
    @contextmanager
    def running(
        cls, folder: Path | None = None, kafka_port: int = 0, redis_port: int = 0
    ) -> Iterator["Stack"]:
        """Port 0 is any free one. With no folder, the data goes when the servers stop."""
        if kafka_port == redis_port != 0:
            raise InputError(f"Kafka and Redis cannot both have port {kafka_port}.")
        with ExitStack() as cleanup:
            if folder is None:
                folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="wayfix-")))
            folder = folder.resolve()
            stack = cls(folder, kafka_port, redis_port)
            folder.mkdir(parents=True, exist_ok=True)
            try:
                cleanup.enter_context(FileLock(folder / "stack.lock", blocking=False))
            except Timeout:
                raise ServerError(f"Another stack is using {folder}.") from None
            for server in stack.redis, stack.kafka:
                server.start()
                cleanup.callback(server.stop)
            stack.redis.wait()
            stack.kafka.wait()
            asyncio.run(create_topics(stack.settings()))
            yield stack

    def settings(self) -> Settings:
        return Settings.load(kafka=self.kafka.address, redis=self.redis.url)

    def environment(self) -> dict[str, str]:
        return {"WAYFIX_KAFKA": self.kafka.address, "WAYFIX_REDIS": self.redis.url}

    def check(self) -> None:
        self.kafka.child.check()
        self.redis.child.check()
