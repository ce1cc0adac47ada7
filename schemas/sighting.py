"""What fixed receivers send: one receiver hearing one tag."""

from pydantic import ConfigDict
from pydantic.json_schema import SkipJsonSchema

from schemas.scan import Age, InputModel, Label, Meta, Name, Text, Time


class Sighting(InputModel):
    """Those of one tag that are close in time become one scan. Unknown fields are ignored."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    device_id: Name
    """The tag that was heard."""
    receiver: Name
    rssi: float | None
    """Signal in dBm. Null, 0 and anything above are no reading."""
    site: Name | None = None
    """Defaults to the record's `site` header, then to the worker's default site."""
    scan_id: Name | None = None
    """Defaults to the record's topic, partition and offset. A scan takes its first sighting's."""
    time: Time = None
    """RFC 3339, or Unix time in seconds or milliseconds."""
    age_ms: Age | None = None
    """For a receiver with no clock: how long before the record's time it heard the tag."""
    device_type: Text | None = None
    meta: Meta | None = None
    """Up to 1 KiB. A position has that of its scan's first sighting."""
    find3_family: SkipJsonSchema[Name | None] = None
    """As a scan's."""


class LabelledSighting(Sighting):
    """A sighting of a tag whose true position is known."""

    label: Label
