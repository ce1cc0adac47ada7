"""The tables as they are now. A change here needs a migration. Times are Unix milliseconds."""

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    Dialect,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)


class _TextWithNul(TypeDecorator[str]):
    """A name may hold NUL, which PostgreSQL's text cannot. A noncharacter escapes it."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: str | None, _: Dialect) -> str | None:
        return value and value.replace("\uffff", "\uffff1").replace("\0", "\uffff0")

    def process_result_value(self, value: str | None, _: Dialect) -> str | None:
        return value and value.replace("\uffff0", "\0").replace("\uffff1", "\uffff")


def searchable(text: str) -> str:
    """SQLite's LIKE knows only ASCII's cases, and stops at NUL."""
    return text.casefold().replace("\0", "\ufffd")


_NAME = Text().with_variant(_TextWithNul(), "postgresql")
_ROW_NUMBER = BigInteger().with_variant(Integer(), "sqlite")
metadata = MetaData()

devices = Table(
    "wayfix_devices",
    metadata,
    Column("site", _NAME, primary_key=True),
    Column("device_id", _NAME, primary_key=True),
    # These change with a stay.
    Column("zone", _NAME),
    Column("building", _NAME),
    Column("floor", Integer),
    Column("since_ms", BigInteger),
    Column("is_silent", Boolean, nullable=False),
    Column("search_text", _NAME, nullable=False),
    # These change with every position.
    Column("heard_ms", BigInteger, nullable=False),
    Column("position", Text),
    Column("state", LargeBinary, nullable=False),
    Column("partition_number", Integer, nullable=False),
    Column("due_ms", BigInteger),  # When it will be silent, or null if it is.
    Column("recorded_ms", BigInteger, nullable=False),
    Index("wayfix_devices_by_id", "device_id"),
    Index("wayfix_devices_by_zone", "site", "zone", "is_silent"),
    Index("wayfix_devices_by_due", "due_ms"),
    Index("wayfix_devices_by_recorded", "site", "recorded_ms"),
)
stays = Table(
    "wayfix_stays",
    metadata,
    Column("device_id", _NAME, primary_key=True),
    Column("site", _NAME, primary_key=True),
    Column("since_ms", BigInteger, primary_key=True),
    Column("until_ms", BigInteger),  # Null while it lasts.
    Column("zone", _NAME),
    Column("building", _NAME),
    Column("floor", Integer),
    Column("first_position", Text, nullable=False),
    Column("settled_ms", BigInteger),
    Column("settled_position", Text),
    Index("wayfix_stays_by_until", "until_ms"),
)
events = Table(
    "wayfix_events",
    metadata,
    Column("number", _ROW_NUMBER, primary_key=True, autoincrement=False),
    Column("site", _NAME, nullable=False),
    Column("device_id", _NAME, nullable=False),
    Column("recorded_ms", BigInteger, nullable=False),
    Column("event", Text, nullable=False),
    Index("wayfix_events_by_device", "device_id"),
)
partitions = Table(
    "wayfix_partitions",
    metadata,
    Column("number", Integer, primary_key=True, autoincrement=False),
    Column("next_offset", BigInteger),
    Column("last_record_ms", BigInteger),
    Column("complete_ms", BigInteger),  # All that arrived before this is recorded.
)
outages = Table(
    "wayfix_outages",
    metadata,
    Column("cause", Text, primary_key=True),
    Column("site", _NAME, primary_key=True),
    Column("since_ms", BigInteger, primary_key=True),
    Column("until_ms", BigInteger, nullable=False),
)
deliveries = Table(
    "wayfix_deliveries",
    metadata,
    Column("output", Text, primary_key=True),
    Column("last_event", BigInteger, nullable=False),
    Column("holder", Text),
    Column("held_until_ms", BigInteger, nullable=False),
)
forgotten = Table(
    "wayfix_forgotten",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("until_ms", BigInteger, nullable=False),
)
summary = Table(
    "wayfix_summary",
    metadata,
    Column("database_id", Text, primary_key=True),
    Column("topic", Text, nullable=False),
    Column("last_event", BigInteger, nullable=False),
    Column("erasures", BigInteger, nullable=False),
    Column("checked_ms", BigInteger),  # When a recorder last looked for outages.
    Column("api_seen_ms", BigInteger),  # When an API that devices use was last working.
)
"""It has one row."""
