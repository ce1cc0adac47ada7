"""Writing positions' effects, in one transaction with the offsets that they came from.

Nothing is kept in memory between transactions, so any recorder can take up any partition.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import Connection, bindparam, select

from schemas.times import now_ms
from stream_app.kafka.following import Progress
from stream_app.recorder.history.changes import History, StayKey, new_device
from stream_app.recorder.history.device import DeviceState, KnownDevice
from stream_app.recorder.history.reports import PositionReport
from stream_app.recorder.history.silence import Outages
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.tables import (
    devices,
    events,
    forgotten,
    partitions,
    searchable,
    stays,
    summary,
)
from stream_app.registry.forgotten import digest_of
from stream_app.settings import Settings

KEYS_IN_A_QUERY = 5000
"""SQLite takes 32,766 parameters, and PostgreSQL 65,535."""
IN_FLIGHT_MS = 2000
"""A record may reach Kafka this long after it was stamped, so a silence waits as long."""
SILENCES_AT_ONCE = 5000
"""Bounds the time for which other writers wait."""

DeviceKey = tuple[str, str]
_decode_state = msgspec.msgpack.Decoder(DeviceState).decode
_encode_state = msgspec.msgpack.Encoder().encode
_STORED = select(
    *devices.c["site", "device_id", "state", "position", "partition_number"]
).with_for_update()
_STORED_AT_SITE = _STORED.where(
    devices.c.site == bindparam("site"), devices.c.device_id.in_(bindparam("ids", expanding=True))
)
"""Built once, since a batch runs it for each site. SQLite reads the whole table to find pairs."""
_UPDATE_DEVICE = devices.update().where(
    devices.c.site == bindparam("own_site"), devices.c.device_id == bindparam("own_id")
)
_UPDATE_STAY = stays.update().where(
    stays.c.site == bindparam("own_site"),
    stays.c.device_id == bindparam("own_id"),
    stays.c.since_ms == bindparam("own_since_ms"),
)


class Recording:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._database, self._retention_ms = database, settings.retention_ms
        silent_after_s = settings.silent_after_s
        self._silent_after_ms = round(1000 * silent_after_s) if silent_after_s else None

    def progress(self, count: int) -> dict[int, Progress]:
        """Of those that have been read, among the topic's `count` partitions."""
        with self._database.writing() as connection:
            rows = [{"number": number} for number in range(count)]
            connection.execute(self._database.insert(partitions).on_conflict_do_nothing(), rows)
            # A topic that is made again may have fewer.
            if connection.execute(partitions.delete().where(partitions.c.number >= count)).rowcount:
                orphans = devices.update().where(devices.c.partition_number >= count)
                connection.execute(orphans.values(partition_number=0))
            stored = connection.execute(select(partitions)).all()
        return {
            row.number: Progress(row.next_offset, row.last_record_ms)
            for row in stored
            if row.next_offset
        }

    def record(
        self, reports: Sequence[PositionReport], progress: Mapping[int, Progress], outages: Outages
    ) -> list[PositionReport]:
        """Returns the reports that were news."""
        history, oldest_ms = History(outages, self._silent_after_ms), now_ms() - self._retention_ms
        reports = [one for one in reports if one.arrived_ms > oldest_ms]
        keys = [(one.facts.site, one.facts.device_id) for one in reports]
        with self._database.writing() as connection:
            lock_partitions(connection, progress)
            known = _load(connection, keys)
            forgotten_ms = _forgotten_ms(connection, {key[1] for key in keys if key not in known})
            news, changed = [], {}
            for key, report in zip(keys, reports, strict=True):
                device = known.get(key) or new_device(report, forgotten_ms.get(key[1], 0))
                if history.observe(device, report):
                    known[key] = changed[key] = device
                    news.append(report)
            rows = [{"own_number": number, **one._asdict()} for number, one in progress.items()]
            own = partitions.c.number == bindparam("own_number")
            _for_each(connection, partitions.update().where(own), rows)
            self._store(connection, changed, history)
        return news

    def notice_silences(self, numbers: Collection[int], complete_ms: int, outages: Outages) -> bool:
        """For partitions that are recorded up to `complete_ms`. Returns whether it is done."""
        history = History(outages, self._silent_after_ms)
        sure_ms = complete_ms - IN_FLIGHT_MS
        due = _STORED.where(devices.c.due_ms < sure_ms, devices.c.partition_number.in_(numbers))
        with self._database.writing() as connection:
            lock_partitions(connection, numbers)
            found = dict(map(_device_of, connection.execute(due.limit(SILENCES_AT_ONCE))))
            for device in found.values():
                history.notice_silence(device, sure_ms)
            own = partitions.update().where(partitions.c.number.in_(numbers))
            connection.execute(own.values(complete_ms=complete_ms))
            self._store(connection, found, history)
        return len(found) < SILENCES_AT_ONCE

    def _store(
        self, connection: Connection, changed: Mapping[DeviceKey, KnownDevice], history: History
    ) -> None:
        self._store_stays(connection, history)
        self._store_devices(connection, changed, history)
        _store_events(connection, history)

    def _store_devices(
        self, connection: Connection, changed: Mapping[DeviceKey, KnownDevice], history: History
    ) -> None:
        """One whose stay goes on has fewer columns to write, and so fewer indexes."""
        moved, still, recorded_ms = [], [], now_ms()
        for key, device in changed.items():
            state = device.state
            is_kept = (
                device.position and state.scans.last_ms - state.located_ms < self._retention_ms
            )
            row = {
                "heard_ms": state.scans.last_ms,
                "position": device.position.decode() if device.position and is_kept else None,
                "state": _encode_state(state),
                "partition_number": device.partition,
                "due_ms": history.due_ms(device),
                "recorded_ms": recorded_ms,
            }
            if key in history.moved:
                moved.append(row | _stay_columns(device))
            else:
                row["own_site"], row["own_id"] = key
                still.append(row)
        _for_each(connection, _UPDATE_DEVICE, still)
        insert = self._database.insert(devices)
        fresh = {one.name: one for one in insert.excluded if not one.primary_key}
        upsert = insert.on_conflict_do_update(index_elements=devices.primary_key, set_=fresh)
        _for_each(connection, upsert, moved)

    def _store_stays(self, connection: Connection, history: History) -> None:
        opened = [
            key._asdict()
            | {"zone": zone, "building": building, "floor": floor}
            | {"first_position": position.decode()}
            for key, ((zone, building, floor), position) in history.opened.items()
        ]
        _for_each(connection, self._database.insert(stays).on_conflict_do_nothing(), opened)
        settled = [
            _own(key) | {"settled_ms": time_ms, "settled_position": position.decode()}
            for key, (time_ms, position) in history.settled.items()
        ]
        _for_each(connection, _UPDATE_STAY, settled)
        closed = [_own(key) | {"until_ms": until_ms} for key, until_ms in history.closed.items()]
        _for_each(connection, _UPDATE_STAY, closed)


