"""Storing, listing and removing versions. Every write is safe to repeat."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from pydantic import BaseModel, ValidationError

from stream_app.engine.model.files import MANIFEST, Model
from stream_app.engine.model.manifest import Manifest
from stream_app.errors import InputError, ModelError, ServerError
from stream_app.registry.connection import text
from stream_app.registry.keys import SiteKeys, sites_key
from stream_app.registry.pointers import Change, Pointers
from stream_app.registry.refusals import Refusals
from stream_app.text import known_sites

CHUNK_BYTES = 2 * 1024 * 1024
"""Files are cut up, since Redis serves nobody else while it copies a value."""
ABANDONED_AFTER = timedelta(minutes=10)
"""Far longer than any publish takes, so one that began this long ago has died."""
PUBLISH_ATTEMPTS = 3
"""A prune takes a publish that is under way for one that died, and then it starts again."""
REPORT_FILES = ("index.html", "report.json")

# Each write renews the note by which it can be cleared, in case a prune has just taken that.
_WRITE = """
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call(ARGV[3], KEYS[2], unpack(ARGV, 4))
"""
_FINISH = """
for at = 3, #KEYS do if redis.call('EXISTS', KEYS[at]) == 0 then return 0 end end
redis.call('HSET', KEYS[1], ARGV[1], ARGV[2])
redis.call('HDEL', KEYS[2], ARGV[1])
return 1
"""
_CLEAR = """
if redis.call('HEXISTS', KEYS[1], ARGV[1]) == 0 then
    for at = 3, #KEYS do redis.call('UNLINK', KEYS[at]) end
end
redis.call('HDEL', KEYS[2], ARGV[1])
"""
_WITHDRAW = """
local active, earlier, shadow, versions, unfinished = unpack(KEYS)
local version, record = ARGV[1], redis.call('HGET', versions, ARGV[1])
if not record or version == redis.call('GET', active) or version == redis.call('LINDEX', earlier, 0)
    or version == redis.call('HGET', shadow, 'version') then return 0 end
