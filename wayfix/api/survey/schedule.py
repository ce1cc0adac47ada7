"""Retraining each site whenever it is due, one at a time."""

import asyncio
import logging
from contextlib import suppress
from datetime import timedelta
from typing import NoReturn

from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.registry import Registry
from stream_app.registry.schedule import RetrainingSchedule
from stream_app.settings import Settings
from trainer.releases.retraining.outcome import Outcome
from wayfix.api.survey.training import Training

log = logging.getLogger(__name__)

LONGEST_POLL_S = 60
"""Between looks at the clock. One long sleep would not count the time that a laptop is shut."""
VERSIONS_KEPT = 20
"""Of a site, once a scheduled run has added one, since nobody is there to prune."""


async def retrain_when_due(settings: Settings, every: timedelta) -> NoReturn:
    registry, training = Registry(settings), Training(settings)
    schedule = RetrainingSchedule(settings)

    async def retrain_if_due(site: str) -> None:
        next_run = await asyncio.to_thread(schedule.next_run, site, every)
        if next_run and next_run.at_ms <= now_ms() and (result := await training.scheduled(site)):
            log.info("The scheduled retraining of site %r ended as %s.", site, result.outcome)
            if result.outcome in {Outcome.PROMOTED, Outcome.REFUSED}:
                await asyncio.to_thread(registry.prune, site, VERSIONS_KEPT)

    while True:
        await asyncio.sleep(min(LONGEST_POLL_S, every.total_seconds() / 4))
        with suppress(ServerError):  # What is due now will still be when Redis is back.
            for site in await asyncio.to_thread(registry.sites):
                try:
                    await retrain_if_due(site)
                except ServerError:
                    raise
                except Exception as error:  # noqa: BLE001 - The API must go on taking scans.
                    log.warning("Site %r cannot be retrained: %s", site, error)
