"""From the engine's arrays to position events."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
import numpy as np
from pydantic import BaseModel

from schemas import Invalid, InvalidReason, NoFixReason
from schemas.forms.output import OutputFormat
from schemas.times import rfc3339
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.model.manifest import NO_FLOOR, Cell
from stream_app.engine.no_fix import why_no_fix
from stream_app.engine.zones import NO_ZONE

T = TypeVar("T")
PositionFields = dict[str, Any]
"""The fields of a `schemas.Position`. Building the class would cost more than locating."""
ENCODER = msgspec.json.Encoder(enc_hook=BaseModel.model_dump)
"""It writes a position in half the time that pydantic takes."""


def positions_of(
    engine: Engine, batch: QueryBatch, single: Fixes, tracked: Fixes | None
) -> list[PositionFields]:
    fixes = tracked or single
    located = _with_zones_alone if fixes.zone_alone else _with_coordinates
    positions = located(engine, batch, single, tracked)
    for row in np.flatnonzero(~fixes.located).tolist():
        positions[row] = _no_fix(positions[row], *why_no_fix(engine, batch, fixes, row))
    for position, scan in zip(positions, batch.scans, strict=True):
        if scan.meta is not None:
            position["meta"] = scan.meta
    return positions


def _with_coordinates(
    engine: Engine, batch: QueryBatch, single: Fixes, tracked: Fixes | None
) -> list[PositionFields]:
    fixes, cells, version = tracked or single, engine.manifest.cells, engine.version
    # The estimate's fields are spelled out, since merging in a dict for each scan costs more.
    positions = [
        {
            "schema_version": 1,
            "device_id": query.scan.device_id,
            "site": query.site,
            "scan_id": query.scan_id,
            "time": time,
            "status": "located",
            "building": building,
            "floor": floor,
            "x": x,
            "y": y,
            "accuracy_m": radius,
            "floor_confidence": confidence,
            "model": version,
        }
        for query, time, (building, floor), x, y, radius, confidence in zip(
            batch.queries, _times(batch), *_columns(fixes, cells), strict=True
        )
    ]
    _add_site_fields(positions, engine, fixes)
    if tracked:
        _add_singles(positions, single, cells)
    return positions


def _with_zones_alone(
    engine: Engine, batch: QueryBatch, single: Fixes, tracked: Fixes | None
) -> list[PositionFields]:
    rows = zip(batch.queries, _times(batch), _zone_fields(engine, tracked or single), strict=True)
    positions = [
        {
            "schema_version": 1,
            "device_id": query.scan.device_id,
            "site": query.site,
            "scan_id": query.scan_id,
            "time": time,
            "status": "located",
            **fields,
            "model": engine.version,
        }
        for query, time, fields in rows
    ]
    if tracked:
        for position, fields in zip(positions, _zone_fields(engine, single), strict=True):
            position["single"] = fields
    return positions


def _zone_fields(engine: Engine, fixes: Fixes) -> Iterator[PositionFields]:
    """With the building and the floor only where the zone's labels named them."""
    assert engine.zones  # noqa: S101
    zones, chances = engine.zones.likeliest(fixes)
    sure = np.column_stack([chances, fixes.cell_confidence]).round(3).tolist()
    rows = zip(fixes.cell.tolist(), zones.tolist(), sure, strict=True)
    for cell, zone, (chance, cell_chance) in rows:
        building, floor = engine.manifest.cells[cell]
        fields: PositionFields = {}
        if floor != NO_FLOOR:
            fields = {"building": building, "floor": floor, "floor_confidence": cell_chance}
        elif building:
            fields = {"building": building, "floor_confidence": cell_chance}
        yield fields | {"zone": engine.manifest.zones[zone], "zone_confidence": chance}


def in_format(
    answers: list[PositionFields | T], form: OutputFormat
) -> Sequence[PositionFields | T | Invalid]:
    """A position that the form cannot say is refused, so that it is not lost."""
    if form is OutputFormat.WAYFIX:
        return answers
    return [
        one
        if not isinstance(one, dict)
        else form.of(one) or Invalid(reason=InvalidReason.NO_FIX, detail=one["detail"])
        for one in answers
    ]


def _columns(fixes: Fixes, cells: Sequence[Cell]) -> list[Iterable[Any]]:
    """Cells, x, y, radii and confidences."""
    return [
        map(cells.__getitem__, fixes.cell.tolist()),
        *fixes.xy.T.tolist(),
        fixes.radius_m.astype(np.float64).round(2).tolist(),
        fixes.cell_confidence.astype(np.float64).round(3).tolist(),
    ]


def _add_singles(positions: list[PositionFields], single: Fixes, cells: Sequence[Cell]) -> None:
    rows = zip(positions, *_columns(single, cells), strict=True)
    for position, (building, floor), x, y, radius, confidence in rows:
        position["single"] = {
            "building": building,
            "floor": floor,
            "x": x,
            "y": y,
            "accuracy_m": radius,
            "floor_confidence": confidence,
        }


def _add_site_fields(positions: list[PositionFields], engine: Engine, fixes: Fixes) -> None:
    frame = engine.manifest.frame
    if (lon_lat := frame.lon_lat(fixes.xy)) is not None:
        for position, lon, lat in zip(positions, *lon_lat.T.tolist(), strict=True):
            position["lat"], position["lon"] = lat, lon
    elif (unit_m := frame.metres_per_unit[0]) != 1:
        for position in positions:
            position["metres_per_unit"] = unit_m
    if not engine.manifest.is_surveyed:
        for position in positions:
            position["unsurveyed"] = True
    if engine.zones:
        zones, chances = engine.zones.likeliest(fixes)
        names, chances = engine.manifest.zones, chances.round(3)
        for position, zone, chance in zip(positions, zones.tolist(), chances.tolist(), strict=True):
            if zone != NO_ZONE:
                position["zone"], position["zone_confidence"] = names[zone], chance


def _times(batch: QueryBatch) -> list[str | None]:
    return [None if one.time_ms is None else rfc3339(one.time_ms) for one in batch.queries]


def _no_fix(position: PositionFields, reason: NoFixReason, detail: str) -> PositionFields:
    kept = ("schema_version", "device_id", "site", "scan_id", "time")
    return {name: position[name] for name in kept} | {
        "status": "no_fix",
        "reason": reason,
        "detail": detail,
        "model": position["model"],
    }
