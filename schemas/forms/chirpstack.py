"""ChirpStack 4's events, whose `object` holds whatever the device's codec decoded."""

from schemas.dead_letter import Skipped
from schemas.forms.nested import value_at
from schemas.forms.readings import Fields
from schemas.forms.uplinks import scans_in


def to_scans(fields: Fields, _key: str | None) -> list[Fields] | Skipped | None:
    if (device := value_at(fields, "deviceInfo", "devEui")) is None:
        return None
    uplink = {
        "device_id": device,
        "device_type": value_at(fields, "deviceInfo", "deviceProfileName"),
        "site": value_at(fields, "deviceInfo", "tags", "site"),
        "scan_id": fields.get("deduplicationId"),
        "time": fields.get("time"),
    }
    return scans_in(fields.get("object"), uplink, "a ChirpStack")
