"""Where is it, and where was it. Each question reads a few rows by an index."""

from collections.abc import Sequence
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, PlainSerializer, SkipValidation
from pydantic_core import from_json
from sqlalchemy import ColumnElement, Row, Select, func, select

from schemas import Position
from schemas.times import Timestamp, datetime_of, now_ms
from stream_app.recorder.store import outages
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.tables import devices, events, searchable, stays

COMMIT_DELAY_MS = 3000
"""A row is committed within this of being stamped, so later changes are asked for twice."""
StoredPosition = SkipValidation[Annotated[Position, PlainSerializer(dict)]]
"""It is passed on as it was published."""


class DeviceAnswer(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    device_id: str
    site: str
    position: StoredPosition | None
    """Its latest located one, by the scan's own time."""
    zone: str | None
    """That of its stay, which changes a moment after the position's, once that is confirmed."""
    since: Timestamp | None
    """The start of its stay. Null if it is getting no fix."""
    last_heard: Timestamp
    """The time of its latest scan, with a fix or not."""
    silent: bool


class Stay(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    zone: str | None
    """Null for a stay at a spot."""
    building: str | None
    floor: int | None
    since: Timestamp
    until: Timestamp | None
    """Null while it lasts."""
    position: StoredPosition
    """From a minute in, or its first."""


class ZoneCount(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    zone: str
    devices: int = 0
    """All whose last stay is there."""
    silent: int = 0
    """How many of those are silent."""


class DeviceRow(NamedTuple):
    site: str
    device_id: str
    position: str | None
    zone: str | None
    since_ms: int | None
    heard_ms: int
    is_silent: bool
    building: str | None = None
    floor: int | None = None
    """Of its stay, as are the building and the zone."""


class Changes(NamedTuple):
    devices: list[DeviceRow]
    cursor: int
    erasures: int
    """It grows when devices are forgotten or expire."""


class StoredEvent(NamedTuple):
    number: int
    site: str
    device_id: str
    recorded_ms: int
    event: str


def _every_site() -> Select[Any]:
    """A loose index scan: one step for each site, where DISTINCT would read every device."""
    first = select(func.min(devices.c.site).label("site"))
    found = first.cte(recursive=True)
    following = first.where(devices.c.site > found.c.site).scalar_subquery()
    found = found.union_all(select(following).where(found.c.site.is_not(None)))
    return select(found).where(found.c.site.is_not(None))


_DEVICE = select(*devices.c[DeviceRow._fields])
_SITES = _every_site()


class Whereabouts:
    def __init__(self, database: Database) -> None:
        self._database = database

    def sites(self, device_id: str | None = None) -> list[str]:
        """Those with any device, or with this one."""
        own = select(devices.c.site).where(devices.c.device_id == device_id)
        return sorted(site for (site,) in self._rows(_SITES if device_id is None else own))

    def device(self, site: str, device_id: str, at_ms: int | None = None) -> DeviceAnswer | None:
        """None if nothing is known of it, or nothing from that time or before."""
        own = _DEVICE.where(devices.c.site == site, devices.c.device_id == device_id)
        with self._database.reading() as connection:
            if (row := connection.execute(own).first()) is None:
                return None
            if at_ms is None or at_ms >= row.heard_ms:
                return _answer(DeviceRow(*row))
            stay = connection.execute(_last_stay(site, device_id, at_ms)).first()
        return stay and _answer_from(stay, at_ms)

    def devices(
        self, site: str, *, after: str, limit: int, q: str | None = None, **equal: object
    ) -> list[DeviceAnswer]:
        """In the order of their ids. `equal` may have a zone, a building and a floor."""
        wanted: list[ColumnElement[bool]] = [devices.c.site == site, devices.c.device_id > after]
        wanted += [devices.c[name] == value for name, value in equal.items() if value is not None]
        if q:
            wanted.append(devices.c.search_text.contains(searchable(q), autoescape=True))
        rows = self._rows(_DEVICE.where(*wanted).order_by(devices.c.device_id).limit(limit))
        return [_answer(DeviceRow(*row)) for row in rows]

    def stays(
        self, site: str, device_id: str, since_ms: int, until_ms: int, limit: int
    ) -> list[Stay]:
        """Those that overlap that time, the earliest first."""
        later = _own_stays(site, device_id).where(
            stays.c.since_ms > since_ms, stays.c.since_ms <= until_ms
        )
        with self._database.reading() as connection:
            first = connection.execute(_last_stay(site, device_id, since_ms)).first()
            rows = [*connection.execute(later.order_by(stays.c.since_ms).limit(limit))]
        if first and (first.since_ms == since_ms or (first.until_ms or until_ms + 1) > since_ms):
            rows.insert(0, first)
        return [*map(_stay, rows[:limit])]

    def zones(self, site: str) -> list[ZoneCount]:
        """Those with any device."""
        columns = devices.c.zone, devices.c.is_silent
        counts = select(*columns, func.count()).where(devices.c.site == site).group_by(*columns)
        found: dict[str, ZoneCount] = {}
        for zone, is_silent, count in self._rows(counts):
            if zone is not None:
                own = found.setdefault(zone, ZoneCount(zone=zone))
                own.devices += count
                own.silent += count * is_silent
        return [*found.values()]

    def changes(self, site: str | None, after: int | None) -> Changes:
        """The devices of one site or of all that have changed since a cursor, or else every one."""
        cursor = now_ms() - COMMIT_DELAY_MS
        # Even all sites are named, so that the index by site and time is used.
        is_there = devices.c.site.in_(_SITES) if site is None else devices.c.site == site
        changed = _DEVICE.where(is_there, devices.c.recorded_ms > (after or 0))
        erasures = self.erasures()
        return Changes([DeviceRow(*row) for row in self._rows(changed)], cursor, erasures)

    def events(self, after: int, limit: int) -> list[StoredEvent]:
        """Of every site, by their numbers."""
        later = select(events).where(events.c.number > after).order_by(events.c.number)
        return [StoredEvent(*row) for row in self._rows(later.limit(limit))]

    def last_event(self) -> int:
        return int(self._database.summary().last_event)

    def erasures(self) -> int:
        return int(self._database.summary().erasures)

    def interruptions(self, site: str) -> list[outages.Interruption]:
        return outages.interruptions(self._database, site)

    def _rows(self, query: Select[*tuple[Any, ...]]) -> Sequence[Row[*tuple[Any, ...]]]:
        with self._database.reading() as connection:
            return connection.execute(query).all()


def _own_stays(site: str, device_id: str) -> Select[Any]:
    return select(stays).where(stays.c.device_id == device_id, stays.c.site == site)


def _last_stay(site: str, device_id: str, at_ms: int) -> Select[Any]:
    begun = _own_stays(site, device_id).where(stays.c.since_ms <= at_ms)
    return begun.order_by(stays.c.since_ms.desc()).limit(1)


def _answer(row: DeviceRow) -> DeviceAnswer:
    return DeviceAnswer(
        device_id=row.device_id,
        site=row.site,
        position=from_json(row.position) if row.position else None,
        zone=row.zone,
        since=datetime_of(row.since_ms) if row.since_ms else None,
        last_heard=datetime_of(row.heard_ms),
        silent=row.is_silent,
    )


def _answer_from(stay: Row[Any], at_ms: int) -> DeviceAnswer:
    """Between stays, it was silent or had no fix, and the one before says where it was last."""
    is_over = stay.until_ms is not None and stay.until_ms < at_ms
    position, heard_ms = stay.first_position, stay.since_ms
    if stay.settled_position and stay.settled_ms <= at_ms:
        position, heard_ms = stay.settled_position, stay.settled_ms
    heard_ms = stay.until_ms if is_over else heard_ms
    return _answer(
        DeviceRow(stay.site, stay.device_id, position, stay.zone, stay.since_ms, heard_ms, is_over)
    )


def _stay(row: Row[Any]) -> Stay:
    return Stay(
        zone=row.zone,
        building=row.building,
        floor=row.floor,
        since=datetime_of(row.since_ms),
        until=datetime_of(row.until_ms) if row.until_ms else None,
        position=from_json(row.settled_position or row.first_position),
    )
