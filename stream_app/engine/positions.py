"""From the engine's arrays to position events."""

from collections.abc import Iterable, Sequence
from functools import partial
from itertools import repeat
from typing import Any, TypeVar

import msgspec
import numpy as np
from pydantic import BaseModel

from schemas import Invalid, InvalidReason, NoFixReason
from schemas.forms.output import OutputFormat
from schemas.times import rfc3339
from stream_app.engine.arrays import Doubles
from stream_app.engine.engine import Engine
from stream_app.engine.fixes import Fixes
from stream_app.engine.inputs.queries import QueryBatch
from stream_app.engine.model.manifest import NO_FLOOR
from stream_app.engine.no_fix import why_no_fix
from stream_app.engine.zones import NO_ZONE

T = TypeVar("T")
PositionFields = dict[str, Any]
"""A position as JSON has it."""
ENCODER = msgspec.json.Encoder(enc_hook=BaseModel.model_dump)
_STEPS_IN_ONE = np.array([[100.0], [1000.0]])
"""A radius is given to two decimals, and a confidence to three."""


class SingleScanStruct(msgspec.Struct, omit_defaults=True, gc=False):
    """A `schemas.SingleScan`."""

    building: str | None = None
    floor: int | None = None
    x: float | None = None
    y: float | None = None
    accuracy_m: float | None = None
    floor_confidence: float | None = None
    zone: str | None = None
    zone_confidence: float | None = None


class PositionStruct(msgspec.Struct, omit_defaults=True, gc=False):
    """A `schemas.Position`. Building and writing that class would cost more than locating."""

    schema_version: int
    device_id: str
    site: str
    scan_id: str
    time: str | None
    status: str
    building: str | None = None
    floor: int | None = None
    x: float | None = None
    y: float | None = None
    accuracy_m: float | None = None
    floor_confidence: float | None = None
    reason: NoFixReason | None = None
    detail: str | None = None
    model: str = ""
    lat: float | None = None
    lon: float | None = None
    metres_per_unit: float | None = None
    unsurveyed: bool | None = None
    zone: str | None = None
    zone_confidence: float | None = None
    single: SingleScanStruct | None = None
    meta: dict[str, Any] | None = None


def positions_of(
    engine: Engine, batch: QueryBatch, single: Fixes, tracked: Fixes | None
) -> list[PositionStruct]:
    """They are made from columns, which come in the order of the structs' fields."""
    fixes, queries = tracked or single, batch.queries
    # Both kinds of fix go through each NumPy call together, since a small batch pays by the call.
    both = [tracked, single] if tracked else [single]
    xy = engine.manifest.frame.from_metres(np.array([one.metres for one in both]))
    estimates = [*map(partial(_estimates, engine), both, _numbers(both, xy))]
    singles: Iterable[SingleScanStruct | None] = repeat(None)
    if tracked:
        zones = _zones(engine, single) if single.zone_alone else ()
        singles = map(SingleScanStruct, *estimates[1], *zones)
    positions = [
        *map(
            PositionStruct,
            repeat(1),
            batch.device_ids,
            [query.site for query in queries],
            [query.scan_id for query in queries],
            [None if query.time_ms is None else rfc3339(query.time_ms) for query in queries],
            repeat("located"),
            *estimates[0],
            repeat(None),  # No reason, and no detail.
            repeat(None),
            repeat(engine.version),
            *_on_earth(engine, xy[0]),
            repeat(None if engine.manifest.is_surveyed else True),
            *_zones(engine, fixes),
            singles,
            batch.metas,
        )
    ]
    for row in (~fixes.located).nonzero()[0].tolist():
        positions[row] = _no_fix(positions[row], *why_no_fix(engine, batch, fixes, row))
    return positions


def as_fields(answer: PositionStruct | T) -> PositionFields | T:
    """A refusal stays as it is."""
    return msgspec.to_builtins(answer) if isinstance(answer, PositionStruct) else answer


def in_format(
    answers: list[PositionStruct | T], form: OutputFormat
) -> Sequence[PositionStruct | PositionFields | T | Invalid]:
    """A position that the form cannot say is refused, so that it is not lost."""
    if form is OutputFormat.WAYFIX:
        return answers
    return [
        form.of(msgspec.to_builtins(one))
        or Invalid(reason=InvalidReason.NO_FIX, detail=one.detail or "")
        if isinstance(one, PositionStruct)
        else one
        for one in answers
    ]


def _numbers(both: list[Fixes], xy: Doubles) -> Any:  # noqa: ANN401
    """For each, lists of x, y, radii and the floors' confidences."""
    precise = np.array([(one.radius_m, one.cell_confidence) for one in both], np.float64)
    rounded = np.rint(precise * _STEPS_IN_ONE) / _STEPS_IN_ONE
    return np.concatenate([xy.transpose(0, 2, 1), rounded], axis=1).tolist()


def _estimates(engine: Engine, fixes: Fixes, numbers: list[list[float]]) -> list[Iterable[Any]]:
    """Buildings and floors, and then the numbers."""
    cells = map(engine.manifest.cells.__getitem__, fixes.cell.tolist())
    if not fixes.zone_alone:
        return [*zip(*cells, strict=True), *numbers]
    # A zone has a building and a floor only where its labels named them.
    rows = (
        (building, None if floor == NO_FLOOR else floor, None, None, None, confidence)
        if building or floor != NO_FLOOR
        else (None,) * 6
        for (building, floor), confidence in zip(cells, numbers[-1], strict=True)
    )
    return [*zip(*rows, strict=True)]


def _on_earth(engine: Engine, xy: Doubles) -> list[Iterable[float | None]]:
    """Latitudes and longitudes, or else the length of a unit that is not the metre."""
    frame, nothing = engine.manifest.frame, repeat(None)
    if not engine.manifest.has_coordinates:
        return [nothing] * 3
    if (lon_lat := frame.lon_lat(xy)) is not None:
        longitudes, latitudes = lon_lat.T.tolist()
        return [latitudes, longitudes, nothing]
    unit_m = frame.metres_per_unit[0]
    return [nothing, nothing, nothing if unit_m == 1 else repeat(unit_m)]


def _zones(engine: Engine, fixes: Fixes) -> list[Iterable[Any]]:
    """Names, and their confidences."""
    if not engine.zones:
        return [repeat(None)] * 2
    zones, chances = engine.zones.likeliest(fixes)
    names = engine.manifest.zones
    rows = (
        (None, None) if zone == NO_ZONE else (names[zone], chance)
        for zone, chance in zip(zones.tolist(), chances.round(3).tolist(), strict=True)
    )
    return [*zip(*rows, strict=True)]


def _no_fix(position: PositionStruct, reason: NoFixReason, detail: str) -> PositionStruct:
    names = position.device_id, position.site, position.scan_id
    return PositionStruct(
        1,
        *names,
        position.time,
        "no_fix",
        reason=reason,
        detail=detail,
        model=position.model,
        meta=position.meta,
    )
