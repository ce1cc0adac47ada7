"""Storing, listing and switching versions. Every write is safe to repeat."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import cached_property
from typing import Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ValidationError
from redis import Redis, RedisCluster
from redis.exceptions import RedisClusterException, RedisError

from stream_app.engine.model import Model
from stream_app.errors import InputError, ModelError, ServerError
from stream_app.registry.keys import SiteKeys, sites_key
from stream_app.settings import Settings

CHUNK_BYTES = 2 * 1024 * 1024  # Redis serves nobody else while it copies a value.
TIMEOUT_S = 5

_ACTIVATE = """
local live = redis.call('GET', KEYS[1])
if live == ARGV[1] then return end
if live then redis.call('LPUSH', KEYS[2], live) end
redis.call('SET', KEYS[1], ARGV[1])
"""
_ROLL_BACK = """
if redis.call('LINDEX', KEYS[2], 0) == ARGV[1] then
    redis.call('SET', KEYS[1], redis.call('LPOP', KEYS[2]))
end
return redis.call('GET', KEYS[1])
"""


class Version(BaseModel):
    """The record of a published model."""

    version: str
    published_at: datetime
    recipe: str
    tuned_on: str
    scores: dict[str, float]
    chunk_bytes: int
    file_bytes: dict[str, int]


class Registry:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prefix = settings.topic_prefix

    def publish(self, site: str, model: Model) -> None:
        """Stores the model without making it live. Publishing it again repairs it."""
        keys = SiteKeys(self._prefix, site)
        record = Version(
            version=model.version,
            published_at=datetime.now(UTC),
            recipe=model.manifest.recipe,
            tuned_on=model.manifest.tuned_on,
            scores=model.manifest.scores,
            chunk_bytes=CHUNK_BYTES,
            file_bytes={name: len(content) for name, content in model.files.items()},
        )
        with self._redis() as redis:
            for name, content in model.files.items():
                for number, start in enumerate(range(0, len(content), CHUNK_BYTES)):
                    chunk = content[start : start + CHUNK_BYTES]
                    redis.set(keys.chunk(model.version, name, number), chunk)
            redis.sadd(sites_key(self._prefix), site)
            redis.hset(keys.versions, model.version, record.model_dump_json())

    def fetch(self, site: str, version: str) -> Model:
        keys = SiteKeys(self._prefix, site)
        with self._redis() as redis:
            stored = redis.hget(keys.versions, version)
            if stored is None:
                raise ModelError(f"Site {site!r} has no version {version!r}.")
            record = _parse(version, stored)

            def read(name: str) -> bytes | None:
                count = -(-record.file_bytes.get(name, 0) // record.chunk_bytes)
                chunks = [redis.get(keys.chunk(version, name, number)) for number in range(count)]
                return None if not chunks or None in chunks else b"".join(chunks)

            model = Model.verified(read, f"Version {version}")
        if model.version != version:
            raise ModelError(f"Version {version} is damaged: it holds another model's files.")
        return model

    def versions(self, site: str) -> list[Version]:
        """The oldest first."""
        with self._redis() as redis:
            stored = redis.hgetall(SiteKeys(self._prefix, site).versions)
        records = [_parse(_text(version), record) for version, record in stored.items()]
        return sorted(records, key=lambda record: record.published_at)

    def active(self, site: str) -> str | None:
        with self._redis() as redis:
            version = redis.get(SiteKeys(self._prefix, site).active)
        return _text(version) if version else None

    def active_versions(self) -> dict[str, str]:
        """The live version of each site that has one."""
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            sites = sorted(map(_text, redis.smembers(sites_key(self._prefix))))
            for site in sites:
                pipeline.get(SiteKeys(self._prefix, site).active)
            pointers = zip(sites, pipeline.execute(), strict=True)
        return {site: _text(version) for site, version in pointers if version}

    def activate(self, site: str, version: str) -> None:
        keys = SiteKeys(self._prefix, site)
        with self._redis() as redis:
            redis.eval(_ACTIVATE, 2, keys.active, keys.earlier, version)

    def roll_back(self, site: str) -> str:
        """Makes the version that was live before this one live again, and names it."""
        keys = SiteKeys(self._prefix, site)
        with self._redis() as redis:
            earlier = redis.lindex(keys.earlier, 0)
            if earlier is None:
                raise InputError(f"Site {site!r} has no earlier version to roll back to.")
            self.fetch(site, _text(earlier))
            if redis.eval(_ROLL_BACK, 2, keys.active, keys.earlier, earlier) != earlier:
                raise ServerError(f"Site {site!r} changed during the rollback, so none was made.")
        return _text(earlier)

    @cached_property
    def _client(self) -> Any:  # noqa: ANN401 - redis-py types each reply as "this or an awaitable"
        kind = RedisCluster if self._settings.redis_cluster else Redis
        url = self._settings.redis.get_secret_value()
        try:
            return kind.from_url(url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S)
        except ValueError:
            raise InputError("WAYFIX_REDIS is not a URL such as redis://host:6379/0.") from None

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            yield self._client
        except (RedisError, RedisClusterException) as error:
            url = urlsplit(self._settings.redis.get_secret_value())
            address = url.netloc.rpartition("@")[2] or url.path  # Without the password.
            cause = str(error).rstrip(".").rpartition(". ")[2]
            raise ServerError(f"Cannot use Redis at {address}: {cause}.") from error


def _text(value: bytes) -> str:
    return value.decode(errors="replace")


def _parse(version: str, stored: bytes) -> Version:
    try:
        return Version.model_validate_json(stored)
    except ValidationError:
        raise ModelError(f"Version {version} is damaged: its record cannot be read.") from None
