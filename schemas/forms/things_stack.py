"""The Things Stack 3's messages. The signals in their `rx_metadata` are LoRa's, so none is read."""

from schemas.dead_letter import Skipped
from schemas.forms.nested import value_at
from schemas.forms.readings import Fields
from schemas.forms.uplinks import scans_in

UPLINK_ID_PREFIXES = "as:up:", "gs:uplink:"
"""Of the correlation ids that are one uplink's alone. Others name a connection."""


def to_scans(fields: Fields, _key: str | None) -> list[Fields] | Skipped | None:
    message = fields.get("result", fields)  # As its storage gives them.
    if (device := value_at(message, "end_device_ids", "device_id")) is None:
        return None
    ids = found if isinstance(found := message.get("correlation_ids"), list) else []
    part = message.get("uplink_message")
    uplink = {
        "device_id": device,
        "device_type": value_at(part, "version_ids", "model_id"),
        "site": value_at(part, "attributes", "site"),
        "scan_id": next((one for one in ids if str(one).startswith(UPLINK_ID_PREFIXES)), None),
        "time": message.get("received_at") or value_at(part, "received_at"),
    }
    return scans_in(value_at(part, "decoded_payload"), uplink, "a Things Stack")
