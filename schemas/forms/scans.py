"""Recognising another system's scans by their shape, and putting them in Wayfix's form."""

from schemas.dead_letter import Skipped
from schemas.forms import chirpstack, find3, geolocate, geosubmit, meraki, things_stack
from schemas.forms.readings import Fields, TooLargeError
from schemas.scan import MAX_SCANS_IN_RECORD

FORMS = (
    chirpstack.to_scans,
    things_stack.to_scans,
    meraki.to_scans,
    geosubmit.to_scans,
    geolocate.to_scans,
    find3.to_scans,
)
"""Each gives None for an event that is not in its form. They are tried in this order."""


def in_own_form(fields: Fields, key: str | None) -> list[Fields] | Skipped:
    """`key` is the record's, and names the device for a form that has no place for its id."""
    if "wifi" in fields or "ble" in fields:
        return [fields]
    found = (scans for to_scans in FORMS if (scans := to_scans(fields, key)) is not None)
    if isinstance(scans := next(found, [fields]), Skipped):
        return scans
    if len(scans) > MAX_SCANS_IN_RECORD:
        raise TooLargeError(f"the record is over the limit of {MAX_SCANS_IN_RECORD:,} scans")
    # A sender may add Wayfix's own fields to another system's event.
    if len(scans) == 1:
        return [fields | scans[0]]
    return [{"site": fields.get("site")} | scan for scan in scans]
