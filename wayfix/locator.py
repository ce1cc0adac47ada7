"""Locating scans with no servers, from Python or from a file."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, starmap
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from schemas import Invalid, Position, Scan, Skipped
from schemas.decoding import from_fields
from schemas.times import scan_time_ms
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.files import Model
from stream_app.engine.positions import PositionFields, positions_of
from stream_app.engine.tracking import Observations, Tracker
from stream_app.settings import Search, Settings
from trainer.surveys.files.columns import ColumnNames
from trainer.surveys.files.rows import Row
from trainer.surveys.files.scan_file import ROWS_PER_BATCH, ScanFile

ScanLike = Scan | Mapping[str, Any] | str | bytes
Answer = PositionFields | Invalid | Skipped


class Locator:
    """One model, giving the answers that a worker would give. Tracks go on from call to call."""

    def __init__(
        self, engine: Engine, default_site: str = "default", *, track: bool = True
    ) -> None:
        self._engine = engine
        self._default_site = default_site
        self._tracker = Tracker.of(engine.manifest, engine.zones) if track else None

    @classmethod
    def load(
        cls,
        path: str | os.PathLike[str],
        device: str | None = None,
        search: Search | None = None,
        *,
        track: bool | None = None,
    ) -> Self:
        """Raises `WayfixError` for a folder that is no model, or a damaged one."""
        settings = Settings.load(device=device, search=search, track=track)
        engine = Engine(Model.read(Path(path)), settings.device, settings.search)
        return cls(engine, settings.default_site, track=settings.track)

    @property
    def version(self) -> str:
        return self._engine.version

    @property
    def crs(self) -> str | None:
        """The system of `x` and `y`, or None for local coordinates."""
        return self._engine.manifest.frame.crs

    @property
    def metres_per_unit(self) -> tuple[float, float]:
        """The length of one unit of `x`, and of `y`."""
        return self._engine.manifest.frame.metres_per_unit

    def locate(self, scans: Iterable[ScanLike]) -> list[Position | Invalid | Skipped]:
        """An answer for each scan, in order. A scan is a `Scan`, a dict, or JSON text."""
        if isinstance(scans, Scan | Mapping | str | bytes):
            raise TypeError("locate() takes several scans: put a single one in a list")
        results: list[Position | Invalid | Skipped] = []
        checked = starmap(_checked, enumerate(scans, 1))
        while batch := list(islice(checked, ROWS_PER_BATCH)):
            results += [
                Position.model_validate(result) if isinstance(result, dict) else result
                for result in self._answer(batch, len(results) + 1)
            ]
        return results

    def locate_file(self, path: Path, columns: ColumnNames = ()) -> Iterator[list[Answer]]:
        """The answers to a file's rows, a batch at a time, with positions as plain dicts."""
        for first, rows in ScanFile(path, columns).numbered_batches():
            yield self._answer([row.decode(Scan) for row in rows], first)

    def _answer(self, scans: Sequence[Scan | Invalid | Skipped], first_number: int) -> list[Answer]:
        site = self._default_site
        queries = [
            Query(scan, scan.site or site, scan.scan_id or str(number), scan_time_ms(scan, None))
            for number, scan in enumerate(scans, first_number)
            if isinstance(scan, Scan)
        ]
        positions = iter(self._positions(queries) if queries else ())
        return [next(positions) if isinstance(scan, Scan) else scan for scan in scans]

    def _positions(self, queries: Sequence[Query]) -> list[PositionFields]:
        engine, tracker = self._engine, self._tracker
        batch = QueryBatch.of(queries, engine.access_points)
        single = engine.locate(batch.readings, with_posterior=bool(tracker or engine.zones))
        tracked = tracker.track(single, Observations.of(batch)) if tracker else None
        return positions_of(engine, batch, single, tracked)


def _checked(number: int, scan: ScanLike) -> Scan | Invalid | Skipped:
    if isinstance(scan, str):
        scan = scan.encode(errors="surrogatepass")
    if isinstance(scan, bytes):
        return Row(number, scan).decode(Scan)
    try:
        return Scan.model_validate(scan)
    except ValidationError:
        return from_fields(scan, Scan, Row(number, b"").key)
