"""The access points, beacons, receivers and ranging anchors that could be placed on a plan."""

import heapq
from collections import defaultdict
from collections.abc import Iterable

from pydantic import BaseModel, ConfigDict

from schemas.addresses import canonical_name
from wayfix.api.survey.readings import AnchorKind, ScanReadings

MOST_REMEMBERED = 50_000
"""At all sites. Passing hotspots bring new addresses without end."""
MOST_LISTED = 500
"""Besides those that the held device hears. The rest are found by that, or are typed."""


class HeardAnchor(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    name: str
    """As a model spells it."""
    kind: AnchorKind
    last_heard_ms: int
    dbm: float | None = None
    """The held device's latest reading of it, as is the range."""
    range_m: float | None = None


class HeardAnchors(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    anchors: list[HeardAnchor]
    """The loudest for the held device first, then its nearest, and then the latest."""
    is_complete: bool
    """False if more were heard than are listed."""


class AnchorHearings:
    """When each was last heard, and as what."""

    def __init__(self) -> None:
        self._by_site = defaultdict[str, dict[str, tuple[int, AnchorKind]]](dict)

    def note(self, site: str, time_ms: int, readings: ScanReadings) -> None:
        for kind, heard in readings.by_kind.items():
            self._by_site[site].update(dict.fromkeys(heard, (time_ms, kind)))

    def keep_to_limit(self) -> None:
        """It drops the older half, so that this is seldom needed."""
        if len(self._by_site) + sum(map(len, self._by_site.values())) <= MOST_REMEMBERED:
            return
        each = [(at, site, name) for site, own in self._by_site.items() for name, at in own.items()]
        self._by_site.clear()
        for at, site, name in heapq.nlargest(MOST_REMEMBERED // 2, each):
            self._by_site[site][name] = at

    def listed(
        self, site: str, since_ms: int, held: Iterable[tuple[int, ScanReadings]]
    ) -> HeardAnchors:
        """`held` has the times and readings of one device's latest scans, the oldest first."""
        own = self._by_site.get(site, {})
        recent = [(at, spelling) for spelling, at in own.items() if at[0] >= since_ms]
        found: dict[str, HeardAnchor] = {}

        def note(spelling: str, time_ms: int, kind: AnchorKind) -> HeardAnchor | None:
            if (name := canonical_name(spelling)) is None:
                return None
            anchor = found.setdefault(name, HeardAnchor(name=name, kind=kind, last_heard_ms=0))
            anchor.kind, anchor.last_heard_ms = kind, max(time_ms, anchor.last_heard_ms)
            return anchor

        for (time_ms, kind), spelling in heapq.nlargest(MOST_LISTED, recent):
            note(spelling, time_ms, kind)
        for time_ms, readings in held:
            for kind, heard in readings.by_kind.items():
                for spelling, value in heard.items():
                    if anchor := note(spelling, time_ms, kind):
                        setattr(anchor, "range_m" if kind is AnchorKind.RANGING else "dbm", value)
        anchors = sorted(found.values(), key=_loudest_first)
        return HeardAnchors(anchors=anchors, is_complete=len(recent) <= MOST_LISTED)


def _loudest_first(one: HeardAnchor) -> tuple[bool, float, bool, float]:
    return one.dbm is None, -(one.dbm or 0), one.range_m is None, one.range_m or 0
