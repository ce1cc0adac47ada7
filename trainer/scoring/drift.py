"""Drift, for people: from what workers have counted, or from a file of scans."""

import math
from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

from pydantic import BaseModel

from schemas import Scan
from schemas.forms.find3 import site_among
from stream_app.engine.drift.monitor import Drift, DriftMonitor, Totals
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.errors import InputError
from stream_app.text import SITES_SHOWN, some_of
from trainer.surveys.files.scan_file import ScanFile

SCANS_AT_ONCE = 256
"""About a busy worker's batch, since the monitor notes what was heard once for each batch."""


class Period(BaseModel):
    period: str
    version: str
    scans: int
    known_share: float | None
    """Of the readings."""
    no_fix_share: float
    mean_radius_m: float | None


class DriftReport(BaseModel):
    periods: list[Period]
    vanished: list[str]
    """In the last period, as are those that have appeared."""
    appeared: list[str]


def of_workers(days: Mapping[date, list[Drift]], live: str | None) -> DriftReport:
    periods = []
    for day, parts in days.items():
        # The live version last, so that the access points listed are the ones that it misses.
        for version in sorted({part.version for part in parts}, key=lambda one: (one == live, one)):
            periods.append((str(day), [part for part in parts if part.version == version]))  # noqa: PERF401
    return _report(periods)


def of_files(model: Model, files: Iterable[ScanFile], site: str | None) -> DriftReport:
    """With a site, scans that name another are left out."""
    engine, periods = Engine(model, "cpu"), []
    for file in files:
        monitor = DriftMonitor(model, engine.access_points)
        named = set[str]()
        for rows in file.batches():
            scans = [scan for row in rows for scan in row.decode(Scan) if isinstance(scan, Scan)]
            if site:
                named.update(scan.site for scan in scans if scan.site)
                scans = [scan for scan in scans if site_among(scan, [site]) in {None, site}]
            for part in range(math.ceil(len(scans) / SCANS_AT_ONCE)):
                batch = scans[part * SCANS_AT_ONCE : (part + 1) * SCANS_AT_ONCE]
                readings = engine.access_points.readings_of(batch)
                monitor.observe(batch, readings, engine.locate(readings))
        if not monitor.totals.scans:
            others = f" of site {site!r}, only of {some_of(sorted(named), SITES_SHOWN)}"
            raise InputError(f"{file.origin} holds no scans{others * bool(named)}.")
        periods.append((Path(file.origin.name).name, [monitor.summary()]))
    return _report(periods)


def _report(periods: list[tuple[str, list[Drift]]]) -> DriftReport:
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
                mean_radius_m=totals.radius_m / totals.located if totals.located else None,
            )
        )
    last = periods[-1][1] if periods else []
    return DriftReport(
        periods=rows,
        vanished=sorted({name for part in last for name in part.vanished}),
        appeared=sorted({name for part in last for name in part.appeared}),
    )
