"""Every monkey patch that Wayfix applies to aiokafka 0.14, where it offers no option.

Each module gives its reason, and has a test that fails without it, unless it only saves time.
Check all when the pin moves.
"""

from functools import cache

from stream_app.kafka.patches import (
    closed_transports,
    fetching,
    held_fetches,
    offset_expiry,
    offset_fetch,
    record_costs,
    rediscovery,
    refused_tokens,
    topic_creation,
    unpacking,
)


@cache
def patch_aiokafka() -> None:
    """Once, for every client in this process."""
    closed_transports.patch()
    fetching.patch()
    held_fetches.patch()
    offset_expiry.patch()
    offset_fetch.patch()
    record_costs.patch()
    rediscovery.patch()
    refused_tokens.patch()
    topic_creation.patch()
    unpacking.patch()
