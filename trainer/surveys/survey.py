"""A survey in memory: sparse readings, and a label for each scan."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from schemas import Invalid, LabelledScan
from schemas.decoding import scan_time_ms
from stream_app.engine.access_points import AccessPoints
from stream_app.engine.manifest import Cell
from stream_app.engine.readings import Doubles, Ints, Readings
from stream_app.errors import InputError
from trainer.surveys.files import ScanFile
from trainer.surveys.rows import Row


@dataclass(frozen=True)
class Survey:
    access_points: AccessPoints
    readings: Readings
    cells: list[Cell]
    cell: Ints
    xy: Doubles
    device: NDArray[np.object_]
    time_s: Doubles
    """NaN where the scan gave none."""
    crs: str | None = None

    @classmethod
    def of(cls, scans: Sequence[LabelledScan]) -> Self:
        signals = [scan.wifi for scan in scans]
        access_points = AccessPoints.among(chain.from_iterable(signals))
        labelled = [Cell(scan.label.building or "", scan.label.floor) for scan in scans]
        cells = sorted(set(labelled))
        return cls(
            access_points,
            access_points.encode(signals),
            cells,
            cell_numbers(labelled, cells),
            np.array([(scan.label.x, scan.label.y) for scan in scans]),
            np.array([scan.device_id for scan in scans], dtype=object),
            np.array([scan_time_ms(scan, None) for scan in scans], dtype=np.float64) / 1000,
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One survey, which knows only the access points that it heard."""
        access_points = AccessPoints.among(chain.from_iterable(part.heard() for part in parts))
        cells = sorted({part.cells[cell] for part in parts for cell in np.unique(part.cell)})
        return cls(
            access_points,
            Readings.joined([part.readings_for(access_points) for part in parts]),
            cells,
            np.concatenate([part.cell_among(cells) for part in parts]),
            np.concatenate([part.xy for part in parts]),
            np.concatenate([part.device for part in parts]),
            np.concatenate([part.time_s for part in parts]),
            parts[0].crs,
        )

    def __len__(self) -> int:
        return len(self.readings)

    def heard(self) -> list[str]:
        columns = np.flatnonzero(np.bincount(self.readings.columns))
        return [self.access_points.names[column] for column in columns.tolist()]

    def take(self, scans: Ints) -> "Survey":
        taken = replace(
            self,
            readings=self.readings.take(scans),
            cell=self.cell[scans],
            xy=self.xy[scans],
            device=self.device[scans],
            time_s=self.time_s[scans],
        )
        return Survey.joined([taken])

    def readings_for(self, access_points: AccessPoints) -> Readings:
        if access_points.names == self.access_points.names:
            return self.readings
        return self.readings.renumbered(access_points.columns(self.access_points.names))

    def cell_among(self, cells: Sequence[Cell]) -> Ints:
        return cell_numbers(self.cells, cells)[self.cell]

    def digest(self) -> str:
        digest = hashlib.sha256(json.dumps([self.access_points.names, self.cells]).encode())
        readings = self.readings
        for array in readings.starts, readings.columns, readings.dbm, self.cell, self.xy:
            digest.update(array.tobytes())
        return digest.hexdigest()


def cell_numbers(wanted: Iterable[Cell], cells: Sequence[Cell]) -> Ints:
    """Each wanted cell's place in `cells`, or -1."""
    numbers = {cell: number for number, cell in enumerate(cells)}
    return np.array([numbers.get(cell, -1) for cell in wanted], dtype=np.int64)


def read_survey(path: Path) -> Survey:
    """Stops at the first row that is no labelled scan, so that none vanishes unreported."""

    def labelled(row: Row) -> LabelledScan:
        scan = row.decode(LabelledScan)
        if isinstance(scan, Invalid):
            raise InputError(f"{path}, line {row.line}, is no labelled scan: {scan.detail}.")
        return scan

    file = ScanFile(path)
    parts = [Survey.of([labelled(row) for row in rows]) for rows in file.batches()]
    if not parts:
        raise InputError(f"{path} holds no scans.")
    return replace(Survey.joined(parts), crs=file.crs)
