"""A scan's readings, by what they are from."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self

from schemas import Scan
from schemas.scan import BEACON_PREFIX, BLUETOOTH_NOT_HEARD, NOT_HEARD, Signals

_NO_SIGNAL = frozenset({0, NOT_HEARD, BLUETOOTH_NOT_HEARD})


class AnchorKind(StrEnum):
    ACCESS_POINT = "access_point"
    BEACON = "beacon"
    RECEIVER = "receiver"
    RANGING = "ranging"


@dataclass(frozen=True, slots=True)
class ScanReadings:
    by_kind: dict[AnchorKind, dict[str, float]]
    """Metres for ranging anchors, and dBm for the rest. Only the kinds that it has."""

    @classmethod
    def of(cls, scan: Scan) -> Self:
        by_kind = {
            AnchorKind.ACCESS_POINT: _heard(scan.wifi),
            AnchorKind.BEACON: _heard(scan.ble, BEACON_PREFIX),
            AnchorKind.RECEIVER: _heard(scan.receivers),
            AnchorKind.RANGING: {
                name: metres for name, metres in (scan.ranges or {}).items() if metres is not None
            },
        }
        if found := {kind: readings for kind, readings in by_kind.items() if readings}:
            return cls(found)
        return cls({AnchorKind.RECEIVER if scan.receivers else AnchorKind.ACCESS_POINT: {}})

    @property
    def count(self) -> int:
        """Of its signals or of its ranges, whichever are more, as the engine counts them."""
        ranges = len(self.by_kind.get(AnchorKind.RANGING, ()))
        return max(ranges, sum(map(len, self.by_kind.values())) - ranges)

    @property
    def kind(self) -> AnchorKind:
        """The one that it has most of. Ranges win a tie."""
        return max(reversed(self.by_kind), key=lambda kind: len(self.by_kind[kind]))

    def digest(self) -> int:
        return hash(tuple(frozenset(readings.items()) for readings in self.by_kind.values()))


def _heard(signals: Signals | None, prefix: str = "") -> dict[str, float]:
    return {
        prefix + name: dbm
        for name, dbm in (signals or {}).items()
        if dbm is not None and dbm not in _NO_SIGNAL
    }
