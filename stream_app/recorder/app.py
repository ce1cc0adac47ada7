"""One recorder: its parts, and their life cycle."""

import asyncio
import logging
import signal
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import NoReturn

from schemas.times import now_ms
from stream_app.cancellation import raise_if_cancelled
from stream_app.engine.runtime.memory import freeze_imports
from stream_app.errors import ServerError, ungrouped_errors
from stream_app.kafka.following import Follower
from stream_app.recorder import metrics
from stream_app.recorder.history.reports import PositionReport
from stream_app.recorder.outputs.configured import ConfiguredOutputs, Part
from stream_app.recorder.problems import Problems
from stream_app.recorder.reading import PositionReader
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.erasure import erase_missed, expire
from stream_app.recorder.watch import OutageWatch
from stream_app.registry import Fleet, RecorderStatus
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.settings import Settings

log = logging.getLogger(__name__)

EXPIRE_EVERY_S = 60
"""Between deletions of what is past the retention."""


class Recorder:
    def __init__(self, settings: Settings, *, is_private: bool = False) -> None:
        """A private one reads every partition by itself, and tells no one of it or its events."""
        self.database = Database(settings)
        self._settings, self._problems = settings, Problems()
        self._outputs = (
            None if is_private else ConfiguredOutputs(settings, self.database, self._problems)
        )
        self._forgotten = ForgottenDevices(settings)
        self._reader: PositionReader | None = None

    def why_unready(self) -> str | None:
        has_started = self._reader and self._reader.has_started
        return self._problems.of("recording") if has_started else "starting"

    async def run(self) -> None:
        """Until it is cancelled. A part that fails ends the whole."""
        with ungrouped_errors():
            async with AsyncExitStack() as cleanup:
                cleanup.callback(self.database.close)
                parts = await self._open(cleanup)
                raise_if_cancelled()
                async with asyncio.TaskGroup() as tasks:
                    running = [tasks.create_task(part()) for part in parts]
                    # The group would go on without a part that a library had cancelled.
                    await asyncio.wait(running, return_when=asyncio.FIRST_COMPLETED)
                    raise ServerError("A part of the recorder has stopped.")

    async def _open(self, cleanup: AsyncExitStack) -> list[Part]:
        settings, database, outputs = self._settings, self.database, self._outputs
        await database.write(database.migrate)
        stored = await database.read(database.summary)
        try:
            forgotten = await asyncio.to_thread(self._forgotten.since)
            await database.write(erase_missed, database, forgotten)
        except ServerError:
            if outputs and not stored.checked_ms:  # It would send their events again.
                raise
        # Recorders with separate databases must not share partitions, or each would lack some.
        group = f"{settings.topic_prefix}.recorders.{stored.database_id}" if outputs else None
        following = Follower.of(settings, settings.positions, group)
        follower = await cleanup.enter_async_context(following)
        watch = OutageWatch(settings, database, follower, self._problems)
        reader = self._reader = PositionReader(settings, database, follower, watch, self._announce)
        parts: list[Part] = [partial(reader.run, self._problems), watch.run]
        parts += self._expire, self._forget
        if outputs:
            parts += await cleanup.enter_async_context(outputs.opened())
            parts.append(partial(self._report, reader, stored.database_id))
        return parts

    def _announce(self, news: Sequence[PositionReport]) -> None:
        if self._outputs:
            self._outputs.announce(news)

    async def _forget(self) -> None:
        """The command that forgot them may have had another database, or this is a restored one."""
        database = self.database
        async for until_ms in self._forgotten.follow(0):
            erase = partial(database.write, erase_missed, database, until_ms)
            await self._problems.retry("forgetting", erase)

    async def _expire(self) -> NoReturn:
        database, retention_ms = self.database, self._settings.retention_ms
        while True:
            some = partial(database.write, expire, database, now_ms() - retention_ms)
            if await self._problems.retry("expiry", some):
                await asyncio.sleep(min(EXPIRE_EVERY_S, max(1, retention_ms / 1000)))

    async def _report(self, reader: PositionReader, database_id: str) -> NoReturn:
        metrics.DELAY.set_function(reader.delay_s)
        status = RecorderStatus(database=self.database.address, database_id=database_id)
        async with Fleet(self._settings).reporting(status) as report:
            while True:
                status.delay_s, status.problems = reader.delay_s(), self._problems.sentences()
                await report()
                await asyncio.sleep(HEARTBEAT_S)


async def serve(settings: Settings) -> None:
    """Runs one recorder until SIGTERM or SIGINT."""
    freeze_imports()
    recorder = Recorder(settings)
    async with metrics.serving(settings, recorder.why_unready) as address:
        database = recorder.database.address
        log.info("Recording to %s. Metrics and health are at %s.", database, address)
        running = asyncio.create_task(recorder.run())
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running
