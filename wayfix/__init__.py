"""Wayfix: WiFi scans in, indoor positions out."""

from importlib import import_module
from typing import TYPE_CHECKING

from wayfix.clashes import require_own_packages

require_own_packages()

from schemas import (  # noqa: E402
    DeadLetter,
    Event,
    EventKind,
    Invalid,
    InvalidReason,
    Label,
    LabelledScan,
    LabelledSighting,
    Motion,
    NoFixReason,
    Position,
    Scan,
    Sighting,
    SingleScan,
    Skipped,
)
from stream_app.errors import WayfixError  # noqa: E402

if TYPE_CHECKING:
    from wayfix.locator import Locator
    from wayfix.training import TrainedModel, train

__all__ = [
    "DeadLetter",
    "Event",
    "EventKind",
    "Invalid",
    "InvalidReason",
    "Label",
    "LabelledScan",
    "LabelledSighting",
    "Locator",
    "Motion",
    "NoFixReason",
    "Position",
    "Scan",
    "Sighting",
    "SingleScan",
    "Skipped",
    "TrainedModel",
    "WayfixError",
    "train",
]
_MODULES = {"Locator": "locator", "TrainedModel": "training", "train": "training"}


def __getattr__(name: str) -> object:
    # The command line lives in this package too, and must not pay for importing torch.
    if name in _MODULES:
        return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
