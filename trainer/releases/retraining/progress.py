"""Telling Redis how far a retraining has come and how it ended, for the survey page."""

import threading
from collections.abc import Callable, Iterator
from contextlib import suppress

from pydantic import ValidationError

from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.registry.retrainings import RetrainingProgress, Retrainings
from stream_app.settings import Settings
from trainer.releases.retraining.result import RetrainingResult
from trainer.training.job import Progress

REPORT_EVERY_S = 0.5
"""Often enough for a bar that moves."""
STOPPED = "The retraining was stopped before it had finished."


class ReportedProgress:
    """A retraining goes on if Redis will not take its reports."""

    def __init__(self, settings: Settings, site: str, shown: Progress) -> None:
        self._retrainings, self._site, self._shown = Retrainings(settings), site, shown
        self._now = RetrainingProgress(started_ms=now_ms(), step="Reading the labels")
        self.earlier: RetrainingResult | None = None
        """How the last retraining ended, once this one has begun."""

    def __call__(self, steps: range, title: str) -> Iterator[int]:
        for done, step in enumerate(self._shown(steps, title)):
            self._now.step, self._now.done = title, done / len(steps)
            yield step
        self.begin("Tuning")

    def begin(self, step: str) -> None:
        self._now.step, self._now.done = step, None

    def run(self, retrain: Callable[[], RetrainingResult]) -> RetrainingResult:
        """Reports on it meanwhile, and records how it ended."""
        with suppress(ServerError, ValidationError):
            _, earlier = self._retrainings.latest(self._site)
            self.earlier = RetrainingResult.model_validate_json(earlier) if earlier else None
        result = RetrainingResult.of_failure(self._site, ServerError(STOPPED))
        with suppress(ServerError):  # What is left if this process is killed.
            self._retrainings.note_result(self._site, result.model_dump_json().encode())
        has_ended = threading.Event()
        reporting = threading.Thread(target=self._report, args=[has_ended], daemon=True)
        reporting.start()
        try:
            return (result := retrain())
        except Exception as error:
            result = RetrainingResult.of_failure(self._site, error)
            raise
        finally:
            has_ended.set()
            reporting.join()
            with suppress(ServerError):
                self._retrainings.finish(self._site, result.model_dump_json().encode())

    def _report(self, has_ended: threading.Event) -> None:
        while not has_ended.is_set():
            with suppress(ServerError):
                self._retrainings.report(self._site, self._now)
            has_ended.wait(REPORT_EVERY_S)