redis.call('HSET', unfinished, version, record)
redis.call('HDEL', versions, version)
redis.call('LREM', earlier, 0, version)
return 1
"""


class Version(BaseModel):
    """The record of a published model."""

    version: str
    published_at: datetime
    recipe: str
    tuned_on: str
    scores: dict[str, float]
    unsurveyed: bool = False
    chunk_bytes: int
    file_bytes: dict[str, int]

    def chunks(self, keys: SiteKeys, *files: str) -> list[str]:
        return [
            keys.chunk(self.version, name, number)
            for name in files or self.file_bytes
            for number in range(-(-self.file_bytes.get(name, 0) // self.chunk_bytes))
        ]

    def all_keys(self, keys: SiteKeys) -> list[str]:
        return [*self.chunks(keys), keys.report(self.version)]


class Registry(Pointers, Refusals):
    def publish(
        self,
        site: str,
        model: Model,
        report: Mapping[str, bytes] | None = None,
        published_at: datetime | None = None,
    ) -> None:
        """Stores the model without making it live. Publishing it again repairs it."""
        self.clear_unfinished(site, ABANDONED_AFTER)
        record = Version(
            version=model.version,
            published_at=published_at or datetime.now(UTC),
            recipe=model.manifest.recipe,
            tuned_on=model.manifest.tuned_on,
            scores=model.manifest.scores,
            unsurveyed=not model.manifest.is_surveyed,
            chunk_bytes=CHUNK_BYTES,
            file_bytes={name: len(content) for name, content in model.files.items()},
        )
        if not any(self._store(site, model, record, report) for _ in range(PUBLISH_ATTEMPTS)):
            raise ServerError(f"Part of version {model.version} vanished: publish it again.")

    def _store(
        self, site: str, model: Model, record: Version, report: Mapping[str, bytes] | None
    ) -> bool:
        """Whether every chunk was still there at the end."""
        keys, version = self._keys(site), model.version
        begun = record.model_copy(update={"published_at": datetime.now(UTC)}).model_dump_json()
        with self._redis() as redis:

            def write(command: str, key: str, *values: str | bytes) -> None:
                redis.eval(_WRITE, 2, keys.unfinished, key, version, begun, command, *values)

            redis.sadd(sites_key(self._prefix), site)
            for name, content in model.files.items():
                for number, key in enumerate(record.chunks(keys, name)):
                    write("SET", key, content[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES])
            for name, content in (report or {}).items():
                write("HSET", keys.report(version), name, zlib.compress(content))
            names = keys.versions, keys.unfinished, *record.chunks(keys)
            return bool(redis.eval(_FINISH, len(names), *names, version, record.model_dump_json()))

    def _reader(self, site: str, version: str) -> Callable[[str], bytes | None]:
        keys = self._keys(site)
        with self._redis() as redis:
            stored = redis.hget(keys.versions, version)
        if stored is None:
            raise ModelError(f"Site {site!r} has no version {version!r}.")
        record = _parse(version, stored)

        def read(name: str) -> bytes | None:
            with self._redis() as redis:
                chunks = [redis.get(key) for key in record.chunks(keys, name)]
            return None if not chunks or None in chunks else b"".join(chunks)

        return read

    def file(self, site: str, version: str, name: str) -> bytes | None:
        """Without fetching or checking the rest of the version."""
        return self._reader(site, version)(name)

    def manifest(self, site: str, version: str) -> Manifest:
        try:
            return Manifest.model_validate_json(self.file(site, version, MANIFEST) or b"")
        except ValidationError:
            raise ModelError(f"Version {version} is damaged: it has no valid manifest.") from None

    def fetch(self, site: str, version: str) -> Model:
        model = Model.verified(self._reader(site, version), f"Version {version}")
        if model.version != version:
            raise ModelError(f"Version {version} is damaged: it holds another model's files.")
        return model

    def fetch_live(self, site: str) -> Model:
        if (version := self.active(site)) is None:
            sites = self.sites()
            others = f" {known_sites(sites)}" if sites and site not in sites else ""
            raise InputError(
                f"Site {site!r} has no live version: make one with `wayfix train` and"
                f" `wayfix publish --activate`, or restore one with `wayfix import`.{others}"
            )
        return self.fetch(site, version)

    def report(self, site: str, version: str) -> dict[str, bytes]:
        """Its files, or none for a version that was published without a report."""
        with self._redis() as redis:
            stored = redis.hmget(self._keys(site).report(version), REPORT_FILES)
        try:
            files = zip(REPORT_FILES, stored, strict=True)
            return {name: zlib.decompress(packed) for name, packed in files if packed}
        except zlib.error:
            raise ModelError(f"The report of version {version} is damaged.") from None

    def versions(self, site: str) -> list[Version]:
        """The oldest first."""
        return self._records(self._keys(site).versions)

    def roll_back(self, site: str, why: str = "") -> str:
        """Makes the version that was live before this one live again, and names it."""
        live, earlier = self.active(site), self.earlier(site)
        if not earlier:
            raise InputError(f"Site {site!r} has no earlier version to roll back to.")
        self.fetch(site, earlier[0])
        self._move(site, Change(action="rollback", version=earlier[0], replaced=live, why=why))
        return earlier[0]

    def prune(self, site: str, keep: int) -> list[str]:
        """Removes all but the newest few, the live one, the one before it and the shadow."""
        keys, records = self._keys(site), self.versions(site)
        names = keys.active, keys.earlier, keys.shadow, keys.versions, keys.unfinished
        with self._redis() as redis:
            removed = [
                record.version
                for record in records[: max(0, len(records) - keep)]
                if redis.eval(_WITHDRAW, len(names), *names, record.version)
            ]
        self.clear_unfinished(site, timedelta.min)
        return removed

    def erase(self, site: str) -> None:
        """Removes a retired site's versions and history. Its drift figures expire by themselves."""
        keys = self._keys(site)
        with self._changing() as redis:
            redis.delete(keys.earlier)
            self.prune(site, keep=0)
            if self.active(site):
                raise ServerError(f"Site {site!r} went live again meanwhile, so it was kept.")
            redis.delete(keys.history, keys.refusals, keys.shadow, keys.versions, keys.retrained)
            redis.delete(keys.runs, keys.surveyed, keys.sample)
            redis.srem(sites_key(self._prefix), site)

    def clear_unfinished(self, site: str, older_than: timedelta) -> None:
        keys = self._keys(site)
        with self._redis() as redis:
            for record in self._records(keys.unfinished):
                if datetime.now(UTC) - record.published_at >= older_than:
                    names = keys.versions, keys.unfinished, *record.all_keys(keys)
                    redis.eval(_CLEAR, len(names), *names, record.version)

    def _records(self, key: str) -> list[Version]:
        with self._redis() as redis:
            stored = redis.hgetall(key)
        records = []
        for version, record in stored.items():
            with suppress(ModelError):  # One damaged record must not hide the others.
                records.append(_parse(text(version), record))
        return sorted(records, key=lambda record: record.published_at)


def _parse(version: str, stored: bytes) -> Version:
    try:
        return Version.model_validate_json(stored)
    except ValidationError:
        raise ModelError(f"Version {version} is damaged: its record cannot be read.") from None
