"""From a payload's scans to messages for the scans topic, each keyed by its device."""

from typing import NamedTuple

from schemas import Invalid, InvalidReason, Scan, Sighting
from schemas.scan import MAX_RECORD_BYTES
from schemas.times import moment_ms
from stream_app.records import Message, message_of
from wayfix.api import metrics
from wayfix.api.payloads import PayloadItem, is_of_a_tag
from wayfix.api.receivers.reports import PassersBy, Unused

_TOO_LARGE = Invalid(
    reason=InvalidReason.TOO_LARGE,
    detail=f"the scan is over the limit of {MAX_RECORD_BYTES // 1024} KiB in Wayfix's own form",
)


class Intake(NamedTuple):
    """Scans go on in Wayfix's own form, so other systems' secrets never reach Kafka."""

    messages: list[Message]
    refused: list[tuple[PayloadItem, Unused]]

    @classmethod
    def of(
        cls, items: list[PayloadItem], site: str | None, arrived_ms: int, protocol: str
    ) -> "Intake":
        """`site` is for scans that name none. What is refused is counted under `protocol`."""
        intake = cls([], [])
        for item in items:
            if not isinstance(scan := item.scan, Scan | Sighting):
                intake.refused.append((item, scan))
                continue
            time = _time_for(scan, arrived_ms) if is_of_a_tag(scan) else None
            if not time and _needs_no_change(item.value, scan, site):
                intake.messages.append((scan.device_id.encode(), item.value))
            elif len((message := message_of(scan, site, time))[1]) > MAX_RECORD_BYTES:
                intake.refused.append((item, _TOO_LARGE))
            else:
                intake.messages.append(message)
        for _, why in intake.refused:
            if isinstance(why, PassersBy):
                metrics.SCANS[protocol, why.reason].inc(why.count)
            else:
                metrics.SCANS[protocol, why.status].inc()
        return intake


def _time_for(scan: Scan | Sighting, arrived_ms: int) -> dict[str, int] | None:
    """If it has none of its own. Kafka would give all that waited out an outage the same one."""
    if scan.time is not None and moment_ms(scan.time, arrived_ms):
        return None
    return {"time": arrived_ms - round(scan.age_ms or 0)}


def _needs_no_change(value: bytes, scan: Scan | Sighting, site: str | None) -> bool:
    """Writing a scan again costs as much as reading it. One in another form has None for extras."""
    return scan.__pydantic_extra__ == {} and b'"device_id"' in value and bool(scan.site or not site)
