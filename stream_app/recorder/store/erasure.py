"""Deleting: one device when it is to be forgotten, and whatever is past the retention."""

from collections.abc import Mapping
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, select, tuple_

from schemas.times import now_ms
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.recording import lock_partitions
from stream_app.recorder.store.tables import devices, events, forgotten, outages, stays, summary
from stream_app.registry.forgotten import digest_of

ROWS_AT_ONCE = 5000
"""Of a table, in one transaction, so that recording goes on between them."""


class ErasedRows(NamedTuple):
    sites: list[str]
    stays: int
    events: int
    until_ms: int
    """Its positions up to this time are ignored from now on."""


def erase_device(database: Database, device_id: str) -> ErasedRows:
    with database.writing() as connection:
        lock_partitions(connection)
        own = devices.delete().where(devices.c.device_id == device_id)
        found = connection.execute(own.returning(devices.c.site, devices.c.heard_ms)).all()
        # Its clock may run ahead.
        until_ms = max([now_ms(), *(row.heard_ms for row in found)])
        stay_count, event_count = (
            connection.execute(table.delete().where(table.c.device_id == device_id)).rowcount
            for table in (stays, events)
        )
        _note_forgotten(database, connection, {digest_of(device_id): until_ms})
        _count_erasure(connection)
    database.flush_erased()
    return ErasedRows(sorted(row.site for row in found), stay_count, event_count, until_ms)


def erase_missed(database: Database, until_ms: Mapping[str, int]) -> None:
    """Of these digests of forgotten devices, those that this database has not been told of."""
    with database.reading() as connection:
        known = {row.digest: row.until_ms for row in connection.execute(select(forgotten))}
        missed = {digest: ms for digest, ms in until_ms.items() if ms > known.get(digest, 0)}
        if not missed:
            return
        ids = connection.scalars(select(devices.c.device_id).distinct()).all()
    for device_id in ids:
        if digest_of(device_id) in missed:
            erase_device(database, device_id)
    with database.writing() as connection:
        _note_forgotten(database, connection, missed)


def expire(database: Database, oldest_ms: int) -> bool:
    """Deletes some of what ended before then. Returns whether that was all."""
    first_events = select(events.c.number).order_by(events.c.number).limit(ROWS_AT_ONCE)
    old = {
        stays: stays.c.until_ms < oldest_ms,
        events: events.c.number.in_(first_events) & (events.c.recorded_ms < oldest_ms),
        outages: outages.c.until_ms < oldest_ms,
        devices: devices.c.due_ms.is_(None) & (devices.c.recorded_ms < oldest_ms),
    }
    with database.writing() as connection:
        counts = {table: _delete_some(connection, table, old[table]) for table in old}
        if counts[devices]:
            _count_erasure(connection)
    return max(counts.values()) < ROWS_AT_ONCE


def _delete_some(connection: Connection, table: Table, is_old: ColumnElement[bool]) -> int:
    some = select(*table.primary_key).where(is_old).limit(ROWS_AT_ONCE)
    chosen = tuple_(*table.primary_key).in_(some.with_for_update(skip_locked=True))
    return connection.execute(table.delete().where(chosen)).rowcount


def _note_forgotten(
    database: Database, connection: Connection, until_ms: Mapping[str, int]
) -> None:
    insert = database.insert(forgotten)
    later = insert.on_conflict_do_update(
        index_elements=forgotten.primary_key,
        set_={"until_ms": insert.excluded.until_ms},
        where=insert.excluded.until_ms > forgotten.c.until_ms,
    )
    rows = [{"digest": digest, "until_ms": ms} for digest, ms in sorted(until_ms.items())]
    connection.execute(later, rows)


def _count_erasure(connection: Connection) -> None:
    connection.execute(summary.update().values(erasures=summary.c.erasures + 1))
