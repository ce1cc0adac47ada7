"""From a payload's scans to messages for the scans topic, each keyed by its device."""

from dataclasses import dataclass, field
from functools import cache

from prometheus_client import Counter

from schemas import Invalid, InvalidReason, Scan, Skipped
from schemas.scan import MAX_RECORD_BYTES
from stream_app.records import Message, message_of
from wayfix.api import metrics
from wayfix.api.payloads import PayloadItem

_TOO_LARGE = Invalid(
    reason=InvalidReason.TOO_LARGE,
    detail=f"the scan is over the limit of {MAX_RECORD_BYTES // 1024} KiB in Wayfix's own form",
)


@dataclass(slots=True)
class Intake:
    """Scans go on in Wayfix's own form, so other systems' secrets never reach Kafka."""

    messages: list[Message] = field(default_factory=list)
    refused: list[tuple[PayloadItem, Invalid | Skipped]] = field(default_factory=list)

    def add(self, items: list[PayloadItem], site: str | None) -> None:
        """`site` is for scans that name none."""
        for item in items:
            if not isinstance(item.scan, Scan):
                self.refused.append((item, item.scan))
            elif len((message := message_of(item.scan, site))[1]) > MAX_RECORD_BYTES:
                self.refused.append((item, _TOO_LARGE))
            else:
                self.messages.append(message)

    def count(self, protocol: str) -> None:
        _counter(protocol, "accepted").inc(len(self.messages))
        for _, why in self.refused:
            _counter(protocol, why.status).inc()


@cache
def _counter(protocol: str, outcome: str) -> Counter:
    return metrics.SCANS.labels(protocol, outcome)
