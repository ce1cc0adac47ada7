"""Sites for the map to show: versions with rooms, positions in them, and a worker's heartbeat."""

import threading
import uuid
from contextlib import contextmanager

import numpy as np
import pytest

from schemas.times import now_ms, rfc3339
from stream_app.kafka.topics import create_topics
from stream_app.registry import Fleet, SiteStatus, WorkerStatus
from stream_app.registry.plans import SitePlans
from stream_app.registry.site_plan import PlanFloor, PlanZone, SitePlan
from stream_app.settings import Settings
from tests.forks import train_briefly
from tests.recording import position
from tests.support import resealed, run_apart, survey_of, zoned
from trainer.training.pipeline import train
from wayfix.api.images import checked_image

WALL_X = 16


def with_rooms(paper_model, west="West", east="East"):
    """Each of the first building's floors is cut in two, as by labels and with no outlines."""
    x = paper_model.manifest.frame.from_metres(paper_model.arrays()["references.xy"])[:, 0]
    zone = np.where(x > 2 * WALL_X, -1, x > WALL_X)
    of_place = np.column_stack([zone, zone])
    return resealed(paper_model, arrays={"zones.of_place": of_place}, zones=[west, east])


def heard(device, minutes_ago=0, x=5.0, **fields):
    time = rfc3339(now_ms() - round(60_000 * minutes_ago))
    fields = {"zone": "West" if x < WALL_X else "East", "floor": 0, "y": 10.0} | fields
    return position(0, device=device, time=time, x=x, **fields)


def with_zones_alone(survey_scans, **east):
    """The same rooms, surveyed by their names. `east` is added to that room's labels."""
    labels = {"West": {"zone": "West"}, "East": {"zone": "East"} | east}
    scans = [one | {"label": labels[one["label"]["zone"]]} for one in zoned(survey_scans[::5])]
    with pytest.MonkeyPatch.context() as patch:
        train_briefly(patch.setattr)
        return train([survey_of(scans)], device="cpu")


def draw_plan(settings, site, image=None, **outlines):
    """Of floor 0 of building A. Each zone is a left and a right edge, or None if only named."""
    plans, floor = SitePlans(settings), {"building": "A", "floor": 0}
    if image:
        plans.add_image(site, image)
    zones = [
        PlanZone(name=name, **floor, outline=x and [(x[0], 0), (x[1], 0), (x[1], 20), (x[0], 20)])
        for name, x in outlines.items()
    ]
    floors = [PlanFloor(**floor, image=image and checked_image(image), edges=(0, 0, 32, 20))]
    plans.put(site, SitePlan(revision=plans.get(site).revision, floors=floors, zones=zones))


def own_topics(stack, folder):
    """The environment and the settings of a module's servers."""
    env = stack.environment() | {
        "WAYFIX_TOPIC_PREFIX": f"test-{uuid.uuid4().hex[:8]}",
        "WAYFIX_DATABASE": f"sqlite:///{folder}/recorder.sqlite",
        "WAYFIX_LABELS_DIR": str(folder / "labels"),
    }
    settings = Settings(**{name.removeprefix("WAYFIX_").lower(): env[name] for name in env})
    run_apart(create_topics(settings, partitions=1))
    return env, settings


@contextmanager
def worker_heartbeat(settings, *sites):
    """The tests publish a worker's positions themselves."""
    serving = {site: SiteStatus(serving="m") for site in sites}
    fleet, status = Fleet(settings), WorkerStatus(only_sites=[], sites=serving)
    stopped = threading.Event()

    def beat():
        while not stopped.wait(1):
            fleet.report(status)
        fleet.leave(status)

    fleet.report(status)
    (thread := threading.Thread(target=beat)).start()
    try:
        yield
    finally:
        stopped.set()
        thread.join()
