"""A group's offsets expire after 7 days with no member, and all its records are then read again.

The groups of `retrain` and `dead-letters replay` never have members. A commit may name a lifetime
of its own, but aiokafka always asks for the broker's.
"""

from aiokafka.protocol.commit import OffsetCommitRequest

CENTURY_MS = 100 * 365 * 24 * 3600 * 1000


def patch() -> None:
    OffsetCommitRequest.DEFAULT_RETENTION_TIME = CENTURY_MS
