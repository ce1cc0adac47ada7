"""Each site's versions, and the pointer to the live one, in Redis."""

from stream_app.registry.store import Registry, Version

__all__ = ["Registry", "Version"]
