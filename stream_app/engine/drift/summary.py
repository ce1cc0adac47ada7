"""Drift as it is stored and shown. Reading it needs no torch."""

from pydantic import BaseModel, Field

FEWEST_SCANS = 100
"""Below this, a share of them means little."""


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


class DriftShares(BaseModel):
    """How much of what the model relies on has gone, lately.

    Readings that it does not know are no part of this. They do no harm, and every site has some.
    """

    vanished: float = 0
    """Of the access points whose signals it knows."""
    unrecognised: float = 0
    """Of the scans: those that got no fix, and heard more that it does not know than it does."""
    anchors: float = 0
    """Of the ranging anchors: those that are silent or have moved."""


MOST_DRIFT = DriftShares(vanished=0.2, unrecognised=0.5, anchors=0)
"""Past these a site has changed, as in the alert WayfixSiteChanged. Healing acts on far fewer
vanished, some devices are always away from the site, and each ranging anchor matters."""


class Drift(BaseModel):
    """What one version made of some scans."""

    version: str
    totals: Totals
    vanished: list[str] = Field(default_factory=list)
    appeared: list[str] = Field(default_factory=list)
    moved: list[str] = Field(default_factory=list)
    """Anchors whose ranges no longer fit."""
    shares: DriftShares = DriftShares()
