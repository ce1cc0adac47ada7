import itertools
import socket
from contextlib import suppress
from datetime import timedelta

import pytest
from redis import Redis

from stream_app.errors import InputError, ModelError, ServerError
from stream_app.ports import free_port
from stream_app.registry import Registry, Shadow
from stream_app.registry.keys import SiteKeys
from stream_app.registry.store import CHUNK_BYTES
from stream_app.settings import Settings
from tests.support import eventually, make_live, resealed
from wayfix.stack.servers import RedisServer


def test_a_version_comes_back_whole_from_small_keys_that_never_expire(
    registry, redis, settings, paper_model
):
    registry.publish("depot", paper_model)
    assert registry.fetch("depot", paper_model.version) == paper_model
    chunks = list(redis.scan_iter(f"{settings.topic_prefix}:{{depot}}:chunk:*"))
    assert len(chunks) > len(paper_model.files)
    assert all(redis.strlen(key) <= CHUNK_BYTES and redis.ttl(key) == -1 for key in chunks)


def test_publishing_makes_nothing_live(registry, model):
    registry.publish("depot", model)
    assert [record.version for record in registry.versions("depot")] == [model.version]
    assert registry.wanted() == {}


def test_rollbacks_retrace_promotions(registry, model):
    first, second, third = models = [resealed(model, seed=seed) for seed in range(3)]
    for one in models:
        make_live(registry, "depot", one)
    registry.activate("depot", third.version, second.version)
    assert [registry.roll_back("depot") for _ in range(2)] == [second.version, first.version]
    with pytest.raises(InputError, match="no earlier version"):
        registry.roll_back("depot")
    assert registry.active("depot") == first.version


@pytest.mark.parametrize(
    ("damage", "words"),
    [(Redis.delete, "incomplete"), (lambda redis, key: redis.setrange(key, 999, "x!"), "damaged")],
)
def test_damage_is_caught_and_publishing_again_repairs_it(
    registry, redis, settings, model, damage, words
):
    registry.publish("depot", model)
    damage(
        redis,
        SiteKeys(settings.topic_prefix, "depot").chunk(model.version, "arrays.safetensors", 0),
    )
    with pytest.raises(ModelError, match=words):
        registry.fetch("depot", model.version)
    registry.publish("depot", model)
    assert registry.fetch("depot", model.version) == model


def test_a_sites_name_is_only_text(registry, model):
    names = ["a}:active", "a", "@", "{a}", "*", "Zürich HB"]
    for name in names[::2]:
        make_live(registry, name, model)
    assert registry.wanted() == dict.fromkeys(names[::2], (model.version, None))
    assert not any(registry.versions(name) for name in names[1::2])


def test_an_unreachable_redis_is_named_without_its_password():
    port = free_port(0, "a test")
    with pytest.raises(
        ServerError, match=f"Redis at 127.0.0.1:{port}: Connection refused"
    ) as caught:
        Registry(Settings(redis=f"redis://:hunter2@127.0.0.1:{port}/0")).versions("depot")
    assert "hunter2" not in str(caught.value)


def test_a_cluster_that_forbids_config_and_keys_will_do(tmp_path, model, paper_model):
    cluster = ["--cluster-enabled", "yes", "--cluster-port", str(free_port(0, "a test"))]
    server = RedisServer(tmp_path, free_port(0, "a test"), *cluster)
    with server.started():
        with Redis.from_url(server.url) as admin:
            admin.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
            admin.execute_command("ACL", "SETUSER", "default", "-config", "-keys")
        eventually(lambda: b"state changed: ok" in server.child.log.read_bytes())
        registry = Registry(Settings(redis=server.url, redis_cluster=True))
        for site, one in ("a", model), ("b", model), ("b", paper_model):
            make_live(registry, site, one)
        registry.roll_back("b")
        assert registry.wanted() == dict.fromkeys("ab", (model.version, None))
        assert registry.prune("b", keep=0) == [paper_model.version]

        with Redis.from_url(server.url) as admin:
            admin.execute_command("CLUSTER", "DELSLOTS", *range(16384))
        for url in server.url, server.url.replace("/0", "/1"):
            with pytest.raises(ServerError, match="set WAYFIX_REDIS_CLUSTER=true"):
                Registry(Settings(redis=url)).wanted()


def test_of_two_trainers_that_saw_one_live_version_only_the_first_promotes(registry, model):
    live, first, second = models = [resealed(model, seed=seed) for seed in range(3)]
    for one in models:
        registry.publish("depot", one)
    registry.activate("depot", live.version, None)
    registry.activate("depot", first.version, live.version, "new wing")
    with pytest.raises(ServerError, match="changed meanwhile"):
        registry.activate("depot", second.version, live.version)
    registry.roll_back("depot", "complaints")
    assert [
        (one.action, one.version, one.replaced, one.why) for one in registry.history("depot")
    ] == [
        ("promote", live.version, None, ""),
        ("promote", first.version, live.version, "new wing"),
        ("rollback", live.version, first.version, "complaints"),
    ]
    assert socket.gethostname() in registry.history("depot")[0].by


