"""Tokens and ACLs, on a real broker that takes unsigned tokens."""

import asyncio
import json
import re
import time
import uuid
from base64 import b64decode, urlsafe_b64encode

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from aiokafka.protocol.admin import CreateAclsRequest

from schemas import InvalidReason
from stream_app.errors import InputError, ServerError
from stream_app.kafka.clients import Sender
from stream_app.kafka.dead_letters import replay_letters
from stream_app.kafka.replay import replay
from stream_app.kafka.security import security
from stream_app.kafka.topics import (
    admin_client,
    create_topics,
    describe_topics,
    longest_kept_ms,
    partition_counts,
)
from stream_app.recorder.app import Recorder
from stream_app.settings import Settings
from tests.recording import publish, walk, with_database
from tests.streaming import WorkerProcess
from tests.support import ROOT, broker_with, letter_of, make_live, records_on
from trainer.labels.gathering import gather
from trainer.labels.trimming import trim_labels

SECRET = "correct horse:&"  # noqa: S105
LOGIN_MODULE = "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule"
# Their numbers in Kafka's protocol.
RESOURCES = {"topic": 2, "group": 3}
OPERATIONS = {"Read": 3, "Write": 4, "Create": 5, "Delete": 6, "Describe": 8}
OPERATIONS |= {"DescribeConfigs": 10, "AlterConfigs": 11}
LITERAL, PREFIXED, ALLOW = 3, 4, 3


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    properties = {
        "sasl.enabled.mechanisms": "OAUTHBEARER",
        "listener.name.sasl.oauthbearer.sasl.jaas.config": f"{LOGIN_MODULE} required"
        ' unsecuredLoginStringClaim_sub="broker" unsecuredValidatorRequiredScope="kafka";',
        "connections.max.reauth.ms": 3_600_000,  # So that a connection ends with its token.
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS",
    }
    with broker_with(
        tmp_path_factory.mktemp("kafka"), {"SASL": "SASL_PLAINTEXT"}, properties
    ) as at:
        yield at


@pytest.fixture
async def provider():
    """An OIDC provider's token endpoint."""

    async def issue(request):
        client, secret = b64decode(request.headers["Authorization"][6:]).decode().split(":")
        form = await request.post()
        if (secret, form["grant_type"]) != ("correct+horse%3A%26", "client_credentials"):
            return web.json_response({"error": "invalid_client"}, status=401)
        claims = {"sub": client, "scope": form.get("scope", ""), "exp": time.time() + server.life_s}
        parts = (urlsafe_b64encode(json.dumps(one).encode()) for one in ({"alg": "none"}, claims))
        server.issued += 1
        token = "".join(part.decode().rstrip("=") + "." for part in parts)
        return web.json_response({"access_token": token, "expires_in": server.life_s})

    app = web.Application()
    app.router.add_post("/token", issue)
    async with TestServer(app) as server:
        server.issued, server.life_s = 0, 3600
        yield server


@pytest.fixture
def root(broker, settings):
    return settings.model_copy(update={"kafka": broker["PLAINTEXT"]})


@pytest.fixture
def login(broker, provider, root):
    """With `acls`, a new client may do those things alone."""

    async def make(*acls, **options):
        client = uuid.uuid4().hex
        async with admin_client(root) as admin:
            for operation, kind, name in acls:
                own = name.replace("wayfix", root.topic_prefix).removesuffix("*")
                pattern = PREFIXED if name.endswith("*") else LITERAL
                whom = f"User:{client}", "*"
                request = CreateAclsRequest(
                    RESOURCES[kind], own, pattern, *whom, OPERATIONS[operation], ALLOW
                )
                await admin._send_request(request)  # noqa: SLF001
        await asyncio.sleep(0.3)  # For the broker to hear of them from its controller.
        own = {
            "kafka": broker["SASL"],
            "kafka_security": "SASL_PLAINTEXT",
            "kafka_oauth_token_url": str(provider.make_url("/token")),
            "kafka_oauth_scope": "kafka",
            "kafka_oauth_extensions": "logicalCluster=lkc-1, identityPoolId=pool-1",
            "kafka_username": client,
            "kafka_password": SECRET,
        }
        return Settings(**root.model_dump() | own | options)

    return make


def documented(command):
    """The ACLs in the manual's rows for it."""
    page = (ROOT / "docs/kafka.md").read_text()
    rows = re.findall(rf"^\| `{command}` \| (.*) \| (topic|group)s? (.*) \|$", page, re.MULTILINE)
    assert rows
    return [
        (operation, kind, name)
        for operations, kind, names in rows
        for operation in operations.split(", ")
        for name in re.findall("`(.*?)`", names)
    ]


async def test_a_token_is_fetched_once_for_all_clients(root, login, provider):
    await create_topics(root, partitions=1)
    settings = await login(*documented("replay"))
    assert await replay(settings, settings.scans, [[(b"key", b"value")]], None) == 1
    assert provider.issued == 1
    tokens = security(settings)["sasl_oauth_token_provider"]
    assert tokens.extensions() == {"logicalCluster": "lkc-1", "identityPoolId": "pool-1"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"kafka_password": "hunter2"}, "token provider at 127.0.0.1 answered 401"),
        ({"kafka_oauth_scope": "other"}, "refused the login.*insufficient_scope"),
        ({"kafka_oauth_token_url": None}, "does not take SCRAM-SHA-512.* to OAUTHBEARER"),
        ({"kafka_sasl_mechanism": "PLAIN"}, "would use no token"),
        ({"kafka_password": None}, "OAUTHBEARER needs"),
    ],
)
async def test_a_wrong_login_names_its_cause_and_no_secret(login, options, words):
    with pytest.raises((ServerError, InputError), match=words) as caught:
        await partition_counts(await login(**options))
    assert not re.search("hunter2|horse|AIOKafka", str(caught.value))


