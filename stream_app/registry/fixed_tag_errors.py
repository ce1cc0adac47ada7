"""What fixed tags' errors say: each tag's and the site's, by day, and which tags look moved."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, computed_field

from schemas.times import DAY_MS
from stream_app.registry.fixed_tag import FixedTag
from stream_app.text import some_of

HEARD_TOGETHER_MS = DAY_MS
"""Tags whose last scans are this near in time show the site in the same state."""
LEAST_FAR_SHARE = 0.1
"""Of a tag's scans on one day. Less may be somebody standing in front of it."""


class TagErrors(BaseModel):
    """Sums over single-scan answers."""

    model_config = ConfigDict(use_attribute_docstrings=True)

    scans: int = 0
    located: int = 0
    right: int = 0
    """On the right floor, or with zones alone in the right zone."""
    measured: int = 0
    """Those that were located with coordinates, as the rest are."""
    within_radius: int = 0
    error_m: float = 0

    def __add__(self, other: "TagErrors") -> "TagErrors":
        return TagErrors(**{name: value + getattr(other, name) for name, value in self})

    @computed_field  # type: ignore[prop-decorator]
    @property
    def mean_error_m(self) -> float | None:
        return self.error_m / self.measured if self.measured else None

    @property
    def within_radius_share(self) -> float | None:
        return self.within_radius / self.measured if self.measured else None

    @property
    def right_share(self) -> float | None:
        return self.right / self.located if self.located else None


class TagDay(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    near: TagErrors = Field(default_factory=TagErrors)
    far: TagErrors = Field(default_factory=TagErrors)
    """Of the times when most of its answers were surely elsewhere than its spot."""

    @property
    def total(self) -> TagErrors:
        return self.near + self.far


class FixedTagRecord(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    tag: FixedTag
    objection: str | None = None
    """Why the live version cannot measure it."""
    last_heard_ms: int | None = None
    is_far: bool = False
    """Whether most of its latest answers are surely elsewhere than its spot."""
    looks_moved: bool = False
    """It is far, and most of the site's other tags are not."""
    days: dict[date, TagDay] = Field(default_factory=dict)
    """In UTC, the earliest first."""

    @computed_field  # type: ignore[prop-decorator]
    @property
    def note(self) -> str:
        """What is amiss with it, if anything."""
        if self.objection or not self.last_heard_ms:
            return self.objection or "not heard yet"
        return "looks moved" if self.looks_moved else "far off" * self.is_far

    @computed_field  # type: ignore[prop-decorator]
    @property
    def latest(self) -> TagErrors:
        """Of its last day."""
        return self.days[max(self.days)].total if self.days else TagErrors()


class FixedTagReport(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    tags: list[FixedTagRecord] = Field(default_factory=list)
    days: dict[date, TagErrors] = Field(default_factory=dict)
    """The site's, the earliest first, without the times when a tag looked moved."""

    @classmethod
    def of(cls, records: Sequence[FixedTagRecord]) -> Self:
        by_day = defaultdict(list)
        for record in records:
            heard_ms = record.last_heard_ms or 0
            if record.is_far:
                peers = [
                    one.is_far
                    for one in records
                    if abs((one.last_heard_ms or 0) - heard_ms) < HEARD_TOGETHER_MS
                ]
                record.looks_moved = not _is_site_at_fault(peers)
            for day, errors in record.days.items():
                by_day[day].append(errors)
        days = {day: _of_site(parts) for day, parts in sorted(by_day.items())}
        return cls(tags=[*records], days={day: one for day, one in days.items() if one.scans})

    @property
    def moved(self) -> list[str]:
        return [one.tag.device_id for one in self.tags if one.looks_moved]

    @computed_field  # type: ignore[prop-decorator]
    @property
    def remarks(self) -> list[str]:
        """What somebody should look into, as sentences that name devices."""
        far = [one.tag.device_id for one in self.tags if one.is_far and not one.looks_moved]
        lost = [one.tag.device_id for one in self.tags if 2 * one.latest.located < one.latest.scans]
        unmeasured = [one.tag.device_id for one in self.tags if one.objection]
        remarks = {
            "Fixed tags that look moved, and so do not count: {}. Put each back, or give its spot"
            " again. If it has not moved, survey that area again.": self.moved,
            "Most fixed tags are answered far from their spots: {}. Check their spots, and then"
            " the live version.": far,
            "Fixed tags that mostly get no fix: {}. Each has been taken away, or the access"
            " points around it have changed.": lost,
            "Fixed tags whose spots the live version does not cover: {}. Correct each spot, or"
            " survey it and retrain.": unmeasured,
        }
        return [text.format(some_of(tags)) for text, tags in remarks.items() if tags]


def _is_site_at_fault(are_far: Sequence[bool]) -> bool:
    """Tags are carried off one by one, while a wrong version misplaces most at once."""
    return sum(are_far) > max(1, len(are_far) / 2)


def _of_site(tags: Sequence[TagDay]) -> TagErrors:
    were_far = [one.far.scans > LEAST_FAR_SHARE * (one.near.scans + one.far.scans) for one in tags]
    counts_all = _is_site_at_fault(were_far)
    return sum((one.total if counts_all else one.near for one in tags), TagErrors())
