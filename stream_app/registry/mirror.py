"""Keeping a copy of what each site has in Redis, at the same cost for any number of sites.

Whoever changes such a thing then replaces the change mark, and a mirror reads every site again only
when that mark is new. It is random, where a count could repeat after Redis is flushed or restored.
A change may leave no mark: the first release made none, and a writer may die before making it. So
each look also compares one site, taking them in turn.
"""

import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle
from typing import Any, Generic, TypeVar

from stream_app.registry.connection import Connection, text
from stream_app.registry.keys import change_mark_key
from stream_app.settings import Settings

T = TypeVar("T")


class Mirrored(Connection):
    """A store of something that mirrors follow."""

    @contextmanager
    def _changing(self) -> Iterator[Any]:
        with self._redis() as redis:
            yield redis
            redis.set(change_mark_key(self._prefix), secrets.token_hex(8))


class Mirror(Connection, Generic[T]):
    def __init__(
        self, settings: Settings, sites_key: str, read: Callable[[Sequence[str]], Mapping[str, T]]
    ) -> None:
        """`sites_key` names a set of sites. `read` may leave out those that have nothing."""
        super().__init__(settings)
        self._sites_key, self._read = sites_key, read
        self._copy: Mapping[str, T] = {}
        self._copied_at: object = None
        self._turns: Iterator[str] = iter(())

    def current(self) -> Mapping[str, T]:
        """By site. It is the same object for as long as nothing has changed."""
        with self._redis() as redis, redis.pipeline(transaction=False) as pipeline:
            state = pipeline.get(change_mark_key(self._prefix)).scard(self._sites_key).execute()
        if state != self._copied_at or self._next_site_differs():
            self._copied_at = None  # In case the reading fails.
            with self._redis() as redis:
                sites = sorted(map(text, redis.smembers(self._sites_key)))
            self._copy, self._copied_at, self._turns = self._read(sites), state, cycle(sites)
        return self._copy

    def _next_site_differs(self) -> bool:
        site = next(self._turns, None)
        return site is not None and self._read([site]).get(site) != self._copy.get(site)
