"""Ranges among stored labels."""

from dataclasses import replace

import numpy as np
import pytest

from tests.support import survey_of
from trainer.healing.steps import bridged
from trainer.labels.store import LabelStore, Selection
from trainer.surveys.simulated_anchors import with_ranges
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.surveys.survey import Survey

SITE = SimulatedSite(SiteLayout(floors=1, width_m=16, depth_m=12, access_points_per_floor=6))
ANCHORS = SITE.anchors()
SCANS = [*SITE.survey(scans_per_place=2)]


@pytest.mark.parametrize("alone", [False, True])
def test_they_are_stored_corrected_and_removed_with_their_scans(alone, tmp_path):
    store, survey = (
        LabelStore(tmp_path, "site"),
        survey_of(with_ranges(SCANS, ANCHORS, alone=alone)),
    )
    store.add(survey, "file", even_if_removed=True)
    assert store.correct(replace(survey, zone=np.full(len(survey), "Hall", object))) == len(survey)
    assert store.imports()[0].survey.digest() == survey.digest()
    store.remove(Selection(ids=survey.ids[:10]))
    assert store.imports()[0].survey.digest() == survey.take(np.arange(10, len(survey))).digest()


def test_older_scans_lose_their_ranges_to_a_moved_anchor_and_no_others():
    old = survey_of(with_ranges(SCANS, ANCHORS))

    def kept(later):
        both = bridged([old, survey_of(later)], old.frame())
        return np.unique(both.readings.take(np.arange(len(old))).ranges.columns).tolist()

    moved = [ANCHORS[0].model_copy(update={"y": ANCHORS[0].y + 5}), *ANCHORS[1:]]
    assert kept(with_ranges(SCANS, moved, seed=1)) == [1, 2, 3, 4, 5]
    # Another phone, whose every range is longer.
    biased = [
        scan | {"ranges": {name: metres + 2 for name, metres in scan["ranges"].items()}}
        for scan in with_ranges(SCANS, ANCHORS, seed=1)
    ]
    parts = [old, survey_of(biased)]
    assert bridged(parts, old.frame()).digest() == Survey.joined(parts).digest()
