"""A walk: one device, and the taps that say where its carrier was and when."""

from bisect import bisect_right
from itertools import pairwise
from typing import NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from schemas.scan import Label, Name
from schemas.times import YEAR_2200_MS
from stream_app.registry.walks import Tap

MAX_TAPS = 1000
"""A tap every few seconds for an hour."""
LONGEST_WALK_MS = 2 * 3600_000
"""Each change labels the whole walk again, so this bounds the work."""


class Placing(NamedTuple):
    tap: int
    """The one at which the scan was taken, or on the way to which."""
    label: Label


class Walk(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    device_id: Name
    started_ms: int = Field(ge=0, le=YEAR_2200_MS)
    """Unix time by the server's clock, no later than the first tap."""
    taps: list[Tap] = Field(default_factory=list, max_length=MAX_TAPS)
    """In the order of their times."""

    @model_validator(mode="after")
    def _is_in_order(self) -> Self:
        times = [time for tap in self.taps for time in (tap.time_ms, tap.left_ms)]
        if any(later < earlier for earlier, later in pairwise([self.started_ms, *times])):
            raise ValueError("the taps must follow started_ms and each other, and not overlap")
        if self.ended_ms - self.started_ms > LONGEST_WALK_MS:
            hours = LONGEST_WALK_MS // 3600_000
            raise ValueError(f"the walk is over the limit of {hours} hours: start another")
        for number, tap in enumerate(self.taps):
            if tap.walked and not (number and _can_walk(self.taps[number - 1], tap)):
                raise ValueError(f"tap {number} is walked to, but not from a point on its floor")
        return self

    @property
    def ended_ms(self) -> int:
        return self.taps[-1].left_ms if self.taps else self.started_ms

    def placing_at(self, time_ms: int) -> Placing | None:
        """None where the taps do not say, such as on the way from one stand to the next."""
        following = bisect_right(self.taps, time_ms, key=lambda tap: tap.time_ms)
        if not following:
            return None
        last = self.taps[following - 1]
        if time_ms <= last.left_ms:
            return Placing(following - 1, last.label())
        if following == len(self.taps) or not (tap := self.taps[following]).walked:
            return None
        share = (time_ms - last.left_ms) / (tap.time_ms - last.left_ms)
        x, y = (
            start + share * (end - start) for start, end in zip(last.point, tap.point, strict=True)
        )
        return Placing(following, Label(x=x, y=y, floor=tap.floor, building=tap.building))


def _can_walk(start: Tap, end: Tap) -> bool:
    is_same_floor = (start.building, start.floor) == (end.building, end.floor)
    return is_same_floor and bool(start.point and end.point)
