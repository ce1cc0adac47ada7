"""Each site's versions, the pointer to the live one, and what workers say of them, in Redis."""

from stream_app.registry.fleet import (
    ApiStatus,
    Fleet,
    RecorderStatus,
    ShadowResults,
    SiteStatus,
    WorkerStatus,
)
from stream_app.registry.pointers import Change, Shadow
from stream_app.registry.refusals import Refusal
from stream_app.registry.store import Registry, Version

__all__ = [
    "ApiStatus",
    "Change",
    "Fleet",
    "RecorderStatus",
    "Refusal",
    "Registry",
    "Shadow",
    "ShadowResults",
    "SiteStatus",
    "Version",
    "WorkerStatus",
]
