"""Recognising another system's scan by its shape, and putting it in Wayfix's form."""

from schemas.dead_letter import Skipped
from schemas.forms import chirpstack, find3, geolocate
from schemas.forms.loose import Fields, tidied

FORMS = (chirpstack.to_scan, geolocate.to_scan, find3.to_scan)
"""Each gives None for an event that is not in its form. They are tried in this order."""


def in_own_form(fields: Fields, key: str | None) -> Fields | Skipped:
    """`key` is the record's, and names the device for a form that has no place for its id."""
    if not fields.keys() & {"wifi", "ble"}:
        for to_scan in FORMS:
            if (scan := to_scan(fields, key)) is not None:
                return scan if isinstance(scan, Skipped) else tidied(scan)
    return tidied(fields)
