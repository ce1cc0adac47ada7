"""Fixed tags, from a worker's answers through Redis to the report and the gate's scans."""

import json
from datetime import timedelta
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from schemas.times import DAY_MS, datetime_of, now_ms
from stream_app.engine.engine import Engine
from stream_app.records import Record
from stream_app.registry.fixed_tag import FixedTag
from stream_app.registry.fixed_tag_errors import FixedTagRecord, FixedTagReport, TagErrors
from stream_app.registry.fixed_tags import SCANS_KEPT, FixedTags, TagMeasurements
from stream_app.registry.keys import SiteKeys
from stream_app.registry.plans import SitePlans
from stream_app.service.fixed_tags import FixedTagReporter
from stream_app.service.pipeline import Pipeline
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings
from tests.support import PLAN, make_live, survey_of
from trainer.releases.gate.fixed_tags import fixed_tag_scans
from trainer.scoring.predictions import Predictions
from trainer.surveys.simulation import SimulatedSite
from trainer.training.pipeline import train

SPOTS = {"door": (5, 5), "desk": (16, 14), "dock": (27, 6)}
PLACED = {name: {"x": x, "y": y, "floor": 0, "building": "A"} for name, (x, y) in SPOTS.items()}


class Measuring:
    """A worker's parts, with no Kafka."""

    def __init__(self, settings, model, spots):
        self.settings, self.stored, self.radio = settings, FixedTags(settings), SimulatedSite(PLAN)
        self.sites = {"default": ServedSite("default", Engine(model, "cpu"), Settings())}
        self.reporter = FixedTagReporter(settings, SimpleNamespace(sites=self.sites))
        self.name(spots)

    def name(self, spots):
        tags = [FixedTag(device_id=name, **spot) for name, spot in spots.items()]
        SitePlans(self.settings).change_fixed_tags("default", lambda _: tags)
        self.reporter.sync()

    def scans(self, device, count, at=None, **fields):
        readings = (self.radio.wifi_at(*(at or SPOTS[device])) for _ in range(count))
        return [{"device_id": device, "wifi": wifi} | fields for wifi in readings]

    def send(self, *scans):
        records = [Record(json.dumps(scan).encode(), "id", time_ms=now_ms()) for scan in scans]
        Pipeline(self.settings).process(records, self.sites)
        self.reporter.sync()
        return self.stored.report("default")

    def for_the_gate(self, since_day=None):
        manifest = self.sites["default"].engine.manifest
        frame = manifest.frame if manifest.has_coordinates else None
        return fixed_tag_scans(self.settings, "default", frame, since_day)


@pytest.fixture
def worker(settings, registry, model):
    make_live(registry, "default", model)
    return Measuring(settings, model, PLACED)


def test_the_errors_are_those_that_evaluating_their_scans_gives(worker, model):
    assert worker.for_the_gate() is None
    worker.send(*worker.scans("door", SCANS_KEPT), *worker.scans("trolley", 5, at=(9, 9)))
    old = worker.sites["default"]
    worker.sites["default"] = new = ServedSite("default", Engine(model, "cpu"), Settings(), old)
    report = worker.send(*worker.scans("desk", 7), {"device_id": "desk", "wifi": {"other": -50}})

    (errors,), found = report.days.values(), Predictions.of(new.engine, worker.for_the_gate())
    assert (errors.scans, errors.located) == (SCANS_KEPT + 8, SCANS_KEPT + 7)
    assert errors.mean_error_m == pytest.approx(found.error_m[found.located].mean(), abs=0.01)
    assert errors.within_radius == found.within_radius[found.located].sum()
    assert errors.right == found.right_cell[found.located].sum()
    assert [one.note for one in report.tags] == ["", "", "not heard yet"]


def test_a_tag_that_is_carried_off_is_named_and_counts_again_once_it_is_back(worker):
    (before,) = worker.send(*(one for tag in SPOTS for one in worker.scans(tag, 30))).days.values()
    report = worker.send(*worker.scans("door", 200, at=SPOTS["dock"]))
    (after,) = report.days.values()
    assert report.moved == ["door"]
    assert "look moved, and so do not count: door." in report.remarks[0]
    assert after.scans <= before.scans + 3
    assert {*worker.for_the_gate().device} == {"desk", "dock"}

    report = worker.send(*worker.scans("door", 10))
    assert report.remarks == []
    assert Predictions.of(worker.sites["default"].engine, worker.for_the_gate()).error_m.max() < 10


def test_when_most_tags_are_far_off_it_is_the_site_that_is_wrong(worker):
    report = worker.send(*worker.scans("door", 9, (30, 18)), *worker.scans("desk", 9, (2, 2)))
    (errors,) = report.days.values()
    assert (report.moved, errors.scans) == ([], 18)
    assert errors.mean_error_m > 10
    assert "Check their spots, and then the live version" in report.remarks[0]
    assert len(worker.for_the_gate()) == 18


