"""Clients that are slow or many, and a Kafka that is away."""

import asyncio
import select
import signal
import socket
from contextlib import ExitStack, suppress

import psutil
import pytest

from stream_app.errors import ServerError
from stream_app.ports import free_port
from stream_app.settings import Settings
from tests.support import eventually, json_lines, wayfix
from wayfix.api import publisher, server
from wayfix.api.http import connections, serving
from wayfix.api.payloads import MAX_PAYLOAD_BYTES

SCAN = {"device_id": "cart", "wifi": {}}
HEAD = b"POST /v1/scans HTTP/1.1\r\nHost: localhost\r\n"


def opened(api, sent=b""):
    connection = socket.create_connection(("127.0.0.1", api.port), timeout=30)
    connection.sendall(sent)
    return connection


def test_connections_headers_and_bodies_under_way_are_limited(start_api):
    api = start_api(WAYFIX_API_MAX_CONNECTIONS="8")
    with opened(api, HEAD + b"X-Long: " + b"a" * 40_000) as connection:
        assert connection.recv(999).startswith(b"HTTP/1.1 431")
    with opened(api, HEAD + b"Content-Length: 9000000\r\n\r\n") as connection:
        assert connection.recv(999).startswith(b"HTTP/1.1 413")
    with opened(api, b"GET /now HTTP/1.1\r\nHost: localhost\r\n\r\n" * 200):
        eventually(lambda: api.metric("wayfix_api_refused_connections_total") == 2)
    with ExitStack() as held:
        *_, last = (held.enter_context(opened(api)) for _ in range(9))
        assert b"503" in (reply := last.recv(999))
        assert b"retry-after" in reply
    eventually(lambda: api.metric("wayfix_api_connections") == 1)
    with ExitStack() as held:
        length = b"Content-Length: %d\r\n\r\n" % MAX_PAYLOAD_BYTES
        unfinished = HEAD + length + b" " * (MAX_PAYLOAD_BYTES - 1)
        uploads = [held.enter_context(opened(api, unfinished)) for _ in range(5)]
        refused, _, _ = select.select(uploads, [], [], 30)
        assert refused[0].recv(999).startswith(b"HTTP/1.1 503")
        assert api.post("/v1/scans", SCAN).status_code == 202
    eventually(lambda: api.post("/v1/scans", [SCAN] * 1000).status_code == 202)


@pytest.mark.parametrize("sent", [b"", HEAD, HEAD + b"Content-Length: 9\r\n\r\n{"])
async def test_a_request_that_never_arrives_loses_its_connection(sent, settings, monkeypatch):
    monkeypatch.setattr(connections, "ARRIVAL_TIMEOUT_S", 0.1)
    monkeypatch.setattr(serving, "SWEEP_EVERY_S", 0.1)
    monkeypatch.setattr(server, "freeze_imports", lambda: None)
    port = free_port(0, "a test")
    api = server.Api(settings.model_copy(update={"api_port": port}))
    running = asyncio.create_task(api.serve())
    await asyncio.sleep(0)
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    writer.write(sent)
    with suppress(ConnectionResetError):
        assert await asyncio.wait_for(reader.read(), 30) == b""
    writer.close()
    signal.raise_signal(signal.SIGTERM)
    await running


def test_while_kafka_is_away_scans_are_refused_and_not_held(start_api, frozen_kafka):
    api = start_api(fresh=True)
    big = [SCAN | {"meta": {"note": "n" * 1000}}] * 1000
    assert api.post("/v1/scans", big).status_code == 202
    with frozen_kafka():
        reply = api.post("/v1/scans", SCAN)
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "5")
        assert [api.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
        before = psutil.Process(api.process.pid).memory_info().rss
        assert {api.post("/v1/scans", big).status_code for _ in range(60)} == {503}
        assert psutil.Process(api.process.pid).memory_info().rss - before < 20e6
    eventually(lambda: api.post("/v1/scans", SCAN).status_code == 202)

    def records():
        with suppress(ServerError):  # A broker that was frozen may list no brokers for a moment.
            return api.records()

    assert len(eventually(records)) in {1001, 1002}


def test_it_starts_without_its_servers_and_says_what_is_missing(start_api):
    nowhere = f"127.0.0.1:{free_port(0, 'a test')}"
    api = start_api("/healthz", WAYFIX_KAFKA=nowhere, WAYFIX_REDIS=f"redis://{nowhere}")
    assert [api.post(path, SCAN).status_code for path in ("/v1/scans", "/v1/locate")] == [503] * 2
    assert api.get("/v1/sites").status_code == 503
    api.wait_for_log("connection refused")
    api.stop()
    start_api("/healthz", WAYFIX_TOPIC_PREFIX="none-such").wait_for_log("wayfix topics --create")


def test_a_wrong_setting_ends_it_with_a_sentence(env):
    done = wayfix("api", "--port=0", "--redis=nonsense", env=env, check=False)
    assert done.returncode == 1
    assert "WAYFIX_REDIS is not a URL" in json_lines(done.stderr)[-1]["message"]


def test_a_kafka_that_says_nothing_from_the_start_holds_no_request_for_long(start_api):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        api = start_api("/healthz", WAYFIX_KAFKA=f"127.0.0.1:{silent.getsockname()[1]}")
        assert api.post("/v1/scans", SCAN).status_code == 503
        assert "has not answered for 5 s" in api.log.read_text()


async def test_a_publisher_that_is_reconnecting_ends_when_it_is_cancelled(monkeypatch):
    async def drops_a_cancellation(*_):
        with suppress(asyncio.CancelledError):
            await asyncio.Future()
        raise ServerError("Kafka is away.")

    monkeypatch.setattr(publisher, "require_topics", drops_a_cancellation)
    running = asyncio.create_task(publisher.Publisher(Settings(), []).run())
    await asyncio.sleep(0)
    running.cancel()
    await asyncio.wait([running], timeout=30)
    assert running.cancelled()
