"""TLS, mutual TLS and passwords, on real servers."""

import asyncio
import json

import pytest
import trustme
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    load_pem_private_key,
)

from stream_app.errors import InputError, ServerError
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.clients import Sender
from stream_app.kafka.security import brokers
from stream_app.kafka.topics import create_topics, partition_counts
from stream_app.ports import free_port
from stream_app.registry import Registry
from stream_app.settings import Settings
from tests.streaming import WorkerProcess
from tests.support import broker_with, make_live
from wayfix.stack.servers import RedisServer

PASSWORD = "correct-horse"  # noqa: S105
MODULES = "org.apache.kafka.common.security"


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder, authority, stranger = tmp_path_factory.mktemp("tls"), trustme.CA(), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca")
    stranger.cert_pem.write_to_path(folder / "other-ca")
    for name, issuer in ("server", authority), ("client", authority), ("other-client", stranger):
        leaf = issuer.issue_cert("127.0.0.1")
        key = load_pem_private_key(leaf.private_key_pem.bytes(), None)
        pkcs8 = key.private_bytes(
            Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()
        )  # As Java wants.
        (folder / name).write_bytes(pkcs8 + leaf.cert_chain_pems[0].bytes())
    (folder / "password").write_text(PASSWORD + "\n")
    return folder


@pytest.fixture(scope="module")
def kafka(files):
    """Each listener's address."""
    scram = f"{MODULES}.scram.ScramLoginModule required;"
    plain = f'{MODULES}.plain.PlainLoginModule required user_wayfix="{PASSWORD}";'
    properties = {
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": files / "server",
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": files / "ca",
        "listener.name.mutual.ssl.client.auth": "required",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "listener.name.sasl.plain.sasl.jaas.config": plain,
        "listener.name.sasl.scram-sha-256.sasl.jaas.config": scram,
        "listener.name.sasl.scram-sha-512.sasl.jaas.config": scram,
    }
    users = [
        f"--add-scram=SCRAM-SHA-{bits}=[name=wayfix,password={PASSWORD}]" for bits in (256, 512)
    ]
    protocols = {"TLS": "SSL", "MUTUAL": "SSL", "SASL": "SASL_SSL"}
    with broker_with(files / "kafka", protocols, properties, users) as at:
        asyncio.run(create_topics(Settings(kafka=at["PLAINTEXT"]), partitions=1))
        yield at


@pytest.fixture(scope="module")
def redis(files):
    port, server_file = free_port(0, "a test"), str(files / "server")
    options = ["--port", "0", "--tls-port", str(port), "--requirepass", PASSWORD]
    options += ["--tls-cert-file", server_file, "--tls-key-file", server_file]
    server = RedisServer(files / "redis", port, *options, "--tls-ca-cert-file", str(files / "ca"))
    with server.started():
        yield {
            "redis": f"rediss://127.0.0.1:{port}/0",
            "redis_password": PASSWORD,
            "redis_ca_file": files / "ca",
            "redis_cert_file": files / "client",
        }


@pytest.fixture
def kafka_settings(kafka, files):
    def make(listener, **options):
        named = {
            f"kafka_{name}": files / value if name.endswith("file") else value
            for name, value in options.items()
        }
        return Settings(kafka=kafka.get(listener, listener), **named)

    return make


LOGIN = {"ca_file": "ca", "username": "wayfix", "password": PASSWORD}


@pytest.mark.parametrize(
    ("listener", "options"),
    [
        ("TLS", {"ca_file": "ca"}),
        ("MUTUAL", {"ca_file": "ca", "cert_file": "client"}),
        *(
            ("SASL", LOGIN | {"sasl_mechanism": name})
            for name in ("plain", "SCRAM-SHA-256", "SCRAM-SHA-512")
        ),
    ],
)
async def test_kafka_lets_the_right_client_in(kafka_settings, listener, options):
    assert all((await partition_counts(kafka_settings(listener, **options))).values())


