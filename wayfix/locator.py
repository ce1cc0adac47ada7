"""Locating scans with no servers, from Python or from a file."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from schemas import Invalid, Position, Scan
from schemas.decoding import decode, refusal, scan_time_ms
from stream_app.engine.engine import Engine
from stream_app.engine.model import Model
from stream_app.engine.positions import PositionFields, Query, answer
from stream_app.settings import Search, Settings
from trainer.surveys.files import ROWS_PER_BATCH, ScanFile

ScanLike = Scan | Mapping[str, Any] | str | bytes


class Locator:
    """One model, giving the answers that a worker would give."""

    def __init__(self, engine: Engine, default_site: str = "default") -> None:
        self._engine = engine
        self._default_site = default_site

    @classmethod
    def load(
        cls, path: str | os.PathLike[str], device: str | None = None, search: Search | None = None
    ) -> Self:
        """Raises `WayfixError` for a folder that is no model, or a damaged one."""
        settings = Settings.load(device=device, search=search)
        engine = Engine(Model.read(Path(path)), settings.device, settings.search)
        return cls(engine, settings.default_site)

    @property
    def version(self) -> str:
        return self._engine.version

    def locate(self, scans: Iterable[ScanLike]) -> list[Position | Invalid]:
        """An answer for each scan, in order. A scan is a `Scan`, a dict, or JSON text."""
        if isinstance(scans, Scan | Mapping | str | bytes):
            raise TypeError("locate() takes several scans: put a single one in a list")
        results: list[Position | Invalid] = []
        checked = map(_checked, scans)
        while batch := list(islice(checked, ROWS_PER_BATCH)):
            results += [
                Position.model_validate(result) if isinstance(result, dict) else result
                for result in self._answer(batch, len(results) + 1)
            ]
        return results

    def locate_file(self, path: Path) -> Iterator[list[PositionFields | Invalid]]:
        """The answers to a file's rows, a batch at a time, with positions as plain dicts."""
        for first, rows in ScanFile(path).numbered_batches():
            yield self._answer([row.decode(Scan) for row in rows], first)

    def _answer(
        self, scans: Sequence[Scan | Invalid], first_number: int
    ) -> list[PositionFields | Invalid]:
        site = self._default_site
        queries = [
            Query(scan, scan.site or site, scan.scan_id or str(number), scan_time_ms(scan, None))
            for number, scan in enumerate(scans, first_number)
            if isinstance(scan, Scan)
        ]
        positions = iter(answer(self._engine, queries)[0] if queries else ())
        return [next(positions) if isinstance(scan, Scan) else scan for scan in scans]


def _checked(scan: ScanLike) -> Scan | Invalid:
    if isinstance(scan, str):
        scan = scan.encode(errors="surrogatepass")
    if isinstance(scan, bytes):
        return decode(scan, Scan)
    try:
        return Scan.model_validate(scan)
    except ValidationError as error:
        return refusal(error)
