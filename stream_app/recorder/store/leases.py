"""Which recorder serves each output, and how far among the events it has come."""

from collections.abc import Collection

from sqlalchemy import select

from schemas.times import now_ms
from stream_app.recorder.store.database import Database
from stream_app.recorder.store.tables import deliveries, summary


def add_outputs(database: Database, names: Collection[str]) -> None:
    """A new one gets the events from now on."""
    with database.writing() as connection:
        last_event = connection.scalar(select(summary.c.last_event))
        rows = [{"output": name, "last_event": last_event, "held_until_ms": 0} for name in names]
        connection.execute(database.insert(deliveries).on_conflict_do_nothing(), rows)


def hold(
    database: Database, output: str, holder: str, for_ms: int, last_event: int | None
) -> int | None:
    """Takes or renews the lease, and gives the last event delivered. None if another has it."""
    time_ms = now_ms()
    is_free = (deliveries.c.holder == holder) | (deliveries.c.held_until_ms < time_ms)
    lease = deliveries.update().where(deliveries.c.output == output, is_free)
    if last_event is not None:
        lease = lease.where(deliveries.c.holder == holder).values(last_event=last_event)
    lease = lease.values(holder=holder, held_until_ms=time_ms + for_ms)
    with database.writing() as connection:
        return connection.scalar(lease.returning(deliveries.c.last_event))  # type: ignore[no-any-return]
