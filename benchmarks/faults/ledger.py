"""Making numbered records, and accounting for what comes back for each."""

import json
import math
from array import array
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum

from pydantic_core import from_json

from benchmarks.faults.brittle import POISON_DBM
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.records import Message
from wayfix import Locator

AGREEMENT = 0.015
AGREEING_SHARE = 0.999


class Kind(IntEnum):
    SCAN = 0
    GARBAGE = 1
    POISON = 2
    ABORTED = 3


@dataclass
class Account:
    records: int = 0
    answered: int = 0
    repeats: int = 0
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


class Ledger:
    def __init__(self, scans: Sequence[dict], models: Sequence[Model], devices: int) -> None:
        self.account = Account()
        self.oversized_batches: set[tuple[int, int]] = set()
        """The partition and last offset of each that has become a dead letter."""
        self._bodies = [json.dumps(scan["wifi"], separators=",:").encode() for scan in scans]
        self._expected = {
            model.version: Locator(Engine(model, "cpu"), track=False).locate(scans)
            for model in models
        }
        self._devices = devices
        self._kinds, self._open = bytearray(), bytearray()
        self._latest = array("q", [-1]) * devices
        self._settled = 0

    def __len__(self) -> int:
        return len(self._kinds)

    def make(self, count: int, kind: Kind = Kind.SCAN) -> list[Message]:
        numbers = range(len(self), len(self) + count)
        self._kinds += bytes([kind]) * count
        self._open += bytes([kind is not Kind.ABORTED]) * count
        self.account.records += 0 if kind is Kind.ABORTED else count
        return [self._message(number, kind) for number in numbers]

    def settled(self) -> int:
        """Every record before this one has been answered."""
        first_open = self._open.find(1, self._settled)
        self._settled = len(self) if first_open < 0 else first_open
        return self._settled

    def enter_position(self, value: bytes) -> None:
        position = from_json(value)
        number = int(position["scan_id"])
        if self._enter(number, Kind.SCAN, "a position"):
            device = number % self._devices
            self.account.reordered += number < self._latest[device]
            self._latest[device] = max(number, self._latest[device])
        expected = self._expected[position["model"]][number % len(self._bodies)]
        single = position.get("single", {})
        apart = math.dist(
            (single.get("x", 0), single.get("y", 0)), (expected.x or 0, expected.y or 0)
        )
        self.account.mismatched += apart > AGREEMENT or single.get("floor") != expected.floor

    def enter_dead_letter(self, value: bytes) -> None:
        letter = from_json(value)
        if letter["reason"] == "too_large":
            self.oversized_batches.add((letter["partition"], letter["offset"]))
            return
        number = int(b64decode(letter["value_base64"]).split(b'"')[7])
        kind = {"decode": Kind.GARBAGE, "inference": Kind.POISON}.get(letter["reason"])
        self._enter(number, kind, f"a dead letter for {letter['reason']}")

    def _enter(self, number: int, kind: Kind | None, what: str) -> bool:
        """Whether it is the record's first answer."""
        if kind != self._kinds[number]:
            self.account.unexpected.append(f"record {number} got {what}")
            return False
        is_first, self._open[number] = self._open[number], 0
        self.account.answered += is_first
        self.account.repeats += not is_first
        return bool(is_first)

    def _message(self, number: int, kind: Kind) -> Message:
        device = b"device-%d" % (number % self._devices)
        wifi = {Kind.GARBAGE: b"oops", Kind.POISON: b'{"a":%d}' % POISON_DBM}.get(
            kind, self._bodies[number % len(self._bodies)]
        )
        return device, b'{"device_id":"%s","scan_id":"%d","wifi":%s}' % (device, number, wifi)
