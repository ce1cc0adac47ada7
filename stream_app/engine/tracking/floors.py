"""Which cell a device is in: the forward algorithm of a hidden Markov model with two states.

The states are the track's cell and its rival, which is the likeliest other cell of each scan. With
each scan, the odds of the first against the second become

    odds = likelihood ratio · (odds + change) / (odds · change + 1)

where `change` is the odds that the device went from one to the other between two scans.
"""

from stream_app.engine.model.manifest import Cell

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


class FloorFilter:
    __slots__ = ("_doubt", "_odds", "cell", "confidence")

    def __init__(self, cell: Cell, chance: float, second_chance: float) -> None:
        self.cell, self.confidence, self._doubt = cell, chance, second_chance
        self._odds = (chance + LEAST_CHANCE) / (second_chance + LEAST_CHANCE)

    def update(
        self,
        chance: float,
        rival: Cell,
        rival_chance: float,
        elapsed_s: float,
        moved_m: float,
        floor_s: float,
        has_jumped: bool = False,  # noqa: FBT001, FBT002
    ) -> None:
        """The chances are the scan's, of the track's cell and of its rival."""
        least = LEAST_CHANCE
        if moved_m == 0.0:
            change = PARKED_CHANGE
            least += self._doubt if elapsed_s > LONGEST_RIDE_S else 0.0
        else:
            seconds = elapsed_s + ADDED_S
            change = seconds / floor_s * (1.0 + seconds / SECONDS_TO_THE_STAIRS)
            if change > 1.0 or has_jumped:
                change = min(max(change, CHANGE_AFTER_A_JUMP), 1.0)
        odds = (self._odds + change) / (self._odds * change + 1.0)
        odds *= (chance + least) / (rival_chance + least)
        self._doubt += DOUBT_RATE * (rival_chance - self._doubt)
        if odds < 1.0:
            self.cell, odds = rival, 1.0 / odds
        self._odds = odds
        # Whatever the scan gives to cells other than these two stays in doubt.
        self.confidence = odds / (odds + 1.0) * (chance + rival_chance)
