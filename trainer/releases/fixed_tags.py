"""Fixed tags' latest scans, labelled with their spots. They judge versions, and train none."""

from dataclasses import replace

from schemas import LabelledScan
from schemas.times import scan_time_ms
from stream_app.engine.model.frame import Frame
from stream_app.registry.fixed_tags import FixedTags
from stream_app.settings import Settings
from trainer.surveys.survey import Survey

DAY_MS = 24 * 3600_000


def fixed_tag_scans(
    settings: Settings, site: str, frame: Frame | None, since_day: int | None = None
) -> Survey | None:
    """Without the tags that look moved. `frame` is None for a site of zones alone."""
    stored, since_ms = FixedTags(settings), (since_day or 0) * DAY_MS
    scans = [
        LabelledScan(**dict(scan), label=one.tag)
        for one in stored.report(site).tags
        if not one.looks_moved and (one.tag.x is None) == (frame is None)
        for scan in stored.scans(site, one.tag)
        if (scan_time_ms(scan, None) or 0) >= since_ms
    ]
    if not scans:
        return None
    survey = Survey.of(scans, "fixed tags' scan")
    return replace(survey, crs=frame.crs, unit=frame.unit) if frame else survey
