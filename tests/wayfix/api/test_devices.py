"""Where devices are and were, over HTTP and at the command line."""

import json
from datetime import datetime
from urllib.parse import quote

import pytest

from schemas.times import now_ms, rfc3339
from tests.recording import NO_FIX, START_MS, position, publish, walk, zone_alone
from tests.support import eventually, quick_model, refusal, wayfix, zoned

SITE = "/v1/sites/default"
ODD_NAME = "a/b%2F?#é\x1b"


@pytest.fixture
def recorder(start_recorder):
    return start_recorder()


@pytest.fixture
def api(recorder, start_api):  # noqa: ARG001 - It names the database.
    return start_api()


def second_of(text):
    return datetime.fromisoformat(text).timestamp() - START_MS / 1000


def test_the_routes_and_the_command_say_where_devices_are_and_were(api, recorder, settings, env):
    moves = [*walk("Ward", "Ward", "Hall", "Hall"), position(8, NO_FIX), position(1, "Lift")]
    others = [position(0, "Ward", f"tag-{number:02}", floor=number % 2) for number in range(25)]
    at_home = [zone_alone(one) for one in walk("Hall", "Loft", device="keys", site="home")]
    tag = position(0, device="00:00:5e:00:53:0a", site="home", unsurveyed=True)
    publish(settings, [*moves, *others, *at_home, tag, position(0, NO_FIX, ODD_NAME)])
    recorder.has_read(35)

    cart = api.get(f"{SITE}/devices/cart").json()
    assert (cart["position"], cart["zone"], cart["silent"]) == (moves[3], "Hall", False)
    assert (second_of(cart["since"]), second_of(cart["last_heard"])) == (4, 8)
    then = datetime.fromtimestamp(START_MS / 1000 + 3).astimezone()
    for at in then.isoformat(), then.timestamp(), START_MS + 3000:
        assert api.get(f"{SITE}/devices/cart?at={at}").json()["zone"] == "Ward"
    odd = api.get(f"{SITE}/devices/{quote(ODD_NAME, safe='')}").json()
    assert (odd["device_id"], odd["position"]) == (ODD_NAME, None)

    first = api.get(f"{SITE}/devices/cart/stays?limit=1").json()
    rest = api.get(f"{SITE}/devices/cart/stays", params={"since": first["next"]}).json()
    stays = [(one["zone"], one["until"]) for one in first["stays"] + rest["stays"]]
    assert (stays, rest["next"]) == ([("Ward", cart["since"]), ("Hall", None)], None)

    found, page = [], {"next": ""}
    while page["next"] is not None:
        page = api.get(
            f"{SITE}/devices", params={"zone": "Ward", "limit": 10, "after": page["next"]}
        ).json()
        found += [one["device_id"] for one in page["devices"]]
    assert found == [one["device_id"] for one in others]
    for query, count in {
        "floor=0": 13,
        "building=A&q=TAG-1": 10,
        "q=hall": 1,
        "building=B": 0,
    }.items():
        assert len(api.get(f"{SITE}/devices?{query}").json()["devices"]) == count
    counts = api.get(f"{SITE}/zones").json()["zones"]
    assert {one["zone"]: one["devices"] for one in counts} == {"Hall": 1, "Ward": 25}
    eventually(lambda: api.get(f"{SITE}/interruptions").json() == {"interruptions": []})

    for path in "/devices/none", "/devices/none/stays", "/devices/cart?at=1000000000", "x/zones":
        assert api.get(SITE + path).status_code == 404
    for query in "/cart?at=2027-01-01T00:00", "?limit=0", "?after=_", "/cart/stays?since=9&until=1":
        assert api.get(f"{SITE}/devices{query}").status_code == 400

    assert json.loads(wayfix("where", "cart", "--json", env=env).stdout) == cart
    said = wayfix("where", "cart", env=env).stdout
    assert said.startswith("cart is in Hall on floor 1 of building A.")
    assert "from a scan 24 h ago" in said
    for at in f"{then:%Y-%m-%d %H:%M:%S}", then.timestamp():
        assert wayfix("where", "cart", "--at", at, env=env).stdout.startswith("cart was in Ward")
    assert (
        "\\x1b was heard 24 h ago, but has had no fix" in wayfix("where", ODD_NAME, env=env).stdout
    )
    said = wayfix("where", "keys", env=env).stdout
    assert said.startswith("keys (site home) is in Hall.")
    assert "Position: somewhere in Loft, 95% sure, from a scan 24 h ago" in said
    (stay,) = api.get("/v1/sites/home/devices/keys/stays").json()["stays"]
    assert (stay["zone"], stay["floor"], stay["position"]) == ("Hall", None, at_home[0])
    assert "Did you mean cart?" in refusal("where", "Cart", env=env)
    assert "but at default" in refusal("where", "cart", "--site", "depot", env=env)
    assert "14:30" in refusal("where", "cart", "--at", "1/2/2027", env=env)

    assert "unsurveyed" in wayfix("where", "00-00-5E-00-53-0A", env=env).stdout
    assert api.get("/v1/sites/home/devices/00005E00530A").json()["position"] == tag
    assert api.request("DELETE", "/v1/devices/00005E00530A").json()["sites"] == ["home"]


