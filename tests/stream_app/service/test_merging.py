"""Sightings through a worker's handler, with crashes."""

import json
import math
from base64 import b64decode
from dataclasses import replace
from random import Random

import pytest
from aiokafka import ConsumerRecord, TopicPartition

from schemas import DeadLetter
from stream_app.kafka.replay import letter_messages
from stream_app.service.merging import Bookmark
from stream_app.service.worker.handler import BatchHandler
from stream_app.settings import Settings
from tests.sightings import START_MS, by_arrival, heard

PARTITION = TopicPartition(Settings().scans, 0)
ALL_READ = {0: math.inf}


def fetched(events):
    return [
        ConsumerRecord(*PARTITION, at, event["arrived"], 0, b"k", value, None, 0, 0, ())
        for at, event in enumerate(events)
        for value in [json.dumps(event).encode()]
    ]


def answers(handled):
    """A `no_fix` says how many receivers its scan had."""
    positions = [json.loads(value) for _, value in handled.positions]
    return [(one["device_id"], one["scan_id"], one["time"], one["detail"]) for one in positions]


@pytest.mark.parametrize("seed", range(3))
def test_after_any_crash_each_window_is_answered_whole_and_no_scan_is_repeated(site, seed):
    rng, sites = Random(seed), {"default": site}  # noqa: S311
    tags = [
        heard(40, every_ms, START_MS + rng.randrange(5000), f"tag-{every_ms}", seed)
        for every_ms in (450, 700, 1000, 6000)
    ]
    scans = [
        {"device_id": "phone", "wifi": {}, "arrived": START_MS + at_ms}
        for at_ms in range(0, 40_000, 500)
    ]
    records = fetched(by_arrival([event for part in [*tags, scans] for event in part]))
    expected = answers(BatchHandler(Settings()).handle({PARTITION: records}, sites, ALL_READ))

    handler, bookmark, answered, at, crashes = BatchHandler(Settings()), None, [], 0, 0
    while at < len(records):
        batch = records[at : (at := at + rng.randint(1, 120))]
        handled = handler.handle({PARTITION: batch}, sites, ALL_READ if at >= len(records) else {})
        answered += answers(handled)
        assert handled.bookmarks[PARTITION].committed >= (bookmark.committed if bookmark else 0)
        bookmark = handled.bookmarks[PARTITION]
        if at < len(records) and rng.random() < 0.2:
            handler.resume({0: (resumed := Bookmark.of(bookmark.committed, bookmark.note))})
            at, crashes = resumed.reread_from, crashes + 1
    assert crashes > 1
    assert set(answered) == set(expected)
    assert sum(device == "phone" for device, *_ in answered) == len(scans)
    assert (bookmark.committed, bookmark.note) == (len(records), "")


def test_a_header_too_long_for_a_site_makes_a_dead_letter():
    records = [replace(one, headers=[("site", b"s" * 300)]) for one in fetched(heard(1))]
    handler = BatchHandler(Settings(site_wait_s=0))
    ((_, letter),) = handler.handle({PARTITION: records}, {}, ALL_READ).dead_letters
    assert DeadLetter.model_validate_json(letter).reason == "unknown_site"


def test_a_quiet_tag_waits_uncommitted_until_its_partition_has_been_read(site):
    handler, sites = BatchHandler(Settings()), {"default": site}
    handled = handler.handle({PARTITION: fetched(heard(1))}, sites, {0: 0.0, 1: math.inf})
    assert (handled.positions, handled.bookmarks[PARTITION]) == ([], (0, 0, 18, 18))
    handled = handler.handle({}, sites, ALL_READ)
    assert (len(handled.positions), handled.bookmarks[PARTITION].committed) == (1, 18)


def test_scans_that_wait_for_their_site_hold_the_commit_at_the_first_of_their_sightings():
    events = heard(1, tag="closes last") + heard(10, tag="closes first")
    handled = BatchHandler(Settings()).handle({PARTITION: fetched(events)}, {}, ALL_READ)
    assert handled.bookmarks[PARTITION].committed == 0


def test_a_dead_letter_holds_the_whole_scan_and_can_be_sent_again():
    handler = BatchHandler(Settings(site_wait_s=0))
    ((_, value),) = handler.handle({PARTITION: fetched(heard(1))}, {}, ALL_READ).dead_letters
    letter = DeadLetter.model_validate_json(value)
    ((key, again),) = letter_messages(letter, None)
    scan = json.loads(b64decode(letter.value_base64))
    assert (key, len(scan["receivers"]), scan["scan_id"]) == (b"tag", 6, "wayfix.scans:0:0")
    assert json.loads(again).items() >= scan.items()


@pytest.mark.parametrize("note", ["", "by a tool", "wayfix-sightings 9 12", "wayfix-sightings a b"])
def test_a_note_that_does_not_fit_its_offset_is_ignored(note):
    assert Bookmark.of(7, note) == (7, 7, 7, 7)
