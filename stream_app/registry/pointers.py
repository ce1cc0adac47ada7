"""Which version is live and which is shadowed, and who changed that. Each move is one script."""

import getpass
import os
import socket
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from pydantic import BaseModel, Field, ValidationError

from stream_app.errors import InputError, ModelError, ServerError
from stream_app.registry.connection import text
from stream_app.registry.keys import retired_key, sites_key
from stream_app.registry.mirror import Mirror, Mirrored

_MOVE = """
local active, earlier, versions, history, shadow = unpack(KEYS)
local version, expected, action, change = unpack(ARGV)
local live = redis.call('GET', active) or ''
if live == version and action ~= 'rollback' then return 'done' end
if live ~= expected then return 'changed' end
if redis.call('HEXISTS', versions, version) == 0 then return 'missing' end
if action == 'rollback' then
    if redis.call('LINDEX', earlier, 0) ~= version then return 'changed' end
    redis.call('LPOP', earlier)
elseif live ~= '' then
    redis.call('LPUSH', earlier, live)
end
if redis.call('HGET', shadow, 'version') == version then redis.call('DEL', shadow) end
redis.call('RPUSH', history, change)
redis.call('SET', active, version)
return 'done'
"""
_RETIRE = """
local active, earlier, history, shadow = unpack(KEYS)
if redis.call('GET', active) ~= ARGV[1] then return 0 end
redis.call('LPUSH', earlier, ARGV[1])
redis.call('RPUSH', history, ARGV[2])
redis.call('DEL', active, shadow)
return 1
"""
_RESTORE = """
local active, earlier, history = unpack(KEYS)
if redis.call('EXISTS', active) == 1 then return 0 end
redis.call('DEL', earlier, history)
local count = tonumber(ARGV[2])
for at = 3, #ARGV do redis.call('RPUSH', at <= count + 2 and earlier or history, ARGV[at]) end
redis.call('SET', active, ARGV[1])
return 1
"""


def _current_user() -> str:
    user = str(os.getuid())
    with suppress(KeyError, OSError):  # A container's user often has no name.
        user = getpass.getuser()
    return f"{user}@{socket.gethostname()}"


class Change(BaseModel):
    """One move of a site's live pointer."""

    at: datetime = Field(default_factory=lambda: datetime.now(UTC))
    action: Literal["promote", "rollback", "import", "retire"]
    version: str
    replaced: str | None
    by: str = Field(default_factory=_current_user)
    why: str


class Shadow(NamedTuple):
    version: str
    share: float


Wanted = tuple[str, Shadow | None]
"""A site's live version, and its shadow."""


class Pointers(Mirrored):
    def sites(self) -> list[str]:
        with self._redis() as redis:
            return sorted(map(text, redis.smembers(sites_key(self._prefix))))

    def retired(self) -> set[str]:
        """Erased sites are among them, though no longer among `sites`."""
        with self._redis() as redis:
            marked = map(text, redis.smembers(retired_key(self._prefix)))
        return {site for site in marked if not self.active(site)}

    def active(self, site: str) -> str | None:
        with self._redis() as redis:
            return text(redis.get(self._keys(site).active)) or None

    def earlier(self, site: str) -> list[str]:
        """The versions that rollbacks would return to, the next first."""
        with self._redis() as redis:
            return [*map(text, redis.lrange(self._keys(site).earlier, 0, -1))]

    def history(self, site: str) -> list[Change]:
        with self._redis() as redis:
            stored = redis.lrange(self._keys(site).history, 0, -1)
        try:
            return [Change.model_validate_json(change) for change in stored]
        except ValidationError:
            raise ModelError(f"The history of site {site!r} is damaged.") from None

    def wanted(self) -> dict[str, Wanted]:
        """Of each site that has a live version."""
        return self._wanted_at(self.sites())

    def wanted_mirror(self) -> Mirror[Wanted]:
        """As `wanted`, for whoever asks again and again."""
        return Mirror(self._settings, sites_key(self._prefix), self._wanted_at)

    def _wanted_at(self, sites: Sequence[str]) -> dict[str, Wanted]:
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            for keys in map(self._keys, sites):
                pipeline.get(keys.active).hmget(keys.shadow, Shadow._fields)
            replies = pipeline.execute()
        return {
            site: (text(live), Shadow(text(shadow), float(share)) if shadow else None)
            for site, live, (shadow, share) in zip(sites, replies[::2], replies[1::2], strict=True)
            if live
        }

    def activate(self, site: str, version: str, replacing: str | None, why: str = "") -> None:
        """Only if the live version is still `replacing`, the one that this was compared with."""
        self._move(site, Change(action="promote", version=version, replaced=replacing, why=why))

    def retire(self, site: str, why: str = "") -> None:
        """Leaves it with no live version. A rollback or a promotion undoes this."""
        keys, live = self._keys(site), self.active(site)
        with self._changing() as redis:
            redis.sadd(retired_key(self._prefix), site)
            if live:
                change = Change(action="retire", version=live, replaced=live, why=why)
                names = keys.active, keys.earlier, keys.history, keys.shadow
                if not redis.eval(_RETIRE, len(names), *names, live, change.model_dump_json()):
                    raise _changed_meanwhile(site)

    def set_shadow(self, site: str, shadow: Shadow | None) -> None:
        with self._changing() as redis:
            if shadow:
                redis.hset(self._keys(site).shadow, mapping=shadow._asdict())
            else:
                redis.delete(self._keys(site).shadow)

    def restore(self, site: str, live: str, earlier: list[str], history: list[Change]) -> bool:
        """Does nothing for a site that has a live version."""
        keys = self._keys(site)
        last = Change(action="import", version=live, replaced=None, why="restored from a backup")
        changes = [change.model_dump_json() for change in [*history, last]]
        with self._changing() as redis:
            names = keys.active, keys.earlier, keys.history
            is_restored = redis.eval(_RESTORE, 3, *names, live, len(earlier), *earlier, *changes)
            redis.srem(retired_key(self._prefix), site)
        return bool(is_restored)

    def _move(self, site: str, change: Change) -> None:
        keys = self._keys(site)
        names = keys.active, keys.earlier, keys.versions, keys.history, keys.shadow
        values = change.version, change.replaced or "", change.action, change.model_dump_json()
        with self._changing() as redis:
            outcome = text(redis.eval(_MOVE, len(names), *names, *values))
            if outcome == "done":
                redis.srem(retired_key(self._prefix), site)
        if outcome == "missing":
            raise InputError(f"Site {site!r} has no version {change.version!r}.")
        if outcome == "changed":
            raise _changed_meanwhile(site)


def _changed_meanwhile(site: str) -> ServerError:
    return ServerError(
        f"The live version of site {site!r} changed meanwhile, so it was left as it is."
    )
