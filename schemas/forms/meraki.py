"""Meraki's Scanning API 3, in which access points report how loud they hear their clients."""

from schemas.dead_letter import Skipped
from schemas.forms.nested import objects_at, value_at
from schemas.forms.readings import Fields, FormError
from schemas.vocabulary import Radio, radio_named


def to_scans(fields: Fields, _key: str | None) -> list[Fields] | Skipped | None:
    if value_at(fields, "data", "observations") is None:
        return None
    if value_at(fields, "data", "apMac"):
        raise FormError("this is version 2 of Meraki's Scanning API: choose version 3")
    radio = "ble" if radio_named(fields.get("type")) is Radio.BLE else "wifi"
    scans = [
        {"device_id": client.get("clientMac"), "time": location.get("time"), radio: readings}
        for client in objects_at(fields, "data", "observations")
        for location in objects_at(client, "locations")
        if (readings := location.get("rssiRecords"))
    ]
    return scans or Skipped(detail="a Meraki post with no readings")
