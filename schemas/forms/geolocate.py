"""Requests to Google's and Ichnaea's geolocation services, which name no device."""

from schemas.forms.loose import Fields


def to_scan(fields: Fields, key: str | None) -> Fields | None:
    if not fields.keys() & {"wifiAccessPoints", "bluetoothBeacons"}:
        return None
    radios = {"wifi": fields.get("wifiAccessPoints") or [], "ble": fields.get("bluetoothBeacons")}
    return ({"device_id": key} if key else {}) | fields | radios
