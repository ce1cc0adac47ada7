"""From the engine's arrays to position events."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from schemas import NoFixReason, Scan
from stream_app.engine.engine import MIN_KNOWN_ACCESS_POINTS, Engine, Fixes

PositionFields = dict[str, Any]
"""The fields of a `schemas.Position`. Building the class would cost more than locating."""


@dataclass(slots=True)
class Query:
    """A scan, with what it left open settled from its record or its row."""

    scan: Scan
    site: str
    scan_id: str
    time_ms: int | None


def answer(engine: Engine, queries: Sequence[Query]) -> tuple[list[PositionFields], Fixes]:
    """A position for each of one query or more, and the arrays behind them."""
    fixes = engine.locate(engine.access_points.encode([query.scan.wifi for query in queries]))
    cells, version = engine.manifest.cells, engine.version
    positions = [
        {
            "schema_version": 1,
            "device_id": query.scan.device_id,
            "site": query.site,
            "scan_id": query.scan_id,
            "time": time,
            "status": "located",
            "building": cells[cell].building,
            "floor": cells[cell].floor,
            "x": x,
            "y": y,
            "accuracy_m": radius,
            "floor_confidence": confidence,
            "model": version,
        }
        for query, time, cell, x, y, radius, confidence in zip(
            queries,
            _rfc3339([query.time_ms for query in queries]),
            fixes.cell.tolist(),
            fixes.xy[:, 0].tolist(),
            fixes.xy[:, 1].tolist(),
            fixes.radius_m.astype(np.float64).round(2).tolist(),
            fixes.cell_confidence.astype(np.float64).round(3).tolist(),
            strict=True,
        )
    ]
    if (lon_lat := engine.manifest.frame.lon_lat(fixes.xy)) is not None:
        for position, (lon, lat) in zip(positions, lon_lat.tolist(), strict=True):
            position["lat"], position["lon"] = lat, lon
    for row in np.flatnonzero(~fixes.located).tolist():
        positions[row] = _withheld(positions[row], *_why_no_fix(fixes, row))
    for position, query in zip(positions, queries, strict=True):
        if query.scan.meta is not None:
            position["meta"] = query.scan.meta
    return positions, fixes


def _rfc3339(times_ms: list[int | None]) -> list[str | None]:
    texts = np.datetime_as_string(np.array(times_ms, "datetime64[ms]"), timezone="UTC").tolist()
    return [None if text == "NaT" else text for text in texts]


def _why_no_fix(fixes: Fixes, row: int) -> tuple[NoFixReason, str]:
    if not fixes.heard[row]:
        return NoFixReason.NO_READINGS, "the scan heard no access point"
    if fixes.known[row] >= MIN_KNOWN_ACCESS_POINTS:
        return NoFixReason.OUTSIDE_SURVEY, "the scan is like none in the survey"
    return NoFixReason.TOO_FEW_KNOWN_ACCESS_POINTS, (
        f"the model knows {fixes.known[row]} of the {fixes.heard[row]} access points heard,"
        f" and needs {MIN_KNOWN_ACCESS_POINTS}"
    )


def _withheld(position: PositionFields, reason: NoFixReason, detail: str) -> PositionFields:
    kept = ("schema_version", "device_id", "site", "scan_id", "time")
    return {name: position[name] for name in kept} | {
        "status": "no_fix",
        "reason": reason,
        "detail": detail,
        "model": position["model"],
    }
