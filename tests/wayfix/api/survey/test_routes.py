import json
import os
import signal

import psutil
import pytest
from aiokafka import AIOKafkaProducer

from schemas.times import now_ms
from tests.support import eventually, make_live, run_apart, wayfix
from trainer.labels.store import LabelStore

WALK = "/v1/sites/default/walks/abcd1234"
PLAN = "/v1/sites/default/plan"
HOUR_MS = 3_600_000
SVG = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 20 10"><script>1</script></svg>'


@pytest.fixture
def store(settings):
    return LabelStore(settings.labels_dir, "default")


def put(api, path, body, status=200):
    reply = api.request("PUT", path, json=body)
    assert reply.status_code == status, reply.text
    return reply.json()


def scan(number, device="Tag 7", **more):
    return {"device_id": device, "wifi": {"a": -40 - number, "b": -70}} | more


def straight_walk(ended_ms, device="Tag 7"):
    """Ten metres in ten seconds."""
    start = {"time_ms": ended_ms - 10_000, "x": 0, "y": 1, "floor": 0}
    taps = [start, start | {"time_ms": ended_ms, "x": 10, "walked": True}]
    return {"device_id": device, "started_ms": start["time_ms"], "taps": taps}


def send_along(api, ended_ms):
    """At 1, 3, 5, 7 and 9 m along `straight_walk`."""
    ages_ms = [now_ms() - ended_ms + 1000 * seconds for seconds in (9, 7, 5, 3, 1)]
    assert api.post("/v1/scans", [scan(at, age_ms=age) for at, age in enumerate(ages_ms)]).ok


def stored_x(store):
    return [x for one in store.imports() for x in one.survey.xy[:, 0].tolist()]


def test_a_walk_becomes_labels_that_can_be_undone(start_api, env, store):
    api = start_api()
    walk = straight_walk(ended_ms := now_ms() - 5000)
    assert put(api, WALK, walk)["labelled"] == 0
    send_along(api, ended_ms)
    others = [scan(4), scan(9, wifi={"a": -50, "b": 100}), scan(8), scan(1, "Tag 70", site="x")]
    assert api.post("/v1/scans", others).ok

    choices = api.get("/v1/survey?q=TAG").json()
    heard = {(one["device_id"], one["site"]) for one in choices["devices"]}
    assert heard == {("Tag 7", "default"), ("Tag 70", "x")}
    assert choices["devices_by_site"] == {"default": 1, "x": 1}
    assert put(api, "/v1/sites/x/walks/borrowed", walk | {"taps": []})["scans"]
    namesake = scan(30, site="x", age_ms=now_ms() - ended_ms + 2000)
    assert api.post("/v1/scans", namesake).ok
    state = put(api, WALK, walk)
    states = [one["state"] for one in state["scans"]]
    assert states == [*["labelled"] * 5, "repeat", "weak", "unplaced"]
    assert (state["is_stored"], state["scans_by_tap"]) == (True, [0, 5])
    assert stored_x(store) == pytest.approx([1, 3, 5, 7, 9], abs=0.8)
    (listed,) = json.loads(wayfix("labels", "list", "--json", env=env).stdout)
    assert (listed["name"], listed["devices"]) == ("walk-abcd1234", {"Tag 7": 5})
    coverage = api.get("/v1/sites/default/coverage").json()
    assert (coverage["scans"], len(coverage["floors"][0]["spots"])) == (5, 5)

    with store.locked():  # As a retraining does.
        assert not put(api, WALK, walk | {"taps": []})["is_stored"]
        assert api.request("DELETE", WALK).status_code == 409
    put(api, WALK, walk | {"taps": walk["taps"][:1]})
    assert (stored_x(store), len(store.removed_ids())) == ([], 5)
    put(start_api(), WALK, walk)  # Another replica knows nothing of the walk.
    assert (len(stored_x(store)), len(store.removed_ids())) == (5, 0)

    # A forgotten device's labels stay, and a page that is still open does not name it again.
    assert api.request("DELETE", "/v1/devices/Tag 7").json()["labels"] == 5
    put(api, WALK, walk)
    (import_,) = store.imports()
    assert [name[:10] for name in import_.survey.device] == ["forgotten-"] * 5
    assert [one["device_id"] for one in api.get("/v1/survey").json()["devices"]] == ["Tag 70"]
    assert api.request("DELETE", WALK).json()["scans"] == 0

    put(api, WALK, straight_walk(now_ms() + HOUR_MS), 400)
    put(api, WALK, straight_walk(now_ms() - 200 * HOUR_MS), 410)
    put(api, "/v1/sites/default/walks/..%2F..%2Fetc", walk, 400)


