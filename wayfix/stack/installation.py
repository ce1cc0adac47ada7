"""`wayfix up`: the local stack, workers, a recorder and the API, each started again if it dies."""

import logging
import os
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import NoReturn

from platformdirs import user_data_path
from pydantic import SecretStr
from sqlalchemy import URL

from stream_app.errors import ServerError
from stream_app.ports import free_port, is_loopback
from stream_app.recorder.app import Recorder
from stream_app.registry import ApiStatus, Fleet, RecorderStatus, WorkerStatus
from stream_app.settings import Settings
from stream_app.settings.fields import variable_of
from stream_app.settings.local import offering
from wayfix.api.mqtt.client import ScansSession
from wayfix.api.receivers.named import NamedTags
from wayfix.api.tokens import Tokens, write_new_tokens
from wayfix.stack.child import START_TIMEOUT_S, WAYFIX, Child, failure_cause
from wayfix.stack.servers import Program, Stack
from wayfix.stack.workers import add_partitions, worker_ports

log = logging.getLogger(__name__)

POLL_S = 0.2
"""Between looks at the processes."""
LONGEST_PAUSE_S = 30
"""Before a restart. The pause doubles while a program keeps dying."""
STEADY_AFTER_S = 60
"""A program that has run this long is restarted at once."""
OFFERED = {
    *("topic_prefix", "scans_topic", "group", "default_site", "labels_dir", "sighting_window_s"),
    *("mqtt", "mqtt_password", "mqtt_ca_file", "mqtt_cert_file", "mqtt_key_file", "mqtt_version"),
    *("mqtt_topics", "tags", "tags_file", "sample_scans"),
}
"""The settings, beside the servers' addresses, on which other commands must agree."""
_SERVER_VARIABLES = variable_of("kafka"), variable_of("redis")


class _Command(Program):
    def __init__(
        self, name: str, command: Sequence[str], folder: Path, environment: dict[str, str]
    ) -> None:
        self._name, self._folder, self._environment = name, folder, environment
        self._command = [*WAYFIX, *command]

    def start(self) -> None:
        self.child = Child(self._name, self._command, self._folder, self._environment, Path.cwd())


@contextmanager
def _started(programs: Sequence[Program]) -> Iterator[None]:
    """They stop together, or each worker would take over the partitions of the one before."""
    started = []
    try:
        for program in programs:
            program.start()
            started.append(program)
        yield
    finally:
        with ThreadPoolExecutor(len(programs)) as stopping:
            list(stopping.map(Program.stop, started))


@dataclass
class _Restarts:
    program: Program
    started_at: float = -STEADY_AFTER_S
    pause_s: float = 0
    due_at: float | None = None

    def keep_running(self, now: float) -> None:
        child = self.program.child
        if self.due_at is None and (code := child.exit_code()) is not None:
            child.stop()
            is_steady = now - self.started_at >= STEADY_AFTER_S
            self.pause_s = 0 if is_steady else min(2 * self.pause_s or 1, LONGEST_PAUSE_S)
            self.due_at = now + self.pause_s
            cause = f" It said: {failure_cause(child.log.read_bytes())}" if code == 1 else ""
            log.warning("%s has stopped, and will be started again.%s", child.name, cause)
        if self.due_at is not None and now >= self.due_at:
            self.program.start()
            self.started_at, self.due_at = now, None


