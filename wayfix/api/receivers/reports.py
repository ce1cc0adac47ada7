"""From a record in a receivers' form to the scans and sightings of the named tags in it."""

from codecs import BOM_UTF8
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from pydantic_core import from_json, to_json

from schemas import Invalid, InvalidReason, Scan, Sighting, Skipped
from schemas.decoding import decode
from schemas.forms.readings import Fields, FormError
from schemas.forms.scans import NOTHING_HEARD, has_own_readings
from schemas.forms.tags import Naming
from wayfix.api.receivers.named import NONE_NAMED, NamedTags

MAX_REPORT_CONTAINERS = 1_000_000
"""Objects and arrays in one record: more than a Meraki post of 32 MiB has. It bounds memory."""
NOT_NAMED = "WAYFIX_TAGS does not name the tag."

ReceiversForm = Callable[[Fields, Naming], list[Fields] | None]
"""It gives None for a record that is not in its form."""


@dataclass(slots=True)
class PassersBy:
    """Tags that are not named, of which nothing is kept."""

    detail: str
    count: int
    status: Literal["skipped"] = "skipped"
    reason: Literal["not_named"] = "not_named"


Unused = Invalid | Skipped | PassersBy


def named_in(
    value: bytes, form: ReceiversForm, tags: NamedTags
) -> list[Scan | Sighting | Unused] | None:
    """None for a record in another form, and otherwise never empty."""
    passers_by = 0

    def name_of(*ids: object) -> str | None:
        nonlocal passers_by
        name = tags.name_of(*ids)
        passers_by += name is None
        return name

    if not isinstance(heard := heard_in(value, form, name_of), list):
        return None if heard is None else [heard]
    found: list[Scan | Sighting | Unused]
    found = [scan for fields in heard for scan in decode(to_json(fields), Scan)]
    if passers_by:
        tags.note_passers_by()
        found.append(PassersBy(NOT_NAMED if tags.count else NONE_NAMED, passers_by))
    return found or [NOTHING_HEARD]


def heard_in(value: bytes, form: ReceiversForm, name_of: Naming) -> list[Fields] | Invalid | None:
    """In Wayfix's own form, with nothing else of the record but its `site`."""
    if len(value) > MAX_REPORT_CONTAINERS < value.count(b"{") + value.count(b"["):
        detail = f"the record is over the limit of {MAX_REPORT_CONTAINERS:,} objects and arrays"
        return Invalid(reason=InvalidReason.TOO_LARGE, detail=detail)
    try:
        # Its cache of strings would keep passers-by's ids in memory.
        fields = from_json(value.removeprefix(BOM_UTF8), cache_strings=False)
    except ValueError:
        return None
    if not isinstance(fields, dict) or has_own_readings(fields):
        return None
    try:
        heard = form(fields, name_of)
    except FormError as error:
        return Invalid(reason=InvalidReason.SCHEMA, detail=str(error))
    site = fields.get("site")
    return [{"site": site} | one for one in heard] if heard and site else heard
