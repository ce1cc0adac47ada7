"""Drift as it is stored and shown. Reading it needs no torch."""

from pydantic import BaseModel, Field


class Totals(BaseModel):
    scans: int = 0
    located: int = 0
    readings: int = 0
    known_readings: int = 0
    radius_m: float = 0

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(**{name: value + getattr(other, name) for name, value in self})

    def __sub__(self, other: "Totals") -> "Totals":
        return Totals(**{name: value - getattr(other, name) for name, value in self})


class Drift(BaseModel):
    """What one version made of some scans."""

    version: str
    totals: Totals
    vanished: list[str] = Field(default_factory=list)
    appeared: list[str] = Field(default_factory=list)
    moved: list[str] = Field(default_factory=list)
    """Anchors whose ranges no longer fit."""
