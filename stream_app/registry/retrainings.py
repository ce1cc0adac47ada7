"""How far each site's retraining has come, and how its last one ended."""

from datetime import timedelta

from pydantic import BaseModel, ConfigDict

from stream_app.registry.connection import Connection

GONE_AFTER = timedelta(seconds=30)
"""A retraining that has said nothing for this long has died."""


class RetrainingProgress(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    started_ms: int
    step: str
    done: float | None = None
    """The share of that step, if it is known."""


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
        self.note_result(site, result)
        with self._redis() as redis:
            redis.delete(self._keys(site).retraining)

    def latest(self, site: str) -> tuple[RetrainingProgress | None, bytes | None]:
        """The one under way, and the last result as JSON."""
        keys = self._keys(site)
        with self._redis() as redis:
            progress, result = redis.mget(keys.retraining, keys.retrained)
        return progress and RetrainingProgress.model_validate_json(progress), result