@pytest.mark.parametrize(
    ("listener", "options", "words"),
    [
        ("TLS", {"ca_file": "other-ca"}, "certificate is not trusted"),
        ("TLS", {"security": "SSL"}, "certificate is not trusted"),
        ("TLS", {}, "WAYFIX_KAFKA_SECURITY"),
        ("MUTUAL", {"ca_file": "ca"}, "client certificate"),
        ("MUTUAL", {"ca_file": "ca", "cert_file": "other-client"}, "client certificate"),
        ("SASL", LOGIN | {"password": "hunter2"}, "refused the login"),
        ("SASL", LOGIN | {"password": "hunter2", "sasl_mechanism": "PLAIN"}, "refused the login"),
        ("PLAINTEXT", {"ca_file": "ca"}, "WAYFIX_KAFKA_SECURITY"),
        ("PLAINTEXT", {"username": "wayfix", "password": "hunter2"}, "WAYFIX_KAFKA_SECURITY"),
        ("PLAINTEXT", LOGIN | {"security": "PLAINTEXT"}, "would not use"),
        ("TLS", {"ca_file": "password"}, "Cannot load"),
    ],
)
async def test_a_wrong_client_fails_clearly_and_never_falls_back(
    kafka_settings, listener, options, words
):
    with pytest.raises((ServerError, InputError), match=words) as caught:
        await partition_counts(kafka_settings(listener, **options))
    assert "hunter2" not in str(caught.value)


def test_a_login_among_the_brokers_is_refused_and_not_quoted():
    with pytest.raises(InputError, match="host:port") as caught:
        brokers(Settings(kafka="wayfix:hunter2@127.0.0.1:9092"))
    assert "hunter2" not in str(caught.value)


async def test_a_certificate_for_another_name_is_refused(kafka, kafka_settings, redis):
    with pytest.raises(ServerError, match="mismatch"):
        await partition_counts(
            kafka_settings(kafka["TLS"].replace("127.0.0.1", "localhost"), ca_file="ca")
        )
    with pytest.raises(ServerError, match="not valid for 'localhost'"):
        Registry(
            Settings(**redis | {"redis": redis["redis"].replace("127.0.0.1", "localhost")})
        ).sites()


def test_redis_refuses_a_wrong_password_or_certificate(redis, files):
    for change, words in [
        ({"redis_password": "hunter2"}, "invalid username-password"),
        ({"redis_ca_file": files / "other-ca"}, "certificate verify failed"),
        ({"redis_cert_file": None}, "Cannot use Redis"),
        ({"redis": redis["redis"].replace("rediss", "redis")}, "must start with rediss"),
    ]:
        with pytest.raises((ServerError, InputError), match=words) as caught:
            Registry(Settings(**redis | change)).sites()
        assert "hunter2" not in str(caught.value)


async def test_a_worker_serves_over_both_with_its_secrets_in_files(
    kafka, kafka_settings, redis, files, model, scan, tmp_path
):
    make_live(Registry(Settings(**redis)), "default", model)
    options = redis | {
        "kafka": kafka["SASL"],
        "kafka_ca_file": files / "ca",
        "kafka_username": "wayfix",
    }
    options |= {"redis_password": "", "redis_password_file": files / "password"}
    options |= {"kafka_password_file": files / "password", "log_level": "debug"}
    worker = WorkerProcess(
        {f"WAYFIX_{name.upper()}": str(value) for name, value in options.items()}, tmp_path
    )
    try:
        settings = kafka_settings("SASL", **LOGIN)
        async with Sender.connected(settings) as sender:
            await sender.send(settings.scans, [(b"cart", json.dumps(scan(0)).encode())])
        await worker.until(lambda worker: worker.metric("wayfix_scan_latency_seconds_count"))
        async with Backlog.of(settings, settings.positions, None) as backlog:
            assert json.loads((await anext(backlog.batches()))[0].value)["status"] == "located"
    finally:
        worker.process.kill()
        worker.process.wait()
    assert PASSWORD not in worker.log.read_text()
