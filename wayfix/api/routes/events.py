"""A site's events, as server-sent events."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from typing import Annotated, NamedTuple

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from stream_app.errors import NoDatabaseError, WayfixError
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.queries import Whereabouts
from wayfix.api.http.errors import RequestError
from wayfix.api.http.openapi import EventStream
from wayfix.api.http.parameters import OfSite
from wayfix.api.http.routing import Routes
from wayfix.api.tokens import TokenScope

POLL_S = 0.2
"""Between looks for new events, however many clients there are."""
KEEP_ALIVE_S = 15
"""Proxies commonly close a connection that has been idle for a minute."""
EVENTS_AT_ONCE = 1000
"""In one read, which then takes a few milliseconds."""
MAX_NUMBER_DIGITS = 18
"""Any such number fits the database's integers."""


class EventsAfter(OfSite):
    after: Annotated[int, Field(ge=0, lt=10**MAX_NUMBER_DIGITS)] | None = None
    """The last `id` received, or 0 for all that are kept. `Last-Event-ID` overrides it."""


class _EventLines(NamedTuple):
    by_site: dict[str, str]
    last_event: int
    """The number to go on from."""


class EventFeed:
    """Clients that have read equally far share each read, whatever their sites."""

    def __init__(self, database: Database) -> None:
        self._database, self._whereabouts = database, Whereabouts(database)
        self._last_event, self._asked_at = 0, -math.inf
        self._reads: dict[int, asyncio.Task[_EventLines]] = {}
        """By the number that they start after. Each is kept until every client has looked."""

    async def start(self, after: int | None) -> int:
        """A number from beyond the end is another database's, so all of this one's are new."""
        last_event = 0
        with suppress(NoDatabaseError):
            last_event = await self._database.read(self._whereabouts.last_event)
        return last_event if after is None else after if after <= last_event else 0

    async def following(self, site: str, after: int) -> tuple[str, int]:
        """Some of the site's later events, and the number to go on from."""
        if time.monotonic() - self._asked_at >= POLL_S:
            self._asked_at = time.monotonic()
            with suppress(WayfixError):
                self._last_event = await self._database.read(self._whereabouts.last_event)
        if self._last_event <= after:
            return "", after
        if after not in self._reads:
            self._reads[after] = asyncio.create_task(self._read(after, self._last_event))
            asyncio.get_running_loop().call_later(POLL_S, self._reads.pop, after)
        lines = await asyncio.shield(self._reads[after])
        return lines.by_site.get(site, ""), lines.last_event

    async def _read(self, after: int, until: int) -> _EventLines:
        """It leaves later ones for the next look, so that clients come to the same number."""
        try:
            found = await self._database.read(self._whereabouts.events, after, EVENTS_AT_ONCE)
        except WayfixError:
            return _EventLines({}, after)
        by_site = defaultdict(list)
        for one in found:
            if one.number <= until:
                by_site[one.site].append(f"id: {one.number}\ndata: {one.event}\n\n")
        last_event = min(found[-1].number, until) if found else until
        return _EventLines({site: "".join(own) for site, own in by_site.items()}, last_event)


def add_routes(routes: Routes, database: Database, is_stopping: Callable[[], bool]) -> None:
    feed, scopes = EventFeed(database), [TokenScope.READ]

    async def stream(request: Request, site: str, after: int) -> AsyncIterator[str]:
        yield f"id: {after}\n\n"  # So that a client which has had no event yet can resume too.
        sent_at = time.monotonic()
        while not is_stopping() and routes.access.still_allows(request, scopes):
            text, following = await feed.following(site, after)
            if text or time.monotonic() - sent_at > KEEP_ALIVE_S:
                yield text or ":\n\n"
                sent_at = time.monotonic()
            if following == after:
                await asyncio.sleep(POLL_S)
            after = following

    @routes.with_parameters("/v1/sites/{site}/events", scopes, EventsAfter, EventStream)
    async def follow_events(request: Request, asked: EventsAfter) -> Response:
        """Each `data` is an event. Without `after` or `Last-Event-ID`, they start from now."""
        after = asked.after
        if last_id := request.headers.get("Last-Event-ID"):
            if not (last_id.isdecimal() and len(last_id) <= MAX_NUMBER_DIGITS):
                raise RequestError.bad("Last-Event-ID is not the `id` of an event in this stream")
            after = int(last_id)
        return StreamingResponse(
            stream(request, asked.site, await feed.start(after)),
            media_type=EventStream.media_type,
            headers={"X-Accel-Buffering": "no"},  # Or nginx would hold events back.
        )
