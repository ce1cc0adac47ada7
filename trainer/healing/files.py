"""Healing a survey by files of recent scans, each in turn."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from schemas.times import DAY_MS, scan_time_ms
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.errors import InputError
from stream_app.text import some_of
from trainer.healing.recent import RecentScans
from trainer.healing.record import Healing
from trainer.healing.steps import UNMATCHED, heal
from trainer.surveys.facts import TrainingInputs
from trainer.surveys.files.options import ReadOptions
from trainer.surveys.files.scan_file import ScanFile, Source
from trainer.surveys.files.site_scans import scans_of_site
from trainer.surveys.kinds import of_one_kind
from trainer.surveys.loading import in_one_system
from trainer.surveys.overlap import NO_IDS, distinctive_hashes
from trainer.surveys.survey import Survey

log = logging.getLogger(__name__)


def healed_by_files(
    inputs: TrainingInputs, sources: Sequence[Source], options: ReadOptions, site: str | None
) -> tuple[TrainingInputs, Healing]:
    if not sources:
        return inputs, Healing()
    if not inputs.surveys:
        raise InputError("Recent scans heal a survey, and there are only anchors.")
    facts, healing, used = inputs.facts, Healing(), NO_IDS
    parts = in_one_system(inputs.surveys, facts.crs, facts.metres_per_unit)
    survey = Survey.joined(of_one_kind(parts, facts.outlines))
    for file in (ScanFile(source, options) for source in sources):
        recent = read_recent(file, site or max(survey.site) or None)
        healed = heal(survey, recent, survey.frame(), facts.denied)
        if healed.detail == UNMATCHED:
            raise InputError(f"{file.origin}: {UNMATCHED}")
        log.info("%s: %s", file.origin, healed.detail)
        if healed.changes:
            used = np.union1d(used, distinctive_hashes(recent.readings, recent.access_points))
        healing, survey = healing.followed_by(survey, healed), healed.survey
    surveys = [*map(healing.applied_to, inputs.surveys)]
    return inputs._replace(surveys=surveys), replace(healing, recent_hashes=used)


def read_recent(file: ScanFile, site: str | None) -> RecentScans:
    """Any labels are ignored. A scan with no time counts as one of the latest day."""
    parts, devices, sites = [], dict[str, int](), set[str]()
    for scans in scans_of_site(file, site):
        names = AccessPoints.named_in(scans)
        device = [devices.setdefault(scan.device_id, len(devices)) for scan in scans]
        day = [(scan_time_ms(scan, None) or 0) // DAY_MS for scan in scans]
        readings = names.readings_of(scans).with_ranges(None)
        parts.append(RecentScans(names, readings, np.array(device), np.array(day), is_chosen=True))
        sites.update(scan.site for scan in scans if scan.site)
    if site is None and len(sites) > 1:
        raise InputError(
            f"{file.origin} has scans from {len(sites):,} sites ({some_of(sorted(sites))}):"
            " choose the survey's with --site."
        )
    recent = RecentScans.joined(parts)
    return replace(recent, day=np.where(recent.day, recent.day, recent.day.max()))