class Installation:
    def __init__(
        self,
        folder: Path | None,
        host: str | None,
        port: int | None,
        retrain_every: timedelta | None = None,
        workers: int = 1,
    ) -> None:
        """Refuses wrong settings now, before the servers take their time to start."""
        # Addresses and logins that are meant for other servers must not steer these.
        if others := [name for name in os.environ if name.upper().startswith(_SERVER_VARIABLES)]:
            log.warning("Ignoring %s, which other commands will not.", ", ".join(others))
        for name in others:
            del os.environ[name]
        self._folder = (folder or user_data_path("wayfix") / "up").resolve()
        self._folder.mkdir(0o700, parents=True, exist_ok=True)
        # With a server named, no other `wayfix up` lends its settings.
        settings = Settings.load(kafka="", api_host=host, api_port=port)
        self._worker_ports = worker_ports(workers, settings)
        port = free_port(settings.api_port, "the API", settings.api_host)
        tokens = settings.api_tokens_file or self._own_tokens(settings.api_host)
        # The default file is where `wayfix where` looks, even once this has stopped.
        file = self._folder / "recorder.sqlite" if folder else settings.default_database_file
        own_database = URL.create("sqlite", database=str(file)).render_as_string()
        self._database = settings.database or SecretStr(own_database)
        own: dict[str, object] = {"api_port": port, "api_tokens_file": tokens}
        if folder and "labels_dir" not in settings.model_fields_set:
            own["labels_dir"] = self._folder / "labels"
        self._settings = settings.model_copy(update=own)
        Tokens.of(self._settings)
        NamedTags(settings)
        Recorder(settings)
        if settings.mqtt:
            ScansSession(settings)
        self._programs: list[Program] = []
        self._schedule = (
            [f"--retrain-every={retrain_every.total_seconds():.0f}s"] if retrain_every else []
        )

    def _own_tokens(self, host: str) -> Path | None:
        path = self._folder / "tokens"
        if is_loopback(host):
            return None
        write_new_tokens(path)
        return path

    @contextmanager
    def running(self, kafka_port: int, redis_port: int, *, announce: bool = True) -> Iterator[str]:
        """Gives the API's address, once scans can be sent to it.

        Unless it is announced, the user's other commands do not find it.
        """
        log.info("Starting Kafka and Redis. Data and logs are in %s.", self._folder)
        with ExitStack() as cleanup:
            stack = cleanup.enter_context(Stack.running(self._folder, kafka_port, redis_port))
            self.servers = stack
            workers, recorder, api = self._commands(stack)
            add_partitions(stack.settings(), len(workers), lambda: _started(workers))
            self._programs = [stack.redis, stack.kafka, *workers, recorder, api]
            for programs in workers, [recorder], [api]:
                cleanup.enter_context(_started(programs))
            cleanup.callback(log.info, "Stopping.")
            address = self._wait_for_heartbeats(Fleet(stack.settings()))
            if announce:
                self._announce(stack, cleanup)
            yield address

    def _commands(self, stack: Stack) -> tuple[list[_Command], _Command, _Command]:
        decided = {"api_host", "api_port", "api_tokens_file", "labels_dir"}
        own = self._settings.model_dump(mode="json", include=decided, exclude_none=True)
        environment = os.environ | stack.environment() | {variable_of("log_format"): "text"}
        environment |= {variable_of(name): str(value) for name, value in own.items()}
        environment.pop(variable_of("database_file"), None)
        environment[variable_of("database")] = self._database.get_secret_value()

        def command(name: str, *arguments: str) -> _Command:
            return _Command(name, arguments, self._folder, environment)

        workers = [
            command(f"Worker {number}" if number > 1 else "Worker", "serve", f"--http-port={port}")
            for number, port in enumerate(self._worker_ports, 1)
        ]
        recorder = command("Recorder", "recorder", "--http-port=0")
        return workers, recorder, command("API", "api", *self._schedule)

    def _wait_for_heartbeats(self, fleet: Fleet) -> str:
        kinds = WorkerStatus, RecorderStatus, ApiStatus
        earlier = {one.name for kind in kinds for one in fleet.running(kind)}
        deadline = time.monotonic() + START_TIMEOUT_S
        while time.monotonic() < deadline:
            self.check()
            workers = sum(one.name not in earlier for one in fleet.running(WorkerStatus))
            has_workers = workers >= len(self._worker_ports)
            has_recorder = any(one.name not in earlier for one in fleet.running(RecorderStatus))
            for api in fleet.running(ApiStatus):
                if has_workers and has_recorder and api.is_ready and api.name not in earlier:
                    for problem in api.problems:
                        log.warning("%s", problem)
                    return api.address
            time.sleep(POLL_S)
        raise ServerError(f"Wayfix did not start in {START_TIMEOUT_S} s: see {self._folder}/*.log.")

    def _announce(self, stack: Stack, cleanup: ExitStack) -> None:
        settings = self._settings
        shared = {
            name: _as_text(getattr(settings, name)) for name in OFFERED & settings.model_fields_set
        }
        servers = {"kafka": stack.kafka.address, "redis": stack.redis.url}
        servers["database"] = self._database.get_secret_value()
        if not cleanup.enter_context(offering(shared | servers)):
            variables = " ".join(map("=".join, stack.environment().items()))
            log.warning("Commands go to an earlier `wayfix up`. For this one, set %s.", variables)
        if settings.api_tokens_file:
            log.info("Requests need a token. The tokens are in %s.", settings.api_tokens_file)
        if is_loopback(settings.api_host):
            log.info("Only this machine can connect. To let devices in, pass --host 0.0.0.0.")
        else:
            log.info("Devices send to port %d of this machine's address.", settings.api_port)

    def check(self) -> None:
        for program in self._programs:
            program.child.check()

    def keep_running(self) -> NoReturn:
        restarts = [*map(_Restarts, self._programs)]
        while True:
            time.sleep(POLL_S)
            for one in restarts:
                one.keep_running(time.monotonic())


def _as_text(setting: object) -> str:
    """As its variable would give it in any folder."""
    if isinstance(setting, SecretStr):
        return setting.get_secret_value()
    if isinstance(setting, frozenset):
        return ",".join(setting)
    return str(setting.resolve() if isinstance(setting, Path) else setting)
