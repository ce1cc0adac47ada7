"""A small site whose access points are replaced, and healings of it that are right or wrong."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from schemas import Scan
from schemas.times import DAY_MS, now_ms
from stream_app.engine.inputs.access_points import AccessPoints
from stream_app.engine.inputs.queries import Query, QueryBatch
from stream_app.engine.inputs.readings import Readings
from stream_app.engine.model.files import Model
from stream_app.registry.sample import SiteSamples
from stream_app.service.sampling import Sampler, SamplingBudget
from tests.support import survey_of
from trainer.healing.changes import AccessPointChanges
from trainer.healing.record import HealedSurvey, Healing
from trainer.surveys.points import apart_by_cell
from trainer.surveys.simulation import SimulatedSite, SiteLayout
from trainer.surveys.survey import Survey

LAYOUT = SiteLayout(floors=2, width_m=32, depth_m=20)
SITE = SimulatedSite(LAYOUT)
SURVEY = [*SITE.survey(scans_per_place=2)]
WALKS = [*SITE.walks(devices=40, scans_each=40)]
OLDER = survey_of(SURVEY)


def new_name(name, thirds):
    """After so many thirds of the access points were replaced."""
    return name + "-new" * (int(name[-2:], 16) % 3 < thirds)


def after(thirds, scans):
    for scan in scans:
        yield scan | {"wifi": {new_name(name, thirds): dbm for name, dbm in scan["wifi"].items()}}


def traffic(thirds, days_ago=(1, 0), walks=WALKS):
    """With no labels, and each walk on one of those days."""
    for scan in after(thirds, walks):
        ago = days_ago[int(scan["device_id"][-2:]) % len(days_ago)]
        time_s = (now_ms() // DAY_MS - ago) * DAY_MS / 1000
        yield {"device_id": scan["device_id"], "time": time_s, "wifi": scan["wifi"]}


def sample(settings, scans):
    """As a worker would."""
    sampler, known = Sampler(settings.sample_scans), AccessPoints([])
    queries = [Query(Scan(**scan), "default", "id", int(scan["time"] * 1000)) for scan in scans]
    sampler.observe(QueryBatch.of(queries, known), known, now_ms(), SamplingBudget())
    SiteSamples(settings).add("default", sampler.take())


def misplaced(survey, how):
    """With the new access points' readings from the wrong scans."""
    points = survey.xy, survey.cell
    nearest = KDTree(apart_by_cell(*points)).query
    donor = {
        "shuffled": np.random.default_rng(0).permutation(len(survey)),
        "shifted": nearest(apart_by_cell(survey.xy + np.array([16, 0]), survey.cell))[1],
        "other floor": nearest(apart_by_cell(survey.xy, 1 - survey.cell))[1],
    }[how]
    is_new = np.char.endswith(survey.access_points.names, "-new")[survey.readings.columns]
    parts = survey.readings.keep(~is_new), survey.readings.keep(is_new).take(donor)
    fields = ([getattr(part, name) for part in parts] for name in ("rows", "columns", "dbm"))
    return replace(survey, readings=Readings.normalised(len(survey), *map(np.concatenate, fields)))


def rightly_healed(rename, survey=OLDER):
    names = survey.access_points.names
    replaced = {name: rename(name) for name in names if rename(name) != name}
    healed = Survey.joined([replace(survey, access_points=AccessPoints([*map(rename, names)]))])
    return HealedSurvey(healed, AccessPointChanges(replaced=replaced), "")


def renamed(model, rename):
    """Healed perfectly, with no training."""
    files = {name: model.files[name] for name in model.manifest.files}
    files |= Healing().followed_by(OLDER, rightly_healed(rename)).files()
    return Model.pack(model.manifest, [*map(rename, model.access_points())], model.arrays(), files)
