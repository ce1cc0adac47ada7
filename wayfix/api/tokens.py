"""Tokens, their scopes, and the file that lists them."""

import hashlib
import os
import re
import secrets
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path

from stream_app.errors import InputError
from stream_app.ports import is_loopback
from stream_app.settings import Settings
from wayfix.api.watched import WatchedFile

TOKEN_BYTES = 16
"""Of those that are made here. They are hexadecimal, since find3's app lowers its address."""
MIN_TOKEN_LENGTH = 16
"""Nothing slows a guesser down but the token's length."""
TOKEN = re.compile(rf"[A-Za-z0-9._~-]{{{MIN_TOKEN_LENGTH},256}}")
"""Such a one needs no escaping in a URL."""


class TokenScope(StrEnum):
    SEND = "send"
    READ = "read"
    ADMIN = "admin"
    """It includes the others."""


class Tokens(WatchedFile):
    def __init__(self, path: Path) -> None:
        self._key = secrets.token_bytes()
        super().__init__(path, "tokens")
        if not self.count:
            raise InputError(f"{path} has no tokens: add a line such as `send TOKEN`.")

    @classmethod
    def of(cls, settings: Settings) -> "Tokens | None":
        """None where the settings call for no tokens."""
        if settings.api_tokens_file:
            return cls(settings.api_tokens_file)
        if is_loopback(settings.api_host):
            return None
        raise InputError(
            f"Other machines can reach {settings.api_host}, so the API needs tokens there: set"
            " WAYFIX_API_TOKENS_FILE to a file that `wayfix tokens FILE` has made."
        )

    def scopes_of(self, token: str) -> frozenset[TokenScope] | None:
        return self._scopes.get(self._digest(token))

    def _digest(self, token: str) -> bytes:
        """Only digests under a secret key are compared, so timing says nothing of any token."""
        return hashlib.blake2b(token.encode(errors="replace"), key=self._key).digest()

    def _take_up(self, content: bytes) -> int:
        """No message quotes a line, which may hold a token."""
        found: dict[bytes, frozenset[TokenScope]] = {}
        for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
            if not (words := line.partition("#")[0].replace(",", " ").split()):
                continue
            *names, token = words
            place = f"{self._path}, line {number},"
            if not (names and {*map(str.lower, names)} <= {*TokenScope}):
                raise InputError(f"{place} is not send, read or admin, and then one token.")
            if not TOKEN.fullmatch(token):
                raise InputError(
                    f"{place} needs a token of {MIN_TOKEN_LENGTH} to 256 letters, digits or ._~-."
                )
            scopes = frozenset(TokenScope(name.lower()) for name in names)
            if TokenScope.ADMIN in scopes:
                scopes = frozenset(TokenScope)
            digest = self._digest(token)
            found[digest] = found.get(digest, frozenset()) | scopes
        self._scopes = found
        return len(found)


def write_new_tokens(path: Path) -> None:
    """One for each scope, in a file that only its owner can read. One that exists is kept."""
    lines = [f"{scope:5} {secrets.token_hex(TOKEN_BYTES)}\n" for scope in TokenScope]
    with suppress(FileExistsError), open(path, "x", opener=partial(os.open, mode=0o600)) as file:
        file.writelines(["# Scopes, then a token. Changes take effect in seconds.\n", *lines])
