"""Staying connected and subscribed, and saying why not."""

import asyncio
import logging
from asyncio import FIRST_COMPLETED
from typing import NoReturn

from paho.mqtt.client import Client
from paho.mqtt.reasoncodes import ReasonCode

from wayfix.api import metrics
from wayfix.api.mqtt.client import ScansSession, cause_of
from wayfix.api.mqtt.inbox import Inbox
from wayfix.api.mqtt.progress import SessionProgress

log = logging.getLogger(__name__)

RECONNECT_S = 1
"""Short, since a broker holds only so many messages for a client that is away."""
STAND_BY_S = 10
"""After another replica has taken the session, so that the two do not snatch it back and forth."""
CONNECT_TIMEOUT_S = 10
"""For a server that takes the connection and is no broker."""


class Subscriber:
    def __init__(self, broker: ScansSession, inbox: Inbox, progress: SessionProgress) -> None:
        self.problem: str | None = None
        self.is_starting = True
        self.is_listening = False
        self._broker, self._inbox, self._progress = broker, inbox, progress
        metrics.CONNECTED.labels("mqtt").set_function(
            lambda: not (self.is_starting or self.problem)
        )

    async def run(self) -> NoReturn:
        has_taken_turns = False
        while True:
            cause = await self._listen()
            if cause == "session taken over":
                if not has_taken_turns:
                    log.warning("Another API has the same MQTT client id. Taking turns with it.")
                has_taken_turns = True
                await asyncio.sleep(STAND_BY_S)
            else:
                self._report(self._broker.problem_of(cause))
                await asyncio.sleep(RECONNECT_S)

    async def _listen(self) -> str:
        """Until the connection ends. Returns why it did."""
        loop, client = asyncio.get_running_loop(), self._broker.new_client()
        caught_up_ms = await self._progress.recall()
        ended, subscribed = loop.create_future(), loop.create_future()

        def settle(future: asyncio.Future[object], result: object) -> None:
            loop.call_soon_threadsafe(lambda: None if future.done() else future.set_result(result))

        def on_connect(
            _client: Client, _data: object, _flags: object, code: ReasonCode, _: object
        ) -> None:
            if code.is_failure:
                settle(ended, f"it refused the connection ({str(code).lower()})")
            else:
                if caught_up_ms:
                    self._inbox.expect_kept(caught_up_ms)
                self._broker.subscribe(client)

        def on_subscribe(
            _client: Client, _data: object, _id: int, codes: object, _: object
        ) -> None:
            # A broker sends what it has kept before it answers a new subscription.
            self._inbox.date_kept()
            settle(subscribed, codes)

        client.on_connect = on_connect
        client.on_subscribe = on_subscribe
        client.on_disconnect = lambda _client, _data, _flags, code, _: settle(ended, _cause(code))
        client.on_message = self._inbox.put
        try:
            await asyncio.to_thread(self._broker.connect, client)
        except (OSError, UnicodeError) as error:
            return cause_of(error)
        client.loop_start()
        try:
            either = [ended, subscribed]
            await asyncio.wait(either, timeout=CONNECT_TIMEOUT_S, return_when=FIRST_COMPLETED)
            if not (ended.done() or client.is_connected()):
                return "it does not answer"
            await asyncio.wait(either, return_when=FIRST_COMPLETED)
            if subscribed.done():
                self._note_subscriptions(subscribed.result())
                self.is_listening = True
            return str(await ended)
        finally:
            self.is_listening = False
            client.disconnect()
            await asyncio.to_thread(client.loop_stop)
            self._inbox.date_kept()

    def _note_subscriptions(self, codes: list[ReasonCode]) -> None:
        filters = self._broker.filters
        refused = [one for one, code in zip(filters, codes, strict=False) if code.is_failure]
        # Another system's broker may allow only its own topics.
        if refused and (refused != filters[:1] or len(filters) == 1):
            self._report(f"The MQTT broker refuses a subscription to {refused[-1]}.")
        else:
            if self.is_starting or self.problem:
                log.info("Taking scans from the MQTT broker at %s.", self._broker.address)
            self._report(None)

    def _report(self, problem: str | None) -> None:
        if problem and problem != self.problem:
            log.warning("%s", problem)
        self.problem, self.is_starting = problem, False


def _cause(code: ReasonCode) -> str:
    if str(code) in {"Unspecified error", "Normal disconnection"}:
        return "it closed the connection"
    return str(code).lower()
