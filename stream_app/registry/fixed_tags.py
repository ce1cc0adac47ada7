"""What workers have measured of each fixed tag: its errors by day, and its latest scans."""

from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from pydantic_core import from_json, to_json

from schemas import Scan
from schemas.times import DAY_MS, datetime_of, now_ms
from stream_app.engine.model.manifest import Manifest
from stream_app.errors import ModelError
from stream_app.registry.connection import Connection, text
from stream_app.registry.fixed_tag import FixedTag, tags_in
from stream_app.registry.fixed_tag_errors import FixedTagRecord, FixedTagReport
from stream_app.registry.fleet import DRIFT_DAYS
from stream_app.registry.keys import planned_key
from stream_app.registry.mirror import Mirror
from stream_app.registry.packed_scans import UnpackedScan, packed, unpacked
from stream_app.registry.store import Registry
from stream_app.settings import Settings

KEPT_MS = DRIFT_DAYS * DAY_MS
"""As long as drift is, so that the two can be read side by side."""
SCANS_KEPT = 20
"""Of each tag. They are all from one spot, so more would say little more."""

# A tag's hash has `heard`, `far`, and as DAY:PART each `TagErrors` of its `TagDay`s.
# Its list has TIME:READINGS for each scan.
_ADD = """
local plan, errors, scans = unpack(KEYS)
local revision, kept_ms, first_day, most_scans, heard, far, sums = unpack(ARGV, 1, 7)
if redis.call('HGET', plan, 'revision') ~= revision then return end
for part, added in pairs(cjson.decode(sums)) do
  local totals = cjson.decode(redis.call('HGET', errors, part) or '{}')
  for name, value in pairs(added) do totals[name] = (totals[name] or 0) + value end
  redis.call('HSET', errors, part, cjson.encode(totals))
end
for _, name in ipairs(redis.call('HKEYS', errors)) do
  if name < first_day then redis.call('HDEL', errors, name) end
end
if redis.call('HGET', errors, 'far') ~= far then redis.call('DEL', scans) end
redis.call('HSET', errors, 'heard', heard, 'far', far)
for at = 8, #ARGV do redis.call('LPUSH', scans, ARGV[at]) end
redis.call('LTRIM', scans, 0, most_scans - 1)
redis.call('PEXPIRE', errors, kept_ms)
redis.call('PEXPIRE', scans, kept_ms)
"""


@dataclass
class TagMeasurements:
    """One tag's, since they were last stored."""

    sums: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """As `TagErrors` has them, by their field in Redis."""
    scans: deque[tuple[int, Scan]] = field(default_factory=lambda: deque(maxlen=SCANS_KEPT))
    """With their times."""
    is_far: bool = False
    heard_ms: int = 0

    def add(
        self, scan: Scan, time_ms: int | None, sums: Mapping[str, float], *, is_far: bool
    ) -> None:
        """A scan from outside the days that are kept, as a replay's may be, is today's."""
        self.heard_ms = now_ms()
        if time_ms is None or not 0 <= self.heard_ms - time_ms <= KEPT_MS:
            time_ms = self.heard_ms
        if is_far != self.is_far:  # The earlier scans are from another spot.
            self.scans.clear()
        self.is_far = is_far
        self.scans.append((time_ms, scan))
        day, part = datetime_of(time_ms).date(), "far" if is_far else "near"
        self.sums[f"{day}:{part}"].update(sums)


class FixedTags(Connection):
    """They are named in each site's plan, whose changes erase the records of those it drops."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self._registry = Registry(settings)

    def live_manifest(self, site: str) -> Manifest | None:
        with suppress(ModelError):
            if version := self._registry.active(site):
                return self._registry.manifest(site, version)
        return None

    def named_mirror(self) -> Mirror[tuple[int, bytes | None]]:
        """As `named`, for the sites that have a plan."""
        return Mirror(self._settings, planned_key(self._prefix), self.named)

    def named(self, sites: Sequence[str]) -> dict[str, tuple[int, bytes | None]]:
        """Each site's plan's revision, and its tags as JSON."""
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for site in sites:
                pipeline.hmget(self._keys(site).plan, "revision", "fixed_tags")
            found = zip(sites, pipeline.execute(), strict=True)
        return {site: (int(revision or 0), tags) for site, (revision, tags) in found}

    def add(self, site: str, revision: int, digest: str, new: TagMeasurements) -> None:
        """Unless the plan has just changed, since the tag may have been forgotten."""
        keys = self._keys(site)
        scans = [b"%d:%b" % (ms, small) for ms, scan in new.scans if (small := packed(scan))]
        limits = KEPT_MS, str(_first_of(DRIFT_DAYS)), SCANS_KEPT
        values = revision, *limits, new.heard_ms, int(new.is_far), to_json(new.sums), *scans
        with self._redis() as redis:
            redis.eval(_ADD, 3, keys.plan, *keys.fixed_tag(digest), *values)

    def report(self, site: str, last_days: int = DRIFT_DAYS) -> FixedTagReport:
        tags = tags_in(self.named([site])[site][1])
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for tag in tags:
                pipeline.hgetall(self._keys(site).fixed_tag(tag.digest)[0])
            stored = zip(tags, pipeline.execute(), strict=True)
        live, first = self.live_manifest(site) if tags else None, _first_of(last_days)
        return FixedTagReport.of([_record_of(*one, live, first) for one in stored])

    def scans(self, site: str, tag: FixedTag) -> list[tuple[int, UnpackedScan]]:
        """With their times, the earliest first."""
        with self._redis() as redis:
            stored = redis.lrange(self._keys(site).fixed_tag(tag.digest)[1], 0, -1)
        parts = (one.split(b":", 1) for one in reversed(stored))
        return [(int(ms), readings) for ms, small in parts if (readings := unpacked(small))]


def _first_of(last_days: int) -> date:
    return datetime.now(UTC).date() - timedelta(days=last_days - 1)


def _record_of(
    tag: FixedTag, stored: dict[bytes, bytes], live: Manifest | None, first: date
) -> FixedTagRecord:
    heard, is_far = stored.pop(b"heard", None), stored.pop(b"far", None) == b"1"
    days: dict[str, dict[str, object]] = defaultdict(dict)
    for key, value in sorted(stored.items()):
        day, part = text(key).split(":")
        if day >= str(first):
            days[day][part] = from_json(value)
    fields = {"tag": tag, "last_heard_ms": heard, "is_far": is_far, "days": days}
    return FixedTagRecord.model_validate(fields | {"objection": live and tag.objection(live)})