def test_pruning_spares_the_live_version_the_one_before_and_the_shadow(
    registry, redis, settings, model
):
    oldest, before, live, shadow, unused, newest = models = [
        resealed(model, seed=n) for n in range(6)
    ]
    for one in models:
        registry.publish("depot", one, {"index.html": b"page"})
    for one in oldest, before, live:
        registry.activate("depot", one.version, registry.active("depot"))
    registry.set_shadow("depot", Shadow(shadow.version, 0.5))
    assert registry.prune("depot", keep=1) == [oldest.version, unused.version]
    assert not [*redis.scan_iter(f"{settings.topic_prefix}:*{unused.version}*")]
    assert registry.report("depot", newest.version) == {"index.html": b"page"}
    assert registry.earlier("depot") == [before.version]
    with pytest.raises(InputError, match="no version"):
        registry.activate("depot", unused.version, live.version)


def dying_at(last_step):
    steps, send = itertools.count(), Redis.execute_command

    def execute_command(client, *command, **options):
        if next(steps) == last_step:
            raise SystemExit
        return send(client, *command, **options)

    return execute_command


def test_a_publish_that_dies_at_any_step_is_invisible_and_is_cleared_later(
    registry, redis, settings, model, paper_model, monkeypatch
):
    make_live(registry, "depot", model)
    keys = set(redis.scan_iter(f"{settings.topic_prefix}:*"))
    for last_step in itertools.count():
        with monkeypatch.context() as patch, suppress(SystemExit):
            patch.setattr(Redis, "execute_command", dying_at(last_step))
            registry.publish("depot", paper_model, {"index.html": b"page"})
            break
        assert [one.version for one in registry.versions("depot")] == [registry.active("depot")]
        registry.clear_unfinished("depot", older_than=timedelta(0))
        assert set(redis.scan_iter(f"{settings.topic_prefix}:*")) == keys
    assert last_step > len(paper_model.files)
    assert registry.fetch("depot", paper_model.version) == paper_model


def test_a_prune_at_any_step_of_a_publish_leaks_nothing_and_spoils_nothing(
    registry, redis, settings, model, monkeypatch
):
    send, pruner = Redis.execute_command, Registry(settings)
    for prune_at in range(1, 10):
        steps = itertools.count()

        def execute_command(client, *command, steps=steps, prune_at=prune_at, **options):
            if client is registry._client and next(steps) == prune_at:  # noqa: SLF001
                pruner.prune("depot", keep=5)
            return send(client, *command, **options)

        with monkeypatch.context() as patch:
            patch.setattr(Redis, "execute_command", execute_command)
            registry.publish("depot", model, {"index.html": b"page"})
        assert registry.fetch("depot", model.version) == model
        assert registry.report("depot", model.version)
        registry.prune("depot", keep=0)
        assert not [*redis.scan_iter(f"{settings.topic_prefix}:*{model.version}*")]


@pytest.mark.parametrize(
    ("url", "words"),
    [
        *((f"redis://:pw@SECRET{mark}x@127.0.0.1", "percent-encode") for mark in "/?#"),
        ("redis://user:1234/SECRET@127.0.0.1", "percent-encode"),
        ("redis://user:SECRET", "not a URL"),
        ("redis://:SECRET@127.0.0.1/0?ssl=true", "rediss://"),
        ("redis://127.0.0.1/0?SECRET=1", "an option"),
        ("redis://127.0.0.1/0?protocol=SECRET", "not a URL|an option"),
    ],
)
@pytest.mark.parametrize("cluster", [False, True])
def test_a_wrong_url_is_explained_and_never_quoted(url, words, cluster, monkeypatch):
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: pytest.fail("it tried to connect"))
    with pytest.raises(InputError, match=words) as caught:
        Registry(Settings(redis=url, redis_cluster=cluster)).sites()
    assert "SECRET" not in str(caught.value).upper()


def test_a_redis_that_quotes_the_login_does_not_get_it_printed(tmp_path):
    without_hello = "--rename-command", "HELLO", ""
    server = RedisServer(tmp_path, free_port(0, "a test"), *without_hello)
    with server.started():
        with pytest.raises(ServerError, match="unknown command") as caught:
            Registry(Settings(redis=f"{server.url}?protocol=3", redis_password="hunter2")).sites()  # noqa: S106
        assert "hunter2" not in str(caught.value)
        with pytest.raises(ServerError, match="no cluster"):
            Registry(Settings(redis=f"{server.url}?protocol=2", redis_cluster=True)).sites()
