"""Requests to Google's and Ichnaea's geolocation services, which name no device."""

from schemas.forms.readings import Fields

RADIO_KEYS = {"wifi": "wifiAccessPoints", "ble": "bluetoothBeacons"}
OTHER_READING_KEYS = frozenset(
    {"macAddress", "age", "channel", "frequency", "name", "radioType", "signalToNoiseRatio", "ssid"}
)
"""All that the form has beside `signalStrength`, which it lets a reading leave out."""


def to_scans(fields: Fields, key: str | None) -> list[Fields] | None:
    if fields.keys().isdisjoint(RADIO_KEYS.values()):
        return None
    radios = {radio: _with_signal_keys(fields.get(name)) for radio, name in RADIO_KEYS.items()}
    device = {"device_id": key} if key else {}
    return [device | fields | radios | {"wifi": radios["wifi"] or []}]


def _with_signal_keys(readings: object) -> object:
    if not isinstance(readings, list):
        return readings
    return [
        one | {"signalStrength": None}
        if isinstance(one, dict) and one.keys() <= OTHER_READING_KEYS
        else one
        for one in readings
    ]
