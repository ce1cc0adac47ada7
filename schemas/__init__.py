"""Wayfix's events. This package needs only pydantic, so clients can import it cheaply."""

from schemas.dead_letter import DeadLetter, Invalid, InvalidReason
from schemas.position import NoFixReason, Position
from schemas.scan import Label, LabelledScan, Scan

__all__ = [
    "DeadLetter",
    "Invalid",
    "InvalidReason",
    "Label",
    "LabelledScan",
    "NoFixReason",
    "Position",
    "Scan",
]
