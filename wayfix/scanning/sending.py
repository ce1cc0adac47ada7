"""Posting scans to the API, and keeping them while it is away."""

import asyncio
import logging
import re
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from itertools import islice
from pathlib import Path
from typing import Any

import aiohttp
from pydantic_core import from_json
from yarl import URL

from stream_app.errors import InputError, ServerError, ungrouped_errors
from stream_app.text import printable
from wayfix.scanning.scanner import OwnScan

log = logging.getLogger(__name__)

ROUTE = "/v1/scans"
TIMEOUT_S = 20
"""For a reply, which waits for Kafka's."""
RETRY_S = 1
"""Between tries, so that scans go soon after the server is back."""
MAX_WAITING = 10_000
"""Scans: 14 hours of them at one every 5 s, and about 150 MB at 50 readings each."""
SCANS_IN_REQUEST = 50
"""Even with 2,000 readings each, they are within the API's limit on a body."""
CLOCK_TOLERANCE_S = 3
"""A reply's Date is rounded down to a second, and a server renews it about once a second."""
DETAIL_SHOWN = 200
"""Characters of a refusal's reason."""


def scans_url(address: str) -> URL:
    """No message quotes it, since it may hold a token."""
    with suppress(ValueError):
        url = URL(address if "://" in address else f"http://{address}")
        if url.scheme in {"http", "https"} and url.host:
            path = url.raw_path.rstrip("/").removesuffix(ROUTE) + ROUTE
            return url.with_path(path, encoded=True, keep_query=True)
    raise InputError("--send needs the API's address, such as http://192.0.2.10:8080.")


def token_in(file: Path) -> str:
    token = file.read_text("utf-8-sig", errors="replace").strip()
    if not re.fullmatch(r"[!-~]+", token):
        raise InputError(f"{file} must hold one token, and nothing else.")
    return token


class ScanPoster:
    def __init__(self, address: str, token_file: Path | None) -> None:
        self._url = scans_url(address)
        self._server = f"The server at {self._url.host}:{self._url.port}"
        self._headers = {"Authorization": f"Bearer {token_in(token_file)}"} if token_file else {}
        if token_file:
            self._url = self._url.with_user(None)
        self._waiting = deque[OwnScan]()
        self._passing = {HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS}
        self._is_clock_right = True
        self._is_dropping = False

    async def send_one(self, scan: OwnScan) -> None:
        async with self._session() as session:
            await self._post(session, [scan])
        log.info("Sent a scan of %d access points.", len(scan.readings))

    async def send_all(self, scans: AsyncIterator[OwnScan]) -> None:
        """Scanning keeps its pace, however slow the server is."""
        arrivals = asyncio.Event()
        try:
            with ungrouped_errors():
                async with self._session() as session, asyncio.TaskGroup() as tasks:
                    tasks.create_task(self._keep_sending(session, arrivals))
                    async for scan in scans:
                        self._keep(scan)
                        arrivals.set()
        except asyncio.CancelledError:
            if self._waiting:
                log.warning("Scans that were still waiting to be sent: %d.", len(self._waiting))
            raise

    def _keep(self, scan: OwnScan) -> None:
        self._waiting.append(scan)
        if len(self._waiting) > MAX_WAITING:
            self._waiting.popleft()
            if not self._is_dropping:
                log.warning("%s scans are waiting, so the oldest are lost.", f"{MAX_WAITING:,}")
            self._is_dropping = True

    async def _keep_sending(self, session: aiohttp.ClientSession, arrivals: asyncio.Event) -> None:
        was_taken = None
        while await arrivals.wait():
            scans = [*islice(self._waiting, SCANS_IN_REQUEST)]
            try:
                await self._post(session, scans)
            except ServerError as error:
                if was_taken is not False:
                    log.warning("%s Scans are kept until it takes them.", error)
                was_taken = False
                await asyncio.sleep(RETRY_S)
                continue
            if not was_taken:
                log.info("%s is taking the scans. Ctrl-C stops them.", self._server)
            was_taken, self._is_dropping = True, False
            while self._waiting and self._waiting[0] in scans:  # Some may have been dropped.
                self._waiting.popleft()
            if not self._waiting:
                arrivals.clear()

    def _session(self) -> aiohttp.ClientSession:
        timeout = aiohttp.ClientTimeout(TIMEOUT_S)
        return aiohttp.ClientSession(headers=self._headers, timeout=timeout)

    async def _post(self, session: aiohttp.ClientSession, scans: list[OwnScan]) -> None:
        """Raises `ServerError` for a failure that may pass, and `InputError` for a refusal."""
        body = [*map(self._dated, scans)]
        try:
            async with session.post(self._url, json=body, allow_redirects=False) as reply:
                status, date, content = reply.status, reply.headers.get("Date"), await reply.read()
        except TimeoutError:
            raise ServerError(f"{self._server} has not answered in {TIMEOUT_S} s.") from None
        except aiohttp.ClientConnectorCertificateError:
            advice = "name its authority in SSL_CERT_FILE"
            raise ServerError(f"{self._server} has an untrusted certificate: {advice}.") from None
        except (aiohttp.ClientError, UnicodeError) as error:
            kind = type(error).__name__  # Its message may quote the URL.
            raise ServerError(f"{self._server} cannot be reached ({kind}).") from None
        self._check_clock(date)
        if status >= HTTPStatus.INTERNAL_SERVER_ERROR or status in self._passing:
            raise ServerError(f"{self._server} cannot take scans now ({status}).")
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            raise InputError(f"{self._server} answers {status}: {_advice(status, content)}.")
        # The address is right, and some proxies say this while their server is away.
        self._passing.add(HTTPStatus.NOT_FOUND)

    def _dated(self, scan: OwnScan) -> dict[str, Any]:
        """A server takes its time, or its age where the time is absent or cannot be believed."""
        fields = scan.fields() | {"age_ms": scan.age_ms}
        if not self._is_clock_right:
            del fields["time"]
        return fields

    def _check_clock(self, date: str | None) -> None:
        """It warns of nothing, since a server that has stalled gives an old date for a moment."""
        with suppress(ValueError):
            apart_s = abs(parsedate_to_datetime(date or "").timestamp() - time.time())
            self._is_clock_right = apart_s <= CLOCK_TOLERANCE_S


def _advice(status: int, content: bytes) -> str:
    if status == HTTPStatus.UNAUTHORIZED:
        return "give a token with the scope `send`, by --token-file"
    if status in {HTTPStatus.BAD_REQUEST, HTTPStatus.FORBIDDEN}:  # Others may quote the path.
        with suppress(ValueError, TypeError, KeyError):
            return printable(from_json(content)["detail"])[:DETAIL_SHOWN].rstrip(".")
    return "check that --send is the address of Wayfix's API"
