"""One recorder: its parts, and their life cycle."""

import asyncio
import logging
import signal
import time
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import NoReturn

from schemas.times import YEAR_2200_MS, now_ms
from stream_app.engine.runtime.memory import collect_garbage_rarely
from stream_app.errors import ServerError, WayfixError
from stream_app.kafka.following import Fetched, Follower, Progress
from stream_app.recorder import metrics
from stream_app.recorder.history.reports import read_report
from stream_app.recorder.outputs.configured import ConfiguredOutputs, Part
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.erasure import erase_missed, expire
from stream_app.recorder.store.outages import UNWATCHED_AFTER_MS
from stream_app.recorder.store.recording import Recording
from stream_app.recorder.watch import Check, Watch
from stream_app.registry import Fleet, RecorderStatus
from stream_app.registry.fleet import HEARTBEAT_S
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.settings import Settings

log = logging.getLogger(__name__)

BATCH_SIZE = 20_000
"""Positions in one transaction, which then takes about a second."""
BATCH_EVERY_S = 0.1
"""At most, since a transaction costs as much as fifty positions."""
IDLE_READ_S = 0.5
"""The longest wait for positions, between looks for silences."""
CHECK_EVERY_S = 1
"""Between looks for outages."""
RETRY_S = 1
"""After the database or Kafka has failed."""
EXPIRE_EVERY_S = 60
"""Between deletions of what is past the retention."""


