"""Building the radio map. The engine's module of this name says how it is read."""

import numpy as np
from scipy import sparse

from stream_app.engine.arrays import Arrays, Ints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.radio_map import EXEMPLARS, STEPS_PER_DB, TILE
from stream_app.engine.recipes.default.signal import (
    FAINTEST_DBM,
    MOST_READINGS,
    HeardReadings,
    ReadingChoice,
    freshness,
    strength,
)
from stream_app.engine.runtime.devices import CPU
from stream_app.engine.runtime.kernels import Runner
from stream_app.errors import InputError
from trainer.surveys.matrices import chances_and_levels, matrix_of
from trainer.training.places import PlaceClusters
from trainer.training.recipes.default.tiles import Tiles

LEAST_CHANCE_OF_HEARING = 0.01
"""A place that hears an access point less often is taken not to, which keeps the map sparse."""
MAX_PAIRS = 1 << 32
"""Of a place and an access point. A worker's directory of them then takes 2 GiB."""


def radio_map_arrays(
    readings: Readings, places: PlaceClusters, tiles: Tiles, access_points: int
) -> Arrays:
    require_within_limit(len(places), access_points)
    ceilings = matrix_of(readings, access_points, strength(readings.dbm)).max(axis=0).toarray()
    runner = Runner(CPU)
    most_dbm = ReadingChoice.of(HeardReadings.of(readings, runner), runner, MOST_READINGS).most_dbm
    capped_dbm = np.minimum(readings.dbm, most_dbm[readings.rows])
    weights = freshness(readings.ages_or_zeros())

    # Each place's presence and level of each access point, smoothed over its neighbours.
    heard = chances_and_levels(readings, access_points, capped_dbm)
    heard.data *= weights
    means = _averaging(places.of_scan, len(places)) @ heard
    smoothed = (_smoothing(places) @ means).tocoo()
    likely = smoothed.data.real >= LEAST_CHANCE_OF_HEARING
    slot, column = tiles.slots()[smoothed.row[likely]], smoothed.col[likely].astype(np.int64)
    presence = np.sqrt(smoothed.data[likely].real)
    dbm = smoothed.data[likely].imag / np.square(presence)

    # Each exemplar is the mean of a third of its place's scans.
    strengths = matrix_of(readings, access_points, weights * strength(capped_dbm))
    exemplars = (_averaging(_exemplar_of_scan(places), len(places) * EXEMPLARS) @ strengths).tocoo()
    exemplar_bytes = np.round(255 * exemplars.data)
    exemplar_slot, number = tiles.slots()[exemplars.row // EXEMPLARS], exemplars.row % EXEMPLARS

    # The tables have a row for each pair of an access point and a tile that hears it.
    map_keys = column * len(tiles) + slot // TILE
    exemplar_keys = exemplars.col.astype(np.int64) * len(tiles) + exemplar_slot // TILE
    keys, row = np.unique(np.concatenate([map_keys, exemplar_keys]), return_inverse=True)
    map_row, exemplar_row = np.split(row + 1, [len(map_keys)])

    presences, weaknesses = np.zeros((2, len(keys) + 1, TILE), np.uint8)
    presences[map_row, slot % TILE] = np.round(255 * presence)
    weaknesses[map_row, slot % TILE] = np.round(-dbm * STEPS_PER_DB).clip(max=255)
    table = np.zeros((len(keys) + 1, EXEMPLARS, TILE), np.uint8)
    table[exemplar_row, number, exemplar_slot % TILE] = exemplar_bytes

    # The divisors of the scores: each place's total presence, and each exemplar's length.
    totals = np.zeros((len(tiles), 1 + EXEMPLARS, TILE), np.float32)
    np.add.at(totals, (slot // TILE, 0, slot % TILE), presence)
    at = exemplar_slot // TILE, 1 + number, exemplar_slot % TILE
    np.add.at(totals, at, np.square(exemplar_bytes / 255))
    totals[:, 1:] **= 0.5

    # For the shortlist: the tile in which each access point is loudest.
    loudest = np.zeros(access_points, np.int64)
    by_loudness = np.lexsort([presence * (dbm - FAINTEST_DBM), column])
    last = by_loudness[np.diff(column[by_loudness], append=-1) != 0]
    loudest[column[last]] = slot[last] // TILE
    return {
        "radio_map.keys": keys,
        "radio_map.presence": presences,
        "radio_map.weakness": weaknesses,
        "radio_map.exemplars": table,
        "radio_map.scales": 1 / totals.clip(min=1e-3),
        "radio_map.ceilings": ceilings,
        "radio_map.loudest": loudest,
        "radio_map.usual_readings": np.array(np.median(readings.counts), np.float32),
    }


def require_within_limit(places: int, access_points: int) -> None:
    if places * access_points > MAX_PAIRS:
        raise InputError(
            f"{places:,} places by {access_points:,} access points is over the limit of"
            f" {MAX_PAIRS:,} pairs: split the survey into several sites."
        )


def _averaging(group: Ints, groups: int) -> sparse.csr_array:
    """The matrix that takes a row for each scan to the mean row of each group."""
    shares = (1 / np.bincount(group)[group]).astype(np.float32)
    return sparse.csr_array((shares, (group, np.arange(len(group)))), (groups, len(group)))


def _smoothing(places: PlaceClusters) -> sparse.csr_array:
    """A Gaussian kernel as wide as the gap between places, times the root of each one's scans."""
    weights = np.exp(-np.square(places.distances / places.gap_m) / 2)
    weights *= np.sqrt(places.counts)[places.neighbours]
    weights /= weights.sum(axis=1, keepdims=True)
    # A neighbour with less weight could hardly lift an access point into the map.
    place, rank = np.nonzero(weights >= LEAST_CHANCE_OF_HEARING / 2)
    entries = weights[place, rank].astype(np.float32), (place, places.neighbours[place, rank])
    return sparse.csr_array(entries, (len(places), len(places)))


def _exemplar_of_scan(places: PlaceClusters) -> Ints:
    """Each place's scans, cut into runs, so that devices and visits are not averaged away."""
    rank: Ints = np.argsort(places.scans) - places.starts[places.of_scan]
    return places.of_scan * EXEMPLARS + rank * EXEMPLARS // places.counts[places.of_scan]
