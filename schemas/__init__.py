"""Wayfix's events. This package needs only pydantic, so clients can import it cheaply."""

from schemas.dead_letter import DeadLetter, Invalid, InvalidReason, Skipped
from schemas.event import Event, EventKind
from schemas.position import NoFixReason, Position, SingleScan
from schemas.scan import Label, LabelledScan, Motion, Scan
from schemas.sighting import LabelledSighting, Sighting

__all__ = [
    "DeadLetter",
    "Event",
    "EventKind",
    "Invalid",
    "InvalidReason",
    "Label",
    "LabelledScan",
    "LabelledSighting",
    "Motion",
    "NoFixReason",
    "Position",
    "Scan",
    "Sighting",
    "SingleScan",
    "Skipped",
]
