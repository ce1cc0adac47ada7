"""Passing stored events to one output, in order, at least once."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn, Protocol

from stream_app.recorder import metrics
from stream_app.recorder.outputs.lease import Lease
from stream_app.recorder.problems import Problems
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.queries import StoredEvent, Whereabouts

POLL_S = 0.5
"""Between looks for other recorders' events."""
LONGEST_PAUSE_S = 30
"""Between tries."""


class EventOutput(Protocol):
    name: str
    events_at_once: int

    async def send(self, events: Sequence[StoredEvent]) -> None:
        """Raises ServerError if they are to be sent again."""


class Relay:
    def __init__(self, output: EventOutput, database: Database, problems: Problems) -> None:
        self.may_have_events = asyncio.Event()
        self._output, self._problems, self._read = output, problems, database.read
        self._lease, self._whereabouts = Lease(database, output.name), Whereabouts(database)
        self._undelivered = metrics.UNDELIVERED_EVENTS.labels(output.name)

    async def run(self) -> NoReturn:
        await self._lease.run(self._deliver)

    async def _deliver(self) -> None:
        try:
            while True:
                await self._problems.retry(self._output.name, self._deliver_next, LONGEST_PAUSE_S)
        finally:
            self._undelivered.set(0)
            self._problems.note(self._output.name, None)

    async def _deliver_next(self) -> None:
        """They are read afresh for each try, so that a forgotten device's are not sent."""
        lease, size = self._lease, self._output.events_at_once
        self.may_have_events.clear()
        waiting = await self._read(self._whereabouts.last_event) - lease.last_event
        self._undelivered.set(waiting)
        events = (
            await self._read(self._whereabouts.events, lease.last_event, size) if waiting else []
        )
        if events:
            await self._output.send(events)
            lease.last_event = events[-1].number
        else:
            lease.last_event += waiting  # They have been erased.
            with suppress(TimeoutError):
                await asyncio.wait_for(self.may_have_events.wait(), POLL_S)
