"""What an MQTT topic says of its message: its site and device, or its receiver's form."""

from functools import partial
from typing import NamedTuple

from schemas.forms import espresense, open_mqtt_gateway
from schemas.scan import MAX_NAME_LENGTH
from wayfix.api.receivers.reports import ReceiversForm

_FORMS_BY_ROOT = {form.ROOT: form.heard for form in (espresense, open_mqtt_gateway)}


class TopicFacts(NamedTuple):
    is_for_scans: bool
    """Whether it is one device's own. With more levels, it may be another system's."""
    site: str | None
    device_id: str | None
    form: ReceiversForm | None

    @classmethod
    def of(cls, topic: str, own_topic: str) -> "TopicFacts":
        """Below a site's own topic, a receiver's topic says which site it is at."""
        site = device = ""
        if is_own := topic.startswith(f"{own_topic}/"):
            site, _, device = topic[len(own_topic) + 1 :].partition("/")
        levels, form = (device if is_own else topic).split("/"), None
        for root, heard in _FORMS_BY_ROOT.items():
            if root in levels and len(levels) > 1:
                form, device = partial(heard, levels), ""
        # One character over the limit is kept, so that it is refused.
        kept = MAX_NAME_LENGTH + 1
        return cls(is_own and "/" not in device, site[:kept] or None, device[:kept] or None, form)
