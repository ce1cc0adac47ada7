"""Reading a comparison's two files, and refusing those that the paper's methods cannot take."""

import logging
from pathlib import Path

from stream_app.errors import InputError
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.loading import in_one_system, read_surveys
from trainer.surveys.overlap import is_among, seen_arrays
from trainer.surveys.requirements import require_trainable
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)


def read_pair(
    training: Path,
    test: Path,
    reading: ReadOptions,
    site: str | None,
    crs: str | None,
    metres_per_unit: float | None,
) -> tuple[Survey, Survey]:
    """In one coordinate system."""
    files = read_surveys([training, test], reading, site)
    for path, part in zip((training, test), files, strict=True):
        if not part.has_coordinates:
            raise InputError(
                f"The paper's methods estimate coordinates, and {path} has zones alone: score a"
                " model of those with `wayfix train` and `wayfix evaluate`."
            )
        if part.readings.ranges and not len(part.readings.dbm):
            raise InputError(
                f"The paper's methods take signals, and {path} has ranges alone: score a model of"
                " those with `wayfix train` and `wayfix evaluate`."
            )
    survey, scans = in_one_system(files, crs, metres_per_unit)
    if seen := is_among(scans, seen_arrays([survey])).sum():
        log.warning(
            "%d scans of %s are in %s too, which flatters every method.", seen, test, training
        )
    require_trainable(survey)
    if scans.readings_for(survey.access_points).known().counts.max() <= 1:
        raise InputError(f"No scan of {test} hears two of the survey's access points.")
    return survey, scans
