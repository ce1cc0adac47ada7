"""The gate judges a healed candidate with no labels, and any candidate by fixed tags."""

import numpy as np
import pytest

from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from tests.changing import OLDER, SITE, WALKS, after, misplaced, new_name, renamed, rightly_healed
from tests.support import resealed, spoiled, survey_of
from trainer.healing.changes import AccessPointChanges
from trainer.healing.recent import RecentScans
from trainer.healing.record import Healing
from trainer.labels.imports import Import
from trainer.labels.screening import ScreenedLabels
from trainer.releases.gate.checks import check_candidate
from trainer.releases.gate.evidence import SiteEvidence
from trainer.releases.gate.healing_difference import HealingDifference
from trainer.training.pipeline import train


def recent_of(scans):
    survey = survey_of(scans)
    return RecentScans(
        survey.access_points, survey.readings, survey.device_numbers(), np.zeros(len(survey), int)
    )


def verdict(candidate, live, scans=None, tags=None):
    screened = ScreenedLabels(live.manifest.frame, [Import("survey", "", None, OLDER)])
    healings = HealingDifference(Healing.of(candidate), Healing.of(live))
    evidence = SiteEvidence(healings, scans and recent_of(scans), tags, is_required=True)
    return check_candidate(Engine(candidate), Engine(live), screened, None, evidence)


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("shuffled", "alone put recent scans"),
        ("shifted", "to one side"),
        ("other floor", "another floor"),
    ],
)
def test_a_wrong_healing_is_refused(first, how, words):
    right = rightly_healed(lambda name: new_name(name, 1))
    wrong = right._replace(survey=misplaced(right.survey, how))
    healing = Healing().followed_by(OLDER, wrong)
    candidate = train([wrong.survey], Recipe.PAPER, device="cpu", healing=healing)
    east = [scan for scan in WALKS[::2] if scan["label"]["x"] > 16]  # The shift leaves no others.
    objections = verdict(candidate, first, [*after(1, east)]).objections
    assert any(words in one and "recent scans" in one for one in objections)


@pytest.mark.parametrize("part", ["a third", "one end", "one floor"])
def test_a_right_healing_passes_whatever_one_device_floods(first, part):
    anchors = {one.name: one for one in SITE.anchors()}

    def rename(name):
        is_new = {
            "a third": new_name(name, 1) != name,
            "one end": anchors[name].x < 12,
            "one floor": anchors[name].floor,
        }
        return name + "-new" * is_new[part]

    def heard(scan, wifi):
        return scan | {"wifi": {rename(name): dbm for name, dbm in wifi.items()}}

    scans = [heard(scan, scan["wifi"]) for scan in WALKS[::4]]
    for scan, other in zip(WALKS, reversed(WALKS), strict=True):
        mixed = {
            name: dbm
            for one, new in ((scan, False), (other, True))
            for name, dbm in one["wifi"].items()
            if (rename(name) != name) == new
        }
        scans.append(heard(scan | {"device_id": "liar"}, mixed))
    found = verdict(renamed(first, rename), first, scans)
    assert found.objections == []
    assert found.recent.whole.share > 0.8


def test_a_healing_that_nothing_can_check_is_refused(first):
    candidate = renamed(first, lambda name: new_name(name, 3))
    assert (
        "too few recent scans" in verdict(candidate, first, [*after(3, WALKS[::4])]).objections[0]
    )


def test_rounds_add_up_to_what_has_come_and_gone_since_the_live_version():
    rounds = [
        AccessPointChanges(replaced={"a": "a2", "b": "b2"}, gone=["c"], moved=["d"]),
        AccessPointChanges(replaced={"a2": "a3", "f": "g", "g": "f"}, gone=["b2", "d"], new=["c"]),
    ]
    healings = HealingDifference(Healing(rounds))
    assert healings.changes == ({"a3", "c"}, {"a", "a2", "b", "b2", "d"}, {"f", "g"})
    assert healings.lost() == {"b", "b2", "d"}
    assert healings.latest_names("ace") == ["a3", "c", "e"]
    second = HealingDifference(Healing(rounds), Healing(rounds[:1]))
    assert second.rounds == rounds[1:]
    assert second.first_names(["a3", "a2", "e"]) == ["a", "a", "e"]


def test_fixed_tags_refuse_a_version_unless_they_were_carried_off(first):
    spots = (4, 4), (16, 15), (28, 6), (10, 10)
    tags = [scan for at, spot in enumerate(spots) for scan in SITE.along(f"tag-{at}", [spot] * 20)]
    same, (x, y) = resealed(first, seed=1), first.manifest.frame.origin
    found = verdict(same, first, tags=survey_of(tags))
    assert (found.objections, found.fixed_tags.live_found > 0.9) == ([], True)
    assert found.summary().startswith("at 4 fixed tags, its mean error is")
    off = resealed(first, frame=first.manifest.frame.model_copy(update={"origin": (x + 15, y)}))
    assert (
        "it is much worse at 4 of 4 fixed tags"
        in verdict(off, first, tags=survey_of(tags)).objections
    )
    carried = survey_of(spoiled(tags, "other floor"))
    assert verdict(same, first, tags=carried).objections == []
    assert not any("fixed tags" in one for one in verdict(off, first, tags=carried).objections)
