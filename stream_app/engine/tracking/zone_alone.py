"""Which zone a device is in, where there are no coordinates: a moving average, with hysteresis.

A track keeps exponentially weighted means of the chances that its scans give to its own zone and
to the best rival. The rival takes over once it leads by a margin. A device's scans err together,
so a product of their chances, as in a hidden Markov model, would soon be sure and often wrong.

The constants were set on public surveys that were cut into squares, and on UJIIndoorLoc.
"""

import math

from stream_app.engine.arrays import Floats, Ints
from stream_app.engine.runtime.compiling import compiled
from stream_app.engine.tracking.fields import Fields

RATE = 0.3
"""A scan's least weight in the means. A sure zone then outlasts one quick scan, and not two."""
MEMORY_S = 20.0
"""After this long, earlier scans have lost a further factor of e."""
PARKED_RATE = 0.15
"""For a device that says that it has not moved, however long ago it last scanned."""
MEMORY_M = 4.0
"""As MEMORY_S, for a device that says how far it has gone. It is about a room's width."""
MARGIN = 0.15
"""The share by which a rival must lead, so that a device in a doorway does not flap."""
NO_RIVAL = -1


class ZoneAloneFilter(Fields):
    place: int
    chance: float
    rival: int
    rival_chance: float


@compiled
def start(state: ZoneAloneFilter, places: Ints, chances: Floats) -> None:
    state.chance, state.rival_chance = 0.0, 0.0
    state.place, state.rival = places[0], NO_RIVAL
    update(state, places, chances, 1.0)


@compiled
def rate_after(elapsed_s: float, moved_m: float) -> float:
    if moved_m == 0:
        return PARKED_RATE
    walked = moved_m / MEMORY_M if math.isfinite(moved_m) else 0.0
    return 1 - (1 - RATE) * math.exp(-max(elapsed_s / MEMORY_S, walked))


@compiled
def update(state: ZoneAloneFilter, places: Ints, chances: Floats, rate: float) -> None:
    state.chance *= 1 - rate
    state.rival_chance *= 1 - rate
    newcomer, newcomer_chance = NO_RIVAL, 0.0
    for column, place in enumerate(places):
        added = rate * chances[column]
        if place == state.place:
            state.chance += added
        elif place == state.rival:
            state.rival_chance += added
        elif added > newcomer_chance:
            newcomer, newcomer_chance = place, added
    if newcomer_chance > state.rival_chance:
        state.rival, state.rival_chance = newcomer, newcomer_chance
    if state.rival_chance > state.chance + MARGIN * state.rival_chance:
        state.place, state.rival = state.rival, state.place
        state.chance, state.rival_chance = state.rival_chance, state.chance
