"""Real recorders, on the real servers."""

import pytest

from benchmarks.faults.recorders import on_both_databases
from schemas.times import now_ms
from stream_app.kafka.topics import admin_client, create_topics
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.queries import Whereabouts
from tests.recording import events_on_topic, publish, walk, with_database
from tests.support import eventually, refusal, run_apart


async def test_killed_recorders_give_what_an_undisturbed_one_does(stack, postgresql):
    for run in (await on_both_databases(stack, postgresql, kills=2, seed=1)).values():
        assert (run.other_stays, run.other_events) == (0, 0)
        assert min(run.stays, run.events) > 500


def test_it_waits_for_a_database_that_is_away(start_recorder, settings, postgresql):
    recorder = start_recorder(WAYFIX_DATABASE=postgresql.new_database())
    postgresql.stop()
    try:
        publish(settings, walk("Ward", "Hall", "Hall"))
        eventually(lambda: "Cannot use the database" in recorder.get("/readyz"))
    finally:
        postgresql.start()
        postgresql.wait()
    eventually(lambda: len(events_on_topic(settings)) == 3)
    recorder.stop()
    assert "cart" not in recorder.log.read_text()


def test_a_topic_that_is_made_again_is_read_from_its_start(start_recorder, settings, sqlite_url):
    async def make_again():
        async with admin_client(settings) as admin:
            await admin.delete_topics([settings.positions])
            while settings.positions in await admin.list_topics():
                pass
        await create_topics(settings, partitions=4)

    publish(settings, walk(*"AAA"))
    (recorder := start_recorder()).has_read(3)
    recorder.stop()
    run_apart(make_again())
    publish(settings, walk(*"BBCCC", start_s=10))
    start_recorder().has_read(5)
    stays = Whereabouts(Database(with_database(settings, sqlite_url))).stays
    assert [one.zone for one in stays("default", "cart", 0, now_ms(), 9)] == [*"ABC"]


@pytest.mark.parametrize(
    ("variables", "words"),
    [
        ({"WEBHOOKS": "hunter2"}, "WAYFIX_WEBHOOKS"),
        ({"WEBHOOKS": "http://127.0.0.1:1/hunter2"}, "WAYFIX_WEBHOOK_SECRET"),
        ({"MQTT_PUBLISH": "events"}, "needs a broker"),
        ({}, "wayfix topics --create"),
    ],
)
def test_a_wrong_setting_ends_it_with_a_sentence(env, sqlite_url, variables, words):
    own = {f"WAYFIX_{name}": value for name, value in variables.items()}
    line = refusal(
        "recorder", env=env | own | {"WAYFIX_DATABASE": sqlite_url, "WAYFIX_LOG_LEVEL": "ERROR"}
    )
    assert words in line
    assert "hunter2" not in line
