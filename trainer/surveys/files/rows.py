"""One record of a file, whatever the file's form."""

from dataclasses import dataclass

from schemas import Invalid, InvalidReason, Skipped
from schemas.decoding import ScanT, decode

DEVICE_OF_LINE = b"line-%d"
"""For a form that names no device. Each scan has its own, so that none is tracked."""


def names_no_device(device: str) -> bool:
    return device.startswith("line-")


@dataclass(slots=True)
class Row:
    line: int
    value: bytes
    """The scan as a device would send it, so that files and topics share one decoder."""
    problem: str | None = None
    """Why a table's row could not be made into a scan."""

    @property
    def key(self) -> bytes:
        return DEVICE_OF_LINE % self.line

    def decode(self, kind: type[ScanT]) -> ScanT | Invalid | Skipped:
        if self.problem:
            return Invalid(reason=InvalidReason.DECODE, detail=self.problem)
        return decode(self.value, kind, self.key)
