"""Running the product as its users do."""

import asyncio
import json
import math
import os
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile

import numpy as np

from schemas import Invalid, LabelledScan
from schemas.decoding import decode
from stream_app.engine.engine import Engine
from stream_app.engine.model.recipe import Recipe
from stream_app.kafka.backlog import Backlog
from stream_app.kafka.records import dead_letter
from stream_app.ports import free_port
from stream_app.records import Record
from stream_app.registry.site_plan import SitePlan
from tests import forks
from tests.forks import WAYFIX
from trainer.labels.screening import ScreenedLabels
from trainer.releases.gate.checks import check_candidate
from trainer.surveys.simulation import SiteLayout
from trainer.surveys.survey import Survey
from trainer.training.pipeline import train
from wayfix.api.images import checked_image
from wayfix.stack.servers import KafkaServer

PLAN = SiteLayout(buildings=2, floors=2, width_m=32, depth_m=20)
ROOT = Path(__file__).parents[1]


def wayfix(*arguments, env=None, stdin=None, check=True, prepare=None):
    """In a fork, unless it is to read a pipe."""
    if stdin is not None:
        done = subprocess.run(
            [WAYFIX, *map(str, arguments)],
            env=os.environ | (env or {}),
            input=stdin,
            capture_output=True,
            text=True,
            check=False,
        )
    else:
        with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as err:
            process = forks.start(arguments, env or {}, out.name, err.name, prepare=prepare)
            try:
                code = process.wait()
            finally:
                process.kill()
            done = subprocess.CompletedProcess(arguments, code, out.read(), err.read())
    assert not check or done.returncode == 0, done.stderr
    return done


def refusal(*arguments, env=None):
    """The one line with which a command fails."""
    done = wayfix(*arguments, env=env, check=False)
    assert done.returncode != 0
    assert done.stdout == ""
    (line,) = done.stderr.splitlines()
    return line


def decode_one(value, kind, key=None):
    (scan,) = decode(value, kind, key)
    return scan


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def eventually(condition, timeout_s=90):
    started = asked = time.monotonic()
    while not (result := condition()):
        assert time.monotonic() < started + timeout_s, "the condition never held"
        # A costly question leaves the processor, for as long again, to what it waits for.
        time.sleep(min(max(0.05, time.monotonic() - asked), 1))
        asked = time.monotonic()
    return result


def run_apart(coroutine):
    """On another thread, so that it works inside an async test too."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


def same_place(one, other):
    """Whether two positions agree to within a centimetre."""
    exact = ("status", "building", "floor", "model")
    apart = math.hypot(*(one.get(axis, 0) - other.get(axis, 0) for axis in "xy"))
    return all(one.get(name) == other.get(name) for name in exact) and apart <= 0.01


def is_alone(position):
    """Whether tracking left its scan's own answer as it was."""
    return position["single"].items() <= position.items()


def later(scan, than, seconds):
    return scan | {"device_id": than["device_id"], "time": than["time"] + seconds}


def point_of(fields):
    return complex(fields["x"], fields["y"])


def with_odometry(scans, reported=lambda step: step):
    """Each scan with what its device would report of its true step, as a complex number."""
    for before, scan in zip([None, *scans], scans, strict=False):
        if before and before["device_id"] == scan["device_id"]:
            step = reported(point_of(scan["label"]) - point_of(before["label"]))
            yield scan | {"motion": {"east_m": step.real, "north_m": step.imag}}
        else:
            yield scan


def resealed(model, *, arrays=None, access_points=None, **manifest):
    """A changed model whose checksums are right."""
    return type(model).pack(
        model.manifest.model_copy(update=manifest),
        access_points or model.access_points(),
        model.arrays() | (arrays or {}),
        {name: model.files[name] for name in ("training.json", "survey.safetensors")},
    )


def survey_of(scans):
    return Survey.joined([Survey.of([LabelledScan(**scan) for scan in scans])])


def relabelled(scan, **label):
    return scan | {"label": scan["label"] | label}


def make_live(registry, site, model):
    registry.publish(site, model)
    registry.activate(site, model.version, registry.active(site))


def svg_plan(plans, site, **fields):
    """Stores a plan with one floor, of 32 by 16 m."""
    content = b'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 16"/>'
    plans.add_image(site, content)
    floor = {"building": "A", "floor": 0, "image": checked_image(content), "edges": (0, 0, 32, 16)}
    return plans.put(site, SitePlan(floors=[floor], **fields))


def letter_of(settings):
    """A dead letter whose scan can be replayed."""
    value = b'{"device_id": "cart", "wifi": {}}'
    record = Record(value, "id", time_ms=0, key=b"cart")
    return dead_letter(settings.scans, record, Invalid(reason="unknown_site", detail=""))


def quick_model(scans):
    """By the paper's recipe, which trains a small site in seconds."""
    return train([survey_of(scans)], Recipe.PAPER, device="cpu")


def zoned(scans, west="West", east="East"):
    return [relabelled(one, zone=west if one["label"]["x"] < 16 else east) for one in scans]


def half_replaced(scan):
    """As after half of the site's access points were replaced."""
    wifi = {name + "-new" * (int(name[-1], 16) % 2): dbm for name, dbm in scan["wifi"].items()}
    return scan | {"wifi": wifi}


def verdict_on(scans, candidate, live):
    return check_candidate(
        Engine(candidate), Engine(live), ScreenedLabels(live.manifest.frame), scans
    )


async def records_on(settings, topic):
    async with Backlog.of(settings, topic, None) as backlog:
        return [record async for records in backlog.batches() for record in records]


@contextmanager
def broker_with(folder, protocols, properties, format_options=()):
    """A broker with more listeners, by name and protocol. Yields each one's address."""
    protocols = {"PLAINTEXT": "PLAINTEXT", **protocols, "CONTROLLER": "PLAINTEXT"}
    ports = {name: free_port(0, "a test") for name in protocols}
    at = {name: f"127.0.0.1:{port}" for name, port in ports.items()}
    listeners = [f"{name}://{address}" for name, address in at.items()]
    own = {
        "listeners": ",".join(listeners),
        "advertised.listeners": ",".join(listeners[:-1]),
        "controller.quorum.voters": f"1@{at['CONTROLLER']}",
        "listener.security.protocol.map": ",".join(map(":".join, protocols.items())),
    }
    server = KafkaServer(folder, ports["PLAINTEXT"], own | properties)
    server.format_options = [*format_options]
    with server.started():
        yield at


def spoiled(scans, how):
    labels = [scan["label"] for scan in scans]
    changes = {
        "shuffled": [
            {"x": labels[at]["x"], "y": labels[at]["y"]}
            for at in np.random.default_rng(0).permutation(len(scans))
        ],
        "shifted": [{"x": label["x"] + 4, "y": label["y"] - 2} for label in labels],
        "other floor": [{"floor": 1 - label["floor"]} for label in labels],
        "unknown floor": [{"floor": label["floor"] + 5} for label in labels],
    }[how]
    return [relabelled(scan, **change) for scan, change in zip(scans, changes, strict=True)]
