"""Locating scans with no servers, from Python or from a file."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast, overload

from schemas import Invalid, Position, Scan, Skipped
from schemas.decoding import Decoded, from_fields
from schemas.times import scan_time_ms
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.model.files import Model
from stream_app.engine.positions import PositionFields, positions_of
from stream_app.engine.tracking import Observations, Tracker
from stream_app.settings import Search, Settings
from trainer.surveys.files.json_text import ROWS_PER_BATCH
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.rows import DEVICE_OF_LINE, Row, is_device_of_line
from trainer.surveys.files.scan_file import ScanFile

if TYPE_CHECKING:
    from wayfix.tables import DataFrame

TableT = TypeVar("TableT", bound="DataFrame")
ScanLike = Scan | Mapping[str, Any] | str | bytes
Answer = PositionFields | Invalid | Skipped
_as_position = Position.__pydantic_validator__.validate_python
"""What `model_validate` calls, without its overhead for each position."""
_Record = tuple[int, int, Decoded[Scan]]
"""Its number, which is its scan's default id, its line, and what it holds."""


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
    def has_coordinates(self) -> bool:
        """False for a model that answers with zones alone."""
        return self._engine.manifest.has_coordinates

    @property
    def crs(self) -> str | None:
        """The system of `x` and `y`, or None for local coordinates."""
        return self._engine.manifest.frame.crs

    @property
    def metres_per_unit(self) -> tuple[float, float]:
        """The length of one unit of `x`, and of `y`."""
        return self._engine.manifest.frame.metres_per_unit

    @overload
    def locate(
        self,
        scans: TableT,
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        date_order: str | None = None,
    ) -> TableT: ...

    @overload
    def locate(self, scans: Iterable[ScanLike]) -> list[Position | Invalid | Skipped]: ...

    def locate(
        self,
        scans: "DataFrame | Iterable[ScanLike]",
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        date_order: str | None = None,
    ) -> object:
        """An answer for each scan, in order.

        A scan is a `Scan`, a dict, or JSON text. A pandas, Polars or Arrow table is read as a file
        would be, and gets a table of the same kind.
        """
        if isinstance(scans, Scan | Mapping | str | bytes):
            raise TypeError("locate() takes several scans: put a single one in a list")
        if hasattr(scans, "__arrow_c_stream__"):
            from wayfix import tables  # noqa: PLC0415 - Arrow is slow to import.

            if tables.is_table(scans):
                file = ScanFile(tables.to_arrow(scans), ReadOptions.of(columns, date_order))
                batches = (map(_as_fields, answers) for answers in self.locate_file(file))
                return tables.joined_like(scans, map(tables.batch_of, batches))
        results: list[Position | Invalid | Skipped] = []
        numbered = enumerate(cast("Iterable[ScanLike]", scans), 1)
        while batch := [*starmap(_record, islice(numbered, ROWS_PER_BATCH))]:
            results += [
                _as_position(result) if isinstance(result, dict) else result
                for result in self._answer(batch)
            ]
        return results

    def locate_file(self, file: ScanFile) -> Iterator[list[Answer]]:
        """The answers to a file's scans, a batch at a time, with positions as plain dicts."""
        for first, rows in file.numbered_batches():
            yield self._answer(
                [(at, row.line, row.decode(Scan, at)) for at, row in enumerate(rows, first)]
            )

    def _answer(self, records: Sequence[_Record]) -> list[Answer]:
        site, queries, lines = self._default_site, [], []
        for number, line, scans in records:
            for scan in scans:
                if isinstance(scan, Scan):
                    scan_id, time_ms = scan.scan_id or str(number), scan_time_ms(scan, None)
                    queries.append(Query(scan, scan.site or site, scan_id, time_ms))
                    lines.append(line)
        positions = iter(self._positions(queries, lines) if queries else ())
        return [
            next(positions) if isinstance(scan, Scan) else scan
            for _, _, scans in records
            for scan in scans
        ]

    def _positions(self, queries: Sequence[Query], lines: Sequence[int]) -> list[PositionFields]:
        engine, tracker = self._engine, self._tracker
        batch = QueryBatch.of(queries, engine.access_points)
        single = engine.locate(batch.readings, with_posterior=bool(tracker or engine.zones))
        tracked = None
        if tracker:
            # A scan that names no device must not continue the track of an earlier call's row.
            observations = Observations.of(batch)
            devices = [
                object() if is_device_of_line(scan.device_id, line) else device
                for device, scan, line in zip(observations.devices, batch.scans, lines, strict=True)
            ]
            tracked = tracker.track(single, observations._replace(devices=devices))
        return positions_of(engine, batch, single, tracked)


def _record(number: int, scan: ScanLike) -> _Record:
    if isinstance(scan, str):
        scan = scan.encode(errors="surrogatepass")
    if isinstance(scan, bytes):
        return number, number, Row(number, scan).decode(Scan, number)
    return number, number, from_fields(scan, Scan, DEVICE_OF_LINE % number, number)


def _as_fields(answer: Answer) -> PositionFields:
    return answer if isinstance(answer, dict) else answer.model_dump()
