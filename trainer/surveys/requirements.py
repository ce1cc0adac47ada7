"""What a survey must have before a model can be trained on it."""

import logging

import numpy as np

from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.errors import InputError
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)

MIN_SCANS = 5
"""One for each fold."""
MAX_CELLS = 10_000
"""Far above any campus. The network has an output for each."""
MAX_ZONES = 10_000
"""With no coordinates, and counted on each floor. The largest hospitals have about half as many."""
MOST_ZONES_AT_A_SPOT = 2
"""At (0, 0), which is otherwise a placeholder. A doorway may be given to either of its rooms."""
SMALLEST_SITE_M = 0.5
"""A narrower survey is in degrees that were taken for metres."""
LARGEST_SITE_M = 100_000
"""Within this, single precision holds a position to a few millimetres."""
CROWDED_IN_USUAL_SPOTS = 10
"""A spot with this many times the usual number of scans, and most of its floor's, is suspect."""
_OR_ZONES = " Or pass --column ignore=coordinates to use the zones alone."


def usable(survey: Survey, *, quietly: bool = False) -> Survey:
    scans = np.flatnonzero(survey.readings.most_of_a_kind >= MIN_KNOWN_ACCESS_POINTS)
    if len(scans) < MIN_SCANS:
        raise InputError(
            f"Training needs {MIN_SCANS} scans that hear two access points or more,"
            f" and the survey has {len(scans)}."
        )
    if (left_out := len(survey) - len(scans)) and not quietly:
        log.warning("Leaving out %d scans that hear fewer than two access points.", left_out)
    return survey.take(scans) if left_out else survey


def require_trainable(survey: Survey) -> None:
    survey = usable(survey, quietly=True)
    if len(survey.cells) > MAX_CELLS:
        raise InputError(f"The survey is over the limit of {MAX_CELLS:,} floors.")
    if survey.has_coordinates:
        _require_size_of_a_site(survey)
        _require_coordinates(survey)
    elif (zones := len({*zip(survey.cell.tolist(), survey.zone, strict=True)})) > MAX_ZONES:
        raise InputError(
            f"The survey has {zones:,} zones, over the limit of {MAX_ZONES:,}: split it into"
            " several sites."
        )


def _require_size_of_a_site(survey: Survey) -> None:
    metres = survey.frame().to_metres(survey.xy)
    extent = np.ptp(metres, axis=0).max()
    if 0 < extent < SMALLEST_SITE_M:
        raise InputError(
            f"The survey is only {extent:.2g} m across. If x is longitude and y is latitude, pass"
            " --crs EPSG:4326. If x is the latitude, swap them too, as --column x=Y --column y=X"
            " does. `wayfix check` then shows the site's centre."
        )
    if extent > LARGEST_SITE_M:
        farthest = np.linalg.norm(metres, axis=1).argmax()
        x, y = survey.xy[farthest]
        raise InputError(
            f"The survey is {extent / 1000:,.0f} km across, over the limit of"
            f" {LARGEST_SITE_M // 1000} km. Its farthest scan is at x={x:.10g}, y={y:.10g}, in"
            f" {survey.file[farthest]} {survey.line[farthest]}: correct that, or pass --crs or"
            " --metres-per-unit."
        )


def _require_coordinates(survey: Survey) -> None:
    """A placeholder such as (0, 0) would be learned as a place, and held-out scans would agree."""
    spots, counts = np.unique(np.column_stack([survey.cell, survey.xy]), axis=0, return_counts=True)
    if len(spots) == len(survey.cells):
        raise InputError(
            "The survey has too few places: on each floor, every scan has the same x and y. Give"
            " each scan the coordinates at which it was taken." + _OR_ZONES * all(survey.zone)
        )
    at_zero, usual = ~survey.xy.any(axis=1), np.median(counts[spots[:, 1:].any(axis=1)])
    for number in np.unique(survey.cell[at_zero]):
        in_cell = survey.cell == number
        scans, zones = (at_zero & in_cell).sum(), set(survey.zone[at_zero & in_cell]) - {""}
        is_crowded = scans > max(in_cell.sum() / 2, CROWDED_IN_USUAL_SPOTS * usual)
        if is_crowded or len(zones) > (1 if scans == in_cell.sum() else MOST_ZONES_AT_A_SPOT):
            raise InputError(
                f"On {survey.cells[number]}, {scans:,} scans"
                + f" from {len(zones)} zones" * (len(zones) > 1)
                + " have x and y of 0. Give each the coordinates at which it was taken."
                + _OR_ZONES * all(survey.zone)
            )
