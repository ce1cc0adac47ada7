"""Which zone a device stays in: Page's cumulative sum test (CUSUM).

Each scan gives every zone a share of its weight. Another zone's lead over the track's, less an
allowance, is added up, and the zone changes once the sum passes a threshold. A device that is on
the move takes each scan's likeliest zone, so that it is not shown in the one behind it.

The constants were set on simulated rooms, and on public surveys that were cut into squares.
"""

ALLOWED_LEAD = 0.36
"""Another zone may lead by this much for good, as it does where a scan's bias crosses a wall."""
THRESHOLD = 0.5
"""One scan that is sure of another zone passes it, if the track's zone was never in doubt."""
THRESHOLD_FOR_DOUBT = 2.75
"""Added to it, times the share that other zones usually have here."""
FLAP_PENALTY = 0.5
"""Also added to it, for each change that the device has made without seeming to move."""
SHARE_RATE = 0.05
"""How quickly the zone's mean share follows the scans that leave it be, and penalties fade."""
POSITION_RATE = 0.09
"""How quickly the mean position follows each scan."""
MOST_LAG_IN_RADII = 1.8
"""It never falls further behind than this, so that a device that has come far soon settles."""
AWAY_RATE = 0.19
"""How quickly the mean distance from there follows each scan."""
ON_THE_MOVE_IN_RADII = 0.75
"""A device is on the move while that mean distance is over this."""
JUMP_IN_RADII = 3.0
"""Or at one scan that is this far off."""
ON_THE_MOVE_M = 0.5
"""Or if it says that it has gone this far since its last scan."""


class ZoneFilter:
    __slots__ = ("_mean_away", "_mean_xy", "_penalty", "_sum", "share", "zone")

    def __init__(self) -> None:
        self.zone: str | None = None
        """Empty for no zone, and None until it has started."""

    def start(self, zone: str, share: float, xy: complex) -> None:
        self.zone, self.share = zone, share
        self._mean_xy, self._mean_away, self._sum, self._penalty = xy, 0.0, 0.0, 0.0

    def update(
        self,
        likeliest: str,
        its_share: float,
        own_share: float,
        xy: complex,
        radius_m: float,
        moved_m: float,
    ) -> None:
        """`own_share` is the scan's, of the track's zone."""
        away = abs(xy - self._mean_xy) / radius_m
        rate = POSITION_RATE if away < MOST_LAG_IN_RADII else 1.0 - MOST_LAG_IN_RADII / away
        self._mean_xy += rate * (xy - self._mean_xy)
        self._mean_away += AWAY_RATE * (min(away, MOST_LAG_IN_RADII) - self._mean_away)
        self._sum += its_share - own_share - ALLOWED_LEAD
        if (
            self._mean_away > ON_THE_MOVE_IN_RADII
            or away > JUMP_IN_RADII
            or moved_m > ON_THE_MOVE_M
        ):
            self.zone, self.share, self._sum, self._penalty = likeliest, its_share, 0.0, 0.0
        elif self._sum <= 0.0:
            self.share += SHARE_RATE * (own_share - self.share)
            self._sum, self._penalty = 0.0, self._penalty * (1.0 - SHARE_RATE)
        elif self._sum > THRESHOLD + THRESHOLD_FOR_DOUBT * (1.0 - self.share) + self._penalty:
            self.zone, self.share, self._sum = likeliest, its_share, 0.0
            self._penalty += FLAP_PENALTY
