"""Single labels that cannot be right: a placeholder, a slipped digit or a mistyped floor."""

from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree

from stream_app.engine.arrays import Doubles, Ints, Mask
from stream_app.engine.engine import Engine
from trainer.labels.novelty import OUT_OF_RANGE_M, OlderScans, is_from_elsewhere
from trainer.labels.surveyed_area import in_surveyed_area
from trainer.scoring.predictions import Predictions
from trainer.surveys.requirements import LARGEST_SITE_M
from trainer.surveys.survey import Survey

GROSS_IN_RADII = 5.0
"""An error is gross beyond this many of the live version's usual radii, and the next constant too.
On public surveys, under 2% of honest labels are beyond both."""
LEAST_GROSS_M = 10.0
"""For sites whose radii are only a metre or two."""
FEWEST_SUPPORTING_SPOTS = 2
"""A gross label stands if this many other spots nearby bear it out.
One could be the same mistake."""
FEWEST_SCANS_OF_A_NEW_CELL = 5
"""Fewer are more likely a mistyped floor than a new one."""
FEWEST_SCANS_OF_A_NEW_SPOT = 3
"""Someone stood there to survey it. Fewer, far from all else, are more likely a slip."""


def gross_error_m(live: Predictions) -> float:
    """From the live version's radii, so that no share of wrong labels can move it."""
    radii_m = live.radius_m[live.located]
    return max(LEAST_GROSS_M, GROSS_IN_RADII * float(np.median(radii_m)) if len(radii_m) else 0)


def off_site(survey: Survey, live: Engine) -> tuple[Mask, str]:
    """The labels that no training could take, and why."""
    frame, places = live.manifest.frame, live.places.xy.numpy()
    metres = (survey.xy - frame.origin) * frame.metres_per_unit
    extent_m = np.maximum(metres - places.min(axis=0), places.max(axis=0) - metres).max(axis=1)
    is_off = ~(extent_m < LARGEST_SITE_M)  # A conversion that fails gives no number.
    where = "at (0, 0), " * (not survey.xy[is_off].any())
    nearest_km = np.linalg.norm(metres[is_off], axis=1).min(initial=np.inf) / 1000
    return is_off, f"labelled {where}{nearest_km:,.0f} km from the site"


def outliers(
    survey: Survey, live: Engine, older: OlderScans | None = None
) -> Iterator[tuple[Mask, str]]:
    """Give it all the new labels at once, since those of one import may support another's."""
    answers = Predictions.of(live, survey)
    is_new_cell = answers.true_cell < 0
    is_rare = is_new_cell & (np.bincount(survey.cell) < FEWEST_SCANS_OF_A_NEW_CELL)[survey.cell]
    yield is_rare, f"on a new floor or building that has under {FEWEST_SCANS_OF_A_NEW_CELL} scans"

    frame, gross_m = live.manifest.frame, gross_error_m(answers)
    labels = frame.to_metres(survey.xy).astype(np.float64)
    spot = np.unique(np.column_stack([survey.cell, labels // 1]), axis=0, return_inverse=True)[1]
    has_answer = answers.located & ~is_new_cell
    # Beyond its survey the live version's answers are no guide, so other labels nearby will do.
    beyond = ~in_surveyed_area(survey, live)
    is_alone = _unsupported(beyond, labels, spot, gross_m)
    is_alone &= ~_new_spots(answers, is_alone, spot, older)
    is_far = has_answer & (answers.error_m > gross_m)
    # Within it, they must have been answered alike too, as after a change to the building.
    pairs = np.hstack([labels, frame.to_metres(answers.xy)])
    yield (
        _unsupported(is_far & ~beyond, pairs, spot, gross_m) | (is_far & is_alone),
        f"labelled over {gross_m:.0f} m from the live version's answer, unlike any scan nearby",
    )
    is_remote = KDTree(live.places.xy.numpy()).query(labels)[0] > gross_m
    yield (
        is_remote & is_alone & ~has_answer & ~is_rare,
        f"labelled over {gross_m:.0f} m from the surveyed area, with no other spots nearby",
    )


def _new_spots(answers: Predictions, among: Mask, spot: Ints, older: OlderScans | None) -> Mask:
    """The spots that have several scans, which sound like nowhere that is surveyed."""
    found = np.zeros_like(among)
    for number in np.flatnonzero(np.bincount(spot[among]) >= FEWEST_SCANS_OF_A_NEW_SPOT):
        own = spot == number
        located = own & answers.located
        is_near = np.median(answers.error_m[own]) <= OUT_OF_RANGE_M
        found[own] = is_near and not (located.any() and is_from_elsewhere(answers, located, older))
    return found


def _unsupported(suspects: Mask, points: Doubles, spot: Ints, reach_m: float) -> Mask:
    """The suspects that have too few other spots within reach."""
    tree = KDTree(points[np.unique(spot, return_index=True)[1]])
    distances, spots = tree.query(points[suspects], FEWEST_SUPPORTING_SPOTS + 1)
    supporting = ((distances <= reach_m) & (spots != spot[suspects, None])).sum(axis=1)
    found = suspects.copy()
    found[suspects] = supporting < FEWEST_SUPPORTING_SPOTS
    return found
