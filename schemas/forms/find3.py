"""The scans of find3's apps: `d` is the device, `f` the family, `s` the signals, `l` the room."""

from collections.abc import Collection

from schemas.forms.readings import Fields, unreadable
from schemas.scan import Scan
from schemas.vocabulary import READINGS, Roles

_RADIOS = Roles(READINGS)


def to_scans(fields: Fields, _key: str | None) -> list[Fields] | None:
    if not isinstance(sensors := fields.get("s"), dict):
        return None
    radios = {radio: sensors[key] for radio, key in _RADIOS.among(sensors).items()}
    if sensors and not radios:
        raise unreadable("s: there are no readings", sensors)
    own = {
        "device_id": folded(fields.get("d")),
        "site": folded(fields.get("f")) or None,
        "find3_family": fields.get("f") or None,
        "time": fields.get("t"),
        "wifi": radios.get("wifi") or {},
        "ble": radios.get("ble"),
    }
    if zone := folded(fields.get("l")):
        label = fields.get("label") or {}
        own["label"] = {"zone": zone} | label if isinstance(label, dict) else label
    return [own]


def site_among(scan: Scan, sites: Collection[str]) -> str | None:
    """The site that a scan names. A family is the site as it is written, or else in any case."""
    if not (scan.site and scan.find3_family):
        return scan.site
    for name in scan.find3_family, scan.site:
        if name in sites:
            return name
    return min((name for name in sites if folded(name) == scan.site), default=scan.site)


def folded(name: object) -> object:
    """As find3's own server keeps names."""
    return name.strip().lower() if isinstance(name, str) else name
