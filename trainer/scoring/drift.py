"""Drift in files of scans, counted as a worker would count it."""

import math
from collections.abc import Iterable
from pathlib import Path

from schemas.forms.find3 import site_among
from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from stream_app.errors import InputError
from stream_app.records import DecodedRecord
from stream_app.text import SITES_SHOWN, some_of
from trainer.scoring.drift_report import DriftReport, report_of
from trainer.surveys.files.merging import RowMerger
from trainer.surveys.files.scan_file import ScanFile

SCANS_AT_ONCE = 256
"""About a busy worker's batch, since the monitor notes what was heard once for each batch."""


def of_files(model: Model, files: Iterable[ScanFile], site: str | None) -> DriftReport:
    """With a site, scans that name another are left out."""
    engine, periods = Engine(model, "cpu"), []
    for file in files:
        monitor = DriftMonitor(model, engine.access_points, engine.range_residuals)
        named = set[str]()
        for decoded in RowMerger().batches(file.decoded_batches()):
            scans = [one.scan for one in decoded if isinstance(one, DecodedRecord)]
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
    return report_of(periods)
