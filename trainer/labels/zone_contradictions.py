"""Finding new labels that give a surveyed zone another one's name, on a site of zones alone."""

from collections import Counter
from collections.abc import Iterator, Mapping

import numpy as np

from stream_app.engine.arrays import Mask
from stream_app.engine.engine import Engine
from stream_app.text import printable, some_of
from trainer.labels.contradictions import FEWEST_SCANS_TO_CHECK, HeldBack, parts_of
from trainer.labels.imports import Import
from trainer.labels.novelty import LIKE_NOVELTY, novelty
from trainer.labels.surveyed_area import is_surveyed
from trainer.scoring.predictions import Predictions
from trainer.surveys.survey import Survey

SURE = 0.8
"""An answer counts against a label from this confidence on. Where zones are hard to tell apart,
few answers reach it, and so honest labels are not held back for the live version's mistakes."""
MOST_CONTRADICTED = 0.5
"""The share of a zone's new scans that may be surely put elsewhere, as by its doors."""


def contradicting_zones(
    import_: Import, live: Engine, older: Survey | None, renamed: Mapping[str, str]
) -> list[HeldBack]:
    """A zone that the live version has never seen is no contradiction, however it sounds."""
    answers = Predictions.of(live, import_.survey)
    survey, checked, found = answers.survey, is_surveyed(answers.survey, live), []
    is_contradicted = (
        answers.located & (answers.zone_confidence >= SURE) & ~answers.right_if_renamed(renamed)
    )
    for name, part in _parts(survey):
        scans = part & checked
        if (
            scans.sum() < FEWEST_SCANS_TO_CHECK
            or is_contradicted[scans].mean() <= MOST_CONTRADICTED
        ):
            continue
        # A corner that the survey missed is put elsewhere too, but sounds like nothing in it.
        elsewhere = scans & is_contradicted
        new = survey.take(np.flatnonzero(elsewhere))
        if older and novelty(new, older, live.manifest.frame) > LIKE_NOVELTY:
            continue
        others = [zone for zone, _ in Counter(answers.zone[elsewhere]).most_common()]
        why = f"{name}{is_contradicted[scans].mean():.0%} sound just like {some_of(others)}"
        found.append(HeldBack(import_.name, survey.ids[scans], why))
        checked &= ~part
    return found


def _parts(survey: Survey) -> Iterator[tuple[str, Mask]]:
    """Each zone first, so that two swapped names hold back no other zone's scans."""
    zones, zone = np.unique(survey.zone, return_inverse=True)
    for number, name in enumerate(zones):
        yield f"of those labelled {printable(name)}, ", zone == number
    yield from parts_of(survey)
