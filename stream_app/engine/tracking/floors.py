"""Which cell a device is in: the forward algorithm of a hidden Markov model with two states.

The states are the newest scan's likeliest cell and one rival. From the oldest scan to the newest,
the odds of the first against the second become

    odds = likelihood ratio · (odds + change) / (odds · change + 1)

where `change` is the odds that the device went from one to the other between two scans.
"""

import numpy as np

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.tracking.history import WINDOW, Entries

SECONDS_TO_THE_STAIRS = 10
"""Over longer intervals than this, the odds of a change grow with the square of the time."""
RARER_BETWEEN_BUILDINGS = 0.2
"""A factor on those odds, since devices change buildings less often than floors."""
RARER_WHEN_STILL = 0.1
"""A factor for a device that says it has not moved. It may still be in a lift."""
RUNNING_M_S = 3
"""A device has jumped if it moved over half as far as its two radii and a run at this speed
allow."""
CHANGE_AFTER_A_JUMP = 0.2
"""The least odds of a change then. After a jump, the last floor says little."""
LEAST_CHANCE_OF_A_FLOOR = 5e-4
"""That a scan is from a floor that it rules out. It bounds what one scan can prove."""
LEAST_CHANCE_OF_A_BUILDING = 1e-6
"""The same for another building, which single scans mistake far less often."""


def likeliest_cell(
    entries: Entries, is_recent: Mask, interval_s: Floats, building_of_cell: Ints, floor_s: float
) -> tuple[Ints, Floats]:
    """The cell and its chance. `interval_s` is the time from each entry back to the one before."""
    best, second = entries["cells"].transpose(2, 0, 1)
    chance, second_chance = entries["chances"].transpose(2, 0, 1)
    own, scans = best[0], np.arange(entries.shape[1])
    # The rival is the latest other answer in the window, or else this scan's second choice.
    differs = (best != own) & is_recent
    rival = np.where(differs.any(axis=0), best[differs.argmax(axis=0), scans], second[0])
    is_same_building = building_of_cell[own] == building_of_cell[rival]
    least = np.where(is_same_building, LEAST_CHANCE_OF_A_FLOOR, LEAST_CHANCE_OF_A_BUILDING)
    for_own, for_rival = (
        (best == cell) * chance + (second == cell) * second_chance + least for cell in (own, rival)
    )
    likelihood_ratio = np.where(is_recent, for_own / for_rival, 1)
    change = (interval_s / floor_s * (1 + interval_s / SECONDS_TO_THE_STAIRS)).clip(max=1)
    change *= np.where(is_same_building, 1, RARER_BETWEEN_BUILDINGS)
    change *= np.where(entries["moved_m"][:-1] == 0, RARER_WHEN_STILL, 1)
    # A device that has jumped across its building may as well be on another floor of it.
    reach = entries["radius_m"][:-1] + entries["radius_m"][1:] + RUNNING_M_S * interval_s
    has_jumped = (np.abs(np.diff(entries["xy"], axis=0)) > reach / 2) & is_same_building
    change = np.where(has_jumped, np.maximum(change, CHANGE_AFTER_A_JUMP), change)
    odds = likelihood_ratio[-1]
    for row in reversed(range(WINDOW - 1)):
        odds = likelihood_ratio[row] * (odds + change[row]) / (odds * change[row] + 1)
    # Whatever the scan gives to cells other than these two stays in doubt.
    share = np.maximum(odds, 1) / (odds + 1) * (for_own[0] + for_rival[0]).clip(max=1)
    is_only_cell = rival == own
    return np.where(odds >= 1, own, rival), np.where(is_only_cell, chance[0], share)
