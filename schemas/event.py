"""What Wayfix says when a device's stay changes."""

from datetime import datetime
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict

from schemas.position import Omittable


class EventKind(StrEnum):
    ENTERED = "entered"
    LEFT = "left"
    SILENT = "silent"
    BACK = "back"


class Event(BaseModel):
    """A device has entered or left a zone, has gone silent, or has been heard again."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    schema_version: Literal[1] = 1
    event_id: str
    """The same in a repeat."""
    kind: EventKind
    device_id: str
    site: str
    zone: Omittable[str] = None
    """For `silent` and `back`, the zone that it is in, if any."""
    time: datetime
    """Of the first scan that shows the change. For `silent`, of the last scan."""
    stayed_s: Omittable[int] = None
    """For `left`: how long it was in the zone."""
    silent_s: Omittable[int] = None
    """For `back`: the time between its last two scans."""
