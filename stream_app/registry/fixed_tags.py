"""What workers have measured of each fixed tag: its errors by day, and its latest scans."""

import zlib
from collections import Counter, defaultdict, deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta

from pydantic_core import from_json, to_json

from schemas import Scan
from schemas.scan import READING_FIELDS
from schemas.times import datetime_of, now_ms
from stream_app.registry.connection import Connection, text
from stream_app.registry.fixed_tag import FIXED_TAGS, FixedTag
from stream_app.registry.fixed_tag_errors import FixedTagRecord, FixedTagReport
from stream_app.registry.fleet import DRIFT_DAYS

KEPT_S = DRIFT_DAYS * 24 * 3600
"""As long as drift is, so that the two can be read side by side."""
SCANS_KEPT = 20
"""Of each tag. They are all from one spot, so more would say little more."""
MAX_SCAN_BYTES = 8192
"""Compressed: room for 500 readings with their ages."""

# A tag's hash has `heard`, `far`, and a field DAY:PART:SUM for each of `TagDay`'s sums.
_ADD = """
local plan, errors, scans = unpack(KEYS)
local revision, kept_s, first_day, most_scans, heard, far, sums = unpack(ARGV, 1, 7)
if redis.call('HGET', plan, 'revision') ~= revision then return end
for name, value in pairs(cjson.decode(sums)) do redis.call('HINCRBYFLOAT', errors, name, value) end
for _, name in ipairs(redis.call('HKEYS', errors)) do
  if name < first_day then redis.call('HDEL', errors, name) end
end
if redis.call('HGET', errors, 'far') ~= far then redis.call('DEL', scans) end
redis.call('HSET', errors, 'heard', heard, 'far', far)
for at = 8, #ARGV do redis.call('LPUSH', scans, ARGV[at]) end
redis.call('LTRIM', scans, 0, most_scans - 1)
redis.call('EXPIRE', errors, kept_s)
redis.call('EXPIRE', scans, kept_s)
"""


@dataclass
class TagMeasurements:
    """One tag's, since they were last stored."""

    sums: Counter[tuple[date, str, str]] = field(default_factory=Counter)
    """By day, part of `TagDay` and field of `TagErrors`."""
    scans: deque[tuple[int, Scan]] = field(default_factory=lambda: deque(maxlen=SCANS_KEPT))
    """With their times."""
    is_far: bool = False
    heard_ms: int = 0

    def add(
        self, scan: Scan, time_ms: int | None, sums: Mapping[str, float], *, is_far: bool
    ) -> None:
        """A scan that is older than any day that is kept, as a replay's may be, is today's."""
        self.heard_ms = now_ms()
        if time_ms is None or self.heard_ms - time_ms > KEPT_S * 1000:
            time_ms = self.heard_ms
        if is_far != self.is_far:  # The earlier scans are from another spot.
            self.scans.clear()
        self.is_far = is_far
        self.scans.append((time_ms, scan))
        day, part = datetime_of(time_ms).date(), "far" if is_far else "near"
        self.sums.update({(day, part, name): value for name, value in sums.items()})


class FixedTags(Connection):
    """They are named in each site's plan, whose changes erase the records of those it drops."""

    def named(self, sites: Sequence[str]) -> dict[str, tuple[int, bytes]]:
        """Each site's plan's revision, and its tags as JSON."""
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for site in sites:
                pipeline.hmget(self._keys(site).plan, "revision", "fixed_tags")
            found = zip(sites, pipeline.execute(), strict=True)
        return {site: (int(revision or 0), tags or b"[]") for site, (revision, tags) in found}

    def add(self, site: str, revision: int, digest: str, new: TagMeasurements) -> None:
        """Unless the plan has just changed, since the tag may have been forgotten."""
        keys = self._keys(site)
        sums = to_json({":".join(map(str, key)): value for key, value in new.sums.items()})
        scans = [one for scan in new.scans if len(one := _packed(*scan)) <= MAX_SCAN_BYTES]
        limits = KEPT_S, str(_first_of(DRIFT_DAYS)), SCANS_KEPT
        values = revision, *limits, new.heard_ms, int(new.is_far), sums, *scans
        with self._redis() as redis:
            redis.eval(_ADD, 3, keys.plan, *keys.fixed_tag(digest), *values)

    def report(self, site: str, last_days: int = DRIFT_DAYS) -> FixedTagReport:
        tags = FIXED_TAGS.validate_json(self.named([site])[site][1])
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for tag in tags:
                pipeline.hgetall(self._keys(site).fixed_tag(tag.digest)[0])
            stored = zip(tags, pipeline.execute(), strict=True)
        return FixedTagReport.of([_record_of(*one, _first_of(last_days)) for one in stored])

    def scans(self, site: str, tag: FixedTag) -> list[Scan]:
        """The earliest first."""
        with self._redis() as redis:
            stored = redis.lrange(self._keys(site).fixed_tag(tag.digest)[1], 0, -1)
        fields = (from_json(zlib.decompress(one)) for one in reversed(stored))
        return [Scan(device_id=tag.device_id, **one) for one in fields]


def _first_of(last_days: int) -> date:
    return datetime.now(UTC).date() - timedelta(days=last_days - 1)


def _packed(time_ms: int, scan: Scan) -> bytes:
    kept = scan.model_dump(include={*READING_FIELDS, "reading_ages_ms"}, exclude_none=True)
    return zlib.compress(to_json(kept | {"time": time_ms}))


def _record_of(tag: FixedTag, stored: dict[bytes, bytes], first: date) -> FixedTagRecord:
    heard, is_far = stored.pop(b"heard", None), stored.pop(b"far", None) == b"1"
    days: dict[str, dict[str, dict[str, float]]] = defaultdict(lambda: defaultdict(dict))
    for key, value in sorted(stored.items()):
        day, part, name = text(key).split(":")
        if day >= str(first):
            days[day][part][name] = float(value)
    fields = {"tag": tag, "last_heard_ms": heard, "is_far": is_far, "days": days}
    return FixedTagRecord.model_validate(fields)
