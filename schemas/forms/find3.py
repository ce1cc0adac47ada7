"""The scans of find3's apps: `d` is the device, `f` the family, `s` the signals, `l` the room."""

from collections.abc import Collection
from typing import Protocol

from schemas.forms.readings import Fields, FormError, unreadable
from schemas.forms.tags import Naming
from schemas.vocabulary import READINGS, Roles

_RADIOS = Roles(READINGS)


def to_scans(fields: Fields, _key: str | None) -> list[Fields] | None:
    if not isinstance(sensors := fields.get("s"), dict):
        return None
    radios = {radio: sensors[key] for radio, key in _RADIOS.among(sensors).items()}
    if sensors and not radios:
        raise unreadable("s: there are no readings", sensors)
    own = _site_and_time(fields) | {
        "device_id": folded(fields.get("d")),
        "wifi": radios.get("wifi") or {},
        "ble": radios.get("ble"),
    }
    if zone := folded(fields.get("l")):
        label = fields.get("label") or {}
        own["label"] = {"zone": zone} | label if isinstance(label, dict) else label
    return [own]


def heard(fields: Fields, name_of: Naming) -> list[Fields]:
    """A passive scan has the same shape, but `d` is the receiver and the keys are tags."""
    if not (isinstance(sensors := fields.get("s"), dict) and (receiver := folded(fields.get("d")))):
        raise FormError("a passive scan has its receiver in d, and its signals in s")
    # No refusal quotes a key here, since it may be a passer-by's address.
    radios = [sensors[key] or {} for key in _RADIOS.among(sensors).values()]
    if (sensors and not radios) or not all(isinstance(signals, dict) for signals in radios):
        raise FormError("s: give dBm by address, under wifi or bluetooth")
    shared = _site_and_time(fields) | {"receiver": receiver}
    return [
        shared | {"device_id": tag, "rssi": signal}
        for signals in radios
        for address, signal in signals.items()
        if (tag := name_of(address)) is not None
    ]


def _site_and_time(fields: Fields) -> Fields:
    family = fields.get("f") or None
    return {"site": folded(family) or None, "find3_family": family, "time": fields.get("t")}


class _NamesSite(Protocol):
    """A scan or a sighting."""

    @property
    def site(self) -> str | None: ...

    @property
    def find3_family(self) -> str | None: ...


def site_among(scan: _NamesSite, sites: Collection[str]) -> str | None:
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
