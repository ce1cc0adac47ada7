"""Labels stay on their topic until their own site has gathered them."""

import asyncio
import json
import time
from dataclasses import replace

from tests.support import make_live, records_on, zoned
from trainer.labels.gathering import gather
from trainer.labels.trimming import trim_labels
from trainer.releases.retraining.steps import Retraining
from trainer.training.job import no_progress

DAY_S = 86_400


async def send(stream, scans, days_ago=0):
    options = {"partition": 0, "timestamp_ms": round(1000 * (time.time() - days_ago * DAY_S))}
    topic = stream.settings.labels
    acks = [await stream.producer.send(topic, json.dumps(one).encode(), **options) for one in scans]
    await asyncio.gather(*acks)


async def test_only_labels_that_are_gathered_and_a_week_old_are_deleted(
    stream, settings, walk_scans
):
    async def left_after_gathering(site):
        await gather(settings, site, bool, commit=True)
        await trim_labels(settings)
        return [one.offset for one in await records_on(settings, settings.labels)]

    for site, days_ago in ("a", 40), ("b", 30), ("a", 20), ("a", 2):
        await send(stream, [walk_scans[days_ago] | {"site": site}], days_ago)
    assert await left_after_gathering("c") == [0, 1, 2, 3]
    assert await left_after_gathering("a") == [1, 2, 3]
    assert await left_after_gathering("b") == [3]


async def test_a_label_sent_again_with_a_zone_corrects_the_stored_one(
    stream, settings, registry, paper_model, survey, survey_scans
):
    make_live(registry, "default", paper_model)
    job = Retraining(settings, "default", no_progress)
    job.store.add(survey, "first", even_if_removed=True)
    assert (await asyncio.to_thread(job.run, gathers=True)).outcome == "nothing_new"
    await send(stream, [*zoned(survey_scans, east="Esat"), *zoned(survey_scans), *survey_scans])
    dry = await asyncio.to_thread(replace(job, dry_run=True).run, gathers=True)
    assert not job.store.imports()[0].survey.zone.any()
    assert (await asyncio.to_thread(job.run, gathers=True)).candidate == dry.candidate
    assert registry.fetch_live("default").manifest.zones == ["East", "West"]
