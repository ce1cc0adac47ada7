"""Meraki's Scanning API 3, in which access points report how loud they hear their clients."""

from schemas.forms.nested import objects_at, value_at
from schemas.forms.readings import Fields, FormError, strongest_by
from schemas.forms.tags import Naming
from schemas.times import believable_ms


def heard(fields: Fields, name_of: Naming) -> list[Fields] | None:
    """A client with no `locations` has only its nearest access point, which gives no position."""
    if value_at(fields, "data", "observations") is None:
        return None
    if value_at(fields, "data", "apMac"):
        raise FormError("this is version 2 of Meraki's Scanning API: choose version 3")
    return [
        {"device_id": tag, "time": location.get("time"), "receivers": signals}
        for client in objects_at(fields, "data", "observations")
        if (tag := name_of(client.get("clientMac"))) is not None
        # Meraki promises no order, and a track takes no scan that is older than its last.
        for location in sorted(objects_at(client, "locations"), key=_time_of)
        if (signals := strongest_by("apMac", objects_at(location, "rssiRecords")))
    ]


def _time_of(location: Fields) -> int:
    return believable_ms(location.get("time")) or 0
