"""Each site's sample in Redis: one hash, from each scan's entry to its packed readings.

Any worker adds to it by reading the entries, choosing what stays, and writing the difference if the
revision is still the one that it read. So its bounds hold however many workers there are.
"""

import secrets
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_random_exponential

from schemas.times import DAY_MS, now_ms
from stream_app.errors import ServerError
from stream_app.registry.connection import Connection
from stream_app.registry.forgotten import ForgottenDevices, digest_of
from stream_app.registry.keys import samples_pattern
from stream_app.registry.sample.selection import (
    ENTRY,
    KEPT_DAYS,
    Entries,
    are_current,
    groups_of,
    selected,
)
from stream_app.settings import Settings

FULLEST_MEMORY = 0.75
"""Of Redis's `maxmemory`. Past this no sample grows, which leaves the rest for versions."""
SHORT_OF_MEMORY = (
    f"Redis has used {FULLEST_MEMORY:.0%} of its maxmemory, so samples of recent scans have stopped"
    " growing, and sites may not heal. Give it more, or lower WAYFIX_SAMPLE_SCANS."
)
ATTEMPTS = 8
"""At a write that another worker's came before."""
BACKOFF = wait_random_exponential(multiplier=0.02, max=1)
"""Seconds between those. A write takes about as long as the first."""
SCANS_AT_ONCE = 1000
"""In one reply, since Redis serves nobody else while it copies them."""
NO_ENTRIES = np.zeros(0, ENTRY)

# The entries come as one string, which the client parses far faster than a list.
_READ = """
local entries, size = {}, tonumber(ARGV[1])
for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
    if #field == size then entries[#entries + 1] = field end
end
local memory = redis.pcall('INFO', 'memory')
local function bytes(name)
    return type(memory) == 'string' and tonumber(memory:match('\\n' .. name .. ':(%d+)')) or 0
end
local revision = redis.call('HGET', KEYS[1], 'revision') or ''
return {revision, table.concat(entries), bytes('used_memory'), bytes('maxmemory')}
"""
# Deleting comes first, since a Redis that is full then lets the script go on.
_WRITE = """
local sample, read, revision, kept_s, dropped = KEYS[1], unpack(ARGV, 1, 4)
if (redis.call('HGET', sample, 'revision') or '') ~= read then return 0 end
for at = 5, 4 + dropped do redis.call('HDEL', sample, ARGV[at]) end
redis.call('HSET', sample, 'revision', revision)
for at = 5 + dropped, #ARGV, 2 do redis.call('HSET', sample, ARGV[at], ARGV[at + 1]) end
if #ARGV > 4 + dropped or read == '' then redis.call('EXPIRE', sample, kept_s) end
return 1
"""


class SampleCandidate(NamedTuple):
    """A scan that a worker offers. Its device and time only tell whether it is forgotten."""

    entry: bytes
    readings: bytes
    device_id: str
    time_ms: int


class SampleSummary(BaseModel):
    scans: int = 0
    devices: int = 0
    """At least: those of one group count as one."""
    days: int = 0
    is_short_of_memory: bool = False
    """Then it cannot grow, as `SHORT_OF_MEMORY` says."""


class _SampleIndex(NamedTuple):
    revision: bytes
    entries: Entries
    spare_bytes: float
    """By how much Redis's memory may still grow."""


def entries_of(candidates: Sequence[SampleCandidate]) -> Entries:
    return np.frombuffer(b"".join(one.entry for one in candidates), ENTRY)


def today() -> int:
    return now_ms() // DAY_MS


class _OvertakenError(ServerError):
    """Another write came first."""


_until_written = retry(
    retry=retry_if_exception_type(_OvertakenError),
    stop=stop_after_attempt(ATTEMPTS),
    wait=BACKOFF,
    reraise=True,
)


