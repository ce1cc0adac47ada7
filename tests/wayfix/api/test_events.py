"""Streams of events, with no server."""

import asyncio

from stream_app.recorder.store.queries import Whereabouts
from tests.recording import position
from tests.stream_app.recorder.store.test_store import Store
from wayfix.api.routes import events


async def test_every_sites_stream_shares_one_read_and_misses_nothing(sqlite_url, monkeypatch):
    store, sites = Store(sqlite_url), [f"shop-{number}" for number in range(200)]
    reads, read = [], Whereabouts.events
    monkeypatch.setattr(Whereabouts, "events", lambda *given: reads.append(1) or read(*given))
    monkeypatch.setattr(events, "EVENTS_AT_ONCE", 150)
    feed = events.EventFeed(store.database)
    store.record([position(0, site=site) for site in sites])

    async def follow(site):
        text, after = "", 0
        while after < len(sites):
            more, after = await feed.following(site, after)
            text += more
            await asyncio.sleep(0)
        return text

    texts = await asyncio.gather(*map(follow, sites))
    assert [text.count("data: ") for text in texts] == [1] * len(sites)
    assert all(f'"site":"{site}"' in text for site, text in zip(sites, texts, strict=True))
    assert len(reads) < 10
    store.database.close()
