"""ChirpStack 4's events, whose `object` holds whatever the device's codec decoded."""

import re
from collections.abc import Iterator

from schemas.dead_letter import Skipped
from schemas.forms.loose import ADDRESS_KEYS, Fields

_BEACONS = re.compile(r"(?<![a-z])ble|bluetooth|beacon", re.IGNORECASE)
_MAC_ADDRESS = re.compile(r"(?:[0-9a-f]{2}[:-]?){6}", re.IGNORECASE)


def to_scan(fields: Fields, _key: str | None) -> Fields | Skipped | None:
    if not (isinstance(device := fields.get("deviceInfo"), dict) and "devEui" in device):
        return None
    radios: dict[str, list[Fields]] = {}
    for radio, reading in _readings_in(fields.get("object"), "wifi"):
        radios.setdefault(radio, []).append(reading)
    if not radios:
        return Skipped(detail="a ChirpStack event with no WiFi or Bluetooth readings")
    tags = device.get("tags")
    own = {
        "device_id": device["devEui"],
        "device_type": device.get("deviceProfileName"),
        "scan_id": fields.get("deduplicationId") or None,
        "site": (tags.get("site") or None) if isinstance(tags, dict) else None,
    }
    return fields | own | radios


def _readings_in(part: object, radio: str) -> Iterator[tuple[str, Fields]]:
    """At any depth, since each operator's codec names its own keys."""
    if isinstance(part, list):
        for item in part:
            if isinstance(item, dict) and item.keys() & ADDRESS_KEYS:
                yield radio, item
            else:
                yield from _readings_in(item, radio)
    elif isinstance(part, dict):
        for name, item in part.items():
            if _MAC_ADDRESS.fullmatch(str(name)) and not isinstance(item, dict | list):
                yield radio, {"mac": name, "rssi": item}
            else:
                yield from _readings_in(item, "ble" if _BEACONS.search(str(name)) else radio)
