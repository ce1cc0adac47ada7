"""Finding imports, devices and floors whose new labels contradict the live version's answers."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from stream_app.engine.arrays import Doubles, Hashes, Mask
from stream_app.engine.engine import Engine
from trainer.labels.imports import Import
from trainer.labels.novelty import LIKE_NOVELTY, OlderScans, is_from_elsewhere
from trainer.labels.surveyed_area import in_surveyed_area
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

FEWEST_SCANS_TO_CHECK = 5
"""Fewer, from one device or on a new floor, show no pattern."""
LEAST_RIGHT_CELL = 0.5
"""The live version must put about this share of the labels on their own floor."""
FEWEST_PATCHES = 3
"""Labels must cover this many patches of floor before they can be called scattered."""
FEWEST_PATCHES_IF_UNSURVEYED = 6
"""The same where there is no survey, and before they can be called on the wrong floor."""
OF_CHANCE = 0.5
"""Labels are scattered if their error is over this share of what shuffling them would give."""
OF_CHANCE_WHEN_AGED = 0.8
"""The same for a site that has aged or has no survey, where the live version is far out itself."""
SCATTER_IF_UNSURVEYED = 0.75
"""In radii. Such a radius may be as wide as chance, and an honest median error is under 0.65."""
AGED_BELOW = 0.75
"""A site has aged once the live version knows under this share of the readings."""
SHIFT_IN_RADII = 0.55
"""Labels that lie this far to one side have another origin.
Honest errors cancel over a wide area."""
SHIFT_OF_ONE_PATCH_IN_RADII = 3.0
"""The same for one patch. For n patches it is divided by √n, as a mean's standard error is."""
SHIFT_IF_UNSURVEYED_IN_RADII = 1.5
"""An unsurveyed version's errors do not cancel: with anchors in a line, all are to one side."""
LEAST_SHIFT_M = 1.0
"""Taps on a plan are this far out, however exact the ranges are."""
COPY_M = 0.005
"""A label this near to the live version's answer is that answer, rounded to a millimetre."""
DUPLICATE_SHARE = 0.7
"""A new floor may be a surveyed one misnamed if the live version puts this share of its scans
there, and they sound like that floor's."""


class HeldBack(NamedTuple):
    import_name: str
    ids: Hashes
    why: str
    """It names no device and no position, since it ends up in logs."""
    is_outlier: bool = False
    """Each label was checked by itself. A few such do a model little harm."""

    def __str__(self) -> str:
        scans = f"{len(self.ids):,} scan" + "s" * (len(self.ids) > 1)
        return f"Held back {scans} of import {self.import_name}: {self.why}."


def contradicting_parts(import_: Import, live: Engine, older: OlderScans | None) -> list[HeldBack]:
    """Checks the whole import, then each device and each floor. Only what fails is held back."""
    single, tracked = Predictions.single_and_tracked(live, import_.survey)
    survey, trusted, found = single.survey, np.ones(len(import_.survey), bool), []
    surveyed = in_surveyed_area(survey, live)
    for name, part in parts_of(survey):
        checked = _checkable(single, part & trusted, surveyed, older)
        why = _copied(single, tracked, part & trusted) or _contradicted(
            single, checked, trusted & surveyed & ~part
        )
        if why := why or _duplicates_floor(single, part & trusted, older):
            found.append(HeldBack(import_.name, survey.ids[part & trusted], f"{name}{why}"))
            trusted &= ~part
    return found


def parts_of(survey: Survey) -> Iterator[tuple[str, Mask]]:
    yield "", np.ones(len(survey), bool)
    devices, device, counts = np.unique(survey.device, return_inverse=True, return_counts=True)
    for number in np.flatnonzero((counts >= FEWEST_SCANS_TO_CHECK) & (len(devices) > 1)).tolist():
        yield "from one device, ", device == number
    for number, cell in enumerate(survey.cells if len(survey.cells) > 1 else ()):
        yield f"on {cell}, ", survey.cell == number


def _checkable(answers: Predictions, part: Mask, surveyed: Mask, older: OlderScans | None) -> Mask:
    """Beyond its survey the live version is far out whether or not the labels are right."""
    beyond = part & ~surveyed & (answers.true_cell >= 0)
    heard_here = beyond & answers.located
    if heard_here.sum() > beyond.sum() / 2 and is_from_elsewhere(answers, heard_here, older):
        return part
    within = part & surveyed
    # The first few steps of a walk into a new corridor do not speak for all of it.
    return within & bool(within.sum() >= min(FEWEST_SCANS_TO_CHECK, part.sum() / 2))


