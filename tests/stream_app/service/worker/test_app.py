import asyncio
import json
from base64 import b64decode

import numpy as np
import psutil
import pytest
from aiokafka import AIOKafkaProducer
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from schemas import DeadLetter
from schemas.times import now_ms
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import connection
from stream_app.ports import free_port
from stream_app.registry import Registry
from stream_app.registry.forgotten import ForgottenDevices
from stream_app.settings import Settings
from tests.streaming import PARTITIONS
from tests.support import is_alone, json_lines, make_live, resealed, same_place, wayfix
from trainer.surveys.simulated_anchors import as_sightings
from trainer.surveys.simulation import write_json_lines
from wayfix.stack.servers import RedisServer


async def test_bad_records_become_dead_letters_and_harm_no_other(
    stream, start_worker, go_live, model, scan
):
    go_live(model)
    bad = [b"{oops", None, b"[]", b"x" * 900_000, b"\xff" * 200_000, b"\xff" * 200_000]
    for number, value in enumerate(bad):
        await stream.send(scan(number, device_id="secret-cart"), value, partition=0)
    await stream.send(scan(9, wifi={}), partition=0)
    worker = start_worker()
    await stream.expect(positions=7, dead_letters=6)

    assert sorted(position["status"] for position in stream.positions) == ["located"] * 6 + [
        "no_fix"
    ]
    letters = [DeadLetter(**letter) for letter in stream.dead_letters]
    assert [(letter.offset, letter.reason, letter.truncated) for letter in letters] == [
        (1, "decode", False),
        (3, "decode", False),
        (5, "schema", False),
        (7, "too_large", True),
        (9, "decode", False),
        (11, "decode", False),
    ]
    kept = [letter.value_base64 and b64decode(letter.value_base64) for letter in letters]
    assert kept == [value and value[: 256 * 1024] for value in bad]

    assert worker.metric("wayfix_scans_total", site="default", outcome="located") == 6
    assert worker.metric("wayfix_dead_letters_total", reason="decode") == 4
    await worker.until(lambda w: w.metric("wayfix_accuracy_radius_meters_bucket", le="+Inf") == 6)
    assert {tuple(line) for line in json_lines(worker.log.read_text())} == {
        ("level", "logger", "message", "time")
    }
    assert "secret-cart" not in worker.get("/metrics")[1] + worker.log.read_text()
    listening = [c for c in psutil.Process(worker.process.pid).net_connections() if not c.raddr]
    assert [tuple(socket.laddr) for socket in listening] == [("127.0.0.1", worker.port)]
    assert [path.name for path in worker.log.parent.iterdir()] == [worker.log.name]


async def test_a_scan_takes_its_site_id_and_time_from_its_record(
    stream, settings, start_worker, go_live, model, paper_model, scan
):
    go_live(model)
    go_live(paper_model, "depot")
    start_worker()
    bare = scan(0, scan_id=None)
    options = {"partition": 2, "timestamp_ms": 1_700_000_000_500}
    await stream.send(bare, **options)
    await stream.send(bare | {"age_ms": 500}, headers=[("site", b"depot")], **options)
    await stream.send(bare | {"site": "default"}, headers=[("site", b"depot")], **options)
    await stream.expect(positions=3)
    assert [(p["site"], p["model"], p["scan_id"], p["time"]) for p in stream.positions] == [
        ("default", model.version, f"{settings.scans}:2:0", "2023-11-14T22:13:20.500Z"),
        ("depot", paper_model.version, f"{settings.scans}:2:1", "2023-11-14T22:13:20.000Z"),
        ("default", model.version, f"{settings.scans}:2:2", "2023-11-14T22:13:20.500Z"),
    ]


async def test_a_worker_with_no_model_is_unready_and_consumes_nothing(
    stream, start_worker, go_live, model, scan
):
    await stream.send(scan(0))
    worker = start_worker(WAYFIX_SITE_WAIT_S="0")
    await worker.until(lambda worker: "Waiting for a model" in worker.log.read_text())
    assert (worker.get("/healthz"), worker.get("/readyz")) == ((200, "ok\n"), (503, "no model\n"))
    go_live(model)
    await worker.ready()
    await stream.expect(positions=1)
    idle = start_worker(WAYFIX_SITES="elsewhere")
    await idle.until(lambda worker: worker.get("/readyz") == (503, "no model\n"))
    idle.process.terminate()
    assert await idle.exit_code() == 0
    assert not stream.dead_letters


async def test_scans_wait_for_their_site_without_holding_up_others_or_being_committed(
    stream, start_worker, go_live, model, scan
):
    go_live(model)
    worker = await start_worker().ready()
    early, later = scan(0, device_id="a", site="new"), scan(1, device_id="a")
    await stream.send(early, later, scan(2, device_id="b"), partition=0)
    await stream.expect(positions=1)
    await worker.until(lambda worker: worker.metric("wayfix_consumer_lag_records") == 3)
    assert await stream.committed() == 0
    go_live(model, "new")
    await stream.expect(positions=3)
    assert [position["scan_id"] for position in stream.positions] == ["2", "0", "1"]


