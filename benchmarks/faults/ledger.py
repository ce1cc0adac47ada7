"""Making numbered records, and accounting for what comes back for each."""

import json
import math
from array import array
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from itertools import chain, zip_longest

from pydantic_core import from_json, to_json

from benchmarks.faults.brittle import POISON_DBM
from schemas.times import YEAR_2000_MS, believable_ms
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.records import Message
from wayfix import Locator

AGREEMENT_M = 0.015
"""A worker and `locate` are promised to agree within 1 cm, before their answers are rounded."""
AGREEING_SHARE = 0.999
"""Of the scans, for which that is promised."""
UNKNOWN_RECEIVERS = {f"unknown-{number}": -60.0 for number in range(12)}
"""Every other window is heard by these, since its `no_fix` then says how many sightings it had."""
# A record's state, which takes one byte.
_DONE, _AWAITED, _IN_WINDOW = range(3)


class Kind(IntEnum):
    SCAN = 0
    GARBAGE = 1
    POISON = 2
    ABORTED = 3
    WINDOW = 4
    """A scan that is sent as one sighting for each of its readings."""


@dataclass
class Account:
    records: int = 0
    answered: int = 0
    repeats: int = 0
    sightings: int = 0
    """Each window of them counts as one record."""
    repeated_windows: int = 0
    reordered: int = 0
    """First delivered after a later scan of their device."""
    mismatched: int = 0
    """Not what the version that they name gives for their scan."""
    unexpected: list[str] = field(default_factory=list)

    @property
    def lost(self) -> int:
        return self.records - self.answered

    def is_clean(self) -> bool:
        agrees = self.mismatched <= (1 - AGREEING_SHARE) * self.records
        return agrees and not (self.lost or self.reordered or self.unexpected)


def _time_ms(number: int) -> int:
    """A tag's windows are too far apart to share readings, and tags go quiet at different times."""
    return YEAR_2000_MS + 1237 * number


class Ledger:
    def __init__(self, scans: Sequence[dict], models: Sequence[Model], devices: int) -> None:
        self.account = Account()
        self.oversized_batches: set[tuple[int, int]] = set()
        """The partition and last offset of each that has become a dead letter."""
        self._bodies = [json.dumps(scan["wifi"], separators=",:").encode() for scan in scans]
        self._signals = [scan["wifi"] for scan in scans]
        self._expected = {
            model.version: Locator(Engine(model, "cpu"), track=False).locate(scans)
            for model in models
        }
        self._devices = devices
        self._kinds, self._states = bytearray(), bytearray()
        self._latest = {kind: array("q", [-1]) * devices for kind in (Kind.SCAN, Kind.WINDOW)}
        self._settled = 0

    def __len__(self) -> int:
        return len(self._kinds)

    def make(self, count: int, kind: Kind = Kind.SCAN) -> list[Message]:
        numbers = range(len(self), len(self) + count)
        self._kinds += bytes([kind]) * count
        state = {Kind.ABORTED: _DONE, Kind.WINDOW: _IN_WINDOW}.get(kind, _AWAITED)
        self._states += bytes([state]) * count
        self.account.records += 0 if kind is Kind.ABORTED else count
        if kind is Kind.WINDOW:  # Interleaved, so that any offset cuts through some windows.
            sightings = [*filter(None, chain(*zip_longest(*map(self._sightings, numbers))))]
            self.account.sightings += len(sightings)
            return sightings
        return [self._message(number, kind) for number in numbers]

    def settled(self) -> int:
        """Every record before this one has been answered, or is a window, which may wait."""
        first_awaited = self._states.find(_AWAITED, self._settled)
        self._settled = len(self) if first_awaited < 0 else first_awaited
        return self._settled

    def enter_position(self, value: bytes) -> None:
        position = from_json(value)
        number = int(position["scan_id"])
        kind = Kind.WINDOW if position["device_id"].startswith("tag-") else Kind.SCAN
        if self._enter(number, kind, "a position"):
            latest, device = self._latest[kind], number % self._devices
            self.account.reordered += number < latest[device]
            latest[device] = max(number, latest[device])
        if kind is Kind.WINDOW:
            is_counted = self._heard(number) is UNKNOWN_RECEIVERS
            is_whole = f" of the {len(UNKNOWN_RECEIVERS)} " in position.get("detail", "")
            if (is_counted and not is_whole) or believable_ms(position["time"]) != _time_ms(number):
                self.account.unexpected.append(f"window {number} lost a sighting, or its time")
            if is_counted:
                return
        expected = self._expected[position["model"]][number % len(self._bodies)]
        single = position.get("single", {})
        apart = math.dist(
            (single.get("x", 0), single.get("y", 0)), (expected.x or 0, expected.y or 0)
        )
        self.account.mismatched += apart > AGREEMENT_M or single.get("floor") != expected.floor

    def enter_dead_letter(self, value: bytes) -> None:
        letter = from_json(value)
        if letter["reason"] == "too_large":
            self.oversized_batches.add((letter["partition"], letter["offset"]))
            return
        # Garbage is no JSON, so the id is cut out of the text.
        number = int(b64decode(letter["value_base64"]).partition(b'"scan_id":"')[2].split(b'"')[0])
        kind = {"decode": Kind.GARBAGE, "inference": Kind.POISON}.get(letter["reason"])
        self._enter(number, kind, f"a dead letter for {letter['reason']}")

    def _enter(self, number: int, kind: Kind | None, what: str) -> bool:
        """Whether it is the record's first answer."""
        if kind != self._kinds[number]:
            self.account.unexpected.append(f"record {number} got {what}")
            return False
        is_first, self._states[number] = self._states[number] != _DONE, _DONE
        if is_first:
            self.account.answered += 1
        elif kind is Kind.WINDOW:
            self.account.repeated_windows += 1
        else:
            self.account.repeats += 1
        return is_first

    def _heard(self, number: int) -> dict[str, float]:
        signals = self._signals[number % len(self._signals)]
        return signals if signals and number % 2 else UNKNOWN_RECEIVERS

    def _sightings(self, number: int) -> list[Message]:
        tag = f"tag-{number % self._devices}"
        shared = {"device_id": tag, "scan_id": str(number), "time": _time_ms(number)}
        return [
            (tag.encode(), to_json(shared | {"receiver": receiver, "rssi": dbm}))
            for receiver, dbm in self._heard(number).items()
        ]

    def _message(self, number: int, kind: Kind) -> Message:
        device = b"device-%d" % (number % self._devices)
        wifi = {Kind.GARBAGE: b"oops", Kind.POISON: b'{"a":%d}' % POISON_DBM}.get(
            kind, self._bodies[number % len(self._bodies)]
        )
        return device, b'{"device_id":"%s","scan_id":"%d","wifi":%s}' % (device, number, wifi)
