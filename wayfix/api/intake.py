"""From a payload's scans to messages for the scans topic, each keyed by its device."""

from typing import NamedTuple

from schemas import Invalid, InvalidReason, Scan, Skipped
from schemas.scan import MAX_RECORD_BYTES
from stream_app.records import Message, message_of
from wayfix.api import metrics
from wayfix.api.payloads import PayloadItem

_TOO_LARGE = Invalid(
    reason=InvalidReason.TOO_LARGE,
    detail=f"the scan is over the limit of {MAX_RECORD_BYTES // 1024} KiB in Wayfix's own form",
)


class Intake(NamedTuple):
    """Scans go on in Wayfix's own form, so other systems' secrets never reach Kafka."""

    messages: list[Message]
    refused: list[tuple[PayloadItem, Invalid | Skipped]]

    @classmethod
    def of(cls, items: list[PayloadItem], site: str | None, protocol: str) -> "Intake":
        """`site` is for scans that name none. What is refused is counted under `protocol`."""
        intake = cls([], [])
        for item in items:
            if not isinstance(item.scan, Scan):
                intake.refused.append((item, item.scan))
            elif _needs_no_change(item.value, item.scan, site):
                intake.messages.append((item.scan.device_id.encode(), item.value))
            elif len((message := message_of(item.scan, site))[1]) > MAX_RECORD_BYTES:
                intake.refused.append((item, _TOO_LARGE))
            else:
                intake.messages.append(message)
        for _, why in intake.refused:
            metrics.SCANS[protocol, why.status].inc()
        return intake


def _needs_no_change(value: bytes, scan: Scan, site: str | None) -> bool:
    """Writing a scan again costs as much as reading it. One in another form has None for extras."""
    return scan.__pydantic_extra__ == {} and b'"device_id"' in value and bool(scan.site or not site)
