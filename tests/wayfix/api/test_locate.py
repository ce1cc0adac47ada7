import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.mosquitto import MqttDevice
from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from tests.schemas.forms.test_receivers import raddec
from tests.support import eventually, json_lines, resealed, same_place, wayfix
from tests.wayfix.api.map.sites import with_zones_alone
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.loading import read_survey
from trainer.training.pipeline import train
from wayfix import Locator


def test_each_scan_gets_its_own_answer_from_the_live_version(
    start_api, go_live, registry, model, paper_model, walk_scans
):
    api, scans = start_api(), walk_scans[:64]
    assert api.post("/v1/locate", scans[0]).status_code == 404
    go_live(model)
    expected = [one.model_dump() for one in Locator(Engine(model), track=False).locate(scans)]
    assert same_place(api.post("/v1/locate", {"wifi": scans[0]["wifi"]}).json(), expected[0])
    *answers, invalid, elsewhere = api.post(
        "/v1/locate", [*scans, 5, scans[0] | {"site": "x"}]
    ).json()
    assert len(answers) == 64
    assert all(map(same_place, answers, expected))
    assert (invalid["reason"], elsewhere["reason"]) == ("schema", "unknown_site")
    assert api.post("/v1/locate", [{"wifi": {}}]).json()[0]["status"] == "no_fix"
    wifi = {name: dbm for name, dbm in scans[0]["wifi"].items() if dbm < 0}
    heard = [{"device_id": "tag", "receiver": name, "rssi": dbm} for name, dbm in wifi.items()]
    merged, passer_by, own = api.post("/v1/locate", [*heard, raddec(), scans[1], *heard]).json()
    assert same_place(merged, expected[0])
    assert (merged["device_id"], passer_by["reason"]) == ("tag", "not_named")
    assert same_place(own, expected[1])
    assert api.post("/v1/locate", heard[0]).json()["status"] == "no_fix"
    assert api.post("/v1/locate", []).json() == []
    assert api.post("/v1/locate", {}).status_code == 400

    batches = api.metric("wayfix_api_locate_batch_size_scans_count")
    with ThreadPoolExecutor(32) as clients:
        answers = [*clients.map(lambda scan: api.post("/v1/locate", scan).json(), scans * 4)]
    assert all(map(same_place, answers, expected * 4))
    assert api.metric("wayfix_api_locate_batch_size_scans_count") - batches < len(answers)
    assert "wayfix_model_info" not in api.get("/metrics").text

    go_live(paper_model)
    eventually(lambda: api.post("/v1/locate", scans[0]).json()["model"] == paper_model.version)
    (site,) = api.get("/v1/sites").json()["sites"]
    assert (site["version"], len(site["floors"])) == (paper_model.version, 4)
    registry.retire("default")
    eventually(lambda: api.post("/v1/locate", scans[0]).status_code == 404)
    assert api.records() == []
    api.stop()


def test_geolocate_answers_and_fails_in_googles_forms(
    start_api, go_live, model, survey_scans, walk_scans
):
    def reason(path, body):
        reply = api.post(path, body)
        assert reply.json()["error"]["code"] == reply.status_code
        return reply.status_code, reply.json()["error"]["errors"][0]["reason"]

    frame = model.manifest.frame.model_copy(update={"crs": "EPSG:32631"})
    go_live(resealed(model, frame=frame))
    go_live(model, "local")
    go_live(with_zones_alone(survey_scans), "rooms")
    api, wifi = start_api(), walk_scans[0]["wifi"]
    readings = [{"macAddress": name, "signalStrength": dbm} for name, dbm in wifi.items()]
    request = {"considerIp": False, "wifiAccessPoints": readings}
    position = api.post("/v1/locate", request).json()
    assert api.post("/v1/geolocate?key=any", request).json() == {
        "location": {"lat": position["lat"], "lng": position["lon"]},
        "accuracy": position["accuracy_m"],
    }
    for body in b"", {}, {"cellTowers": [{"cellId": 1}]}, {"wifiAccessPoints": readings[:1]}:
        assert reason("/v1/geolocate", body) == (404, "notFound")
    assert reason("/v1/geolocate?site=local", request) == (404, "notFound")
    surveyed = {"wifi": survey_scans[0]["wifi"]}
    in_room = api.post("/v1/locate?site=rooms", surveyed).json()
    assert (in_room["status"], in_room.keys() & {"zone", "x", "floor"}) == ("located", {"zone"})
    assert reason("/v1/geolocate?site=rooms", surveyed) == (404, "notFound")
    assert "zones alone" in api.post("/v1/geolocate?site=rooms", surveyed).text
    assert reason("/v1/geolocate", b"{oops") == (400, "parseError")


async def test_ujiindoorloc_over_http_and_mqtt_equals_what_locate_prints(
    data_dir, stream, start_api, start_worker, start_mosquitto, go_live, settings, tmp_path
):
    folder = data_dir / "ujiindoorloc"
    survey = read_survey(folder / "trainingData.csv.gz")
    model = train([survey.take(np.arange(0, len(survey), 20))], Recipe.PAPER, device="cpu")
    model.write(tmp_path / "model")
    printed = wayfix("locate", tmp_path / "model", folder / "validationData.csv.gz").stdout
    expected = {one["scan_id"]: one for one in json_lines(printed)}
    rows = [row for batch in ScanFile(folder / "validationData.csv.gz").batches() for row in batch]
    scans = [json.loads(row.value) | {"scan_id": str(at)} for at, row in enumerate(rows, 1)]
    for site in "http", "mqtt":
        go_live(model, site)
    broker = start_mosquitto()
    start_worker()
    api = start_api(WAYFIX_MQTT=broker.url)
    assert api.post("/v1/scans?site=http", scans).json() == {"accepted": 1111, "refused": []}
    with MqttDevice(broker.port) as device:
        topic = f"{settings.topic_prefix}/scans/mqtt/"
        device.publish((topic + one.pop("device_id"), json.dumps(one)) for one in scans)
    await stream.expect(positions=2222)
    assert len({(one["site"], one["scan_id"]) for one in stream.positions}) == 2222
    assert all(same_place(one, expected[one["scan_id"]]) for one in stream.positions)
