"""An import, and the Parquet file that holds it."""

import json
from collections import Counter
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from pydantic import BaseModel

from stream_app.engine.arrays import Doubles, Floats, Ints, Mask
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.ranges import RangeReadings
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.frame import Frame
from stream_app.engine.model.manifest import Cell, cell_numbers
from stream_app.engine.model.units import Unit
from stream_app.errors import InputError
from trainer.atomic import replace_file
from trainer.surveys.survey import Survey

FORMAT_VERSION = 1
PLAIN_COLUMNS = ("device", "device_type", "zone", "time_s", "moved_m", "east_m", "north_m")
"""Stored as the survey has them. A scan's id covers none of them, nor its readings' ages."""


class ImportSummary(BaseModel):
    name: str
    source: str
    added_at: datetime
    scans: int
    devices: dict[str, int]
    first: datetime
    last: datetime


@dataclass(frozen=True)
class Import:
    """The scans that arrived together, and can be taken back together."""

    name: str
    source: str
    added_at: datetime
    survey: Survey

    def with_only(self, scans: Mask) -> "Import":
        return (
            self if scans.all() else replace(self, survey=self.survey.take(np.flatnonzero(scans)))
        )

    def in_frame(self, frame: Frame) -> "Import":
        return replace(self, survey=self.survey.in_frame(frame))

    def times_s(self) -> Doubles:
        """A scan that gave no time takes that of its import."""
        return np.nan_to_num(self.survey.time_s, nan=self.added_at.timestamp())

    def summary(self) -> ImportSummary:
        return ImportSummary(
            name=self.name,
            source=self.source,
            added_at=self.added_at,
            scans=len(self.survey),
            devices=dict(Counter(self.survey.device).most_common()),
            first=datetime.fromtimestamp(self.times_s().min(), UTC),
            last=datetime.fromtimestamp(self.times_s().max(), UTC),
        )


def write_table(path: Path, table: pa.Table) -> None:
    stream = pa.BufferOutputStream()
    parquet.write_table(table, stream, compression="zstd", write_page_checksum=True)
    replace_file(path, stream.getvalue().to_pybytes())


def read_table(path: Path, columns: list[str] | None = None) -> pa.Table:
    try:
        with parquet.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read(columns).replace_schema_metadata(file.schema_arrow.metadata)
    except FileNotFoundError:
        raise
    except (pa.ArrowException, OSError):
        raise InputError(f"The labels in {path} are damaged: restore the file.") from None
    if table.schema.metadata and (found := about_of(table)["format_version"]) != FORMAT_VERSION:
        raise InputError(f"{path} has format {found}, and this Wayfix reads {FORMAT_VERSION}.")
    return table


def about_of(table: pa.Table) -> dict[str, Any]:
    about: dict[str, Any] = json.loads(table.schema.metadata[b"wayfix"])
    return about


def table_of(import_: Import) -> pa.Table:
    survey, readings = import_.survey, import_.survey.readings
    names = pa.array(survey.access_points.names, pa.large_string())
    columns = {
        "id": survey.ids,
        "x": survey.xy[:, 0],
        "y": survey.xy[:, 1],
        "building": survey.building,
        "floor": survey.floor,
        "access_points": pa.LargeListArray.from_arrays(
            readings.starts, names.take(readings.columns)
        ),
        "dbm": pa.LargeListArray.from_arrays(readings.starts, readings.dbm),
        **{name: getattr(survey, name) for name in PLAIN_COLUMNS},
    }
    if readings.age_s is not None:
        columns["age_s"] = pa.LargeListArray.from_arrays(readings.starts, readings.age_s)
    if ranges := readings.ranges:
        columns["anchors"] = pa.LargeListArray.from_arrays(
            ranges.starts, names.take(ranges.columns)
        )
        columns["range_m"] = pa.LargeListArray.from_arrays(ranges.starts, ranges.metres)
    about = {
        "format_version": FORMAT_VERSION,
        "source": import_.source,
        "added_at": import_.added_at.isoformat(timespec="microseconds"),
        "crs": survey.crs,
        "unit": survey.unit,
    }
    return pa.table(columns, metadata={"wayfix": json.dumps(about)})


def import_of(table: pa.Table, name: str) -> Import:
    about, (access_points, readings) = about_of(table), _readings_of(table)
    for column in {"east_m", "north_m"}.difference(table.column_names):  # As release 0.1 wrote it.
        table = table.append_column(column, [np.full(len(table), np.nan)])
    labelled = [*map(Cell, table["building"].to_pylist(), table["floor"].to_pylist())]
    cells = sorted(set(labelled))
    survey = Survey(
        access_points,
        readings,
        cells,
        cell_numbers(labelled, cells),
        np.column_stack([table["x"].to_numpy(), table["y"].to_numpy()]),
        **{column: table[column].to_numpy() for column in PLAIN_COLUMNS},
        site=np.full(len(table), "", object),
        file=np.array([f"import {name}, scan"] * len(table), object),
        line=np.arange(1, len(table) + 1),
        ids=table["id"].to_numpy(),
        crs=about["crs"],
        unit=Unit(*unit) if (unit := about.get("unit")) else None,
    )
    return Import(name, about["source"], datetime.fromisoformat(about["added_at"]), survey)


def _readings_of(table: pa.Table) -> tuple[AccessPoints, Readings]:
    lists = [
        table[one].combine_chunks()
        for one in ("access_points", "anchors")
        if one in table.column_names
    ]
    names = [one.flatten().dictionary_encode() for one in lists]
    spellings = [one.dictionary.to_pylist() for one in names]
    access_points = AccessPoints.among(chain.from_iterable(spellings))

    def rows_and_columns(at: int) -> tuple[Ints, Ints]:
        rows = np.repeat(np.arange(len(table)), lists[at].value_lengths().to_numpy())
        return rows, access_points.columns(spellings[at])[names[at].indices.to_numpy()]

    age_s = _each_reading(table, "age_s") if "age_s" in table.column_names else None
    # Release 0.1 kept an address's prefix, which may have put it elsewhere in the order.
    readings = Readings.normalised(
        len(table), *rows_and_columns(0), _each_reading(table, "dbm"), age_s
    )
    if "range_m" not in table.column_names:
        return access_points, readings
    ranges = RangeReadings.normalised(
        len(table), *rows_and_columns(1), _each_reading(table, "range_m")
    )
    return access_points, readings.with_ranges(ranges)


def _each_reading(table: pa.Table, column: str) -> Floats:
    return np.array(table[column].combine_chunks().flatten())
