import json
import secrets
from datetime import UTC, datetime, timedelta

import pytest

from schemas import Scan
from schemas.times import DAY_MS, now_ms
from stream_app.engine.drift.summary import Drift, DriftShares, Totals
from stream_app.registry import ApiStatus, Fleet
from stream_app.registry.fixed_tag import FixedTag
from stream_app.registry.fixed_tags import FixedTags, TagMeasurements
from stream_app.registry.plans import SitePlans
from stream_app.registry.retrainings import RetrainingProgress, Retrainings
from stream_app.registry.site_plan import SitePlan
from tests.stream_app.service.test_sampling import scans_of, write
from tests.support import half_replaced, make_live, wayfix
from trainer.drift.advice import advise
from trainer.drift.files import of_files
from trainer.drift.prospects import SiteProspects, SiteStores
from trainer.labels.store import LabelStore
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.simulation import write_json_lines

SITE = "Ward 3"


def with_strangers(scan):
    """Neighbours that are always there, and phones that pass, outnumber the site's own."""
    count = len(scan["wifi"])
    names = [*map("neighbour-{}".format, range(count)), *(f"{scan['time']}-{n}" for n in range(9))]
    return scan | {"wifi": scan["wifi"] | dict.fromkeys(names, -70)}


def all_replaced(scan):
    return scan | {"wifi": {f"{name}-new": dbm for name, dbm in scan["wifi"].items()}}


def one_gone(scan):
    return scan | {"wifi": scan["wifi"] | {"02:00:00:00:00:05": None}}


@pytest.mark.parametrize(
    ("change", "action"),
    [
        (with_strangers, "nothing"),
        (one_gone, "nothing"),
        (half_replaced, "retrain"),
        (all_replaced, "survey"),
    ],
)
def test_only_the_loss_of_many_access_points_is_a_change(
    change, action, model, walk_scans, tmp_path
):
    file = ScanFile(write_json_lines(tmp_path / "scans.jsonl", map(change, walk_scans[::2])))
    report = of_files(model, [file], None)
    assert advise(report).action == action
    assert change is one_gone or report.periods[0].known_share < 0.6


class Ward:
    """A live site, of which Redis is told what workers and retrainings would tell it."""

    def __init__(self, settings, model):
        self.settings, self.model, self.retrainings = settings, model, Retrainings(settings)

    def sees(self, days_ago, scans=500, located=1, version=None, **shares):
        totals = Totals(scans=scans, located=int(scans * located), readings=2, known_readings=1)
        version, day = version or self.model.version, datetime.now(UTC) - timedelta(days_ago)
        drift = Drift(version=version, totals=totals, shares=DriftShares(**shares))
        Fleet(self.settings).report_drift(SITE, day.date(), secrets.token_hex(), drift)

    def samples(self, devices, days_ago):
        scans = [scan for device in devices for scan in scans_of(device, 3)]
        write(self.settings, scans, now_ms() - days_ago * DAY_MS, SITE)

    def retrains(self, outcome=None):
        self.retrainings.claim(SITE, RetrainingProgress(started_ms=now_ms(), step="Tuning"))
        if outcome:
            result = {"outcome": outcome, "detail": f"It was {outcome}."}
            self.retrainings.finish(SITE, json.dumps(result).encode())

    def measures(self, days_ago, far=(), **errors_m):
        """Each tag's radius is 5 m."""
        plans, cell = SitePlans(self.settings), self.model.manifest.cells[0]._asdict()
        tags = [FixedTag(device_id=name, x=1, y=1, **cell) for name in errors_m]
        plan = plans.put(SITE, SitePlan(revision=plans.get(SITE).revision, fixed_tags=tags))
        for tag, error_m in zip(tags, errors_m.values(), strict=True):
            new, scan = TagMeasurements(), Scan(device_id=tag.device_id, wifi={"ap": -50})
            sums = dict.fromkeys(["scans", "located", "right", "measured"], 50)
            sums |= {"error_m": 50 * error_m, "within_radius": 50 * (error_m < 5)}
            new.add(scan, now_ms() - days_ago * DAY_MS, sums, is_far=tag.device_id in far)
            FixedTags(self.settings).add(SITE, plan.revision, tag.digest, new)

    def is_told(self, action, *words):
        site = SiteProspects(SiteStores(self.settings), SITE, self.model.version)
        advice = advise(site.drift, site)
        assert advice.action == action, advice
        assert all(one in advice.about("It") for one in words), advice


@pytest.fixture
def ward(settings, registry, paper_model):
    make_live(registry, SITE, paper_model)
    return Ward(settings, paper_model)


