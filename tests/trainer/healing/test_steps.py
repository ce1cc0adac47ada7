"""What healing makes of each kind of change, and of what only looks like one."""

import math
from dataclasses import replace

import numpy as np
import pytest

from tests.support import survey_of
from tests.trainer.healing.support import (
    NAMES,
    SITE,
    SURVEY,
    SURVEYED,
    TRAFFIC,
    edited,
    healed,
    levels,
    likeness,
    recent_of,
    renamed,
    successors,
    without,
)
from trainer.healing.steps import (
    NEVER_HEARD,
    TOO_FEW,
    TOO_FEW_SINCE,
    TOO_FEW_TO_TELL,
    UNCHANGED,
    UNMATCHED,
    bridged,
    heal,
)
from trainer.surveys.simulated_anchors import with_ranges
from trainer.surveys.survey import Survey

THIRD, OTHER_THIRD = NAMES[::3], NAMES[1::3]
REPLACED = renamed(TRAFFIC, successors(THIRD))


def test_a_site_that_has_not_changed_keeps_its_very_survey():
    result = healed(TRAFFIC)
    assert (result.survey is SURVEY, bool(result.changes), result.detail) == (
        True,
        False,
        UNCHANGED,
    )


def test_a_replacement_inherits_the_surveys_readings_at_its_own_power():
    louder = edited(
        REPLACED, lambda scan: {n: dbm + 6 * n.endswith("new") for n, dbm in scan["wifi"].items()}
    )
    survey, changes, *_ = healed(louder)
    assert changes.replaced == successors(THIRD)
    assert (changes.gone, changes.new, changes.moved) == ([], [], [])
    for old, new in changes.replaced.items():
        was = levels(SURVEY, old)
        assert np.ptp(gain := (levels(survey, new) - was)[was > -100]) == 0
        assert gain[0] == pytest.approx(6, abs=2)
    assert (survey.xy == SURVEY.xy).all()
    assert (survey.ids == SURVEY.ids).all()


def test_access_points_in_new_places_are_learned_and_those_that_went_are_dropped():
    survey, changes, *_ = healed(without(TRAFFIC, OTHER_THIRD), SURVEY.without(THIRD))
    assert sorted([*changes.new, *changes.replaced.values()]) == THIRD
    assert sorted([*changes.gone, *changes.replaced]) == OTHER_THIRD
    assert min(likeness(survey, name) for name in THIRD) > 0.6
    assert all((levels(survey, name) > -100).mean() < 0.05 for name in OTHER_THIRD)


def test_an_access_point_that_has_moved_is_learned_again():
    by_x = sorted(SITE.anchors()[:15], key=lambda anchor: anchor.x)
    west, east = by_x[1].name, by_x[-2].name
    # The survey has it in the east, and it now hangs in the west.
    before = survey_of(renamed(without(SURVEYED, [west]), {east: west}))
    survey, changes, *_ = healed(without(TRAFFIC, [east]), before)
    assert (changes.moved, changes.gone, changes.new) == ([west], [], [])
    assert likeness(before, west) < 0.2
    assert likeness(survey, west) > 0.8


def test_two_that_have_changed_places_change_readings():
    one, other = NAMES[0], NAMES[20]
    survey = healed(renamed(TRAFFIC, {one: other, other: one})).survey
    assert min(likeness(survey, one, other), likeness(survey, other, one)) > 0.98


def test_an_area_with_no_traffic_keeps_what_it_has():
    before = SURVEY.without(THIRD)
    in_west = [scan for scan in without(TRAFFIC, OTHER_THIRD) if scan["label"]["x"] < 25]
    survey, changes, *_ = healed(in_west, before)
    far = np.flatnonzero(before.xy[:, 0] > 45)
    restored = {new: old for old, new in changes.replaced.items()}
    assert changes.new
    assert changes.gone
    assert {restored.get(n, n) for n in survey.take(far).heard()} == {*before.take(far).heard()}
    assert (survey.readings.counts[far] == before.readings.counts[far]).all()


@pytest.mark.parametrize(
    "chosen",
    [lambda scan: scan["day"] == 1, lambda scan: scan["device_id"] in {"cart-00", "cart-01"}],
    ids=["one day", "two devices"],
)
def test_too_few_devices_or_days_heal_nothing_unless_a_person_chose_the_scans(chosen):
    scans = [*filter(chosen, REPLACED)]
    assert healed(scans).detail == TOO_FEW
    assert healed(scans, is_chosen=True).changes.replaced


