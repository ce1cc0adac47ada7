"""Finding new labels that give a surveyed zone another one's name, on a site of zones alone."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from stream_app.engine.arrays import Mask
from stream_app.engine.engine import Engine
from stream_app.text import printable, some_of
from trainer.labels.contradictions import FEWEST_SCANS_TO_CHECK, HeldBack, has_aged, parts_of
from trainer.labels.imports import Import
from trainer.labels.novelty import LIKE_NOVELTY, OlderScans
from trainer.labels.surveyed_area import in_surveyed_area
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

SURE = 0.8
"""An answer counts against a label from this confidence on. Where zones are hard to tell apart,
few answers reach it, and so honest labels are not held back for the live version's mistakes."""
MOST_CONTRADICTED = 0.5
"""The share of a zone's new scans that may be surely put elsewhere, as by its doors."""
FEWEST_ZONES = 5
"""For labels to be called scattered, as is the next."""
LEAST_SHARE_OF_ZONES = 0.5
"""Of the site's. Fewer may all be its weak ones, which the surveyor was sent back to."""
OF_EXPECTED = 0.2
"""Labels are scattered if they agree with under this share of the answers that should be right."""


def contradicting_zones(
    import_: Import, live: Engine, older: OlderScans | None, renamed: Mapping[str, str]
) -> list[HeldBack]:
    """A zone that the live version has never seen is no contradiction, however it sounds."""
    answers = Predictions.of(live, import_.survey)
    survey, checked, found = answers.survey, in_surveyed_area(answers.survey, live), []
    agrees = answers.right_if_renamed(renamed)
    for name, part in _parts(survey):
        scans = part & checked
        if scans.sum() >= FEWEST_SCANS_TO_CHECK and (
            why := _surely_elsewhere(answers, agrees, scans, older)
            or _scattered(answers, agrees, scans & answers.located)
        ):
            found.append(HeldBack(import_.name, survey.ids[scans], f"{name}{why}"))
            checked &= ~part
    return found


def _surely_elsewhere(
    answers: Predictions, agrees: Mask, scans: Mask, older: OlderScans | None
) -> str | None:
    elsewhere = scans & answers.located & (answers.zone_confidence >= SURE) & ~agrees
    if (share := elsewhere.sum() / scans.sum()) <= MOST_CONTRADICTED:
        return None
    # A corner that the survey missed is put elsewhere too, but sounds like nothing in it.
    new = answers.survey.take(np.flatnonzero(elsewhere))
    if older and older.novelty_of(new) > LIKE_NOVELTY:
        return None
    others = [zone for zone, _ in Counter(answers.zone[elsewhere]).most_common()]
    return f"{share:.0%} of the scans sound just like {some_of(others)}"


def _scattered(answers: Predictions, agrees: Mask, scans: Mask) -> str | None:
    """Where no one answer is sure, many together still are."""
    fewest = max(FEWEST_ZONES, LEAST_SHARE_OF_ZONES * len(answers.manifest.zones))
    if len(set(answers.survey.zone[scans])) < fewest or has_aged(answers, scans):
        return None
    right, expected = agrees[scans].mean(), answers.zone_confidence[scans].mean()
    if right >= OF_EXPECTED * expected:
        return None
    return f"{right:.0%} of the labels agree with the live version, where {expected:.0%} should"


def _parts(survey: Survey) -> Iterator[tuple[str, Mask]]:
    """Each zone first, so that two swapped names hold back no other zone's scans."""
    zones, zone = np.unique(survey.zone, return_inverse=True)
    for number, name in enumerate(zones):
        yield f"labelled {printable(name)}, ", zone == number
    yield from parts_of(survey)