class Recorder:
    def __init__(self, settings: Settings, *, is_private: bool = False) -> None:
        """A private one reads every partition by itself, and tells no one of it or its events."""
        self._settings, self._is_private = settings, is_private
        self._database = Database(settings)
        self._recording = Recording(self._database, settings)
        self._problems = Problems()
        self._outputs = (
            None if is_private else ConfiguredOutputs(settings, self._database, self._problems)
        )
        self._check: Check | None = None
        self._awaited: Check | None = None
        """The check whose ends are being read up to."""
        self._complete_ms, self._is_started = now_ms(), False

    def why_unready(self) -> str | None:
        return self._problems.of("recording") if self._is_started else "starting"

    async def run(self) -> None:
        """Until it is cancelled. A part that fails ends the whole."""
        try:
            async with AsyncExitStack() as cleanup:
                cleanup.callback(self._database.close)
                parts = await self._open(cleanup)
                async with asyncio.TaskGroup() as tasks:
                    for part in parts:
                        tasks.create_task(part())
        except* WayfixError as errors:
            raise _first_of(errors) from None

    async def _open(self, cleanup: AsyncExitStack) -> list[Part]:
        settings, database = self._settings, self._database
        await database.write(database.migrate)
        stored = await asyncio.to_thread(database.summary)
        forgotten = ForgottenDevices(settings)
        # A new database must know of them before it reads the topic. Others can learn later.
        with suppress(*[ServerError] * bool(stored.checked_ms or self._is_private)):
            await database.write(erase_missed, database, await asyncio.to_thread(forgotten.since))
        parts, group = list[Part]([self._expire, partial(self._forget, forgotten)]), None
        if self._outputs:
            parts += await cleanup.enter_async_context(self._outputs.opened())
            parts.append(partial(self._report, stored.database_id))
            # Recorders with separate databases must not share partitions, or each would lack some.
            group = f"{settings.topic_prefix}.recorders.{stored.database_id}"
        following = Follower.of(settings, settings.positions, group)
        follower = await cleanup.enter_async_context(following)
        watch = Watch(settings, database, follower)
        return [*parts, partial(self._record, follower), partial(self._watch, watch)]

    async def _forget(self, forgotten: ForgottenDevices) -> None:
        """The command that forgot them may have had another database, or this is a restored one."""
        async for until_ms in forgotten.follow(0):
            while True:
                with self._problems.noting("forgetting"):
                    await self._database.write(erase_missed, self._database, until_ms)
                    break
                await asyncio.sleep(RETRY_S)

    async def _record(self, follower: Follower) -> NoReturn:
        while True:
            started = time.monotonic()
            with self._problems.noting("recording"):
                await self._record_next(follower)
            pause_s = RETRY_S if self._problems.of("recording") else BATCH_EVERY_S
            await asyncio.sleep(started + pause_s - time.monotonic())

    async def _record_next(self, follower: Follower) -> None:
        """Recording a position twice changes nothing, so any doubt is settled by reading again."""
        write = self._database.write
        if follower.needs_offsets:
            await follower.resume(await write(self._recording.progress, follower.partition_count))
            if follower.assigned and not self._is_private:
                log.info("Recording partitions %s.", ", ".join(map(str, follower.assigned)))
        fetched = await follower.read(BATCH_SIZE, IDLE_READ_S)
        if follower.needs_offsets:
            return
        try:
            check = await self._fresh_check()
            if fetched:
                await self._record_batch(fetched, check)
        except ServerError:
            follower.needs_offsets = True
            raise
        await self._notice_silences(follower, check)

    async def _record_batch(self, fetched: Fetched, check: Check) -> None:
        latest_ms = now_ms()
        read = [
            read_report(
                record.value,
                record.timestamp if 0 <= record.timestamp < latest_ms else latest_ms,
                partition,
            )
            for partition, records in fetched.items()
            for record in records
        ]
        reports = [one for one in read if one]
        progress = {
            partition: Progress(records[-1].offset + 1, min(records[-1].timestamp, YEAR_2200_MS))
            for partition, records in fetched.items()
        }
        news = await self._database.write(self._recording.record, reports, progress, check.outages)
        metrics.POSITIONS.labels("recorded").inc(len(news))
        metrics.POSITIONS.labels("ignored").inc(len(reports) - len(news))
        metrics.POSITIONS.labels("invalid").inc(len(read) - len(reports))
        if self._outputs:
            self._outputs.announce(news)

    async def _notice_silences(self, follower: Follower, latest: Check) -> None:
        """Up to the time of a check, once all that the topic then held has been recorded."""
        check = self._awaited = self._awaited or latest
        if check.ends is None or (check.time_ms <= self._complete_ms and self._is_started):
            self._awaited = None
            return
        numbers = await follower.read_to(check.ends)
        if numbers != follower.assigned or follower.needs_offsets:
            self._is_started = True
            return
        notice = self._recording.notice_silences
        if await self._database.write(notice, numbers, check.time_ms, latest.outages):
            self._awaited, self._complete_ms, self._is_started = None, check.time_ms, True
        if self._outputs:
            self._outputs.announce([])

    async def _fresh_check(self) -> Check:
        """After a pause of this whole machine, say, the outage must be known first."""
        while not (check := self._check) or now_ms() - check.time_ms > UNWATCHED_AFTER_MS:
            if problem := self._problems.of("watching"):
                raise ServerError(problem)
            await asyncio.sleep(BATCH_EVERY_S)
        return check

    async def _watch(self, watch: Watch) -> NoReturn:
        metrics.DELAY.set_function(self._delay_s)
        while True:
            with self._problems.noting("watching"):
                self._check = await watch.check()
                is_away = self._check.ends is None
                away = f"Kafka at {self._settings.kafka} is out of reach."
                self._problems.note("kafka", away if is_away else None)
            await asyncio.sleep(CHECK_EVERY_S)

    def _delay_s(self) -> float:
        return max(0, now_ms() - self._complete_ms) / 1000

    async def _expire(self) -> NoReturn:
        database, retention_ms = self._database, self._settings.retention_ms
        while True:
            with self._problems.noting("expiry"):
                while not await database.write(expire, database, now_ms() - retention_ms):
                    pass
            await asyncio.sleep(min(EXPIRE_EVERY_S, max(1, retention_ms / 1000)))

    async def _report(self, database_id: str) -> NoReturn:
        status = RecorderStatus(database=self._database.address, database_id=database_id)
        async with Fleet(self._settings).reporting(status) as report:
            while True:
                status.is_ready, status.delay_s = not self.why_unready(), self._delay_s()
                status.problems = self._problems.sentences()
                await report()
                await asyncio.sleep(HEARTBEAT_S if status.is_ready else HEARTBEAT_S / 10)


def _first_of(error: BaseException) -> BaseException:
    return _first_of(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


async def serve(settings: Settings) -> None:
    """Runs one recorder until SIGTERM or SIGINT."""
    collect_garbage_rarely()
    recorder = Recorder(settings)
    async with metrics.serving(settings, recorder.why_unready) as address:
        log.info(
            "Recording to %s. Metrics and health are at %s.", Database(settings).address, address
        )
        running = asyncio.create_task(recorder.run())
        for number in signal.SIGTERM, signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, running.cancel)
        with suppress(asyncio.CancelledError):
            await running
