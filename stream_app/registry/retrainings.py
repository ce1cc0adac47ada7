"""How far each site's retraining has come, and how its latest ones ended."""

from datetime import timedelta

from pydantic import BaseModel, ConfigDict
from pydantic_core import from_json

from schemas.times import now_ms
from stream_app.registry.connection import Connection

GONE_AFTER = timedelta(seconds=30)
"""A retraining that has said nothing for this long has died."""
RUNS_KEPT = 10
"""Of each site. Its history has every version that went live."""
SURVEY_PAUSE = timedelta(days=3)
"""A survey that nobody has added to for this long is finished. One may pause for a weekend."""


class RetrainingProgress(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    started_ms: int
    step: str
    done: float | None = None
    """The share of that step, if it is known."""


class RetrainingRun(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    started_ms: int
    ended_ms: int
    outcome: str
    detail: str
    times: int = 1
    """How many in a row ended so, if they failed or found nothing new. This is the last."""

    @property
    def made_a_version(self) -> bool:
        return self.outcome in {"promoted", "refused"}


class Retrainings(Connection):
    def claim(self, site: str, progress: RetrainingProgress) -> bool:
        """False if one is under way."""
        with self._redis() as redis:
            key = self._keys(site).retraining
            return bool(redis.set(key, progress.model_dump_json(), ex=GONE_AFTER, nx=True))

    def report(self, site: str, progress: RetrainingProgress) -> None:
        with self._redis() as redis:
            redis.set(self._keys(site).retraining, progress.model_dump_json(), ex=GONE_AFTER)

    def renew(self, site: str) -> None:
        """Keeps its latest report from expiring."""
        with self._redis() as redis:
            redis.expire(self._keys(site).retraining, GONE_AFTER)

    def note_result(self, site: str, result: bytes) -> None:
        """As JSON."""
        with self._redis() as redis:
            redis.set(self._keys(site).retrained, result)

    def finish(self, site: str, result: bytes) -> None:
        """A trainer and the API that started it both call this, and the first notes the run."""
        progress, _ = self.latest(site)
        self.note_result(site, result)
        if progress:
            ended = {"started_ms": progress.started_ms, "ended_ms": now_ms()}
            self._note_run(site, RetrainingRun.model_validate(from_json(result) | ended))
        with self._redis() as redis:
            redis.delete(self._keys(site).retraining)

    def _note_run(self, site: str, run: RetrainingRun) -> None:
        key, runs = self._keys(site).runs, self.runs(site)
        # Or a fortnight with nothing new would push out the last run that did something.
        is_repeat = bool(runs) and runs[0].outcome == run.outcome and not run.made_a_version
        with self._redis() as redis:
            if is_repeat:
                run.times += runs[0].times
                redis.lset(key, 0, run.model_dump_json())
            else:
                redis.lpush(key, run.model_dump_json())
                redis.ltrim(key, 0, RUNS_KEPT - 1)

    def runs(self, site: str) -> list[RetrainingRun]:
        """The latest first."""
        with self._redis() as redis:
            stored = redis.lrange(self._keys(site).runs, 0, -1)
        return [*map(RetrainingRun.model_validate_json, stored)]

    def note_surveying(self, site: str) -> None:
        """The survey page has changed what would be trained."""
        with self._redis() as redis:
            redis.set(self._keys(site).surveyed, now_ms(), ex=SURVEY_PAUSE)

    def surveyed_ms(self, site: str) -> int | None:
        """When it last did, unless that survey is finished."""
        with self._redis() as redis:
            stored = redis.get(self._keys(site).surveyed)
        return int(stored) if stored else None

    def latest(self, site: str) -> tuple[RetrainingProgress | None, bytes | None]:
        """The one under way, and the last result as JSON."""
        keys = self._keys(site)
        with self._redis() as redis:
            progress, result = redis.mget(keys.retraining, keys.retrained)
        return progress and RetrainingProgress.model_validate_json(progress), result
