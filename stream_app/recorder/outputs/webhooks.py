"""Posting events to URLs, signed as the Standard Webhooks specification has it."""

import asyncio
import hmac
import logging
import time
from base64 import b64decode, b64encode
from collections import Counter, defaultdict
from collections.abc import Sequence
from hashlib import sha256
from http import HTTPStatus

import aiohttp
from pydantic_core import from_json
from yarl import URL

from schemas.times import now_ms
from stream_app.errors import InputError, ServerError
from stream_app.recorder import metrics
from stream_app.recorder.store.queries import StoredEvent
from stream_app.settings import Settings

log = logging.getLogger(__name__)

TIMEOUT_S = 15
"""For a reply, as the specification advises."""
GIVE_UP_AFTER_MS = 24 * 3600_000
"""An event that has waited longer is no news."""
REFUSALS = HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, 422
"""They are about one event, which must not hold up the rest. Any other failure is waited out."""
TRIES_IF_REFUSED = 3
"""More than one, since a server that is restarting may refuse for a moment."""
SECRET_PREFIX = "whsec_"  # noqa: S105
MIN_SECRET_BYTES = 16
"""A shorter one could be guessed from a signed event."""


def webhook_urls(settings: Settings) -> list[URL]:
    """No message quotes one, since its path is often its key."""
    listed = settings.webhooks.get_secret_value().replace(",", " ") if settings.webhooks else ""
    try:
        urls = [*map(URL, dict.fromkeys(listed.split()))]
    except ValueError:
        urls = [URL()]
    if not all(url.scheme in {"http", "https"} and url.host for url in urls):
        raise InputError("WAYFIX_WEBHOOKS must be http:// or https:// URLs, with commas between.")
    return urls


def signing_key(settings: Settings) -> bytes:
    secret = settings.webhook_secret.get_secret_value() if settings.webhook_secret else ""
    try:
        is_encoded = secret.startswith(SECRET_PREFIX)
        key = (
            b64decode(f"{secret.removeprefix(SECRET_PREFIX)}==") if is_encoded else secret.encode()
        )
    except ValueError:
        key = b""
    if len(key) < MIN_SECRET_BYTES:
        raise InputError(
            f"Webhooks are signed, so set WAYFIX_WEBHOOK_SECRET to {MIN_SECRET_BYTES} characters or"
            f" more, or to {SECRET_PREFIX} and a key in base64."
        )
    return key


class Webhook:
    events_at_once = 16

    def __init__(self, url: URL, key: bytes, session: aiohttp.ClientSession) -> None:
        self.name = f"webhook-{sha256(str(url).encode()).hexdigest()[:8]}"
        self._url, self._key, self._session = url, key, session
        self._described = f"The webhook at {url.host}:{url.port}"
        self._done: set[int] = set()
        self._refusals = Counter[int]()
        self._dropped = metrics.DROPPED_EVENTS.labels(self.name)

    async def send(self, events: Sequence[StoredEvent]) -> None:
        """Each device's in order, and the devices side by side."""
        by_device = defaultdict(list)
        for event in events:
            if event.number not in self._done:
                by_device[event.device_id].append(event)
        for failure in filter(None, await asyncio.gather(*map(self._post_all, by_device.values()))):
            raise ServerError(f"{self._described} {failure}.")
        self._done.clear()
        self._refusals.clear()

    async def _post_all(self, events: list[StoredEvent]) -> str | None:
        """Returns how it failed, if it did."""
        for event in events:
            if now_ms() - event.recorded_ms > GIVE_UP_AFTER_MS:
                self._dropped.inc()
            elif failure := await self._post(event):
                if self._refusals[event.number] < TRIES_IF_REFUSED:
                    return failure
                log.warning("%s %s to an event, which is given up.", self._described, failure)
                self._dropped.inc()
            self._done.add(event.number)
        return None

    async def _post(self, event: StoredEvent) -> str | None:
        body = event.event.encode()
        try:
            async with self._session.post(
                self._url,
                data=body,
                headers=self._headers(body),
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(TIMEOUT_S),
            ) as response:
                status = response.status
        except TimeoutError:
            return f"has not answered in {TIMEOUT_S} s"
        except (aiohttp.ClientError, UnicodeError) as error:
            return f"cannot be reached ({type(error).__name__})"
        self._refusals[event.number] += status in REFUSALS
        is_taken = HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES
        return None if is_taken else f"answers {status}"

    def _headers(self, body: bytes) -> dict[str, str]:
        event_id, time_s = from_json(body)["event_id"], int(time.time())
        signature = hmac.digest(self._key, f"{event_id}.{time_s}.".encode() + body, "sha256")
        return {
            "Content-Type": "application/json",
            "webhook-id": event_id,
            "webhook-timestamp": str(time_s),
            "webhook-signature": f"v1,{b64encode(signature).decode()}",
        }
