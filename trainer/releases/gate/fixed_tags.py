"""Fixed tags' latest scans, labelled with their spots. They judge versions, and train none."""

from dataclasses import replace

from schemas import LabelledScan
from schemas.times import DAY_MS, now_ms
from stream_app.engine.model.frame import Frame
from stream_app.registry.fixed_tags import FixedTags
from stream_app.settings import Settings
from trainer.surveys.survey import Survey

OLDEST_MS = 14 * DAY_MS
"""The last scans of a tag that has gone silent would favour whichever version is older."""


def fixed_tag_scans(
    settings: Settings, site: str, frame: Frame | None, since_day: int | None = None
) -> Survey | None:
    """Without the tags that look moved. `frame` is None for a site of zones alone."""
    stored, since_ms = FixedTags(settings), max((since_day or 0) * DAY_MS, now_ms() - OLDEST_MS)
    scans = [
        LabelledScan.model_construct(
            device_id=one.tag.device_id,
            time=float(time_ms),
            wifi=readings.signals,
            reading_ages_ms=readings.ages_ms,
            ranges=readings.ranges,
            label=one.tag,
        )
        for one in stored.report(site).tags
        if not one.looks_moved and (one.tag.x is None) == (frame is None)
        for time_ms, readings in stored.scans(site, one.tag)
        if time_ms >= since_ms
    ]
    if not scans:
        return None
    survey = Survey.of(scans, "fixed tags' scan")
    return replace(survey, crs=frame.crs, unit=frame.unit) if frame else survey
