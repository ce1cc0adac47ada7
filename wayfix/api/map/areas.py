"""Shapes for a floor and its zones, estimated from the surveyed spots. All is in metres."""

from collections.abc import Collection, Sequence

import numpy as np
import shapely

from stream_app.engine.arrays import Floats

LEAST_SPACING_M = 2.0
"""Spots from a walk lie close together along it, but stand for a corridor's width."""
MOST_SPACING_M = 10.0
"""Spots further apart than this say little about what lies between them."""
JOINED_SPACINGS = 2.5
"""Spots join up across a gap of twice this many spacings, so that a missed one leaves no hole."""
MARGIN_SPACINGS = 0.7
"""The area reaches this far beyond its outermost spots."""
TOLERANCE_SPACINGS = 0.12
"""Edges are simplified by this much, which smooths the scallops between spots."""
SMALLEST_STEP_M = 0.01
"""Spots closer than this count as one, since they would break the Voronoi diagram."""


def surveyed_area(spots: Floats) -> shapely.Geometry:
    """The morphological closing of the spots, with a margin."""
    if not len(spots):
        return shapely.Polygon()
    spacing = _spacing(spots)
    # One spot in each small square is as good as all of them.
    _, kept = np.unique(np.floor(2 * spots / spacing), axis=0, return_index=True)
    discs = shapely.buffer(shapely.points(spots[kept]), JOINED_SPACINGS * spacing, quad_segs=12)
    closed = shapely.union_all(discs).buffer((MARGIN_SPACINGS - JOINED_SPACINGS) * spacing)
    return closed.simplify(TOLERANCE_SPACINGS * spacing)


def zone_areas(
    spots: Floats, names: Sequence[str], area: shapely.Geometry, wanted: Collection[str]
) -> dict[str, shapely.Geometry]:
    """For each wanted zone, the part of the area that is nearest to a spot with its name."""
    if not wanted:
        return {}
    steps = np.round(spots.astype(np.float64) / SMALLEST_STEP_M)
    steps, kept = np.unique(steps, axis=0, return_index=True)
    if len(kept) == 1:
        return {names[0]: area}
    points = shapely.multipoints(steps * SMALLEST_STEP_M)
    cells = shapely.get_parts(shapely.voronoi_polygons(points, extend_to=area, ordered=True))
    cells, name_of_cell = shapely.make_valid(cells), np.array(names)[kept]
    return {
        name: shapely.union_all(cells[name_of_cell == name], grid_size=SMALLEST_STEP_M)
        .intersection(area)
        .simplify(SMALLEST_STEP_M)
        for name in sorted(wanted)
    }


def _spacing(spots: Floats) -> float:
    """The median distance from a spot to its nearest neighbour."""
    points = shapely.points(spots)
    _, apart = shapely.STRtree(points).query_nearest(
        points, return_distance=True, exclusive=True, all_matches=False
    )
    return float(np.clip(np.median(apart) if len(apart) else 0, LEAST_SPACING_M, MOST_SPACING_M))
