"""What is wrong with a recorder's parts, for its log and for `wayfix status`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from stream_app.errors import ServerError

log = logging.getLogger(__name__)


class Problems:
    def __init__(self) -> None:
        self._by_part: dict[str, str] = {}

    def sentences(self) -> list[str]:
        return sorted({*self._by_part.values()})

    def of(self, part: str) -> str | None:
        return self._by_part.get(part)

    def note(self, part: str, problem: str | None) -> None:
        if problem is None:
            if (former := self._by_part.pop(part, None)) and former not in self._by_part.values():
                log.info("This is over: %s", former)
            return
        if problem not in self._by_part.values():
            log.warning("%s Retrying.", problem)
        self._by_part[part] = problem

    @contextmanager
    def noting(self, part: str) -> Iterator[None]:
        """Notes a server's failure in place of raising it."""
        try:
            yield
        except ServerError as error:
            self.note(part, str(error))
        else:
            self.note(part, None)