def test_events_are_streamed_and_resumed(api, settings):
    def read(reply, count):
        lines, ids, events = reply.iter_lines(chunk_size=None, decode_unicode=True), [], []
        while len(events) < count:
            name, _, value = next(lines).partition(": ")
            ids += [value] * (name == "id")
            events += [json.loads(value)["kind"]] if name == "data" else []
        return ids[-1], events

    with api.get(f"{SITE}/events", stream=True) as reply:
        publish(settings, [position(0, site="other"), position(0)])
        last_id, events = read(reply, 1)
    assert events == ["entered"]
    publish(settings, walk("Hall", "Hall", start_s=2))
    with api.get(f"{SITE}/events", stream=True, headers={"Last-Event-ID": last_id}) as reply:
        assert read(reply, 2)[1] == ["left", "entered"]
    with api.get(f"{SITE}/events?after=0", stream=True) as reply:
        assert read(reply, 3)[1] == ["entered", "left", "entered"]
        api.stop()


def test_a_scan_becomes_an_answer_and_forget_reaches_every_store(
    api, start_recorder, start_worker, go_live, survey_scans, env, tmp_path
):
    scans = zoned(survey_scans[::3])
    go_live(model := quick_model(scans))
    name = scans[0]["device_id"]
    assert not any(name.encode() in content for content in model.files.values())
    (labels := tmp_path / "labels.jsonl").write_text("\n".join(map(json.dumps, scans)))
    wayfix("labels", "add", labels, env=env)
    start_worker()

    def send(scan, device=name):
        time = rfc3339(now_ms())
        api.post("/v1/scans", {"device_id": device, "wifi": scan["wifi"], "time": time})
        return eventually(lambda: api.get(f"{SITE}/devices/{device}").json().get("position"))

    assert send(scans[0])["zone"] == "West"
    send(scans[0], "other")
    assert api.get(f"{SITE}/zones").json()["zones"][0] == {
        "zone": "East",
        "devices": 0,
        "silent": 0,
    }

    done = api.request("DELETE", f"/v1/devices/{name}").json()
    assert (done["sites"], done["stays"], done["events"]) == (["default"], 1, 1)
    assert done["labels"] == sum(one["device_id"] == name for one in scans)
    until = {one["where"]: one["until"] for one in done["remains"]}
    in_kafka = datetime.fromisoformat(until[f"Kafka's topic {api.settings.positions}"])
    assert round((in_kafka.timestamp() - now_ms() / 1000) / 86_400) == 14
    assert api.get(f"{SITE}/devices/{name}").status_code == 404
    (stored,) = json.loads(wayfix("labels", "list", "--json", env=env).stdout)
    assert (name in stored["devices"], stored["scans"]) == (False, len(scans))

    fresh = {"WAYFIX_DATABASE": f"sqlite:///{tmp_path}/fresh.sqlite"}
    start_recorder(**fresh).has_read(2)
    assert "has been heard" in refusal("where", name, env=env | fresh)
    assert "is in West" in wayfix("where", "other", env=env | fresh).stdout
    assert wayfix("forget", "other", env=env).stdout.startswith("Erased other at default.")
    eventually(lambda: wayfix("where", "other", env=env | fresh, check=False).returncode)