def test_a_tag_whose_access_points_have_changed_has_not_moved(worker):
    scans = worker.scans("door", 20) + worker.scans("desk", 20)
    for scan in scans:
        kept = sorted(scan["wifi"], key=scan["wifi"].get)[: 4 * (scan["device_id"] == "door")]
        scan["wifi"] = {n + "-new" * (n not in kept): dbm for n, dbm in scan["wifi"].items()}
    report = worker.send(*scans)
    assert (report.moved, len(worker.for_the_gate())) == ([], 40)
    assert "mostly get no fix" in report.remarks[0]


def test_scans_count_on_their_own_days_and_what_is_kept_is_bounded(worker, settings, redis):
    today, tag = datetime_of(now_ms()).date(), worker.stored.report("default").tags[0].tag
    expired = TagMeasurements()
    expired.sums[f"{today - timedelta(days=60)}:near"]["scans"] = 1
    worker.stored.add("default", 1, tag.digest, expired)
    for days_ago in 3000, 20, 2:
        report = worker.send(*worker.scans("door", 8, time=now_ms() - days_ago * DAY_MS))
    assert [(today - day).days for day in report.days] == [20, 2, 0]
    assert len(worker.stored.report("default", last_days=3).days) == 2
    # Of the latest 20, eight are too old to judge by.
    assert [len(worker.for_the_gate(day)) for day in (None, now_ms() // DAY_MS - 1)] == [12, 4]
    errors, scans = sorted(redis.keys(f"{settings.topic_prefix}*fixed-tag*"))
    assert len({name[:10] for name in redis.hkeys(errors)} - {b"far", b"heard"}) == 3
    assert min(redis.ttl(errors), redis.ttl(scans)) > 0


def test_a_tag_that_is_removed_or_given_a_new_spot_leaves_nothing(worker, settings, redis):
    def stored():
        return redis.keys(f"{settings.topic_prefix}*fixed-tag*")

    tag = worker.send(*worker.scans("door", 2), *worker.scans("desk", 2)).tags[0].tag
    worker.name({"desk": PLACED["dock"], "dock": PLACED["dock"] | {"floor": 7}})
    worker.stored.add("default", 1, tag.digest, TagMeasurements())  # From a worker that is behind.
    report = worker.send(*worker.scans("door", 2), *worker.scans("dock", 2))
    assert [one.note for one in report.tags] == [
        "not heard yet",
        "the live version lacks its floor",
    ]
    assert stored() == []
    assert worker.send(*worker.scans("desk", 1, SPOTS["dock"])).days
    SitePlans(settings).erase("default")
    assert stored() == []


def test_sums_outlast_an_outage_of_redis_and_damage_stops_no_worker(
    worker, settings, redis, monkeypatch, tmp_path
):
    with monkeypatch.context() as patch:
        gone = Settings(redis=f"unix://{tmp_path}/gone")
        patch.setattr(worker, "reporter", FixedTagReporter(gone, worker))
        assert not worker.send(*worker.scans("door", 3)).days
    assert worker.send(*worker.scans("door", 2)).tags[0].latest.scans == 5
    redis.hset(SiteKeys(settings.topic_prefix, "default").plan, "fixed_tags", "[{")
    assert not worker.send(*worker.scans("door", 1)).tags


@pytest.mark.usefixtures("brief_training")
def test_with_zones_alone_a_tag_has_a_room(settings):
    radio = SimulatedSite(PLAN)
    rooms = [
        {"device_id": f"{name}-{visit}", "wifi": radio.wifi_at(*spot), "label": {"zone": name}}
        for name, spot in SPOTS.items()
        for visit in range(20)
    ]
    model = train([survey_of(rooms)], device="cpu")
    worker = Measuring(settings, model, {name: {"zone": name} for name in SPOTS})
    report = worker.send(*worker.scans("door", 9), *worker.scans("desk", 9, SPOTS["dock"]))
    (errors,) = report.days.values()
    assert (report.moved, errors.right_share, errors.mean_error_m) == (["desk"], 1, None)
    assert {*worker.for_the_gate().zone} == {"door"}


@given(st.lists(st.booleans(), max_size=7))
def test_tags_look_moved_only_while_they_are_alone_or_no_majority(are_far):
    records = [
        FixedTagRecord(
            tag=FixedTag(device_id=str(at), zone="Hall"),
            last_heard_ms=now_ms(),
            is_far=is_far,
            days={"2027-01-15": {"far" if is_far else "near": TagErrors(scans=1)}},
        )
        for at, is_far in enumerate(are_far)
    ]
    report = FixedTagReport.of(records)
    assert len(report.moved) in {0, sum(are_far)}
    assert bool(report.moved) == (sum(are_far) == 1 or 0 < 2 * sum(are_far) <= len(are_far))
    assert sum(one.scans for one in report.days.values()) == len(are_far) - len(report.moved)
