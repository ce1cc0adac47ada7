import json
from datetime import timedelta

import pytest

from schemas.times import DAY_MS, now_ms
from stream_app.registry import ApiStatus, Fleet, retrainings, schedule
from stream_app.registry.retrainings import RUNS_KEPT, RetrainingProgress, Retrainings
from stream_app.registry.schedule import RetrainingSchedule
from tests.support import make_live

HOUR_MS = DAY_MS // 24


class Clock:
    ms = 0

    def __call__(self):
        return self.ms


@pytest.fixture
def clock(monkeypatch):
    (clock := Clock()).ms = now_ms()
    for module in retrainings, schedule:
        monkeypatch.setattr(module, "now_ms", clock)
    return clock


@pytest.fixture
def retrain(settings, clock):
    def run(outcome, detail=""):
        stored = Retrainings(settings)
        stored.claim("depot", RetrainingProgress(started_ms=clock.ms, step="Starting"))
        for _ in "the trainer", "its API":
            stored.finish("depot", json.dumps({"outcome": outcome, "detail": detail}).encode())

    return run


@pytest.fixture
def hours_to_next(settings, registry, paper_model, clock):
    def hours():
        next_run = RetrainingSchedule(settings).next_run("depot", timedelta(days=1))
        return round((next_run.at_ms - clock.ms) / HOUR_MS)

    make_live(registry, "depot", paper_model)
    return hours


def test_a_run_is_due_a_day_after_the_last_whatever_the_clock_does(hours_to_next, retrain, clock):
    assert hours_to_next() == 24
    clock.ms += 5 * DAY_MS  # Asleep.
    assert hours_to_next() < 0
    retrain("nothing_new")
    assert hours_to_next() == 24
    clock.ms -= 400 * DAY_MS  # The clock was wrong, and has been put right.
    assert hours_to_next() == 0


def test_only_a_first_failure_is_tried_again_soon(hours_to_next, retrain):
    retrain("failed")
    assert hours_to_next() == 1
    retrain("failed")
    assert hours_to_next() == 24


def test_a_survey_puts_a_run_off_until_it_is_trained_or_left(
    settings, hours_to_next, retrain, clock
):
    Retrainings(settings).note_surveying("depot")
    assert hours_to_next() == 72
    clock.ms += HOUR_MS
    retrain("promoted")
    assert hours_to_next() == 24


def test_only_a_live_site_has_a_next_run_and_only_while_an_api_retrains(
    settings, registry, paper_model
):
    make_live(registry, "depot", paper_model)
    Fleet(settings).report(ApiStatus(name="a", address=""))
    assert not RetrainingSchedule(settings).announced("depot")
    Fleet(settings).report(ApiStatus(name="b", address="", retrains_every_s=60))
    assert RetrainingSchedule(settings).announced("depot")
    registry.retire("depot")
    assert not RetrainingSchedule(settings).announced("depot")


def test_each_run_is_noted_once_and_quiet_days_push_out_no_healing(settings, retrain):
    for number in range(RUNS_KEPT + 2):
        retrain("promoted", f"Version {number}")
    for _ in range(30):
        retrain("nothing_new")
    latest, healing, *_ = runs = Retrainings(settings).runs("depot")
    assert (latest.outcome, latest.times, len(runs)) == ("nothing_new", 30, RUNS_KEPT)
    assert (healing.detail, healing.times) == (f"Version {RUNS_KEPT + 1}", 1)
