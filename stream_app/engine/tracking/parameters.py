"""The tracker's settings that are fitted to a site. A model's manifest has them by these names."""

from typing import NamedTuple


class TrackerParameters(NamedTuple):
    """The defaults favour a steady position. A survey taken on the move may change them."""

    walking_odds: float = 0
    """Added to the log odds that a device is walking."""
    lead_s: float = 0
    """How far ahead a walker's line is extrapolated, since a scan's readings lag behind it."""
    pace: float = 1
    """A factor on elapsed time. Where errors are alike from scan to scan, averaging gains nothing,
    and a high value makes earlier answers lose their weight quickly."""
    floor_s: float = 1500
    """The usual time on a floor. The longer it is, the more evidence a change needs."""