def test_a_few_scans_of_other_devices_do_not_bear_out_one_devices_many():
    mostly_one = [scan | {"device_id": "busy"} for scan in REPLACED] + REPLACED[35:45]
    assert healed(mostly_one, is_chosen=True).detail == TOO_FEW_TO_TELL


def test_scans_from_before_a_change_neither_hide_it_nor_undo_its_healing():
    later = [scan | {"day": 4 + scan["day"] % 2} for scan in REPLACED]
    assert healed(TRAFFIC + [scan | {"day": 4} for scan in later]).detail == TOO_FEW_SINCE
    result = healed(TRAFFIC + later)
    assert (result.changes.replaced, result.since_day) == (successors(THIRD), 4)
    assert healed(TRAFFIC + later, result.survey).detail == UNCHANGED


def test_a_power_cut_of_one_day_changes_nothing():
    cut = [scan | {"day": 4} for scan in without(TRAFFIC, THIRD)]
    assert not healed(TRAFFIC + cut).changes
    assert not healed(TRAFFIC + cut + [scan | {"day": 5} for scan in TRAFFIC[::2]]).changes


def with_hotspot(scans, where):
    def heard(scan):
        x, y = where(scan)
        away_m = math.hypot(scan["label"]["x"] - x, scan["label"]["y"] - y)
        return {"hotspot": round(-40 - 26 * math.log10(1 + away_m))} if away_m < 20 else {}

    return edited(scans, lambda scan: scan["wifi"] | heard(scan))


def carried(scan):
    return (scan["label"]["x"], scan["label"]["y"]) if scan["device_id"] < "cart-08" else (999, 0)


@pytest.mark.parametrize(
    ("where", "is_learned"),
    [
        (carried, False),
        (lambda scan: (scan["label"]["x"], scan["label"]["y"]), False),
        (lambda scan: ((5, 55, 20, 40)[scan["day"]], 10), False),
        (lambda scan: (10, 10) if scan["day"] == 2 else (999, 0), False),
        (lambda _: (10, 10), True),
    ],
    ids=["with some devices", "with all", "elsewhere each day", "for a day", "installed"],
)
def test_only_an_access_point_that_stays_in_one_area_is_learned(where, is_learned):
    survey = healed(with_hotspot(REPLACED, where)).survey
    assert ("hotspot" in survey.access_points.names) == is_learned


def lies(kind, rng):
    """A flood from one device, with the names of before and after a replacement."""
    scans = [REPLACED[at] for at in rng.integers(len(REPLACED), size=3000)]
    others = iter(rng.permutation(scans))
    names = [*NAMES, *successors(THIRD).values(), "false-1", "false-2"]
    swapped = dict(zip(names, rng.permutation(names), strict=True))
    is_new = set(successors(THIRD).values()).__contains__
    edit = {
        "noise": lambda _: {n: int(rng.integers(-90, -30)) for n in rng.choice(names, 15)},
        "other names": lambda scan: {swapped[n]: dbm for n, dbm in scan["wifi"].items()},
        "old names": lambda scan: {n.removesuffix("-new"): v for n, v in scan["wifi"].items()},
        "invented": lambda scan: scan["wifi"] | {"false-1": -30 - round(scan["label"]["x"])},
        "new ones from elsewhere": lambda scan: (
            {n: dbm for n, dbm in scan["wifi"].items() if not is_new(n)}
            | {n: dbm for n, dbm in next(others)["wifi"].items() if is_new(n)}
        ),
    }[kind]
    return [scan | {"device_id": "liar"} for scan in edited(scans, edit)]


@pytest.mark.parametrize(
    "kind", ["noise", "other names", "old names", "invented", "new ones from elsewhere"]
)
def test_one_device_neither_moves_the_map_nor_stops_its_healing(kind):
    flood = lies(kind, np.random.default_rng(0))
    assert not healed(TRAFFIC + flood).changes
    changes = healed(REPLACED + flood).changes
    assert (changes.replaced, changes.new, changes.moved) == (successors(THIRD), [], [])


