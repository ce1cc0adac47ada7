import numpy as np

from tests.support import (
    survey_of,
)
from trainer.healing.steps import bridged
from trainer.surveys.survey import Survey


def test_older_scans_gain_the_access_points_that_came_and_lose_those_that_went(
    model, survey, walks, changed_site
):
    frame, later = model.manifest.frame, survey_of(changed_site[0])
    assert (
        bridged([survey, walks], frame).digest()
        == Survey.joined([survey, walks]).digest()
    )
    both = bridged([survey, later], frame)
    updated = both.take(np.arange(len(survey)))
    renamed = np.array([name.endswith("-new") for name in updated.access_points.names])
    has_new = np.bincount(updated.readings.rows, renamed[updated.readings.columns]) > 0
    assert 0.6 < has_new.mean() < 0.8
    # A borrowed reading is near what the replaced access point gave at that very spot.
    borrowed = updated.readings.keep(renamed[updated.readings.columns])
    columns = survey.access_points.columns(
        name.removesuffix("-new") for name in updated.access_points.names
    )
    dense = np.full((len(survey), len(survey.access_points)), np.nan)
    dense[survey.readings.rows, survey.readings.columns] = survey.readings.dbm
    assert np.nanmedian(np.abs(dense[borrowed.rows, columns[borrowed.columns]] - borrowed.dbm)) < 4
    assert both.take(np.arange(len(survey), len(both))).digest() == later.digest()
