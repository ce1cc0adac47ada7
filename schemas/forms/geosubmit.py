"""Ichnaea's geosubmit 2: reports, each a geolocate request with its true `position`."""

from schemas.dead_letter import Skipped
from schemas.forms import geolocate
from schemas.forms.nested import objects_at, value_at
from schemas.forms.readings import Fields, as_name


def to_scans(fields: Fields, key: str | None) -> list[Fields] | Skipped | None:
    if "position" in fields and "label" not in fields:
        return _scans_of(fields, key)
    reports = objects_at(fields, "items")
    device = as_name(fields.get("device_id")) or key
    scans = [scan for report in reports for scan in _scans_of(report, device) or ()]
    if not scans and any("cellTowers" in report for report in reports):
        return Skipped(detail="geosubmit reports with no WiFi or Bluetooth readings")
    return scans or None


def _scans_of(report: Fields, key: str | None) -> list[Fields] | None:
    x, y = (value_at(report, "position", name) for name in ("longitude", "latitude"))
    if x is not None:
        report = report | {"label": {"x": x, "y": y, "floor": 0, "is_in_degrees": True}}
    return geolocate.to_scans(report, key)
