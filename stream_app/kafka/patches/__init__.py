"""Every change that Wayfix makes to aiokafka 0.14 from the inside, where it offers no option.

Each module gives its reason, and has a test that fails without it. Check all when the pin moves.
"""

from functools import cache

from stream_app.kafka.patches import (
    fetching,
    offset_expiry,
    offset_fetch,
    rediscovery,
    refused_tokens,
    topic_creation,
    unpacking,
)


@cache
def mend_aiokafka() -> None:
    """Once, for every client in this process."""
    fetching.mend()
    offset_expiry.mend()
    offset_fetch.mend()
    rediscovery.mend()
    refused_tokens.mend()
    topic_creation.mend()
    unpacking.mend()
