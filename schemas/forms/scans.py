"""Recognising another system's scans by their shape, and putting them in Wayfix's form."""

from schemas.dead_letter import Skipped
from schemas.forms import chirpstack, find3, geolocate, geosubmit, meraki, raddec, things_stack
from schemas.forms.readings import Fields, TooLargeError
from schemas.forms.tags import Naming, any_tag
from schemas.scan import MAX_SCANS_IN_RECORD, READING_FIELDS

NOTHING_HEARD = Skipped(detail="a receivers' event with no readings")
MARKS_OF_RECEIVERS = b'"transmitterId"', b'"observations"', b"\\u00"
"""A record that `heard_by_receivers` reads has one of these. The last may spell the others."""


def heard_by_receivers(fields: Fields, name_of: Naming) -> list[Fields] | None:
    """The scans of the tags that `name_of` knows, in a form that also tells of passers-by."""
    found = raddec.heard(fields, name_of)
    return meraki.heard(fields, name_of) if found is None else found


def _of_any_tag(fields: Fields, _key: str | None) -> list[Fields] | Skipped | None:
    found = heard_by_receivers(fields, any_tag)
    return NOTHING_HEARD if found == [] else found


FORMS = (
    _of_any_tag,
    chirpstack.to_scans,
    things_stack.to_scans,
    geosubmit.to_scans,
    geolocate.to_scans,
    find3.to_scans,
)
"""Each gives None for an event that is not in its form. They are tried in this order."""


def has_own_readings(fields: Fields) -> bool:
    return not fields.keys().isdisjoint(READING_FIELDS)


def in_own_form(fields: Fields, key: str | None) -> list[Fields] | Skipped:
    """`key` is the record's, and names the device for a form that has no place for its id."""
    if has_own_readings(fields):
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
