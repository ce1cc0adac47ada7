"""Reaching Redis, with errors that name the cause and no secret."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import Any
from urllib.parse import parse_qs, urlsplit

from redis import ConnectionPool, Redis, RedisCluster
from redis.exceptions import (
    AskError,
    ClusterCrossSlotError,
    ClusterDownError,
    RedisClusterException,
    RedisError,
    ResponseError,
)

from stream_app.errors import InputError, ServerError
from stream_app.registry.keys import SiteKeys
from stream_app.settings import Settings

TIMEOUT_S = 5
"""To connect, and for each reply. The largest reply is one chunk of a model."""
# Redis quotes the arguments of a command that it does not know, and HELLO's hold the password.
_NOT_THE_CAUSE = re.compile(r"^Error .*? to \S+\. |\.? ?\(_ssl.*|, with args.*|\.$", re.DOTALL)


class Connection:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._prefix = settings.topic_prefix

    def _keys(self, site: str) -> SiteKeys:
        return SiteKeys(self._prefix, site)

    @cached_property
    def _client(self) -> Any:  # noqa: ANN401 - redis-py types each reply as "this or an awaitable"
        settings, url = self._settings, self._settings.redis.get_secret_value()
        _require_valid(url)
        files = {
            "ssl_ca_certs": settings.redis_ca_file,
            "ssl_certfile": settings.redis_cert_file,
            "ssl_keyfile": settings.redis_key_file,
        }
        options: dict[str, Any] = {name: str(path) for name, path in files.items() if path}
        if url.startswith("rediss://"):
            options["ssl_check_hostname"] = True
        elif options:
            raise InputError(
                "A certificate is set for Redis, so its URL must start with rediss://."
            )
        if settings.redis_password:
            options["password"] = settings.redis_password.get_secret_value()
        kind = RedisCluster if settings.redis_cluster else Redis
        return kind.from_url(
            url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, **options
        )

    @contextmanager
    def _redis(self) -> Iterator[Any]:
        try:
            yield self._client
        except (RedisError, RedisClusterException) as error:
            url = urlsplit(self._settings.redis.get_secret_value())
            address = url.netloc.rpartition("@")[2] or url.path  # Without the password.
            raise ServerError(f"Cannot use Redis at {address}: {self._cause(error)}.") from error

    def eviction_policy(self) -> str | None:
        """None if Redis has no limit on its memory, or does not tell this user."""
        with self._redis() as redis, suppress(ResponseError):
            memory = redis.info("memory")
            return memory.get("maxmemory_policy") if memory.get("maxmemory") else None
        return None

    def _cause(self, error: Exception) -> str:
        said = _NOT_THE_CAUSE.sub("", str(error))
        if self._settings.redis_cluster:
            is_standalone = "Cluster mode is not enabled" in said
            return "it is no cluster, so unset WAYFIX_REDIS_CLUSTER" if is_standalone else said
        if isinstance(error, AskError | ClusterCrossSlotError | ClusterDownError):
            return "it is a cluster, so set WAYFIX_REDIS_CLUSTER=true"
        if "in cluster mode" in said:
            return "it is a cluster, so set WAYFIX_REDIS_CLUSTER=true and use database 0"
        return said


def _require_valid(url: str) -> None:
    """No message quotes the URL, since any part of a wrong one may be the password."""
    try:
        parts, pool = urlsplit(url), ConnectionPool.from_url(url)
    except ValueError:
        parts = None
    if parts is None or "@" in parts.path + parts.query + parts.fragment:
        raise InputError(
            "WAYFIX_REDIS is not a URL such as redis://user:password@host:6379/0. In a password,"
            " percent-encode / ? # and @, or put it in WAYFIX_REDIS_PASSWORD."
        )
    try:
        pool.make_connection()  # It checks the options, and does not connect yet.
    except (TypeError, ValueError, AttributeError, RedisError):
        if parse_qs(parts.query).keys() & {"ssl", "tls"}:
            raise InputError(
                "WAYFIX_REDIS takes no ssl option: for TLS, start it with rediss://."
            ) from None
        raise InputError(
            "WAYFIX_REDIS has an option after ? that Redis's client refuses."
        ) from None


def text(value: bytes | None) -> str:
    return (value or b"").decode(errors="replace")
