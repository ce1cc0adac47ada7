"""The scans of find3's apps: `d` is the device, `f` the family, `s` the signals, `l` the room."""

from schemas.forms.loose import Fields


def to_scan(fields: Fields, _key: str | None) -> Fields | None:
    if not isinstance(signals := fields.get("s"), dict):
        return None
    own = {
        "device_id": fields.get("d"),
        "site": fields.get("f") or None,
        "time": fields.get("t"),
        "wifi": signals.get("wifi") or {},
        "ble": signals.get("bluetooth"),
    }
    if fields.get("l") and isinstance(label := fields.get("label"), dict):
        own["label"] = {"zone": fields["l"]} | label
    return fields | own
