"""Which cell a device is in: the forward algorithm of a hidden Markov model with two states.

The states are the track's cell and its rival, which is the likeliest other cell of each scan. With
each scan, the odds of the first against the second become

    odds = likelihood ratio · (odds + change) / (odds · change + 1)

where `change` is the odds that the device went from one to the other between two scans.
"""

from stream_app.engine.runtime.compiling import compiled
from stream_app.engine.tracking.fields import Fields
from stream_app.engine.tracking.step import Step

SECONDS_TO_THE_STAIRS = 10.0
"""Over longer intervals than this, the odds of a change grow with the square of the time."""
ADDED_S = 1.0
"""To each interval, so that a device that scans often can still change floors."""
PARKED_CHANGE = 0.02
"""The odds for a device that says that it has not moved, however long the interval. It may be in a
lift, so one scan that is this sure of another floor moves it."""
LONGEST_RIDE_S = 60.0
"""A device that has not moved for longer than this has hardly been taken into a lift meanwhile. It
needs more evidence where its scans have been in doubt before."""
DOUBT_RATE = 0.15
"""How quickly the mean of the rival's chance follows each scan."""
CHANGE_AFTER_A_JUMP = 0.2
"""The least odds of a change for a device that has jumped. Its last floor then says little."""
LEAST_CHANCE = 5e-4
"""That a scan is from a cell that it rules out. It bounds what one scan can prove."""


class FloorFilter(Fields):
    cell: int
    odds: float
    confidence: float
    doubt: float
    """The mean of the rival's chance."""


@compiled
def start(state: FloorFilter, step: Step) -> None:
    state.cell, state.confidence, state.doubt = step.cell, step.confidence, step.second_chance
    state.odds = (step.confidence + LEAST_CHANCE) / (step.second_chance + LEAST_CHANCE)


@compiled
def update(
    state: FloorFilter,
    step: Step,
    elapsed_s: float,
    moved_m: float,
    has_jumped: bool,  # noqa: FBT001
    floor_s: float,
) -> None:
    if step.cell == state.cell:
        chance, rival, rival_chance = step.confidence, step.second_cell, step.second_chance
    else:
        chance = step.second_chance if step.second_cell == state.cell else 0.0
        rival, rival_chance = step.cell, step.confidence

    least, seconds = LEAST_CHANCE, elapsed_s + ADDED_S
    change = min(seconds / floor_s * (1 + seconds / SECONDS_TO_THE_STAIRS), 1.0)
    if moved_m == 0:
        change = PARKED_CHANGE
        least += state.doubt if elapsed_s > LONGEST_RIDE_S else 0.0
    elif has_jumped:
        change = max(change, CHANGE_AFTER_A_JUMP)

    odds = (state.odds + change) / (state.odds * change + 1)
    odds *= (chance + least) / (rival_chance + least)
    if odds < 1:
        state.cell, odds = rival, 1 / odds
    state.odds = odds
    state.doubt += DOUBT_RATE * (rival_chance - state.doubt)
    # Whatever the scan gives to cells other than these two stays in doubt.
    state.confidence = odds / (odds + 1) * (chance + rival_chance)