def test_one_device_does_not_place_new_access_points_where_others_have_not_been():
    before = survey_of(without(SURVEYED, THIRD))
    honest = [scan for scan in TRAFFIC if scan["label"]["x"] < 25]
    loud = dict.fromkeys(THIRD, -45)
    east = [scan | {"device_id": "liar"} for scan in TRAFFIC if scan["label"]["x"] > 45]
    survey = healed(honest + edited(east, lambda scan: scan["wifi"] | loud), before).survey
    far = np.flatnonzero(before.xy[:, 0] > 45)
    assert survey.digest() != before.digest()
    assert survey.take(far).digest() == before.take(far).digest()


def test_what_weaker_radios_cannot_hear_has_not_gone():
    strongest = edited(
        TRAFFIC, lambda scan: dict(sorted(scan["wifi"].items(), key=lambda one: -one[1])[:6])
    )
    assert not healed(strongest).changes
    one_band = [scan for scan in without(TRAFFIC, THIRD) if scan["device_id"] > "cart-03"]
    assert not healed(one_band + [one for one in TRAFFIC if one["device_id"] <= "cart-03"]).changes


def test_access_points_that_are_only_missing_go_once_the_same_devices_have_heard_them():
    later = [scan | {"day": 4 + scan["day"]} for scan in without(TRAFFIC, THIRD)]
    assert healed(later).detail == NEVER_HEARD
    assert healed(TRAFFIC + later).changes.gone == THIRD


def test_a_denied_access_point_is_not_learned():
    denied = f"{THIRD[0]}-new"
    survey = heal(SURVEY, recent_of(REPLACED), SURVEY.frame(), [denied]).survey
    assert {denied, f"{THIRD[1]}-new"} - {*survey.access_points.names} == {denied}


def test_scans_with_nothing_left_to_match_on_say_so():
    assert healed(renamed(TRAFFIC, successors(NAMES))).detail == UNMATCHED
    assert healed(edited(TRAFFIC, lambda _: {})).detail == UNMATCHED


def test_zones_alone_are_healed_and_ranges_are_left_as_they_are():
    rooms = [scan | {"label": {"zone": f"Room {scan['label']['x'] // 12}"}} for scan in SURVEYED]
    assert healed(REPLACED, survey_of(rooms)).changes.replaced == successors(THIRD)
    before = survey_of(with_ranges(SURVEYED, SITE.anchors()))
    after = healed(REPLACED, before).survey
    assert after.digest() != before.digest()
    ranges = after.readings_for(before.access_points).ranges
    assert (ranges.hashes() == before.readings.ranges.hashes()).all()


@pytest.mark.parametrize("seed", range(20))
def test_any_few_scans_give_a_whole_survey_with_the_same_labels(seed):
    rng = np.random.default_rng(seed)
    before = SURVEY.take(np.sort(rng.permutation(len(SURVEY))[: int(280 ** rng.random()) + 1]))
    recent = recent_of(REPLACED, is_chosen=seed % 2 == 0)
    recent = recent.take(rng.permutation(len(recent))[: int(900 ** rng.random()) + 1])
    kept = rng.random(len(recent.readings.dbm)) < rng.random() + 0.3
    after = heal(
        before, replace(recent, readings=recent.readings.keep(kept)), before.frame()
    ).survey
    assert (after.ids == before.ids).all()
    assert (after.xy == before.xy).all()
    assert np.isfinite(after.readings.dbm).all()


def test_newer_labels_heal_most_of_the_older_scans_by_the_same_steps():
    frame, later = SURVEY.frame(), survey_of(TRAFFIC)
    assert bridged([SURVEY, later], frame).digest() == Survey.joined([SURVEY, later]).digest()
    before, later = SURVEY.without(OTHER_THIRD), survey_of(REPLACED)
    both = bridged([before, later], frame)
    assert both.take(np.arange(len(before), len(both))).digest() == later.digest()
    after = both.take(np.arange(len(before)))
    is_changed = after.reading_hashes() != before.reading_hashes()
    assert 0.6 < is_changed.mean() < 0.85
    for name in THIRD:
        assert (levels(after, f"{name}-new") == levels(SURVEY, name))[is_changed].mean() > 0.95
    for name in OTHER_THIRD:
        assert np.median(np.abs(levels(after, name) - levels(SURVEY, name))[is_changed]) < 5
