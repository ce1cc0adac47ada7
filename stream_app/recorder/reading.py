"""Reading positions into the database, and noticing silences once they have all been read."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from typing import NoReturn

from schemas.times import YEAR_2200_MS, now_ms
from stream_app.errors import ServerError
from stream_app.kafka.following import Fetched, Follower, Progress
from stream_app.recorder import metrics
from stream_app.recorder.history.reports import PositionReport, read_report
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.recording import Recording
from stream_app.recorder.watch import OutageCheck, OutageWatch
from stream_app.settings import Settings

log = logging.getLogger(__name__)

BATCH_SIZE = 20_000
"""Positions in one transaction, which then takes about a second."""
BATCH_EVERY_S = 0.1
"""At most, since a transaction's own cost is that of dozens of positions."""
IDLE_READ_S = 0.5
"""The longest wait for positions, between looks for silences."""


class PositionReader:
    def __init__(
        self,
        settings: Settings,
        database: Database,
        follower: Follower,
        watch: OutageWatch,
        announce: Callable[[Sequence[PositionReport]], None],
    ) -> None:
        """`announce` is called after each transaction, with the positions that were news."""
        self.has_started = False
        self._write, self._recording = database.write, Recording(database, settings)
        self._follower, self._watch, self._announce = follower, watch, announce
        self._complete_ms = now_ms()
        self._awaited: OutageCheck | None = None
        """The check whose ends are being read up to."""

    def delay_s(self) -> float:
        """Since the latest time up to which all positions are recorded."""
        return max(0, now_ms() - self._complete_ms) / 1000

    async def run(self, problems: Problems) -> NoReturn:
        while True:
            started = time.monotonic()
            await problems.retry("recording", self._record_next)
            await asyncio.sleep(started + BATCH_EVERY_S - time.monotonic())

    async def _record_next(self) -> None:
        """Recording a position twice changes nothing, so any doubt is settled by reading again."""
        follower = self._follower
        if follower.needs_offsets:
            progress = await self._write(self._recording.progress, follower.partition_count)
            await follower.resume(progress)
            if follower.is_in_group and follower.assigned:
                log.info("Recording partitions %s.", ", ".join(map(str, follower.assigned)))
        fetched = await follower.read(BATCH_SIZE, IDLE_READ_S)
        if follower.needs_offsets:
            return
        try:
            check = await self._watch.latest()
            if fetched:
                await self._record(fetched, check)
        except ServerError:
            follower.needs_offsets = True
            raise
        await self._notice_silences(check)
        self.has_started = True

    async def _record(self, fetched: Fetched, check: OutageCheck) -> None:
        latest_ms = now_ms()
        read = [
            # A producer can stamp a record with any number, and -1 means none.
            read_report(
                one.value, one.timestamp if 0 <= one.timestamp < latest_ms else latest_ms, at
            )
            for at, records in fetched.items()
            for one in records
        ]
        reports = [one for one in read if one]
        progress = {
            partition: Progress(records[-1].offset + 1, min(records[-1].timestamp, YEAR_2200_MS))
            for partition, records in fetched.items()
        }
        news = await self._write(self._recording.record, reports, progress, check.outages)
        metrics.POSITIONS["recorded"].inc(len(news))
        metrics.POSITIONS["ignored"].inc(len(reports) - len(news))
        metrics.POSITIONS["invalid"].inc(len(read) - len(reports))
        self._announce(news)

    async def _notice_silences(self, latest: OutageCheck) -> None:
        """Up to the time of a check, once all that the topic then held has been recorded."""
        follower, check = self._follower, self._awaited or latest
        if check.ends is None or check.time_ms == self._complete_ms:
            return
        self._awaited = check
        numbers = await follower.read_to(check.ends)
        if numbers == follower.assigned and not follower.needs_offsets:
            notice = self._recording.notice_silences
            if await self._write(notice, numbers, check.time_ms, latest.outages):
                self._awaited, self._complete_ms = None, check.time_ms
            self._announce([])