@pytest.fixture
def healable(ward, survey):
    LabelStore(ward.settings.labels_dir, SITE).add(survey, "survey", even_if_removed=False)
    for days_ago in 0, 1:
        ward.samples("abc", days_ago)
    return ward


def test_each_thing_that_healing_lacks_is_asked_for_in_turn(ward, survey):
    ward.is_told("nothing", "too few scans")
    ward.sees(1, vanished=0.1)
    ward.sees(1, vanished=0.9, version="an earlier one")
    ward.is_told("nothing")
    ward.sees(1, scans=4500, vanished=0.6)
    ward.sees(0, scans=3)
    ward.is_told("add_labels", "55% of its access points", "labels add SURVEY --site 'Ward 3'")
    LabelStore(ward.settings.labels_dir, SITE).add(survey, "survey", even_if_removed=False)
    ward.is_told("repair", "WAYFIX_SAMPLE_SCANS")
    ward.samples("ab", 1)
    ward.is_told("add_devices", "has them from 2")
    ward.samples("c", 1)
    ward.is_told("wait", "2 days", "Then run `wayfix retrain")
    ward.samples("abc", 0)
    ward.is_told("retrain", "Run `wayfix retrain --site 'Ward 3'`")

    Fleet(ward.settings).report(ApiStatus(address="", retrains_every_s=86_400))
    ward.is_told("wait", "nothing from you", f"{datetime.now(UTC).astimezone().tzname()}, should")
    ward.retrainings.note_surveying(SITE)
    ward.is_told("retrain", "press Train")
    ward.retrains()
    ward.is_told("wait", "being retrained now")
    ward.retrains("failed")
    ward.is_told("repair", "It was failed.")


def test_a_change_that_began_today_is_waited_for(healable):
    healable.sees(1)
    healable.sees(0, vanished=0.5)
    healable.is_told("wait", "2 days")


@pytest.mark.parametrize("outcome", ["refused", "nothing_new"])
def test_a_survey_is_asked_for_only_once_healing_has_had_its_days(healable, outcome):
    for days_ago in 0, 1:
        healable.sees(days_ago, vanished=0.5)
    healable.retrains(outcome)
    healable.is_told("retrain", f"It was {outcome}.")
    healable.sees(2, vanished=0.5)
    healable.is_told("survey", f"It was {outcome}.")


@pytest.mark.parametrize(
    ("seen", "action"),
    [
        ({"located": 0.6, "unrecognised": 0.4}, "check_devices"),
        ({"located": 0.9, "unrecognised": 0.6}, "check_devices"),
        ({"anchors": 0.1}, "check_anchors"),
        ({"located": 0, "unrecognised": 1}, "survey"),
        ({"scans": 10, "located": 0.5}, "nothing"),
    ],
)
def test_healing_is_not_offered_for_what_it_cannot_mend(healable, seen, action):
    healable.sees(0, **seen)
    healable.is_told(action)


def test_a_failed_retraining_is_told_of_though_nothing_has_changed(ward):
    ward.retrains("failed")
    ward.is_told("repair", "It was failed.")
    ward.retrains("nothing_new")
    ward.is_told("nothing")


def test_a_tag_that_was_carried_off_does_not_pass_for_a_worse_site(ward):
    ward.measures(3, door=2, desk=0.4, lift=2)
    ward.measures(0, far=["lift"], door=2.5, desk=0.9, lift=30)
    ward.is_told("check_tags", "It: Fixed tags that look moved", "lift")


def test_a_new_version_is_not_blamed_for_the_errors_that_it_has_just_ended(ward, registry, model):
    ward.measures(0, door=9, desk=9)
    ward.is_told("survey", "placed badly", "wayfix rollback")
    make_live(registry, SITE, model)
    ward.model = model
    ward.is_told("nothing")


def test_the_commands_show_fixed_tags_errors_and_say_what_to_do(ward, env):
    ward.measures(3, door=2, desk=2, lift=2)
    ward.measures(0, door=4, desk=4, lift=1)
    drift = wayfix("drift", "--site", SITE, env=env).stdout
    status = wayfix("status", env=env, check=False).stdout
    for said in drift, status:
        assert all(words in said for words in ("3.0 m", "placed badly", "survey again"))
    found = json.loads(wayfix("drift", "--site", SITE, "--json", env=env).stdout)
    assert [day["mean_error_m"] for day in found["fixed_tags"]["days"].values()] == [2, 3]
    assert found["advice"]["action"] == "survey"
