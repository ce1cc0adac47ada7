"""ESPresense's MQTT messages: a sighting on `espresense/devices/TAG/RECEIVER`, and much else."""

from schemas.forms.readings import Fields
from schemas.forms.tags import Naming

ROOT = "espresense"
"""The level of a topic at which its own begin."""


def heard(levels: list[str], fields: Fields, name_of: Naming) -> list[Fields]:
    """`id` is ESPresense's own name for a tag, which outlasts a changing `mac`."""
    match levels[levels.index(ROOT) :]:
        case [_, "devices", own_id, receiver] if "rssi" in fields:
            if (tag := name_of(fields.get("id") or own_id, fields.get("mac"))) is not None:
                return [{"device_id": tag, "receiver": receiver, "rssi": fields["rssi"]}]
    return []