def lock_partitions(connection: Connection, numbers: Collection[int] | None = None) -> None:
    """Whoever writes a device holds its partition. SQLite has one lock for everything."""
    rows = select(partitions.c.number).order_by(partitions.c.number).with_for_update()
    connection.execute(rows if numbers is None else rows.where(partitions.c.number.in_([*numbers])))


def _store_events(connection: Connection, history: History) -> None:
    """The counter stays locked until the commit, so a reader never sees a number out of turn."""
    if count := len(history.events):
        counter = summary.update().values(last_event=summary.c.last_event + count)
        last = connection.execute(counter.returning(summary.c.last_event)).scalar_one()
        recorded_ms = now_ms()
        rows = [
            {"number": number, "site": site, "device_id": device_id}
            | {"recorded_ms": recorded_ms, "event": json.decode()}
            for number, (site, device_id, json) in enumerate(history.events, last - count + 1)
        ]
        connection.execute(events.insert(), rows)


def _load(connection: Connection, keys: Sequence[DeviceKey]) -> dict[DeviceKey, KnownDevice]:
    by_site, found = defaultdict(set), dict[DeviceKey, KnownDevice]()
    for site, device_id in keys:
        by_site[site].add(device_id)
    for site, ids in by_site.items():
        for some in _in_parts(ids):
            rows = connection.execute(_STORED_AT_SITE, {"site": site, "ids": some})
            found.update(map(_device_of, rows.all()))
    return found


def _forgotten_ms(connection: Connection, ids: Collection[str]) -> dict[str, int]:
    by_digest = {digest_of(one): one for one in ids}
    return {
        by_digest[digest]: until_ms
        for some in _in_parts(by_digest)
        for digest, until_ms in connection.execute(
            select(forgotten).where(forgotten.c.digest.in_(some))
        )
    }


def _device_of(row: Sequence[Any]) -> tuple[DeviceKey, KnownDevice]:
    site, device_id, state, position, partition = row
    own = _decode_state(state), position and position.encode(), partition
    return (site, device_id), KnownDevice(site, device_id, *own)


def _stay_columns(device: KnownDevice) -> dict[str, Any]:
    stay = device.state.stay
    zone, building, floor = stay.place if stay and stay.place else (None, None, None)
    return {
        "site": device.site,
        "device_id": device.device_id,
        "zone": zone,
        "building": building,
        "floor": floor,
        "since_ms": stay.since_ms if stay and stay.place else None,
        "is_silent": device.state.is_silent,
        "search_text": searchable(f"{device.device_id}\n{zone or ''}"),
    }


def _own(key: StayKey) -> dict[str, Any]:
    return {"own_site": key.site, "own_id": key.device_id, "own_since_ms": key.since_ms}


def _for_each(connection: Connection, statement: Any, rows: Sequence[dict[str, Any]]) -> None:  # noqa: ANN401
    if rows:
        connection.execute(statement, rows)


def _in_parts(keys: Collection[str]) -> Iterator[list[str]]:
    ordered = sorted(keys)
    for start in range(0, len(ordered), KEYS_IN_A_QUERY):
        yield ordered[start : start + KEYS_IN_A_QUERY]
