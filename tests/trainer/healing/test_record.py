from dataclasses import replace

import numpy as np

from tests.support import resealed, survey_of
from tests.trainer.healing.support import (
    NAMES,
    SURVEY,
    TRAFFIC,
    healed,
    likeness,
    renamed,
    successors,
    without,
)
from trainer.healing.record import Healing


def saved(healing, model):
    return Healing.of(replace(model, files={**resealed(model).files, **healing.files()}))


def test_waves_add_up_through_a_model_until_every_access_point_is_new(paper_model):
    healing, names = Healing.of(paper_model), {}
    assert not healing
    for wave in NAMES[::3], NAMES[1::3], NAMES[2::3], NAMES[::3]:
        names |= {name: f"{names.get(name, name)}-new" for name in wave}
        before = healing.applied_to(SURVEY)
        result = healed(renamed(TRAFFIC, names), before)
        healing = saved(healing.followed_by(before, result), paper_model)
        assert healing.applied_to(SURVEY).digest() == result.survey.digest()
    assert len(healing.rounds) == 4
    assert names.items() <= healing.successors.items()
    assert min(likeness(result.survey, new, old) for old, new in names.items()) > 0.98


def test_it_patches_its_own_scans_in_any_order_and_forgets_those_that_were_removed():
    before = SURVEY.without(NAMES[::3])
    age_s = np.arange(len(before.readings.dbm), dtype=np.float32) % 7
    before = replace(before, readings=replace(before.readings, age_s=age_s))
    result = healed(without(renamed(TRAFFIC, successors(NAMES[2::6])), NAMES[1::3]), before)
    healing = Healing().followed_by(before, result)
    scans = np.random.default_rng(0).integers(len(before), size=100)
    patched, expected = healing.applied_to(before.take(scans)), result.survey.take(scans)
    assert patched.digest() == expected.digest()
    assert (patched.readings.age_s == expected.readings.age_s).all()
    others = survey_of(TRAFFIC[:50])
    assert healing.applied_to(others) is others
    assert healing.files() == Healing().followed_by(before, result).files()

    kept, removed = (np.flatnonzero(before.floor == floor) for floor in (0, 1))
    rest = result.survey.take(kept)
    later = healing.followed_by(rest, healed(renamed(TRAFFIC, successors(NAMES[5::6])), rest))
    assert later.applied_to(before.take(removed)).digest() == before.take(removed).digest()
