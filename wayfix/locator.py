"""Locating scans with no servers, from Python or from a file."""

import logging
import os
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from itertools import chain, starmap
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar, cast, overload

from schemas import Invalid, Position, Scan, Sighting, Skipped
from schemas.decoding import from_fields
from stream_app.engine.engine import Engine
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.model.files import Model
from stream_app.engine.positions import PositionFields, PositionStruct, as_fields, positions_of
from stream_app.engine.runtime.memory import collector_paused
from stream_app.engine.tracking import Observations, Tracker
from stream_app.records import DecodedRecord
from stream_app.settings import Search, Settings
from trainer.surveys.files.merging import RowMerger
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.rows import (
    DEVICE_OF_LINE,
    DecodedRow,
    Row,
    in_batches,
    is_device_of_line,
    names_no_device,
)
from trainer.surveys.files.scan_file import ScanFile

if TYPE_CHECKING:
    from wayfix.tables import DataFrame

log = logging.getLogger(__name__)

TableT = TypeVar("TableT", bound="DataFrame")
ScanLike = Scan | Sighting | Mapping[str, Any] | str | bytes
Answer = PositionStruct | Invalid | Skipped
_as_position = Position.__pydantic_validator__.validate_python
"""What `model_validate` calls, without its overhead for each position."""


class Locator:
    """One model, giving the answers that a worker would give. Tracks go on from call to call."""

    def __init__(
        self,
        engine: Engine,
        default_site: str = "default",
        *,
        track: bool = True,
        window_s: float | None = None,
    ) -> None:
        self._engine = engine
        self._default_site, self._window_s = default_site, window_s
        self._has_warned = False
        self._unfinished: RowMerger | None = None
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
        return cls(
            engine, settings.default_site, track=settings.track, window_s=settings.sighting_window_s
        )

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
        more: bool = False,
    ) -> TableT: ...

    @overload
    def locate(
        self, scans: Iterable[ScanLike], *, more: bool = False
    ) -> list[Position | Invalid | Skipped]: ...

    def locate(
        self,
        scans: "DataFrame | Iterable[ScanLike]",
        *,
        columns: Mapping[str, str | Sequence[str]] | None = None,
        date_order: str | None = None,
        more: bool = False,
    ) -> object:
        """An answer for each scan, in order.

        A scan is a `Scan`, a dict, or JSON text. A pandas, Polars or Arrow table is read as a file
        would be, and gets a table of the same kind.

        Sightings are merged into scans, and the end of the call closes every window. With `more`,
        open windows wait for a later call, as a worker's do.
        """
        if isinstance(scans, Scan | Sighting | Mapping | str | bytes):
            raise TypeError("locate() takes several scans: put a single one in a list")
        if hasattr(scans, "__arrow_c_stream__"):
            from wayfix import tables  # noqa: PLC0415 - Arrow is slow to import.

            if tables.is_table(scans):
                file = ScanFile(tables.to_arrow(scans), ReadOptions.of(columns, date_order))
                rows = (map(_as_row, one) for one in self.locate_file(file, more=more))
                with collector_paused():
                    return tables.joined_like(scans, map(tables.batch_of, rows))
        numbered = enumerate(cast("Iterable[ScanLike]", scans), 1)
        given = (starmap(_record, batch) for batch in in_batches(numbered))
        # An iterator may wait for long, or make garbage of its own.
        with collector_paused() if isinstance(scans, Sequence) else nullcontext():
            return [*chain.from_iterable(map(_as_models, self._answers(given, more=more)))]

    def locate_file(self, file: ScanFile, *, more: bool = False) -> Iterator[list[Answer]]:
        """The answers to a file's scans, a batch at a time, with positions as plain structs."""
        return self._answers(file.decoded_batches(), more=more, is_pipe=not file.can_be_read_again)

    def _answers(
        self, batches: Iterable[Iterable[DecodedRow]], *, more: bool, is_pipe: bool = False
    ) -> Iterator[list[Answer]]:
        merger = self._unfinished or RowMerger(self._default_site, self._window_s)
        self._unfinished = merger if more else None
        for batch in merger.live(batches) if more else merger.batches(batches, is_pipe=is_pipe):
            scans = [one for one in batch if isinstance(one, DecodedRecord)]
            positions = iter(self._positions(scans) if scans else ())
            yield [next(positions) if isinstance(one, DecodedRecord) else one for one in batch]

    def _positions(self, scans: Sequence[DecodedRecord]) -> list[PositionStruct]:
        engine, tracker = self._engine, self._tracker
        batch = QueryBatch.of(scans, engine.access_points)
        if batch.readings.ranges and not (engine.takes_ranges or self._has_warned):
            self._has_warned = True
            log.warning("The scans' ranges are not used, since the model was trained with none.")
        single = engine.locate(batch.readings, with_posterior=bool(tracker or engine.zones))
        tracked = None
        if tracker:
            observations = Observations.of(batch)
            if any(map(names_no_device, batch.device_ids)):
                observations = observations._replace(devices=[*map(_device_of, scans)])
            tracked = tracker.track(single, observations)
        return positions_of(engine, batch, single, tracked)


def _device_of(scan: DecodedRecord) -> Hashable:
    """A scan that names no device must not continue the track of an earlier call's row."""
    is_unnamed = is_device_of_line(scan.scan.device_id, scan.record.offset)
    return object() if is_unnamed else (scan.site, scan.scan.device_id)


def _record(number: int, scan: ScanLike) -> DecodedRow:
    if type(scan) is not dict and isinstance(scan, Sighting):
        return number, number, [scan]
    if isinstance(scan, str):
        scan = scan.encode(errors="surrogatepass")
    if isinstance(scan, bytes):
        return number, number, Row(number, scan).decode(Scan, number)
    return number, number, from_fields(scan, Scan, DEVICE_OF_LINE % number, number)


def _as_models(answers: list[Answer]) -> list[Position | Invalid | Skipped]:
    return [_as_position(one) if isinstance(one, dict) else one for one in map(as_fields, answers)]


def _as_row(answer: Answer) -> PositionFields:
    return fields if isinstance(fields := as_fields(answer), dict) else fields.model_dump()
