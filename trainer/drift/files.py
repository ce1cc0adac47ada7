"""Drift in files of scans, counted as a worker would count it."""

from collections.abc import Iterable
from pathlib import Path

from stream_app.engine.drift.monitor import DriftMonitor
from stream_app.engine.engine import Engine
from stream_app.engine.model.files import Model
from trainer.drift.report import DriftReport, report_of
from trainer.surveys.files.scan_file import ScanFile
from trainer.surveys.files.site_scans import scans_of_site

SCANS_AT_ONCE = 256
"""About a busy worker's batch, since the monitor notes what was heard once for each batch."""


def of_files(model: Model, files: Iterable[ScanFile], site: str | None) -> DriftReport:
    """With a site, scans that name another are left out."""
    engine, periods = Engine(model, "cpu"), []
    for file in files:
        monitor = DriftMonitor(engine)
        for scans in scans_of_site(file, site):
            for first in range(0, len(scans), SCANS_AT_ONCE):
                batch = scans[first : first + SCANS_AT_ONCE]
                readings = engine.access_points.readings_of(batch)
                monitor.observe(batch, readings, engine.locate(readings))
        periods.append((Path(file.origin.name).name, [monitor.summary()]))
    return report_of(periods)
