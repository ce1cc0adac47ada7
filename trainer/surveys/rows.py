"""One record of a file, whatever the file's form."""

from typing import NamedTuple

from schemas import Invalid, InvalidReason
from schemas.decoding import ScanT, decode


class Row(NamedTuple):
    line: int
    value: bytes
    """The scan as a device would send it, so that files and topics share one decoder."""
    problem: str | None = None
    """Why a table's row could not be made into a scan."""

    def decode(self, kind: type[ScanT]) -> ScanT | Invalid:
        if self.problem:
            return Invalid(reason=InvalidReason.DECODE, detail=self.problem)
        return decode(self.value, kind)
