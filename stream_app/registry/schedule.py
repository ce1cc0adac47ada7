"""When each site is next due to be retrained. It follows from Redis, so it outlasts a restart."""

from datetime import timedelta

from pydantic import BaseModel, ConfigDict

from schemas.times import milliseconds, now_ms
from stream_app.registry.fleet import ApiStatus, Fleet
from stream_app.registry.retrainings import SURVEY_PAUSE, Retrainings
from stream_app.registry.store import Registry
from stream_app.settings import Settings

RETRY_AFTER = timedelta(hours=1)
"""For a first failure, such as on a laptop that has just woken. A second waits its usual turn."""
_MS = timedelta(milliseconds=1)


class NextRun(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    at_ms: int
    """In the past if it is due."""
    waits_for_survey: bool = False
    """Whether it is put off, since a survey on the page has not been trained yet."""


class RetrainingSchedule:
    def __init__(self, settings: Settings) -> None:
        self._registry, self._fleet = Registry(settings), Fleet(settings)
        self._retrainings = Retrainings(settings)

    def announced(self, site: str) -> NextRun | None:
        """By the running API that retrains most often, if any does."""
        apis = self._fleet.running(ApiStatus)
        every_s = min(filter(None, (api.retrains_every_s for api in apis)), default=None)
        return self.next_run(site, timedelta(seconds=every_s)) if every_s else None

    def next_run(self, site: str, every: timedelta) -> NextRun | None:
        """None for a site with no live version, whose first is for its surveyor to ask for."""
        if not self._registry.active(site):
            return None
        last = next(iter(self._retrainings.runs(site)), None)
        if last:
            is_retry = (last.outcome, last.times) == ("failed", 1)
            since_ms, wait = last.ended_ms, min(every, RETRY_AFTER) if is_retry else every
        else:
            history = self._registry.history(site)
            since_ms, wait = milliseconds(history[0].at) if history else 0, every
        # A run that was dated by a clock far ahead must not put the next off for as long.
        at_ms = since_ms + wait // _MS if since_ms < now_ms() + every // _MS else now_ms()

        surveyed_ms = self._retrainings.surveyed_ms(site) or 0
        finished_ms = surveyed_ms + SURVEY_PAUSE // _MS
        if surveyed_ms > (last.started_ms if last else 0) and finished_ms > at_ms:
            return NextRun(at_ms=finished_ms, waits_for_survey=True)
        return NextRun(at_ms=at_ms)
