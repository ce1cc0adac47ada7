"""Drift, for people: each period's shares, and the access points that have changed."""

from collections.abc import Mapping
from datetime import date
from statistics import fmean

from pydantic import BaseModel

from stream_app.engine.drift.summary import Drift, DriftShares, Totals


class Period(BaseModel):
    period: str
    version: str
    scans: int
    known_share: float | None
    """Of the readings."""
    no_fix_share: float
    mean_radius_m: float | None
    """Null if no scan was located, or the version has zones alone."""
    shares: DriftShares
    """At its end. Each worker's weighs as much as it had scans."""


class DriftReport(BaseModel):
    periods: list[Period]
    vanished: list[str]
    """In the last period, as are those that have appeared or moved."""
    appeared: list[str]
    moved: list[str]


def of_workers(days: Mapping[date, list[Drift]], live: str | None) -> DriftReport:
    periods = []
    for day, parts in days.items():
        # The live version last, so that the access points listed are the ones that it misses.
        for version in sorted({part.version for part in parts}, key=lambda one: (one == live, one)):
            periods.append((str(day), [part for part in parts if part.version == version]))  # noqa: PERF401
    return report_of(periods)


def report_of(periods: list[tuple[str, list[Drift]]]) -> DriftReport:
    rows = []
    for name, parts in periods:
        totals = sum((part.totals for part in parts), Totals())
        rows.append(
            Period(
                period=name,
                version=parts[0].version,
                scans=totals.scans,
                known_share=totals.known_readings / totals.readings if totals.readings else None,
                no_fix_share=1 - totals.located / totals.scans,
                mean_radius_m=totals.radius_m / totals.located if totals.radius_m else None,
                shares=_mean_shares(parts),
            )
        )
    last = periods[-1][1] if periods else []
    return DriftReport(
        periods=rows,
        vanished=sorted({name for part in last for name in part.vanished}),
        appeared=sorted({name for part in last for name in part.appeared}),
        moved=sorted({name for part in last for name in part.moved}),
    )


def _mean_shares(parts: list[Drift]) -> DriftShares:
    scans = [part.totals.scans for part in parts]
    return DriftShares(
        **{
            name: fmean([getattr(part.shares, name) for part in parts], scans)
            for name in DriftShares.model_fields
        }
    )