async def test_an_unknown_sites_scans_can_be_replayed_from_dead_letters(
    stream, env, start_worker, go_live, model, scan, tmp_path
):
    go_live(model)
    worker = start_worker(WAYFIX_SITE_WAIT_S="0.5")
    options = {"headers": [("site", b"new")], "partition": 1, "timestamp_ms": 1_700_000_000_000}
    await stream.send(scan(0, scan_id=None), **options)
    await stream.expect(dead_letters=1)
    assert stream.dead_letters[0]["reason"] == "unknown_site"

    go_live(model, "new")
    await worker.until(lambda worker: worker.metric("wayfix_model_info", site="new"))
    assert wayfix("dead-letters", "list", env=env).stdout.split()[2:] == ["unknown_site", "1"]
    (saved := tmp_path / "dead.jsonl").write_text(
        wayfix("dead-letters", "list", "--json", env=env).stdout
    )
    wayfix("replay", saved, env=env)
    again = "dead-letters", "replay", "--reason", "unknown_site"
    assert [wayfix(*again, env=env).stdout.split()[1] for _ in range(2)] == ["1", "0"]
    await stream.expect(positions=2)
    position, repeat = stream.positions
    assert position == repeat
    assert (position["site"], position["time"]) == ("new", "2023-11-14T22:13:20.000Z")
    assert position["scan_id"] == f"{stream.settings.scans}:1:0"


async def test_serving_goes_on_past_a_bad_version_and_while_redis_is_down_or_empty(
    stream, settings, start_worker, model, scan, tmp_path
):
    port = free_port(0, "a test")
    server, empty = (RedisServer(tmp_path / name, port) for name in ("first", "second"))
    registry = Registry(Settings(redis=server.url, topic_prefix=settings.topic_prefix))
    worker = start_worker(WAYFIX_REDIS=server.url)
    await worker.until(lambda worker: "Cannot use Redis" in worker.log.read_text())

    async def still_serves():
        await stream.send(scan(0))
        await stream.expect(positions=len(stream.positions) + 1)
        assert stream.positions[-1]["model"] == model.version
        await worker.ready()

    try:
        server.start()
        server.wait()
        spoiled = resealed(model, arrays={"network.first.bias": np.array([np.nan])})
        for one, outcome in (model, "success"), (spoiled, "failure"):
            make_live(registry, "default", one)
            await worker.until(lambda w, o=outcome: w.metric("wayfix_model_loads_total", outcome=o))
            await still_serves()
    finally:
        server.stop()
    await worker.until(lambda worker: worker.log.read_text().count("Cannot use Redis") > 1)
    await still_serves()
    try:
        empty.start()
        empty.wait()
        await asyncio.sleep(1)
        await still_serves()
    finally:
        empty.stop()


async def test_compressed_and_committed_scans_are_read_and_aborted_ones_are_not(
    stream, settings, start_worker, go_live, model, scan
):
    go_live(model)
    worker = start_worker()
    for number, codec in enumerate(["gzip", "snappy", "lz4", "zstd"]):
        options = {"compression_type": codec, "transactional_id": settings.topic_prefix}
        async with AIOKafkaProducer(**connection(settings), **options) as producer:
            for end, id_ in (
                (producer.abort_transaction, "aborted"),
                (producer.commit_transaction, codec),
            ):
                await producer.begin_transaction()
                value = json.dumps(scan(number, device_id="cart", scan_id=id_)).encode()
                await producer.send_and_wait(settings.scans, value, partition=0)
                await end()
    await stream.expect(positions=4)
    assert [position["scan_id"] for position in stream.positions] == [
        "gzip",
        "snappy",
        "lz4",
        "zstd",
    ]
    # The markers that end transactions are no records, and must not look like work left undone.
    await worker.until(lambda worker: worker.get("/metrics")[1].count("lag_records{") == 4)
    await worker.until(lambda worker: worker.metric("wayfix_consumer_lag_records") == 0)


@pytest.mark.parametrize("batch_size", ["7", "4096"])
async def test_a_replayed_file_comes_back_as_locate_prints_it(
    stream, env, start_worker, model_folder, walks_file, batch_size
):
    wayfix("publish", model_folder, "--activate", env=env)
    start_worker(WAYFIX_BATCH_SIZE=batch_size)
    assert "Sent 1000 scans" in wayfix("replay", walks_file, "--rate", "5000", env=env).stdout
    printed = json_lines(wayfix("locate", model_folder, walks_file).stdout)
    await stream.expect(positions=len(printed))
    streamed = sorted(stream.positions, key=lambda position: int(position["scan_id"]))
    assert sum(map(same_place, streamed, printed)) >= 999
    assert [list(one.items())[:5] for one in streamed] == [list(one.items())[:5] for one in printed]


