"""The first tables."""

from alembic.op import create_index, create_table
from sqlalchemy import BigInteger, Boolean, Column, Integer, LargeBinary, Text

revision = "1"
down_revision = None


def upgrade() -> None:
    create_table(
        "wayfix_devices",
        Column("site", Text, primary_key=True),
        Column("device_id", Text, primary_key=True),
        Column("zone", Text),
        Column("building", Text),
        Column("floor", Integer),
        Column("since_ms", BigInteger),
        Column("is_silent", Boolean, nullable=False),
        Column("search_text", Text, nullable=False),
        Column("heard_ms", BigInteger, nullable=False),
        Column("position", Text),
        Column("state", LargeBinary, nullable=False),
        Column("partition_number", Integer, nullable=False),
        Column("due_ms", BigInteger),
        Column("recorded_ms", BigInteger, nullable=False),
    )
    create_index("wayfix_devices_by_id", "wayfix_devices", ["device_id"])
    create_index("wayfix_devices_by_zone", "wayfix_devices", ["site", "zone", "is_silent"])
    create_index("wayfix_devices_by_due", "wayfix_devices", ["due_ms"])
    create_index("wayfix_devices_by_recorded", "wayfix_devices", ["site", "recorded_ms"])
    create_table(
        "wayfix_stays",
        Column("device_id", Text, primary_key=True),
        Column("site", Text, primary_key=True),
        Column("since_ms", BigInteger, primary_key=True),
        Column("until_ms", BigInteger),
        Column("zone", Text),
        Column("building", Text),
        Column("floor", Integer),
        Column("first_position", Text, nullable=False),
        Column("settled_ms", BigInteger),
        Column("settled_position", Text),
    )
    create_index("wayfix_stays_by_until", "wayfix_stays", ["until_ms"])
    row_number = BigInteger().with_variant(Integer(), "sqlite")
    create_table(
        "wayfix_events",
        Column("number", row_number, primary_key=True, autoincrement=False),
        Column("site", Text, nullable=False),
        Column("device_id", Text, nullable=False),
        Column("recorded_ms", BigInteger, nullable=False),
        Column("event", Text, nullable=False),
    )
    create_index("wayfix_events_by_device", "wayfix_events", ["device_id"])
    create_table(
        "wayfix_partitions",
        Column("number", Integer, primary_key=True, autoincrement=False),
        Column("next_offset", BigInteger),
        Column("last_record_ms", BigInteger),
        Column("complete_ms", BigInteger),
    )
    create_table(
        "wayfix_outages",
        Column("cause", Text, primary_key=True),
        Column("site", Text, primary_key=True),
        Column("since_ms", BigInteger, primary_key=True),
        Column("until_ms", BigInteger, nullable=False),
    )
    create_table(
        "wayfix_deliveries",
        Column("output", Text, primary_key=True),
        Column("last_event", BigInteger, nullable=False),
        Column("holder", Text),
        Column("held_until_ms", BigInteger, nullable=False),
    )
    create_table(
        "wayfix_forgotten",
        Column("digest", Text, primary_key=True),
        Column("until_ms", BigInteger, nullable=False),
    )
    create_table(
        "wayfix_summary",
        Column("database_id", Text, primary_key=True),
        Column("topic", Text, nullable=False),
        Column("last_event", BigInteger, nullable=False),
        Column("erasures", BigInteger, nullable=False),
        Column("checked_ms", BigInteger),
        Column("api_seen_ms", BigInteger),
    )
