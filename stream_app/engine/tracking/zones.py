"""Which zone a device stays in: Page's cumulative sum test (CUSUM).

Each scan gives every zone a share of its weight. Another zone's lead over the track's, less an
allowance, is added up, and the zone changes once the sum passes a threshold. A device that is on
the move takes each scan's likeliest zone, so that it is not shown in the one behind it.

The constants were set on simulated rooms, and on public surveys that were cut into squares.
"""

from collections.abc import Sequence

from stream_app.engine.runtime.compiling import compiled, compiled_and_cached
from stream_app.engine.tracking.fields import Fields
from stream_app.engine.tracking.step import NO_TRACK, Step
from stream_app.engine.zones import ZoneVotes

UNSET = -2
"""In place of a zone that the present version lacks. No zone at all is -1."""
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


class ZoneFilter(Fields):
    zone: int
    share: float
    """The mean of the scans' shares for it."""
    leads: float
    """The cumulative sum."""
    penalty: float
    mean_xy: complex
    mean_away: float


@compiled_and_cached
def hold_all(filters: Sequence[ZoneFilter], steps: Sequence[Step], votes: ZoneVotes) -> None:
    """Gives each step the zone that its track holds, or with no track its likeliest."""
    for row, step in enumerate(steps):
        step.zone, step.zone_share = votes.winner[row], votes.winner_share[row]
        if step.track == NO_TRACK:
            continue
        state = filters[step.track]
        if step.restarts_zone or state.zone == UNSET:
            _change(state, step)
            state.mean_xy, state.mean_away, state.penalty = step.xy, 0.0, 0.0
        elif not step.is_repeat:
            own_share = 0.0
            for column, zone in enumerate(votes.zone[row]):
                if zone == state.zone:
                    own_share += votes.share[row, column]
            _update(state, step, own_share)
        step.zone, step.zone_share = state.zone, state.share


@compiled
def _update(state: ZoneFilter, step: Step, own_share: float) -> None:
    away = abs(step.xy - state.mean_xy) / step.radius_m
    rate = POSITION_RATE if away < MOST_LAG_IN_RADII else 1 - MOST_LAG_IN_RADII / away
    state.mean_xy += rate * (step.xy - state.mean_xy)
    state.mean_away += AWAY_RATE * (min(away, MOST_LAG_IN_RADII) - state.mean_away)
    state.leads += step.zone_share - own_share - ALLOWED_LEAD
    if (
        state.mean_away > ON_THE_MOVE_IN_RADII
        or away > JUMP_IN_RADII
        or step.moved_m > ON_THE_MOVE_M
    ):
        _change(state, step)
        state.penalty = 0.0
    elif state.leads <= 0:
        state.share += SHARE_RATE * (own_share - state.share)
        state.leads, state.penalty = 0.0, state.penalty * (1 - SHARE_RATE)
    elif state.leads > THRESHOLD + THRESHOLD_FOR_DOUBT * (1 - state.share) + state.penalty:
        _change(state, step)
        state.penalty += FLAP_PENALTY


@compiled
def _change(state: ZoneFilter, step: Step) -> None:
    state.zone, state.share, state.leads = step.zone, step.zone_share, 0.0