class SiteSamples(Connection):
    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._forgotten = ForgottenDevices(settings)

    @_until_written
    def add(self, site: str, candidates: Sequence[SampleCandidate]) -> bool:
        """False if Redis is so short of memory that the sample was kept smaller than it may be."""
        key = self._keys(site).sample
        index = self._index(key)
        if not index.revision:  # A `forget` must find it, to change its revision.
            index = index._replace(revision=self._write(key, index.revision))
        # After the revision is read, so that a later `forget` makes this write fail.
        offered, held = self._not_forgotten(candidates), len(index.entries)
        entries = np.concatenate([index.entries, entries_of(offered)], dtype=ENTRY)
        wanted = selected(entries, self._settings.sample_scans, today())
        most_bytes = index.entries["bytes"].sum() + max(0, index.spare_bytes)
        kept = wanted[entries["bytes"][wanted].cumsum() <= most_bytes]
        dropped = np.delete(index.entries, kept[kept < held])
        added = [offered[row - held] for row in kept[kept >= held]]
        if added or len(dropped):
            self._write(key, index.revision, dropped, added)
        return len(kept) == len(wanted)

    def forget(self, device_id: str) -> int:
        """Drops its whole group's scans at every site, and counts them."""
        with self._redis() as redis:
            keys = {*redis.scan_iter(samples_pattern(self._prefix), SCANS_AT_ONCE)}
        return sum(self._drop_group(key, groups_of([device_id])[0]) for key in keys)

    def summary(self, site: str) -> SampleSummary:
        """Without fetching the scans. It is empty if sampling is off."""
        if not self._settings.sample_scans:
            return SampleSummary()
        index = self._index(self._keys(site).sample)
        entries = index.entries[are_current(index.entries, today())]
        devices, days = (len(np.unique(entries[field])) for field in ("group", "day"))
        return SampleSummary(
            scans=len(entries),
            devices=devices,
            days=days,
            is_short_of_memory=index.spare_bytes <= 0,
        )

    def scans(self, site: str) -> tuple[Entries, list[bytes]]:
        """With their packed readings, by day, group and checksum."""
        if not self._settings.sample_scans:
            return NO_ENTRIES, []
        with self._redis() as redis:
            stored = dict(redis.hscan_iter(self._keys(site).sample, count=SCANS_AT_ONCE))
        fields = sorted(field for field in stored if len(field) == ENTRY.itemsize)
        entries = np.frombuffer(b"".join(fields), ENTRY)
        rows = np.flatnonzero(are_current(entries, today()))
        return entries[rows], [stored[fields[row]] for row in rows]

    @_until_written
    def _drop_group(self, key: str, group: int) -> int:
        index = self._index(key)
        dropped = index.entries[index.entries["group"] == group]
        self._write(key, index.revision, dropped)
        return len(dropped)

    def _not_forgotten(self, candidates: Sequence[SampleCandidate]) -> Sequence[SampleCandidate]:
        earliest_ms = min(one.time_ms for one in candidates)
        if not (until_ms := self._forgotten.since(earliest_ms - 1)):
            return candidates
        return [
            one for one in candidates if one.time_ms > until_ms.get(digest_of(one.device_id), 0)
        ]

    def _index(self, key: str) -> _SampleIndex:
        with self._redis() as redis:
            revision, entries, used, limit = redis.eval(_READ, 1, key, ENTRY.itemsize)
        spare_bytes = FULLEST_MEMORY * limit - used if limit else np.inf
        return _SampleIndex(revision, np.frombuffer(entries, ENTRY), spare_bytes)

    def _write(
        self,
        key: str,
        read: bytes,
        dropped: Entries = NO_ENTRIES,
        added: Sequence[SampleCandidate] = (),
    ) -> bytes:
        """If the revision is still the one that was read. Returns the new one."""
        revision, kept_s = secrets.token_bytes(8), KEPT_DAYS * DAY_MS // 1000
        values = [read, revision, kept_s, len(dropped), *(one.tobytes() for one in dropped)]
        values += chain.from_iterable((one.entry, one.readings) for one in added)
        with self._redis() as redis:
            if not redis.eval(_WRITE, 1, key, *values):
                raise _OvertakenError("The sample of recent scans kept changing: try again.")
        return revision
