"""A simulated site whose access points change, and its traffic."""

import numpy as np

from schemas import Scan
from stream_app.engine.inputs.access_points import AccessPoints
from tests.support import survey_of
from trainer.healing.recent import RecentScans
from trainer.healing.steps import heal
from trainer.surveys.simulation import SimulatedSite, SiteLayout

LAYOUT = SiteLayout(floors=2, width_m=60, depth_m=20, access_points_per_floor=15)
SITE = SimulatedSite(LAYOUT, seed=3)
NAMES = [anchor.name for anchor in SITE.anchors()]
SURVEYED = [*SITE.survey(spacing_m=3, scans_per_place=1)]
SURVEY = survey_of(SURVEYED)
DEVICES = 24
TRAFFIC = [
    scan | {"day": int(scan["device_id"][-2:]) % 4} for scan in SITE.walks(DEVICES, scans_each=40)
]


def edited(scans, edit):
    """`edit` gives a scan's new readings."""
    return [scan | {"wifi": edit(scan)} for scan in scans]


def renamed(scans, new_names):
    return edited(scans, lambda scan: {new_names.get(n, n): dbm for n, dbm in scan["wifi"].items()})


def without(scans, names):
    return edited(scans, lambda scan: {n: dbm for n, dbm in scan["wifi"].items() if n not in names})


def successors(names):
    return {name: f"{name}-new" for name in names}


def recent_of(scans, *, is_chosen=False):
    decoded = [Scan(device_id="any", wifi=scan["wifi"]) for scan in scans]
    names = AccessPoints.named_in(decoded)
    device = np.unique([scan["device_id"] for scan in scans], return_inverse=True)[1]
    day = np.array([scan["day"] for scan in scans])
    return RecentScans(names, names.readings_of(decoded), device, day, is_chosen)


def healed(scans, survey=SURVEY, **options):
    return heal(survey, recent_of(scans, **options), survey.frame())


def levels(survey, name):
    """In each scan, or -100."""
    dbm, readings = np.full(len(survey), -100.0), survey.readings
    is_own = readings.columns == survey.access_points.columns([name])[0]
    dbm[readings.rows[is_own]] = readings.dbm[is_own]
    return dbm


def likeness(survey, name, true_name=None):
    """Between an access point's levels in a healed survey, and those that were really there."""
    return np.corrcoef(levels(survey, name), levels(SURVEY, true_name or name))[0, 1]
