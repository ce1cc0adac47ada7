"""A survey in memory: sparse readings, and a label for each scan."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain, starmap
from typing import Self

import numpy as np
from numpy.typing import NDArray

from schemas import LabelledScan
from schemas.times import scan_time_ms
from stream_app.engine.arrays import Doubles, Hashes, Ints, Mask
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.queries import motion_of
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.inputs.sparse_rows import mix_bits
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import NO_FLOOR, Cell, cell_numbers
from stream_app.engine.model.units import Unit
from trainer.surveys.coordinates import converted, frame_around
from trainer.surveys.files.rows import is_device_of_line

Texts = NDArray[np.object_]
EACH_SCAN = (
    "xy",
    "device",
    "device_type",
    "zone",
    "time_s",
    "moved_m",
    "east_m",
    "north_m",
    "site",
    "ids",
    "file",
    "line",
)
"""The arrays with a value for each scan that are cut and joined as they stand."""


@dataclass(frozen=True)
class Survey:
    access_points: AccessPoints
    readings: Readings
    cells: list[Cell]
    cell: Ints
    xy: Doubles
    """NaN where the label is a zone alone."""
    device: Texts
    device_type: Texts
    zone: Texts
    """Empty where the label names none, as is a device's type."""
    time_s: Doubles
    """NaN where the scan gave none."""
    moved_m: Doubles
    """Since the device's last scan, by its own sensors. NaN where they said nothing."""
    east_m: Doubles
    """The same for its displacement, as is `north_m`."""
    north_m: Doubles
    site: Texts
    """Empty where the scan names none."""
    ids: Hashes
    """Equal for scans that were read with the same readings and label, from whatever file.
    They leave out the zone, so that one can be renamed or corrected."""
    file: Texts
    """With `line`, where each scan was read, as in "survey.csv, line" and 8."""
    line: Ints
    crs: str | None = None
    unit: Unit | None = None
    """Of x and y, where the file or the user has named one."""
    notes: tuple[str, ...] = ()
    """What was made of its file."""

    @classmethod
    def of(
        cls, scans: Sequence[LabelledScan], file: str = "scan", lines: Sequence[int] = ()
    ) -> Self:
        access_points = AccessPoints.named_in(scans)
        labels = [scan.label for scan in scans]
        labelled = [
            (label.building or "", NO_FLOOR if label.floor is None else label.floor)
            for label in labels
        ]
        cells = sorted(starmap(Cell, set(labelled)))
        readings, cell = access_points.readings_of(scans), cell_numbers(labelled, cells)
        xy = np.array([(label.x, label.y) for label in labels], np.float64) + 0.0  # No minus zero.
        zone = np.array([label.zone or "" for label in labels], dtype=object)
        ids = _ids_of(_reading_hashes(readings, access_points), cells, cell, xy)
        moved_m, east_m, north_m = motion_of([scan.motion for scan in scans]).T
        return cls(
            access_points,
            readings,
            cells,
            cell,
            xy,
            np.array([scan.device_id for scan in scans], dtype=object),
            np.array([scan.device_type or "" for scan in scans], dtype=object),
            zone,
            np.array([scan_time_ms(scan, None) for scan in scans], dtype=np.float64) / 1000,
            moved_m,
            east_m,
            north_m,
            np.array([scan.site or "" for scan in scans], dtype=object),
            ids,
            np.array([file] * len(scans), dtype=object),
            np.array(lines or range(1, len(scans) + 1)),
        )

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One survey, which knows only the access points that it heard."""
        access_points = AccessPoints.among(chain.from_iterable(part.heard() for part in parts))
        cells = sorted({part.cells[cell] for part in parts for cell in np.unique(part.cell)})
        first = next((part for part in parts if part.is_placed.any()), parts[0])
        return cls(
            access_points,
            Readings.joined([part.readings_for(access_points) for part in parts]),
            cells,
            np.concatenate([part.cell_among(cells) for part in parts]),
            **{name: np.concatenate([getattr(part, name) for part in parts]) for name in EACH_SCAN},
            crs=first.crs,
            unit=first.unit,
            notes=(),
        )

    def __len__(self) -> int:
        return len(self.readings)

    @property
    def is_placed(self) -> Mask:
        """Each scan's label has coordinates."""
        return ~np.isnan(self.xy[:, 0])

    @property
    def has_coordinates(self) -> bool:
        """Any label has. `kinds.of_one_kind` leaves a survey in which all have, or none."""
        return bool(self.is_placed.any())

    @property
    def building(self) -> Texts:
        return np.array([cell.building for cell in self.cells], object)[self.cell]

    @property
    def floor(self) -> Ints:
        return np.array([cell.floor for cell in self.cells])[self.cell]

    @property
    def motion(self) -> Doubles:
        """A row for each scan: the distance that it reports, and its displacement."""
        return np.column_stack([self.moved_m, self.east_m, self.north_m])

    def heard(self) -> list[str]:
        return [self.access_points.names[one] for one in self.readings.heard_columns().tolist()]

    def take(self, scans: Ints) -> "Survey":
        fields = {name: getattr(self, name)[scans] for name in ("cell", *EACH_SCAN)}
        return Survey.joined([replace(self, readings=self.readings.take(scans), **fields)])

    def moved_to(self, xy: Doubles) -> "Survey":
        ids = _ids_of(self.reading_hashes(), self.cells, self.cell, xy + 0.0)
        return replace(self, xy=xy, ids=ids)

    def of_site(self, site: str) -> "Survey | None":
        """The scans that name it, and those that name none."""
        scans = np.flatnonzero((self.site == site) | (self.site == ""))
        return replace(self.take(scans), notes=self.notes) if len(scans) else None

    def by_site(self, default_site: str) -> dict[str, "Survey"]:
        sites, site = np.unique(
            np.where(self.site == "", default_site, self.site), return_inverse=True
        )
        return {name: self.take(np.flatnonzero(site == at)) for at, name in enumerate(sites)}

    def reading_hashes(self) -> Hashes:
        """Equal for scans with the same readings, whatever their labels."""
        return _reading_hashes(self.readings, self.access_points)

    def without(self, names: Iterable[str]) -> "Survey":
        """As if these access points had never been heard."""
        readings = self.readings.without(self.access_points.columns(names))
        return Survey.joined([replace(self, readings=readings)])

    def frame(self) -> Frame:
        if not self.has_coordinates:
            return Frame(crs=None, origin=(0, 0), metres_per_unit=(1, 1))
        return frame_around(self.xy[self.is_placed], self.crs, self.unit)

    def in_frame(self, frame: Frame) -> "Survey":
        return self.in_system(frame.crs, frame.unit)

    def in_system(self, crs: str | None, unit: Unit | None) -> "Survey":
        xy = converted(self.xy, self.crs, self.unit, crs, unit) if self.has_coordinates else self.xy
        return replace(self, xy=xy, crs=crs, unit=unit)

    def device_numbers(self) -> Ints:
        """Scans that name no device each get their own, in order, whatever lines they were on."""
        is_own = np.fromiter(map(is_device_of_line, self.device, self.line.tolist()), bool)
        numbers: Ints = np.cumsum(is_own) - 1
        numbers[~is_own] = is_own.sum() + np.unique(self.device[~is_own], return_inverse=True)[1]
        return numbers

    def in_track_order(self) -> Ints:
        """The scans' numbers, by device and then by time."""
        return np.lexsort([self.time_s, np.unique(self.device, return_inverse=True)[1]])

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
        if readings.ranges:
            digest.update(readings.ranges.hashes().tobytes())
        digest.update(hashes_of(self.zone[~self.is_placed]).tobytes())
        return digest.hexdigest()


def _ids_of(ids: Hashes, cells: list[Cell], cell: Ints, xy: Doubles) -> Hashes:
    """From the hashes of the scans' readings. NaN has many patterns of bits, and infinity one."""
    for part in (
        hashes_of(map(json.dumps, cells))[cell],
        *np.nan_to_num(xy, nan=np.inf).view(np.uint64).T,
    ):
        ids = mix_bits(ids + part)
    return ids


def _reading_hashes(readings: Readings, access_points: AccessPoints) -> Hashes:
    return readings.hashes(hashes_of(access_points.names))


def hashes_of(texts: Iterable[str]) -> Hashes:
    digests = (hashlib.blake2b(text.encode(), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8")
