"""OpenMQTTGateway's and Theengs Gateway's MQTT messages, on `home/RECEIVER/BTtoMQTT/TAG`."""

from schemas.forms.readings import Fields
from schemas.forms.tags import Naming

ROOT = "BTtoMQTT"
"""The level of a topic that follows the receiver's name."""


def heard(levels: list[str], fields: Fields, name_of: Naming) -> list[Fields]:
    """A gateway's settings, and its word that a tag has gone, come on these topics too."""
    if "rssi" not in fields or not (at := levels.index(ROOT)):
        return []
    beacon = None
    if "uuid" in fields:
        beacon = f"iBeacon:{fields['uuid']}-{fields.get('major')}-{fields.get('minor')}"
    if (tag := name_of(fields.get("mac"), fields.get("id") or levels[-1], beacon)) is None:
        return []
    receiver, time = levels[at - 1], fields.get("unixtime") or fields.get("UTCtime")
    return [{"device_id": tag, "receiver": receiver, "rssi": fields["rssi"], "time": time}]