def _copied(single: Predictions, tracked: Predictions, part: Mask) -> str | None:
    part = part & single.located
    is_copy = np.minimum(single.error_m, tracked.error_m)[part] < COPY_M
    if part.sum() >= FEWEST_SCANS_TO_CHECK and is_copy.mean() > 1 / 2:
        return "the labels are the live version's own answers"
    return None


def _contradicted(answers: Predictions, part: Mask, rest: Mask) -> str | None:
    # A floor or building that the live version has never seen is no contradiction.
    part, rest = (scans & answers.located & (answers.true_cell >= 0) for scans in (part, rest))
    if not part.any():
        return None
    radius_m = float(np.median(answers.radius_m[part]))
    if rest.sum() > part.sum():  # On a site that has changed, the radius is too narrow for all.
        radius_m = max(radius_m, 2 * float(np.median(answers.error_m[rest])))
    has_survey = answers.manifest.is_surveyed
    # Answers within a radius or two err together, so such a patch counts once.
    patch_m = radius_m * (2 if has_survey else 1)
    metres = answers.survey.xy[part] * answers.metres_per_unit
    patches = np.column_stack([answers.true_cell[part], metres // patch_m])
    _, patch, counts = np.unique(patches, axis=0, return_inverse=True, return_counts=True)

    def by_patch(values: np.ndarray) -> Doubles:
        return np.bincount(patch, values[part]) / counts

    # A few patches could all be the live version's own mistakes, so they must be further out.
    # This factor is 0.2 for one patch, and nears 1 for many.
    doubt = 1 - 1 / (len(counts) + 0.25)
    is_wide = len(counts) >= (FEWEST_PATCHES if has_survey else FEWEST_PATCHES_IF_UNSURVEYED)
    right = by_patch(answers.right_cell).mean()
    if right <= LEAST_RIGHT_CELL * doubt and (is_wide or has_survey):
        return f"the live version puts {1 - right:.0%} of them on another floor or building"
    shift = np.linalg.norm([np.median(by_patch(axis)) for axis in answers.offset_m.T])
    least = SHIFT_IN_RADII if has_survey else SHIFT_IF_UNSURVEYED_IN_RADII
    radii = max(least, SHIFT_OF_ONE_PATCH_IN_RADII / np.sqrt(len(counts)))
    error_m = np.median(answers.error_m[part])
    # A shift must also explain at least half of the error, or it is only scatter.
    if shift > max(radii * radius_m, error_m / 2, LEAST_SHIFT_M):
        return f"the labels lie about {shift:.1f} m to one side of the live version's answers"
    of_chance = OF_CHANCE if has_survey and not has_aged(answers, part) else OF_CHANCE_WHEN_AGED
    most_m = of_chance * _by_chance_m(answers, part)
    if is_wide and error_m > max(radius_m * (1 if has_survey else SCATTER_IF_UNSURVEYED), most_m):
        return f"the labels are scattered, about {error_m:.1f} m from the live version's answers"
    return None


def has_aged(answers: Predictions, part: Mask) -> bool:
    return bool(answers.known[part].sum() < AGED_BELOW * answers.survey.readings.counts[part].sum())


def _by_chance_m(answers: Predictions, part: Mask) -> float:
    """The usual error if each answer were paired with any label on its floor."""
    scans, rng = np.flatnonzero(part), np.random.default_rng(0)
    located, labelled = (
        scans[np.lexsort([rng.random(len(scans)), answers.true_cell[scans]])] for _ in range(2)
    )
    offsets = (answers.xy[located] - answers.survey.xy[labelled]) * answers.metres_per_unit
    return float(np.median(np.linalg.norm(offsets, axis=1)))


def _duplicates_floor(answers: Predictions, part: Mask, older: OlderScans | None) -> str | None:
    """Scans of a new floor that sound as a surveyed one does are that floor under a wrong name."""
    on_new = part & answers.scored & (answers.true_cell < 0)
    part = on_new & answers.located
    is_one_floor = len(set(answers.survey.cell[part])) == 1
    if older is None or part.sum() < FEWEST_SCANS_TO_CHECK or not is_one_floor:
        return None
    surveyed = int(np.bincount(answers.cell[part]).argmax())
    there = np.flatnonzero(older.survey.cell_among(answers.manifest.cells) == surveyed)
    if not len(there) or (answers.cell[part] == surveyed).sum() < DUPLICATE_SHARE * on_new.sum():
        return None
    new = answers.survey.take(np.flatnonzero(part))
    if OlderScans(older.survey.take(there), older.frame).novelty_of(new) > LIKE_NOVELTY:
        return None
    return (
        f"they sound just like {answers.manifest.cells[surveyed]}, but are labelled {new.cells[0]}"
    )
