"""Running `wayfix retrain` for the survey page or the schedule, in a process of its own."""

import asyncio
import os
from contextlib import suppress
from http import HTTPStatus
from typing import Any, Literal, NoReturn

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import from_json

from schemas.times import now_ms
from stream_app.errors import ServerError
from stream_app.registry.retrainings import (
    GONE_AFTER,
    RetrainingProgress,
    RetrainingRun,
    Retrainings,
)
from stream_app.registry.schedule import NextRun, RetrainingSchedule
from stream_app.settings import Settings
from stream_app.settings.fields import variable_of
from trainer.releases.retraining.outcome import RetrainingOutcome
from wayfix.api.http.errors import RequestError
from wayfix.stack.child import WAYFIX, failure_cause

SCHEDULED_NICENESS = 5
"""Nobody waits for a scheduled run, so it gives way to a worker or a surveyor's training. It
holds its site's labels meanwhile, so it must not starve either."""


class TrainingState(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    now_ms: int
    state: Literal["none", "running", "done"]
    started_ms: int | None = None
    step: str | None = None
    done: float | None = None
    """The share of that step, if it is known."""
    result: dict[str, Any] | None = None
    """As `wayfix retrain --json` prints it."""
    runs: list[RetrainingRun]
    """The latest first."""
    next_run: NextRun | None
    """Null unless an API retrains by itself, and the site has a live version."""


class Training:
    """One site at a time, since a training takes a core and most of a gigabyte."""

    def __init__(self, settings: Settings) -> None:
        self._settings, self._retrainings = settings, Retrainings(settings)
        self._schedule = RetrainingSchedule(settings)
        self._site: str | None = None
        self._asked = asyncio.Queue[str]()

    async def state(self, site: str) -> TrainingState:
        return await asyncio.to_thread(self._state, site)

    def _state(self, site: str) -> TrainingState:
        progress, result = self._retrainings.latest(site)
        state = TrainingState(
            runs=self._retrainings.runs(site),
            next_run=self._schedule.announced(site),
            now_ms=now_ms(),
            state="none",
        )
        if progress:
            return state.model_copy(update={"state": "running", **progress.model_dump()})
        if result:
            state.state, state.result = "done", from_json(result)
        return state

    async def start(self, site: str) -> None:
        """Does nothing if the site is being trained, by whatever process."""
        if self._site not in {None, site}:
            raise RequestError(HTTPStatus.CONFLICT, "another site is being trained: try again soon")
        if await self._claim(site):
            self._site = site
            self._asked.put_nowait(site)

    async def run(self) -> NoReturn:
        while True:
            await self._carry_out(await self._asked.get(), is_scheduled=False)
            self._site = None

    async def scheduled(self, site: str) -> RetrainingOutcome | None:
        """None if the site is being trained. It does not take a surveyor's turn."""
        if not await self._claim(site):
            return None
        return RetrainingOutcome.model_validate_json(await self._carry_out(site, is_scheduled=True))

    async def _claim(self, site: str) -> bool:
        progress = RetrainingProgress(started_ms=now_ms(), step="Starting")
        return await asyncio.to_thread(self._retrainings.claim, site, progress)

    async def _carry_out(self, site: str, *, is_scheduled: bool) -> bytes:
        async with asyncio.TaskGroup() as tasks:
            renewing = tasks.create_task(self._keep_claim(site))
            result = await self._retrained(site, is_scheduled=is_scheduled)
            renewing.cancel()
        with suppress(ServerError):
            await asyncio.to_thread(self._retrainings.finish, site, result)
        return result

    async def _keep_claim(self, site: str) -> NoReturn:
        """On a busy machine, the trainer may take a minute to make its first report."""
        while True:
            await asyncio.sleep(GONE_AFTER.total_seconds() / 6)
            with suppress(ServerError):
                await asyncio.to_thread(self._retrainings.renew, site)

    async def _retrained(self, site: str, *, is_scheduled: bool) -> bytes:
        """Its result. It gives that to Redis itself, unless it fails early or is killed."""
        settings = self._settings
        shared = {"kafka": settings.kafka, "redis": settings.redis.get_secret_value()}
        shared["labels_dir"] = str(settings.labels_dir)
        environment = os.environ | {variable_of(name): value for name, value in shared.items()}
        environment.pop(f"{variable_of('redis')}_FILE", None)
        first = () if is_scheduled else ("--first",)
        try:
            process = await asyncio.create_subprocess_exec(
                *(*WAYFIX, "retrain", f"--site={site}", "--json", *first),
                stdin=asyncio.subprocess.DEVNULL,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.PIPE,
                env=environment,
            )
        except (OSError, ValueError) as error:
            return _failure(site, f"The trainer could not be started: {error}.")
        if is_scheduled:
            with suppress(OSError):
                os.setpriority(os.PRIO_PROCESS, process.pid, SCHEDULED_NICENESS)
        try:
            result, said = await process.communicate()
        finally:
            if process.returncode is None:
                process.terminate()
        with suppress(ValidationError):  # It may have died as it printed.
            RetrainingOutcome.model_validate_json(result)
            return result
        is_killed = (process.returncode or 0) < 0
        cause = "it was killed, perhaps for lack of memory" if is_killed else failure_cause(said)
        return _failure(site, f"The trainer stopped: {cause}.")


def _failure(site: str, detail: str) -> bytes:
    return RetrainingOutcome.of_failure(site, ServerError(detail)).model_dump_json().encode()
