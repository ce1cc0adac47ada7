"""Building the zone map. The engine's module of this name says how it is read."""

import numpy as np
from scipy import sparse
from scipy.cluster.vq import kmeans

from stream_app.engine.arrays import Arrays, Floats, Ints
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.recipes.default.radio_map import OFFSET_PRIOR_READINGS
from stream_app.engine.recipes.default.scorer import SIMILARITY_CEILING
from stream_app.engine.recipes.default.signal import FAINTEST_DBM, freshness, strength
from trainer.surveys.matrices import matrix_of
from trainer.training.places import PlaceClusters
from trainer.training.recipes.default.radio_map import require_within_limit

# These were set on public surveys that were cut into squares, and on one building's rooms.
MOST_EXEMPLARS = 32
"""For each zone. One with more scans is summed up by k-means."""
PRIOR_SPREAD_DB = 4.5
"""The standard deviation of an access point's level across a room."""
PRIOR_READINGS = 10
"""Imaginary readings with that spread, since one visit shows too little of it."""
LATER_SPREAD_DB = 2.0
"""Added in quadrature, for what another day changes."""
NEIGHBOURS = 4
"""The zones that sound most like a zone, and so are taken to be next to it."""
BORROWED_SCANS = 2.0
"""What those count for together. Part of a room sounds like the room next door."""
NEIGHBOUR_SHARPNESS = 3
"""A neighbour's share falls with this power of its cosine's distance from SIMILARITY_CEILING."""


def zone_map_arrays(readings: Readings, places: PlaceClusters, access_points: int) -> Arrays:
    require_within_limit(len(places), access_points)
    weights = freshness(readings.ages_or_zeros())
    strengths = matrix_of(readings, access_points, weights * strength(readings.dbm))
    scans = len(readings)
    summing = sparse.csr_array((np.ones(scans), (places.of_scan, np.arange(scans))))
    summing += _borrowing(summing @ strengths, places.counts) @ summing

    # Sums over each zone's scans. Each term is positive, so that they all have the same entries.
    above = _without_offsets(readings, places.of_scan).clip(min=FAINTEST_DBM + 1) - FAINTEST_DBM
    hearings, total, squares = (
        (matrix_of(readings, access_points, weights * above**power).T @ summing.T).tocsr()
        for power in range(3)
    )
    for matrix in hearings, total, squares:
        matrix.sort_indices()
    column, place = hearings.tocoo().coords
    keys, count = column.astype(np.int64) * len(places) + place, hearings.data
    scatter = (squares.data - np.square(total.data) / count).clip(min=0)
    variance = (scatter + PRIOR_READINGS * PRIOR_SPREAD_DB**2) / (count + PRIOR_READINGS)
    levels = [
        count / summing.sum(axis=1)[place],
        total.data / count + FAINTEST_DBM,
        np.sqrt(variance + LATER_SPREAD_DB**2),
        count,
    ]
    silence = [0, FAINTEST_DBM, PRIOR_SPREAD_DB, 0]
    return {
        "radio_map.keys": keys,
        "radio_map.levels": np.vstack([silence, np.column_stack(levels)]).astype(np.float32),
        **_exemplar_arrays(strengths, places, keys),
    }


def _without_offsets(readings: Readings, place_of_scan: Ints) -> np.ndarray:
    """Each reading less its scan's offset from its zone's means, so that devices agree."""
    pair = np.unique(place_of_scan[readings.rows] << 32 | readings.columns, return_inverse=True)[1]
    residuals = readings.dbm - (np.bincount(pair, readings.dbm) / np.bincount(pair))[pair]
    totals = np.bincount(readings.rows, residuals, len(readings))
    return np.asarray(
        readings.dbm - (totals / (readings.counts + OFFSET_PRIOR_READINGS))[readings.rows]
    )


def _borrowing(sums: sparse.csr_array, scans: Ints) -> sparse.csr_array:
    """The weight that each zone gives to each scan of each other."""
    borrowing = sparse.lil_array((len(scans), len(scans)))
    directions = sparse.diags_array(sums.power(2).sum(axis=1) ** -0.5) @ sums
    by_column = directions.T.tocsr()
    for place in range(len(scans)):
        cosines = (directions[[place]] @ by_column).toarray()[0]
        cosines[place] = 0
        nearest = np.argsort(-cosines, kind="stable")[: min(NEIGHBOURS, (cosines > 0).sum())]
        shares = (SIMILARITY_CEILING - cosines[nearest]) ** -NEIGHBOUR_SHARPNESS
        borrowing[place, nearest] = BORROWED_SCANS * shares / shares.sum() / scans[nearest]
    return borrowing.tocsr()


def _exemplar_arrays(strengths: sparse.csr_array, places: PlaceClusters, keys: Ints) -> Arrays:
    width = min(MOST_EXEMPLARS, places.counts.max())
    table = np.zeros((len(keys) + 1, width), np.uint8)
    powers = np.zeros((len(places), width), np.float32)
    for place, scans in enumerate(np.split(places.scans, places.starts[1:-1])):
        own = strengths[scans]
        columns = np.unique(own.indices).astype(np.int64)
        exemplars = np.round(255 * _exemplars(own[:, columns].toarray(), width))
        table[keys.searchsorted(columns * len(places) + place) + 1, : len(exemplars)] = exemplars.T
        # A power of 0 stands for no exemplar.
        powers[place, : len(exemplars)] = np.square(exemplars / 255).sum(axis=1).clip(min=1e-6)
    return {"radio_map.exemplars": table, "radio_map.powers": powers}


def _exemplars(scans: Floats, most: int) -> Floats:
    if len(scans) <= most:
        return scans
    return np.asarray(kmeans(scans, scans[np.arange(most) * len(scans) // most])[0])
