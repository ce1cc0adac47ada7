"""Other systems' records, through Kafka."""

import asyncio
import json

from schemas import InvalidReason
from stream_app.kafka.dead_letters import replay_letters
from stream_app.kafka.replay import replay
from tests.support import eventually, same_place
from trainer.labels.gathering import gather
from trainer.surveys.simulated_anchors import as_sightings
from wayfix import Locator

HOUR_S = 3600


def uplink(scans, site):
    messages = [
        {"type": "Wi-Fi Scan", "timestamp": 1.7e9 + at * HOUR_S, "value": listed(scan)}
        for at, scan in enumerate(scans)
    ]
    message = {"decoded_payload": messages, "attributes": {"site": site}}
    return json.dumps({"end_device_ids": {"device_id": "tag"}, "uplink_message": message}).encode()


def listed(scan):
    return [{"mac": name, "rssi": dbm} for name, dbm in scan["wifi"].items()]


async def test_each_scan_of_an_uplink_gets_a_position_and_find3_finds_a_site_as_written(
    stream, start_worker, go_live, model, model_folder, walk_scans, settings
):
    go_live(model, "Depot")
    scans = walk_scans[0], walk_scans[500]
    find3 = {"f": "depot ", "d": "Cart", "s": {"wifi": scans[0]["wifi"]}}
    worker = start_worker(WAYFIX_SITE_WAIT_S="0")
    await stream.send(uplink(scans, "Depot"), json.dumps(find3).encode(), uplink(scans, "dock"))
    await stream.expect(positions=3, dead_letters=1)
    *from_tag, from_cart = sorted(stream.positions, key=lambda one: one["device_id"] == "cart")
    assert (from_cart["site"], from_cart["device_id"]) == ("Depot", "cart")
    expected = Locator.load(model_folder, track=False).locate(scans)
    assert all(same_place(a, b.model_dump()) for a, b in zip(from_tag, expected, strict=True))
    assert [one["time"] for one in from_tag] == [
        "2023-11-14T22:13:20.000Z",
        "2023-11-14T23:13:20.000Z",
    ]
    assert [one["scan_id"][-4:] for one in from_tag] == [":0:1", ":0:2"]

    # One dead letter stands for both of an uplink's scans, and a replay sends both.
    go_live(model, "dock")
    await asyncio.to_thread(eventually, lambda: worker.metric("wayfix_model_info", site="dock"))
    assert await replay_letters(settings, InvalidReason.UNKNOWN_SITE) == (2, 0)
    await stream.expect(positions=5)
    assert [one["scan_id"][-4:] for one in stream.positions[3:]] == [":2:1", ":2:2"]
    assert len(stream.dead_letters) == 1


async def test_labels_on_the_topic_reach_find3s_site_and_none_is_taken_from_degrees(
    stream, go_live, model, walk_scans, settings
):
    go_live(model, "Depot")
    scan = walk_scans[0]
    find3 = {"f": "depot", "d": "a", "s": {"wifi": scan["wifi"]}, "label": scan["label"]}
    report = {"position": {"latitude": 1, "longitude": 2}, "wifiAccessPoints": listed(scan)}
    for event in find3, {"site": "Depot", "items": [report]}:
        await stream.producer.send_and_wait(settings.labels, json.dumps(event).encode(), b"a")
    kept = []
    assert await gather(settings, "Depot", kept.append, commit=False) == 1
    assert [survey.xy.tolist() for survey in kept] == [[[scan["label"]["x"], scan["label"]["y"]]]]


async def test_labelled_sightings_on_the_topic_are_gathered_as_scans(stream, walk_scans):
    settings, scans = stream.settings, walk_scans[:1] + walk_scans[-1:]
    messages = [(b"tag", json.dumps(one).encode()) for one in as_sightings(scans)]
    await replay(settings, settings.labels, [messages], None)
    kept = []
    assert await gather(settings, "default", kept.append, commit=False) == 0
    (survey,) = kept
    assert survey.xy.tolist() == [[scan["label"]["x"], scan["label"]["y"]] for scan in scans]
    assert len(survey.readings.dbm) == len(messages)