def test_a_wrong_clock_shifts_no_label(start_api, settings):
    async def send_straight_to_kafka(device, times_ms):
        async with AIOKafkaProducer(bootstrap_servers=settings.kafka) as producer:
            for at, time_ms in enumerate(times_ms):
                value = json.dumps(scan(at, device)).encode()
                await producer.send(settings.scans, value, b"key", timestamp_ms=time_ms)
            await producer.flush()

    def send_by_http(device, times_ms):
        api.post("/v1/scans", [scan(at, device, time=time) for at, time in enumerate(times_ms)])

    api = start_api()
    for number, wrong_ms in enumerate([-HOUR_MS, 4000, HOUR_MS, -HOUR_MS, HOUR_MS]):
        device, path = f"tag-{number}", f"{WALK}{number}"
        put(api, path, {"device_id": device, "started_ms": now_ms() - 60_000})
        sent_ms = now_ms()
        times_ms = [sent_ms + wrong_ms - 1000 * seconds for seconds in (30, 20, 10, 0)]
        if number < 3:
            send_by_http(device, times_ms)
        else:
            run_apart(send_straight_to_kafka(device, times_ms))
        start = {"time_ms": sent_ms - 35_000, "x": 0, "y": 0, "floor": 0}
        taps = [start, start | {"time_ms": sent_ms + 5000, "x": 4, "walked": True}]
        walk = {"device_id": device, "started_ms": start["time_ms"], "taps": taps}
        state = put(api, path, walk)
        assert [x for _, x, _ in state["spots"]] == pytest.approx([0.5, 1.5, 2.5, 3.5], abs=0.2)
        assert state["clock_ahead_ms"] == pytest.approx(wrong_ms, abs=2000)


def test_labels_follow_their_plan(start_api, store, registry, paper_model):
    api = start_api()
    image = api.post(f"{PLAN}/images", SVG).json()
    floor = {"floor": 0, "building": "A", "image": image, "edges": [0, 0, 20, 10]}
    plan = put(api, PLAN, first := {"floors": [floor], "zones": [{"name": "Hall"}]})
    assert put(api, PLAN, first) == plan == api.get(PLAN).json()
    put(api, PLAN, first | {"zones": []}, 409)
    served = api.get(f"{PLAN}/images/{image['id']}")
    assert (served.content, served.headers["Content-Type"]) == (SVG, "image/svg+xml")
    assert "sandbox" in served.headers["Content-Security-Policy"]

    crossed = {"name": "Bow", "floor": 0, "outline": [[0, 0], [2, 2], [2, 0], [0, 2]]}
    earth = [{"x": x, "y": 0, "lat": x, "lon": 0} for x in (0, 9)]
    for change, cause in [
        ({"zones": [crossed]}, "crosses itself"),
        ({"floors": [floor, floor]}, "given twice"),
        ({"floors": [floor | {"image": image | {"id": "0" * 32}}]}, "upload it again"),
        ({"on_earth": earth}, "9 m apart on the plan"),
    ]:
        assert cause in put(api, PLAN, plan | change, 400)["detail"]
    assert "is a PDF" in api.post(f"{PLAN}/images", b"%PDF-1.4").json()["detail"]
    assert api.post(f"{PLAN}/images", bytes(21 << 20)).status_code == 413
    assert api.get(PLAN).json() == plan

    walk = straight_walk(ended_ms := now_ms() - 5000)
    walk["taps"] = [tap | {"building": "A"} for tap in walk["taps"]]
    send_along(api, ended_ms)
    put(api, WALK, walk)
    before = stored_x(store)
    doubled = plan | {"floors": [floor | {"edges": [1, 0, 41, 20]}]}
    plan = [put(api, PLAN, doubled) for _ in range(2)][-1]
    assert stored_x(store) == pytest.approx([1 + 2 * x for x in before], abs=0.002)
    make_live(registry, "default", paper_model)
    assert "wayfix retire" in put(api, PLAN, plan | {"floors": [floor]}, 409)["detail"]

    in_hall = {"time_ms": walk["started_ms"], "until_ms": ended_ms, "zone": "Hall"}
    put(api, WALK, walk | {"taps": [in_hall]})
    put(api, f"{PLAN}?renamed=Hall&to=Foyer", plan | {"zones": [{"name": "Foyer"}]})
    assert api.get("/v1/sites/default/coverage").json()["zones"] == [{"name": "Foyer", "scans": 5}]


def test_a_trainer_that_is_killed_is_reported(start_api):
    def training(method="GET"):
        return api.request(method, "/v1/sites/default/training").json()

    api = start_api()
    assert training()["state"] == "none"
    assert [training("POST")["state"] for _ in range(2)] == ["running"] * 2
    (trainer,) = eventually(psutil.Process(api.process.pid).children)
    os.kill(trainer.pid, signal.SIGKILL)
    result = eventually(lambda: training()["result"])
    assert (result["outcome"], "killed" in result["detail"]) == ("failed", True)
    assert [(run["detail"], run["times"]) for run in training()["runs"]] == [(result["detail"], 1)]
