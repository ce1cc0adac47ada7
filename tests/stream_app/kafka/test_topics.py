import asyncio

from aiokafka.admin import NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from stream_app.kafka.topics import admin_client
from tests.support import wayfix


def retentions(*options, env):
    lines = wayfix("topics", *options, env=env).stdout.splitlines()
    return [line.partition(", ")[2] for line in lines]


def test_every_topic_gets_a_stated_retention(env):
    kept = retentions("--create", "--retention-days", 2, env=env)
    assert kept == ["kept for 2 days"] * 4 + ["kept until gathered"]


async def test_labels_that_had_the_brokers_retention_stop_expiring_and_nothing_else_changes(
    env, settings
):
    async with admin_client(settings) as admin:
        await admin.create_topics(
            [
                NewTopic(settings.labels, 1, 1, topic_configs={"max.message.bytes": "2000000"}),
                NewTopic(settings.scans, 1, 1, topic_configs={"retention.ms": "86400000"}),
            ]
        )
        # A broker learns of a topic a moment after the controller has made it.
        while not {settings.labels, settings.scans} <= set(await admin.list_topics()):  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert retentions("--create", env=env) == [
        "kept for 1 day",
        *["kept for 7 days"] * 3,
        "kept until gathered",
    ]
    async with admin_client(settings) as admin:
        asked = ConfigResource(ConfigResourceType.TOPIC, settings.labels, {"max.message.bytes": ""})
        (response,) = await admin.describe_configs([asked])
    assert response.to_object()["resources"][0]["config_entries"][0]["config_value"] == "2000000"
