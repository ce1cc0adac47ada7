import pytest
from redis import Redis

from stream_app.errors import InputError, ModelError, ServerError
from stream_app.ports import free_port
from stream_app.registry import Registry
from stream_app.registry.keys import SiteKeys
from stream_app.registry.store import CHUNK_BYTES
from stream_app.settings import Settings
from tests.support import eventually, resealed
from wayfix.stack.servers import RedisServer


@pytest.fixture
def redis(stack):
    with Redis.from_url(stack.redis.url) as client:
        yield client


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
    assert registry.active_versions() == {}


def test_rollbacks_retrace_promotions(registry, model):
    first, second, third = models = [resealed(model, seed=seed) for seed in range(3)]
    for one in models:
        registry.publish("depot", one)
        registry.activate("depot", one.version)
    registry.activate("depot", third.version)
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
        registry.publish(name, model)
        registry.activate(name, model.version)
    assert registry.active_versions() == dict.fromkeys(names[::2], model.version)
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
    server.start()
    try:
        server.wait()
        with Redis.from_url(server.url) as admin:
            admin.execute_command("CLUSTER", "ADDSLOTS", *range(16384))
            admin.execute_command("ACL", "SETUSER", "default", "-config", "-keys")
        eventually(lambda: b"state changed: ok" in server.child.log.read_bytes())
        registry = Registry(Settings(redis=server.url, redis_cluster=True))
        for site, one in ("a", model), ("b", model), ("b", paper_model):
            registry.publish(site, one)
            registry.activate(site, one.version)
        registry.roll_back("b")
        assert registry.active_versions() == {"a": model.version, "b": model.version}
    finally:
        server.stop()