async def test_replayed_sightings_come_back_as_locate_prints_them(
    stream, env, start_worker, go_live, model, model_folder, walk_scans, tmp_path
):
    go_live(model)
    worker, logs = start_worker(), tmp_path / "logs.jsonl"
    sightings = sorted(as_sightings(walk_scans[:200]), key=lambda one: one["receiver"])
    write_json_lines(logs, sightings)
    assert f"Sent {len(sightings)} sightings" in wayfix("replay", logs, env=env).stdout
    printed = json_lines(wayfix("locate", model_folder, logs).stdout)
    await stream.expect(positions=len(printed))  # Each tag's last window closes as it goes quiet.
    streamed = {position["scan_id"]: position for position in stream.positions}
    assert all(streamed[one["scan_id"]]["time"] == one["time"] for one in printed)
    assert sum(same_place(streamed[one["scan_id"]], one) for one in printed) >= len(printed) - 1
    assert worker.metric("wayfix_sightings_total", outcome="merged") == len(sightings)


async def test_other_systems_share_the_topic_and_can_have_their_own_form_back(
    stream, start_worker, go_live, model, scan
):
    go_live(model)
    worker = start_worker(WAYFIX_OUTPUT_FORMAT="omlox", WAYFIX_TRACK="false")
    wifi = scan(0)["wifi"]
    listed = [{"macAddress": name, "signalStrength": dbm} for name, dbm in wifi.items()]
    tag = {"deviceInfo": {"devEui": "0101"}}
    events = [
        {"device_id": "own", "wifi": wifi | {"00:00:00:00:00:00": -30}},
        {"f": "default", "d": "find3", "s": {"wifi": wifi}},
        {"wifiAccessPoints": listed},
        tag | {"batteryLevel": 80},
        tag | {"object": {"heard": listed}},
        {"device_id": "deaf", "wifi": {}},
    ]
    await stream.send(*(json.dumps(event).encode() for event in events), partition=0)
    await stream.expect(positions=4, dead_letters=1)
    assert {one["provider_id"] for one in stream.positions} == {"own", "find3", "key", "0101"}
    first, *others = (one["position"]["coordinates"] for one in stream.positions)
    assert others == [pytest.approx(first, abs=0.01)] * 3
    assert stream.dead_letters[0]["reason"] == "no_fix"
    assert worker.metric("wayfix_scans_total", outcome="skipped") == 1
    await worker.until(lambda worker: worker.metric("wayfix_dropped_readings_total") == 1)


async def test_tracks_outlast_a_swap_and_a_rebalance_unless_their_partition_has_left(
    stream, start_worker, go_live, model, walk_scans
):
    walk, partitions = iter(walk_scans), range(PARTITIONS)

    async def tracked_partitions():
        scan, sent = next(walk), len(stream.positions)
        for partition in partitions:
            await stream.send(scan | {"device_id": str(partition)}, partition=partition)
        await stream.expect(positions=sent + len(partitions))
        return {one["device_id"] for one in stream.positions[sent:] if not is_alone(one)}

    def assignments(count):
        return lambda worker: worker.metric("wayfix_consumer_rebalances_total") >= count

    go_live(model)
    worker = start_worker()
    assert not await tracked_partitions()
    go_live(other := resealed(model, seed=7))
    await worker.serves(other)
    assert len(await tracked_partitions()) == PARTITIONS
    second = await start_worker().ready()
    await worker.until(assignments(2))
    await second.until(assignments(1))
    stayed = await tracked_partitions()
    assert len(stayed) == PARTITIONS // 2
    second.process.terminate()
    await worker.until(assignments(3))
    assert await tracked_partitions() == stayed

    ForgottenDevices(stream.settings).add("1", now_ms())
    while len(tracked := await tracked_partitions()) == PARTITIONS:  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    assert tracked == {"0", "2", "3"}


async def test_a_compacted_topic_is_answered_and_committed_to_its_end(
    stream, settings, start_worker, go_live, model, scan
):
    compact = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    await stream.admin.alter_configs(
        [ConfigResource(ConfigResourceType.TOPIC, settings.scans, compact)]
    )
    sent, offsets = 0, []
    while len(offsets) == sent:
        await stream.send(
            *(scan(sent + n, device_id=f"cart-{n and sent}") for n in range(3)), partition=0
        )
        sent += 3
        await asyncio.sleep(1)
        async with Backlog.of(settings, settings.scans, None) as backlog:
            offsets = [one.offset async for records in backlog.batches() for one in records]
    go_live(model)
    worker = await start_worker().ready()
    await stream.receive(lambda: str(sent - 1) in {one["scan_id"] for one in stream.positions})
    worker.process.terminate()
    assert await worker.exit_code() == 0
    assert await stream.committed() == sent
    assert len(stream.positions) < sent
