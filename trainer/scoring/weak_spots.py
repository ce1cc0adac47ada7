"""The patches of floor that get no fix or add most to the error, and what would help each."""

import numpy as np
from pydantic import BaseModel
from scipy.spatial import KDTree

from stream_app.engine.arrays import Ints, Mask
from stream_app.engine.inputs.readings import MIN_KNOWN_ACCESS_POINTS
from stream_app.engine.recipes.estimator import Places
from trainer.scoring.errors import mean_of
from trainer.scoring.scan_results import ScanResults
from trainer.surveys.points import apart_by_cell

MOST_SPOTS = 5
"""As many as someone will go and survey."""
FEWEST_SCANS_IN_A_PATCH = 3
"""One or two bad scans may be chance."""
LEAST_WIDTH_M = 5
"""A patch is at least as wide as a room."""
WIDTH_IN_ERRORS = 3
"""Or this many times the site's mean error, so that it holds where its scans are put too."""
FAILING_SHARE = 0.25
"""A patch comes before all others if this share of its scans get no fix."""
FAILING_FLOOR_SHARE = 0.8
"""A floor where this share get none is one patch, since the whole of it needs surveying."""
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
    no_fix: int
    mean_error_m: float | None
    """Of the scans that are located."""
    to_survey_m: float | None
    """The usual distance from its scans to a surveyed place. Null on a floor with none."""
    advice: str


def weak_spots(results: ScanResults, places: Places) -> list[WeakSpot]:
    frame, cell, located = results.manifest.frame, results.cell, results.located
    metres, usual_error_m = results.metres, results.error_m[results.scored].mean()
    surveyed = KDTree(apart_by_cell(places.xy.numpy(), places.cell.numpy()))
    to_survey = surveyed.query(apart_by_cell(metres, results.true_cell))[0]
    width_m = round(max(LEAST_WIDTH_M, WIDTH_IN_ERRORS * usual_error_m))
    is_failing_floor = np.bincount(cell, ~located) >= FAILING_FLOOR_SHARE * np.bincount(cell)
    squares = np.where(is_failing_floor[cell, None], 0, metres // width_m)
    patch = np.unique(np.column_stack([cell, squares]), axis=0, return_inverse=True)[1]
    spots = []
    for number in _worst_first(results, patch, usual_error_m)[:MOST_SPOTS]:
        own = patch == number
        gap_m = float(np.median(to_survey[own]))
        least, most = metres[own].min(axis=0), metres[own].max(axis=0)
        is_whole_floor = is_failing_floor[cell[own][0]]
        centre = (least + most) / 2 if is_whole_floor else metres[own].mean(axis=0)
        x, y = frame.from_metres(centre).tolist()
        spots.append(
            WeakSpot(
                **results.cells[cell[own][0]]._asdict(),
                x=x,
                y=y,
                width_m=max(width_m, np.ceil(most - least).max()),
                scans=own.sum(),
                no_fix=(own & ~located).sum(),
                mean_error_m=mean_of(results.error_m[own & located]),
                to_survey_m=gap_m if gap_m < SAME_CELL_M else None,
                advice=_advice(results, own, gap_m, np.median(to_survey))
                if results.manifest.is_surveyed or gap_m > SAME_CELL_M
                else "The model may have nothing but the anchors to go by here: survey it.",
            )
        )
    return spots


def _worst_first(results: ScanResults, patch: Ints, usual_error_m: float) -> Ints:
    """The patches that fail, by their scans with no fix, and then the weak ones."""
    located, scans = results.located, np.bincount(patch)
    no_fix = np.bincount(patch, ~located)
    no_fix *= (no_fix >= FEWEST_SCANS_IN_A_PATCH) & (no_fix >= FAILING_SHARE * scans)
    counts, totals = (np.bincount(patch, one * located) for one in (1, results.error_m))
    is_weak = (counts >= FEWEST_SCANS_IN_A_PATCH) & (
        totals >= WEAK_PATCH_IN_MEAN_ERRORS * usual_error_m * counts
    )
    excess = (totals - usual_error_m * counts) * is_weak
    return np.lexsort([-excess, -no_fix])[: ((no_fix > 0) | (excess > 0)).sum()]


def _advice(results: ScanResults, scans: Mask, gap_m: float, usual_gap_m: float) -> str:
    known = np.median(results.known[scans])
    if gap_m > SAME_CELL_M:
        return "This floor is not in the survey: survey it."
    if gap_m > max(LEAST_WIDTH_M / 2, UNSURVEYED_IN_USUAL_GAPS * usual_gap_m):
        return f"The nearest surveyed place is {gap_m:.0f} m away: add places here."
    if known < MIN_KNOWN_ACCESS_POINTS:
        return (
            "Scans here hear under two known access points: survey it again if they have been"
            " replaced, and add some if there are none."
        )
    if known < QUIET_SHARE_OF_READINGS * np.median(results.known[results.scored]):
        return (
            f"Scans here hear only {known:.0f} known access points: survey it again, and add an"
            " access point or beacon if that does not help."
        )
    if results.is_held_out:  # It was answered from the other passes alone.
        return "Survey here again, by another path or with another device."
    return (
        "It no longer sounds as it did in the survey: survey it again."
        if (~results.located[scans]).mean() >= FAILING_SHARE
        else "It is surveyed, but sounds like elsewhere: add scans from other devices and days."
    )
