"""Wayfix: WiFi scans in, indoor positions out."""

from typing import TYPE_CHECKING

from stream_app.errors import WayfixError

if TYPE_CHECKING:
    from wayfix.locator import Locator

__all__ = ["Locator", "WayfixError"]


def __getattr__(name: str) -> object:
    # The command line lives in this package too, and must not pay for importing torch.
    if name == "Locator":
        from wayfix.locator import Locator  # noqa: PLC0415

        return Locator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
