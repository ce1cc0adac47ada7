"""The log-distance law of path loss, as physics suggests it and as labels correct it.

    dBm = power + the anchor's own gain - 10 · exponent · log₁₀ distance - floor loss · floors^0.7

It is linear in what is unknown, so labels correct it by ridge regression toward the usual values.
A few labels therefore move it little, and what they show beyond it goes into the links' maps.
"""

import math
from collections.abc import Sequence

import numpy as np
from scipy import ndimage, sparse
from scipy.sparse.linalg import spsolve

from stream_app.engine.arrays import Doubles
from stream_app.engine.model.manifest import Cell
from stream_app.engine.recipes.anchored.likelihood import NO_LINK, Kind
from trainer.training.recipes.anchored.links import USUAL_HEIGHT_M, Link, PlacedAnchor, expected
from trainer.training.recipes.anchored.rasters import Raster
from trainer.training.recipes.anchored.spots import SurveyedSpots

POWER_DBM = -42.0
"""At one metre, from a WiFi access point. A tag is some 20 dB fainter."""
POWER_SD_DB = 20.0
"""So the first label sets it."""
GAIN_SD_DB = 2.5
"""Of one anchor beside the others of its site."""
OPEN_EXPONENT = 2.0
"""That of free space."""
WALLS_DB_PER_M = 0.3
"""A wall of 3 dB every 10 m. Over the usual way to an anchor, it adds to the exponent."""
STEEPEST_EXPONENT = 3.5
"""A site whose anchors are farther apart than this implies is a hall, with no more walls."""
EXPONENT_SD = 0.3
"""About that, from one building to another."""
FLOOR_DB = 13.0
"""Through one concrete floor."""
FLOOR_SD_DB = 4.0
"""Wood takes half as much."""
FLOORS_POWER = 0.7
"""Each further floor takes less, as the signal finds stairwells and windows."""
HEARD_CHANCES = (0.8, 0.5, 0.2)
"""That a nearby anchor is heard on its own floor, through one floor, and through two."""
SHADOWING_DB = 6.0
"""The standard deviation of a spot's signal about the law."""
SHADOWING_M = 4.0
"""Spots within a square of this width are behind the same walls, and together count as one."""
ENOUGH_SQUARES = 20
"""With fewer, one room's walls would pass for the site's, so the exponent and floors move less."""
SEARCHED_SQUARES = 2500
"""In the search for where an anchor hangs."""
SEARCHED_MARGIN_M = 5.0
"""Beyond the spots. From farther off, only an anchor's direction shows."""


def usual_exponent(spacing_m: float) -> float:
    """Where anchors are farther apart, more walls lie between a device and its nearest."""
    return min(OPEN_EXPONENT + WALLS_DB_PER_M * spacing_m * math.log(10) / 10, STEEPEST_EXPONENT)


def signal_links(
    anchors: Sequence[PlacedAnchor],
    cells: Sequence[Cell],
    spacing_m: float,
    spots: SurveyedSpots | None,
    *,
    is_surveyed: bool,
) -> list[Link]:
    """Only a whole survey shows an anchor's own gain. From one side, walls are taken for it."""
    links, floors = [], []
    slope = -10 * usual_exponent(spacing_m)
    for anchor in anchors:
        for cell, crossed in anchor.reached(cells):
            floors.append(crossed**FLOORS_POWER)
            where = anchor.column, cell, anchor.x, anchor.y, _height_m(anchor, cells[cell])
            intercept = POWER_DBM - FLOOR_DB * floors[-1]
            links.append(Link(*where, intercept, slope, math.log(HEARD_CHANCES[crossed])))
    if spots is None:
        return links
    return _corrected(links, np.array(floors), spots, GAIN_SD_DB * is_surveyed)


def located_anchors(spots: SurveyedSpots, cell: Cell) -> list[PlacedAnchor]:
    """For one cell's survey: where each anchor would have to hang to fit the law best."""
    grid = Raster.around(spots.xy, SEARCHED_MARGIN_M, 0, SEARCHED_SQUARES).middles()
    squares = np.square(grid[:, None] - spots.xy).sum(axis=2)
    losses_db, anchors = 10 * OPEN_EXPONENT * np.log10(np.sqrt(squares + 1)), []
    for column, (pairs,) in ndimage.value_indices(spots.column).items():
        powers_dbm = spots.median[pairs] + losses_db[:, spots.spot[pairs]]
        x, y = grid[powers_dbm.var(axis=1).argmin()].tolist()
        anchors.append(PlacedAnchor(int(column), cell, x, y, USUAL_HEIGHT_M, None))
    return anchors


def _height_m(anchor: PlacedAnchor, cell: Cell) -> float:
    """The law does not hold within a metre, and a device's own height is not known that well."""
    return max(abs(anchor.height_above(cell)), 1.0)


def _corrected(
    links: list[Link], floors: Doubles, spots: SurveyedSpots, gain_sd_db: float
) -> list[Link]:
    link = spots.links_among(links)
    pairs = np.flatnonzero(link != NO_LINK)
    link, table, spot = link[pairs], np.array(links), spots.spot[pairs]
    column, *_, intercept, slope, _ = table.T
    by_law = expected(Kind.SIGNAL, table[link], spots.xy[spot])
    log_distances = (by_law - intercept[link]) / slope[link]
    squares = np.column_stack([spots.cell, spots.xy // SHADOWING_M])
    square = np.unique(squares, axis=0, return_inverse=True)[1]
    trust = min((square.max() + 1) / ENOUGH_SQUARES, 1)

    # The unknowns, each over its standard deviation: the slope, power, floor loss and every gain.
    slope_sd, anchor = 10 * EXPONENT_SD * trust, np.unique(column, return_inverse=True)[1]
    shared = np.column_stack([np.full(len(links), POWER_SD_DB), -FLOOR_SD_DB * trust * floors])
    own = sparse.csr_array((np.full(len(links), gain_sd_db), (np.arange(len(links)), anchor)))
    of_intercepts = sparse.hstack([sparse.csr_array(shared), own], format="csr")
    of_slope = sparse.csr_array(slope_sd * log_distances[:, None])
    design = sparse.hstack([of_slope, of_intercepts[link]], format="csr")

    _, alike, counts = np.unique(
        link * len(square) + square[spot], return_inverse=True, return_counts=True
    )
    weighted = design.T * (1 / (counts[alike] * SHADOWING_DB**2))
    precision = sparse.csc_array(weighted @ design + sparse.eye_array(design.shape[1]))
    unknowns = spsolve(precision, weighted @ (spots.median[pairs] - by_law))
    return [
        one._replace(intercept=one.intercept + added, slope=one.slope + slope_sd * unknowns[0])
        for one, added in zip(links, (of_intercepts @ unknowns[1:]).tolist(), strict=True)
    ]