async def test_a_secret_is_not_sent_to_another_machine_in_plain_text(login):
    settings = await login(kafka_oauth_token_url="http://example.invalid/token")  # noqa: S106
    with pytest.raises(InputError, match="must start with https") as caught:
        security(settings)  # It connects to nothing.
    assert not re.search("hunter2|horse|AIOKafka", str(caught.value))


async def test_a_login_at_a_port_that_takes_none_is_told_so(login, broker):
    with pytest.raises(ServerError, match="takes no login"):
        await partition_counts(await login(kafka=broker["PLAINTEXT"]))


async def test_msk_gets_a_token_signed_with_the_machines_credentials(monkeypatch):
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "EXAMPLEKEY")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "example")
    options = security(Settings(kafka_aws_region="eu-west-1"))
    assert (options["security_protocol"], options["sasl_mechanism"]) == ("SASL_SSL", "OAUTHBEARER")
    token = await options["sasl_oauth_token_provider"].token()
    signed = b64decode(token + "==", b"-_").decode()
    assert re.search(r"kafka\.eu-west-1.*kafka-cluster%3AConnect.*EXAMPLEKEY", signed)


async def test_a_worker_needs_only_its_documented_acls_and_outlives_its_tokens(
    root, login, provider, env, registry, model, scan, tmp_path
):
    provider.life_s = 4
    await create_topics(root, partitions=1)
    make_live(registry, "default", model)
    settings = await login(*documented("serve"))
    own = settings.model_dump(include={one for one in Settings.model_fields if "kafka" in one})
    own = {f"WAYFIX_{name.upper()}": str(value) for name, value in own.items() if value}
    worker = WorkerProcess(env | own | {"WAYFIX_KAFKA_PASSWORD": SECRET}, tmp_path)
    try:
        async with Sender.connected(root) as sender:
            for count in 1, 2, 3:
                await sender.send(root.scans, [(b"a", json.dumps(scan(0)).encode()), (b"a", b"?")])
                await worker.until(
                    lambda w, n=count: w.metric("wayfix_scan_latency_seconds_count") >= n
                )
                await asyncio.sleep(4)
        await worker.ready()
    finally:
        worker.process.kill()
        worker.process.wait()
    assert provider.issued > 2
    assert len(await records_on(root, root.dead_letters)) >= 3


async def test_each_command_needs_only_its_documented_acls(
    root, login, walk_scans, sqlite_url, caplog
):
    await create_topics(await login(*documented("topics --create")), partitions=1)
    assert (
        "until gathered" in (await describe_topics(await login(*documented("topics"))))[root.labels]
    )
    labels = [(b"a", json.dumps(walk_scans[0]).encode()), (b"a", b"?")]
    await replay(await login(*documented("replay")), root.labels, [labels], None)

    trainer, kept = await login(*documented("retrain")), []
    assert await gather(trainer, "default", kept.append, commit=True) == len(kept) == 1
    await trim_labels(trainer, now_s=time.time() + 8 * 86_400)
    assert await records_on(root, root.labels) == []
    assert not [one for one in caplog.records if one.name.startswith(("trainer", "stream_app"))]

    async with Sender.connected(root) as sender:
        await sender.send(root.dead_letters, [letter_of(root)])
    assert (
        len(await records_on(await login(*documented("dead-letters list")), root.dead_letters)) == 2
    )
    replayer = await login(*documented("dead-letters replay"))
    assert await replay_letters(replayer, InvalidReason.UNKNOWN_SITE) == (1, 0)
    assert await records_on(await login(*documented("map")), root.positions) == []
    assert (await longest_kept_ms(await login(*documented("forget"))))[root.positions]

    recording = with_database(await login(*documented("recorder")), sqlite_url)
    recorder = asyncio.create_task(Recorder(recording).run())
    publish(root, walk("Ward"))
    while not (recorder.done() or await records_on(root, root.events)):  # noqa: ASYNC110
        await asyncio.sleep(0.1)
    assert recorder.cancel(), recorder.exception()
    await asyncio.wait([recorder])


@pytest.mark.parametrize(
    ("acls", "words"),
    [
        ([], "Describe on topic .*dead-letters"),
        ([("Describe", "topic", "wayfix*"), ("Read", "group", "wayfix*")], "Write on every topic"),
        ([("Write", "topic", "wayfix*"), ("Read", "group", "wayfix*")], "Read on topic .*dead-let"),
        ([("Read", "topic", "wayfix*"), ("Write", "topic", "wayfix*")], "Read on group .*replayed"),
        (
            [
                ("Read", "topic", "wayfix*"),
                ("Write", "topic", "wayfix.labels"),
                ("Read", "group", "wayfix*"),
            ],
            "Write on topic .*scans",
        ),
    ],
)
async def test_a_missing_acl_is_named(root, login, acls, words):
    await create_topics(root, partitions=1)
    async with Sender.connected(root) as sender:
        await sender.send(root.dead_letters, [letter_of(root)])
    with pytest.raises(ServerError, match=f"ACLs deny this login {words}"):
        await replay_letters(await login(*acls), InvalidReason.UNKNOWN_SITE)


async def test_topics_that_a_login_may_not_see_or_create_are_not_called_missing(root, login):
    settings = await login(("Describe", "topic", "wayfix.scans"))
    described = await describe_topics(settings)
    assert (described[root.scans], "ACLs" in described[root.labels]) == ("missing", True)
    with pytest.raises(ServerError, match="deny this login Create on topic"):
        await create_topics(settings)
