"""A hidden Markov model of the cell, between a scan's likeliest and its strongest rival."""

import numpy as np

from stream_app.engine.arrays import Floats, Ints, Mask
from stream_app.engine.tracking.history import WINDOW, Entries

SECONDS_TO_THE_STAIRS = 10
RARER_BETWEEN_BUILDINGS = 0.2
RARER_WHEN_STILL = 0.1
RUNNING_M_S, CHANGE_AFTER_A_LEAP = 3, 0.2
LEAST_CHANCE, LEAST_CHANCE_OF_A_BUILDING = 5e-4, 1e-6
"""That a scan is from a cell that it rules out. A sure scan can so outweigh any history."""


def likeliest_cell(
    entries: Entries, is_recent: Mask, interval_s: Floats, building_of_cell: Ints, floor_s: float
) -> tuple[Ints, Floats]:
    """The cell and its chance. `interval_s` is the time from each step back to the one before."""
    best, second = entries["cells"].transpose(2, 0, 1)
    chance, second_chance = entries["chances"].transpose(2, 0, 1)
    own, scans = best[0], np.arange(entries.shape[1])
    differs = (best != own) & is_recent
    rival = np.where(differs.any(axis=0), best[differs.argmax(axis=0), scans], second[0])
    is_same_building = building_of_cell[own] == building_of_cell[rival]
    least = np.where(is_same_building, LEAST_CHANCE, LEAST_CHANCE_OF_A_BUILDING)
    for_own, for_rival = (
        (best == cell) * chance + (second == cell) * second_chance + least for cell in (own, rival)
    )
    evidence = np.where(is_recent, for_own / for_rival, 1)
    change = (interval_s / floor_s * (1 + interval_s / SECONDS_TO_THE_STAIRS)).clip(max=1)
    change *= np.where(is_same_building, 1, RARER_BETWEEN_BUILDINGS)
    change *= np.where(entries["moved_m"][:-1] == 0, RARER_WHEN_STILL, 1)
    # A device that has leapt across its building may as well be on another floor of it.
    reach = entries["radius_m"][:-1] + entries["radius_m"][1:] + RUNNING_M_S * interval_s
    has_leapt = (np.abs(np.diff(entries["xy"], axis=0)) > reach / 2) & is_same_building
    change = np.where(has_leapt, np.maximum(change, CHANGE_AFTER_A_LEAP), change)
    odds = evidence[-1]
    for row in reversed(range(WINDOW - 1)):
        odds = evidence[row] * (odds + change[row]) / (odds * change[row] + 1)
    # Whatever the scan gives to cells other than these two stays in doubt.
    share = np.maximum(odds, 1) / (odds + 1) * (for_own[0] + for_rival[0]).clip(max=1)
    is_only_cell = rival == own
    return np.where(odds >= 1, own, rival), np.where(is_only_cell, chance[0], share)
