"""Single-scan answers from each site's live version, with concurrent requests in one batch."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import NoReturn

import torch

from schemas import Invalid
from schemas.forms.find3 import site_among
from schemas.forms.output import OutputFormat
from stream_app.engine.positions import PositionFields, as_fields
from stream_app.engine.runtime.memory import freeze_imports
from stream_app.errors import ServerError
from stream_app.records import DecodedRecord
from stream_app.service.answering import answer_by_site
from stream_app.service.live_versions import LiveVersions
from stream_app.service.sites import ServedSite
from stream_app.settings import Settings
from stream_app.settings.fields import USUAL_BATCH_SIZE
from wayfix.api import metrics

Answer = PositionFields | Invalid


class BatchLocator:
    def __init__(self, settings: Settings) -> None:
        torch.set_num_threads(settings.threads)
        freeze_imports()
        untracked = {"track": False, "output_format": OutputFormat.WAYFIX}
        self._versions = LiveVersions(settings.model_copy(update=untracked), observed=False)
        self._batch_size = settings.batch_size or USUAL_BATCH_SIZE
        self._waiting: list[tuple[list[DecodedRecord], asyncio.Future[list[Answer]]]] = []
        self._has_work = asyncio.Event()

    async def locate(self, queries: list[DecodedRecord]) -> list[Answer]:
        if not self._has_sites_of(queries):
            await self._versions.catch_up()
            if not (self._has_sites_of(queries) or self._versions.is_current):
                raise ServerError("The site's model is not loaded, and Redis is away.")
        answers = asyncio.get_running_loop().create_future()
        self._waiting.append((queries, answers))
        self._has_work.set()
        return list(await answers)

    def _has_sites_of(self, queries: list[DecodedRecord]) -> bool:
        sites = self._versions.sites
        for query in queries:
            query.site = site_among(query.scan, sites) or query.site
        return all(query.site in sites for query in queries)

    async def run(self) -> None:
        await asyncio.gather(self._versions.follow(), self._answer_batches())

    async def _answer_batches(self) -> NoReturn:
        """A batch is whatever came while the one before was located, so none waits to fill."""
        loop, inference = asyncio.get_running_loop(), ThreadPoolExecutor(1, "inference")
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            requests, self._waiting = self._waiting, []
            queries = [query for own, _ in requests for query in own]
            sites = self._versions.sites
            answers = iter(await loop.run_in_executor(inference, self._answer, queries, sites))
            for own, future in requests:
                part = [*islice(answers, len(own))]
                if not future.done():
                    future.set_result(part)

    def _answer(
        self, queries: list[DecodedRecord], sites: Mapping[str, ServedSite]
    ) -> list[Answer]:
        answers: list[Answer] = []
        for first in range(0, len(queries), self._batch_size):
            batch = queries[first : first + self._batch_size]
            metrics.LOCATE_BATCH_SIZE.observe(len(batch))
            answers += map(as_fields, answer_by_site(batch, sites))
        return answers
