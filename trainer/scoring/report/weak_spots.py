"""The patches of floor that add most to the error, and what would help each."""

import numpy as np
from pydantic import BaseModel
from scipy.spatial import KDTree

from stream_app.engine.recipes.estimator import Places
from trainer.scoring.predictions import Predictions
from trainer.training.places import apart_by_cell

MOST_SPOTS = 5
"""As many as someone will go and survey."""
FEWEST_SCANS_IN_A_PATCH = 3
"""One or two bad scans may be chance."""
LEAST_WIDTH_M = 5
"""A patch is at least as wide as a room."""
WIDTH_IN_ERRORS = 3
"""Or this many times the site's mean error, so that it holds where its scans are put too."""
WEAK_PATCH_IN_MEAN_ERRORS = 1.5
"""A patch is weak if its error is this many times the site's."""
UNSURVEYED_IN_USUAL_GAPS = 2.0
"""It needs places if its scans are this many times as far from one as the site's are."""
QUIET_SHARE_OF_READINGS = 0.6
"""It needs access points if its scans hear under this share of the usual number."""
SAME_CELL_M = 1e5
"""A place further off than this is in another cell: see `apart_by_cell`."""


class WeakSpot(BaseModel):
    building: str
    floor: int
    x: float
    y: float
    width_m: float
    scans: int
    mean_error_m: float
    to_survey_m: float | None
    """The usual distance from its scans to a surveyed place. Null on a floor with none."""
    advice: str


def weak_spots(predictions: Predictions, places: Places) -> list[WeakSpot]:
    scans, survey, frame = (
        np.flatnonzero(predictions.scored),
        predictions.survey,
        predictions.manifest.frame,
    )
    errors, metres = predictions.error_m[scans], frame.to_metres(survey.xy[scans])
    surveyed = KDTree(apart_by_cell(places.xy.numpy(), places.cell.numpy()))
    to_survey = surveyed.query(apart_by_cell(metres, predictions.true_cell[scans]))[0]
    width_m = round(max(LEAST_WIDTH_M, WIDTH_IN_ERRORS * errors.mean()))
    squares = np.column_stack([survey.cell[scans], metres // width_m])
    _, square, counts = np.unique(squares, axis=0, return_inverse=True, return_counts=True)
    means = np.bincount(square, errors) / counts
    is_weak = (counts >= FEWEST_SCANS_IN_A_PATCH) & (
        means >= WEAK_PATCH_IN_MEAN_ERRORS * errors.mean()
    )
    excess = (means - errors.mean()) * counts * is_weak
    spots = []
    for number in np.argsort(-excess)[: min(MOST_SPOTS, is_weak.sum())]:
        own = square == number
        gap_m, known = float(np.median(to_survey[own])), predictions.known[scans]
        if gap_m > SAME_CELL_M:
            advice = "This floor is not in the survey: survey it."
        elif gap_m > max(LEAST_WIDTH_M / 2, UNSURVEYED_IN_USUAL_GAPS * np.median(to_survey)):
            advice = f"The nearest surveyed place is {gap_m:.0f} m away: add places here."
        elif np.median(known[own]) < QUIET_SHARE_OF_READINGS * np.median(known):
            advice = (
                f"Scans here hear only {np.median(known[own]):.0f} known access points: survey it"
                " again, and add an access point or beacon if that does not help."
            )
        else:
            advice = (
                "It is surveyed, but sounds like elsewhere: add scans from other devices and days."
            )
        x, y = frame.from_metres(metres[own].mean(axis=0)).tolist()
        building, floor = survey.cells[survey.cell[scans[own][0]]]
        spots.append(
            WeakSpot(
                building=building,
                floor=floor,
                x=x,
                y=y,
                width_m=width_m,
                scans=counts[number],
                mean_error_m=means[number],
                to_survey_m=gap_m if gap_m < SAME_CELL_M else None,
                advice=advice,
            )
        )
    return spots
