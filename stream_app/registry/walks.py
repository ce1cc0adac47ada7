"""Where each surveyor says that they are now. A walk's labels are on disk, not here."""

from datetime import timedelta
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from schemas.scan import Coordinate, Label
from schemas.times import YEAR_2200_MS
from stream_app.registry.connection import Connection
from stream_app.registry.forgotten import digest_of
from stream_app.registry.site_plan import BuildingName, FloorNumber, ZoneName

LATEST_TAP_KEPT = timedelta(seconds=30)
"""After its page last sent it: long enough for a slow connection."""


class Tap(BaseModel):
    """Where a surveyor was: at x and y on a floor, or in a zone."""

    model_config = ConfigDict(allow_inf_nan=False, use_attribute_docstrings=True)

    time_ms: int = Field(ge=0, le=YEAR_2200_MS)
    """Unix time by the server's clock, which replies give as `now_ms`."""
    until_ms: int | None = Field(default=None, ge=0, le=YEAR_2200_MS)
    """When they left, if they stood there."""
    x: Coordinate | None = None
    y: Coordinate | None = None
    floor: FloorNumber | None = None
    building: BuildingName = ""
    zone: ZoneName | None = None
    walked: bool = False
    """Whether they came from the tap before in a straight line, at a steady pace."""

    @property
    def left_ms(self) -> int:
        return self.until_ms or self.time_ms

    @property
    def point(self) -> tuple[float, ...]:
        """Empty for a zone alone."""
        return () if self.x is None or self.y is None else (self.x, self.y)

    def label(self) -> Label:
        return Label(**self.model_dump(include={"x", "y", "floor", "building", "zone"}))

    @model_validator(mode="after")
    def _is_a_label(self) -> Self:
        self.label()
        return self


class Walks(Connection):
    def note_tap(self, site: str, device_id: str, tap: Tap) -> None:
        key = self._keys(site).tap(digest_of(device_id))
        with self._redis() as redis:
            redis.set(key, tap.model_dump_json(), ex=LATEST_TAP_KEPT)

    def latest_tap(self, site: str, device_id: str) -> Tap | None:
        """None unless a survey page is open with that device."""
        with self._redis() as redis:
            stored = redis.get(self._keys(site).tap(digest_of(device_id)))
        return Tap.model_validate_json(stored) if stored else None
