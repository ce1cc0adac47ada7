"""A file of the user's whose changes take effect while the API runs."""

import logging
from abc import ABC, abstractmethod
from pathlib import Path

from stream_app.errors import InputError

log = logging.getLogger(__name__)


class WatchedFile(ABC):
    def __init__(self, path: Path | None, subject: str) -> None:
        self._path, self._subject = path, subject
        self._content = path.read_bytes() if path else b""
        self.count = self._take_up(self._content)
        self.problem: str | None = None
        """Why the file's latest change was not taken up."""

    @abstractmethod
    def _take_up(self, content: bytes) -> int:
        """Returns how many entries are in force. Raises `InputError` before it changes any."""

    def reload(self) -> None:
        """A file that cannot be used changes nothing."""
        try:
            if self._path and (content := self._path.read_bytes()) != self._content:
                self.count, self._content = self._take_up(content), content
                log.info("The %s have changed. There are now %d.", self._subject, self.count)
            self.problem = None
        except (OSError, InputError) as error:
            problem = f"The earlier {self._subject} stay in force. {error}"
            if problem != self.problem:
                log.error("%s", problem)  # noqa: TRY400
            self.problem = problem
