"""A model has coordinates or zones alone. Which it is to be, where the labels are of both kinds."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from stream_app.engine.arrays import Mask
from stream_app.engine.model.manifest import NO_FLOOR, Cell, cell_numbers
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.surveys.outlines import Outline, outlined
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)


def require_one_kind(survey: Survey) -> None:
    """Within one file, a label with no coordinates among others is more likely a slip."""
    if survey.has_coordinates and not survey.is_placed.all():
        alone, placed = survey.is_placed.argmin(), survey.is_placed.argmax()
        raise InputError(
            f"{survey.file[alone]} {survey.line[alone]}, has a zone and no x and y, and"
            f" {survey.file[placed]} {survey.line[placed]}, has x and y. Give every scan its"
            " coordinates, or pass --column ignore=coordinates to use the zones alone."
        )


def of_one_kind(
    surveys: Sequence[Survey], outlines: Sequence[Outline] = (), *, needs_coordinates: bool = False
) -> list[Survey]:
    """Only scans with coordinates if they cover every zone that the others name, or else zones.

    The surveys are in one coordinate system, and one that is left with no scans is left out.
    `needs_coordinates` is for a site that already answers with them.
    """
    has_coordinates = any(survey.has_coordinates for survey in surveys)
    if needs_coordinates and not has_coordinates:
        raise InputError("The site's positions have coordinates, and none of these labels has.")
    if not has_coordinates or all(survey.is_placed.all() for survey in surveys):
        return [*surveys]
    zoned = [outlined(survey, outlines) for survey in surveys]
    covered = {zone for survey in zoned for zone in survey.zone[survey.is_placed]}
    uncovered = {zone for survey in zoned for zone in survey.zone[~survey.is_placed]} - covered
    if needs_coordinates or not uncovered:
        log.warning(
            "Leaving out %d scans that have a zone and no coordinates.",
            sum((~survey.is_placed).sum() for survey in surveys),
        )
        return _only(surveys, [survey.is_placed for survey in surveys])
    unzoned = sum((survey.zone == "").sum() for survey in zoned)
    log.warning(
        "Positions will have zones and no coordinates, since no scan with coordinates is in %s.%s",
        some_of(sorted(uncovered)),
        f" Leaving out {unzoned:,} scans that are in no zone." * bool(unzoned),
    )
    kept = _only(zoned, [survey.zone != "" for survey in zoned])
    return [*map(without_coordinates, kept)]


def without_coordinates(survey: Survey) -> Survey:
    return replace(survey, xy=np.full_like(survey.xy, np.nan))


def on_floors_of(survey: Survey, scans: Survey) -> Survey:
    """A scan that names only its zone is on the floor where the survey has it, if there is one."""
    unnamed, cells_of_zone = Cell("", NO_FLOOR), defaultdict[str, set[Cell]](set)
    if unnamed not in scans.cells:
        return scans
    for cell, zone in set(zip(survey.cell.tolist(), survey.zone, strict=True)):
        cells_of_zone[zone] |= {survey.cells[cell]} - {unnamed}
    only = {zone: found.pop() for zone, found in cells_of_zone.items() if len(found) == 1}
    labelled = [
        only.get(zone, unnamed) if scans.cells[cell] == unnamed else scans.cells[cell]
        for cell, zone in zip(scans.cell.tolist(), scans.zone, strict=True)
    ]
    cells = sorted(set(labelled))
    return replace(scans, cells=cells, cell=cell_numbers(labelled, cells))


def _only(surveys: Sequence[Survey], masks: Sequence[Mask]) -> list[Survey]:
    pairs = zip(surveys, masks, strict=True)
    return [survey.take(np.flatnonzero(mask)) for survey, mask in pairs if mask.any()]
