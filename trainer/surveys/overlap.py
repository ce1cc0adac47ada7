"""Which scans took part in making a model. No honest score can come from those."""

from collections.abc import Sequence

import numpy as np

from stream_app.engine.arrays import Arrays, Hashes, Mask
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.readings import Readings
from trainer.surveys.survey import Survey, hashes_of

FEWEST_DISTINCTIVE_READINGS = 8
"""Two scans with fewer may be equal by chance."""
READINGS_IN_A_RANGE = 2
"""A range has about twice the digits of a signal."""
NO_IDS = np.zeros(0, np.uint64)
RECENT_HASHES = "recent_hashes"
"""Among a model's `survey_arrays`, if files of scans healed it."""


def seen_arrays(surveys: Sequence[Survey]) -> Arrays:
    """For a model's `survey_arrays`."""
    distinctive = [distinctive_hashes(one.readings, one.access_points) for one in surveys]
    return {
        "ids": np.unique(np.concatenate([NO_IDS, *(one.ids for one in surveys)])),
        "reading_hashes": np.unique(np.concatenate([NO_IDS, *distinctive])),
    }


def distinctive_hashes(readings: Readings, access_points: AccessPoints) -> Hashes:
    count = readings.counts + READINGS_IN_A_RANGE * readings.ranges_or_empty().counts
    return readings.hashes(hashes_of(access_points.names))[count >= FEWEST_DISTINCTIVE_READINGS]


def seen_ids(seen: Arrays) -> Hashes:
    return seen.get("ids", NO_IDS)


def is_among(survey: Survey, seen: Arrays) -> Mask:
    """By its readings too, so that a scan is known when its label has been rounded or converted."""
    by_readings = np.isin(survey.reading_hashes(), seen.get("reading_hashes", NO_IDS))
    return by_readings | np.isin(survey.ids, seen_ids(seen))


def has_healed(survey: Survey, seen: Arrays) -> Mask:
    """Its readings took part, though its label did not."""
    return np.isin(survey.reading_hashes(), seen.get(RECENT_HASHES, NO_IDS))
