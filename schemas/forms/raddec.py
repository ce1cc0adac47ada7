"""reelyActive's raddec: one transmitter, and how loud each receiver heard it."""

from schemas.forms.nested import objects_at
from schemas.forms.readings import Fields, strongest_by
from schemas.forms.tags import Naming

DISAPPEARANCE = 4
"""The event of a tag that no receiver hears any longer, so that its signals are old ones."""


def heard(fields: Fields, name_of: Naming) -> list[Fields] | None:
    if "transmitterId" not in fields:
        return None
    if (tag := name_of(fields["transmitterId"])) is None:
        return []
    is_gone = isinstance(events := fields.get("events"), list) and DISAPPEARANCE in events
    if is_gone or not (signals := strongest_by("receiverId", objects_at(fields, "rssiSignature"))):
        return []
    return [{"device_id": tag, "time": fields.get("timestamp"), "receivers": signals}]
