"""What anchors must be like before a model can rest on them, alone or beside a survey."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from schemas.anchor import Anchor
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, cell_numbers
from stream_app.errors import InputError
from stream_app.text import printable, some_of
from trainer.surveys.anchors import xy_of
from trainer.surveys.requirements import LARGEST_SITE_M, SMALLEST_SITE_M
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)

MIN_ANCHORS = 2
"""With no survey. Two tell how far along a corridor a device is, and one tells nothing."""
FARTHEST_ANCHOR_M = 300
"""Beyond any indoor radio's reach. A survey this far from every anchor is in other coordinates."""


def require_spread(anchors: Sequence[Anchor], frame: Frame) -> None:
    """For anchors that stand in for a survey."""
    if len(anchors) < MIN_ANCHORS:
        raise InputError(
            f"With no survey, training needs {MIN_ANCHORS} anchors or more, and has"
            f" {len(anchors)}. Three or more that are not in a line do far better."
        )
    metres = frame.to_metres(xy_of(anchors))
    extent = np.ptp(metres, axis=0).max()
    if extent == 0:
        raise InputError(
            f"All {len(anchors):,} anchors are at x={anchors[0].x:.10g}, y={anchors[0].y:.10g}:"
            " give each the place where it hangs."
        )
    if extent < SMALLEST_SITE_M:
        raise InputError(
            f"The anchors are only {extent:.2g} m apart. If x and y are degrees, call their"
            " columns lon and lat."
        )
    if extent > LARGEST_SITE_M:
        farthest = anchors[np.linalg.norm(metres, axis=1).argmax()]
        raise InputError(
            f"The anchors are {extent / 1000:,.0f} km apart, over the limit of"
            f" {LARGEST_SITE_M // 1000} km. The farthest is {printable(farthest.name)}, at"
            f" x={farthest.x:.10g}, y={farthest.y:.10g}: correct that, or the unit of x and y."
        )


def require_coordinates(survey: Survey) -> None:
    """For a survey that stands beside anchors."""
    if not survey.has_coordinates:
        raise InputError("Anchors need labels with x and y, and the survey has zones alone.")


def require_fit(anchors: Sequence[Anchor], survey: Survey) -> None:
    """For anchors that are in the survey's coordinate system."""
    require_coordinates(survey)
    frame, heard = survey.frame(), set(survey.access_points.names)
    scans = KDTree(frame.to_metres(survey.xy[survey.is_placed]))
    if (gap_m := scans.query(frame.to_metres(xy_of(anchors)))[0].min()) > FARTHEST_ANCHOR_M:
        raise InputError(
            f"The nearest anchor is {gap_m:,.0f} m from the survey: give both the same origin,"
            " axes and unit."
        )
    floors, surveyed = {anchor.floor for anchor in anchors}, {cell.floor for cell in survey.cells}
    if floors.isdisjoint(surveyed):
        raise InputError(
            f"The anchors are on floor {some_of([*map(str, sorted(floors))])}, and the survey on"
            f" floor {some_of([*map(str, sorted(surveyed))])}: give both a column of floors, and"
            " number them alike."
        )
    unheard = [anchor.name for anchor in anchors if anchor.canonical_name not in heard]
    if len(unheard) == len(anchors):
        raise InputError(
            f"The survey has heard none of the anchors. They are called {some_of(unheard)}, and"
            f" it has heard {some_of(sorted(heard))}: name each anchor as its readings do."
        )
    if unheard:
        log.warning("The survey has never heard these anchors: %s.", some_of(unheard))


def in_same_buildings(
    anchors: Sequence[Anchor], surveys: Sequence[Survey]
) -> tuple[list[Anchor], list[Survey]]:
    """If only the anchors name buildings, or only the labels, the others take the nearest's."""
    placed = [survey for survey in surveys if survey.has_coordinates]
    if not anchors or not placed:
        return [*anchors], [*surveys]
    own = np.array([one.building for one in anchors], object)
    buildings = np.concatenate([one.building[one.is_placed] for one in placed])
    if buildings.any() == own.any():
        return [*anchors], [*surveys]
    if buildings.any():
        scans = KDTree(np.concatenate([one.xy[one.is_placed] for one in placed]))
        named = zip(anchors, buildings[scans.query(xy_of(anchors))[1]], strict=True)
        return [one.model_copy(update={"building": name}) for one, name in named], [*surveys]
    tree = KDTree(xy_of(anchors))

    def in_nearest(survey: Survey) -> Survey:
        names = own[tree.query(np.nan_to_num(survey.xy))[1]]
        labelled = [*map(Cell, names, survey.floor.tolist())]
        cells = sorted(set(labelled))
        return replace(survey, cells=cells, cell=cell_numbers(labelled, cells))

    return [*anchors], [in_nearest(one) if one.has_coordinates else one for one in surveys]
