import numpy as np
import pytest

from stream_app.errors import InputError
from tests.support import survey_of
from trainer.training.holdout import groups_of
from trainer.training.preparation import prepare
from trainer.training.zone_holdout import Grouping, ZoneHoldout


def visits(*rounds, scans=6, timed=True):
    """Each round is a device and the rooms that it goes to in turn."""
    stops = [(device, room) for device, rooms in rounds for room in rooms for _ in range(scans)]
    return survey_of(
        {"device_id": device, "wifi": {"a": -50, "b": -60}, "label": {"zone": room}}
        | ({"time": 1.8e9 + 15 * at} if timed else {})
        for at, (device, room) in enumerate(stops)
    )


def holdout_of(survey):
    return ZoneHoldout.for_survey(prepare(survey, 0).samples)


@pytest.mark.parametrize(
    ("rounds", "grouping", "sizes"),
    [
        ([("phone", "abca"), ("tag", "ab")], Grouping.DEVICES, {6, 12}),
        ([("phone", "abcab")], Grouping.VISITS, {6}),
        ([("phone", "abc")], Grouping.STRETCHES, {2}),
        ([("phone", "ab"), ("tag", "c")], Grouping.STRETCHES, {2}),
    ],
)
def test_the_groups_are_the_least_alike_that_the_survey_has(rounds, grouping, sizes):
    holdout = holdout_of(visits(*rounds))
    assert (holdout.grouping, {*np.bincount(holdout.group)}) == (grouping, sizes)
    for training, held_out in holdout.folds(np.random.default_rng(0)):
        assert {*training.zone} == {0, 1, 2}
        assert {*training.time_s}.isdisjoint(held_out.time_s)


def test_rows_with_no_times_show_visits_by_their_order_unless_they_are_shuffled():
    survey = visits(("phone", "abcabc"), timed=False)
    assert holdout_of(survey).grouping is Grouping.VISITS
    shuffled = survey.take(np.random.default_rng(0).permutation(len(survey)))
    assert holdout_of(shuffled).grouping is Grouping.STRETCHES


def test_rooms_that_were_surveyed_at_the_same_time_had_one_visit_each():
    assert holdout_of(visits(("phones", "ab" * 6), scans=1)).grouping is Grouping.STRETCHES


def test_a_zone_with_one_visit_has_several_groups_for_the_gate():
    survey = visits(("phone", "aba"))
    assert sorted(np.bincount(groups_of(survey, survey.frame()))) == [2, 2, 2, 6, 6]


def test_one_scan_in_each_zone_is_too_few():
    with pytest.raises(InputError, match="only one scan"):
        holdout_of(visits(("phone", "abcde"), scans=1)).folds(np.random.default_rng(0))
